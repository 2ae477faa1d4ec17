from kaldilat.algorithms.rescoring.neural import MIN_POSTERIOR, expand_lattice
from kaldilat.algorithms.scales import Scales
from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import ACOUSTIC_SCALE_OR_INVERSE
from kaldilat.core.lattice import Lattice
from kaldilat.formats.lattice import COMPACT_LATTICE
from kaldilat.runtime.result import require_path


@kaldi_command(example="--acoustic-scale=0.1 --epsilon=0.5 ark:1.lats ark:expanded.lats")
@ACOUSTIC_SCALE_OR_INVERSE
@option("epsilon", 0.1, "The posterior above which an arc is split off.", minimum=MIN_POSTERIOR, maximum=1)
@arguments("lattice_rspecifier lattice_wspecifier")
def command(
    run: Run, scales: Scales, epsilon: float, lattice_rspecifier: str, lattice_wspecifier: str
) -> int:
    """Split states so that each likely arc leads to a state of its own, for neural rescoring."""
    scales.check_invertible()

    def process_utterance(key: str, lattice: Lattice) -> Lattice:
        expanded = scales.run_scaled(expand_lattice, lattice, epsilon)
        log.verbose(1, f"Utterance {key} went from {lattice.num_states} to {expanded.num_states} states.")
        return require_path(expanded)

    return run.map_table(lattice_rspecifier, lattice_wspecifier, COMPACT_LATTICE, process_utterance)
