from kaldilat.algorithms.rescoring.exact import expand_ngram
from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.lattice import Lattice
from kaldilat.formats.lattice import COMPACT_LATTICE
from kaldilat.runtime.result import require_path


@kaldi_command(example="--n=3 ark:1.lats ark:expanded.lats")
@option("n", 3, "The n-gram order; the size of the result can grow exponentially with it.", minimum=1)
@arguments("lattice_rspecifier lattice_wspecifier")
def command(run: Run, n: int, lattice_rspecifier: str, lattice_wspecifier: str) -> int:
    """Split states so that all paths to a state end in the same n - 1 words."""

    def process_utterance(key: str, lattice: Lattice) -> Lattice:
        expanded = require_path(expand_ngram(lattice, n))
        log.info(f"Utterance {key} went from {lattice.num_states} to {expanded.num_states} states.")
        return expanded

    run.map_table(lattice_rspecifier, lattice_wspecifier, COMPACT_LATTICE, process_utterance)
    # As in Kaldi, the status is 0 even if nothing succeeded.
    return 0
