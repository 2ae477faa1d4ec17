from kaldilat.algorithms.combining.union import union
from kaldilat.algorithms.determinize.pruned import determinize
from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.core.lattice import Lattice
from kaldilat.formats.lattice import COMPACT_LATTICE, LATTICE


@kaldi_command(example="ark:den.lats ark:num.lats ark:union.lats")
@arguments("first_rspecifier second_rspecifier lattice_wspecifier")
def command(run: Run, first_rspecifier: str, second_rspecifier: str, lattice_wspecifier: str) -> int:
    """Keep the best path of every word sequence that either of two lattices holds.

    An utterance that the second table lacks gets its first lattice, determinized.
    """
    first_table = run.read_table(first_rspecifier, LATTICE)
    second_table = run.open_lookup(second_rspecifier, LATTICE)

    def process_utterance(key: str, pair: tuple[Lattice, Lattice | None]) -> Lattice:
        first, second = pair
        if second is None:
            name = second_table.file.name
            log.warning(f"Utterance {key} is not in {name}, so only its first lattice is used.")
        return determinize(first if second is None else union([first, second])).lattice

    pairs = ((key, (first, second_table.get(key))) for key, first in first_table)
    return run.write_results(pairs, process_utterance, lattice_wspecifier, COMPACT_LATTICE)
