from kaldilat.algorithms.combining.interpolate import interpolate_lattices
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.lattice import Lattice
from kaldilat.formats.lattice import COMPACT_LATTICE, LATTICE
from kaldilat.runtime.result import require_path


@kaldi_command(example="--alpha=0.7 ark:1.lats ark:2.lats ark:both.lats")
@option("alpha", 0.5, "Weight of the first lattice's costs; the second's is 1 minus this.")
@arguments("first_rspecifier second_rspecifier lattice_wspecifier")
def command(
    run: Run, alpha: float, first_rspecifier: str, second_rspecifier: str, lattice_wspecifier: str
) -> int:
    """Keep the word sequences that two lattices share, with interpolated costs and the first's alignments.

    Utterances with no common word sequence are skipped; lattice-copy-backoff can fill them in.
    """

    def process_utterance(_: str, pair: tuple[Lattice, Lattice]) -> Lattice:
        return require_path(interpolate_lattices(*pair, alpha), "its two lattices share no word sequence")

    pairs = run.join_table(
        run.read_table(first_rspecifier, LATTICE), run.open_lookup(second_rspecifier, LATTICE)
    )
    return run.write_results(pairs, process_utterance, lattice_wspecifier, COMPACT_LATTICE)
