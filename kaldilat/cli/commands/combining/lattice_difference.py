from kaldilat.algorithms.combining.difference import difference
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.core.lattice import Lattice
from kaldilat.formats.lattice import COMPACT_LATTICE, LATTICE
from kaldilat.runtime.result import require_path


@kaldi_command(example="ark:den.lats ark:num.lats ark:competitors.lats")
@arguments("first_rspecifier second_rspecifier lattice_wspecifier")
def command(run: Run, first_rspecifier: str, second_rspecifier: str, lattice_wspecifier: str) -> int:
    """Remove from each lattice the word sequences that the second table's lattice holds."""

    def process_utterance(_: str, pair: tuple[Lattice, Lattice]) -> Lattice:
        return require_path(difference(*pair), "the second lattice holds all its word sequences")

    pairs = run.join_table(
        run.read_table(first_rspecifier, COMPACT_LATTICE), run.open_lookup(second_rspecifier, LATTICE)
    )
    return run.write_results(pairs, process_utterance, lattice_wspecifier, COMPACT_LATTICE)
