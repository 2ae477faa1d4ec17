from kaldilat.algorithms.prune import prune
from kaldilat.algorithms.scales import Scales
from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import ACOUSTIC_SCALE_OR_INVERSE, BEAM
from kaldilat.core.errors import CycleError
from kaldilat.core.lattice import Lattice
from kaldilat.formats.lattice import COMPACT_LATTICE


@kaldi_command(example="--acoustic-scale=0.1 --beam=4 ark:1.lats ark:pruned.lats")
@ACOUSTIC_SCALE_OR_INVERSE
@BEAM
@arguments("lattice_rspecifier lattice_wspecifier")
def command(run: Run, scales: Scales, beam: float, lattice_rspecifier: str, lattice_wspecifier: str) -> int:
    """Remove the arcs that lie on no path within a beam of the best."""
    scales.check_invertible()

    def process_utterance(key: str, lattice: Lattice) -> Lattice:
        try:
            pruned = scales.run_scaled(prune, lattice, beam)
        except CycleError:
            log.warning(f"Utterance {key} has a cycle, so it is written unpruned.")
            return lattice
        if pruned.num_states == 0:
            log.warning(f"Utterance {key} has no complete path, so it is written empty.")
        log.info(
            f"Utterance {key} went from {lattice.num_states} to {pruned.num_states} states "
            f"and from {lattice.num_arcs} to {pruned.num_arcs} arcs."
        )
        return pruned

    return run.map_table(lattice_rspecifier, lattice_wspecifier, COMPACT_LATTICE, process_utterance)
