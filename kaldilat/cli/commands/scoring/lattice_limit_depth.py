from kaldilat.algorithms.inspecting.depth import Depth, compute_depth, limit_depth
from kaldilat.algorithms.scales import Scales
from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import ACOUSTIC_SCALE
from kaldilat.core.lattice import Lattice
from kaldilat.core.rounding import INT_MAX
from kaldilat.formats.lattice import COMPACT_LATTICE


@kaldi_command(example="--acoustic-scale=0.1 --max-arcs-per-frame=50 ark:1.lats ark:limited.lats")
@ACOUSTIC_SCALE
@option("max-arcs-per-frame", 1000, "The maximum depth of a frame; negative for no limit.")
@arguments("lattice_rspecifier lattice_wspecifier")
def command(
    run: Run, acoustic_scale: float, max_arcs_per_frame: int, lattice_rspecifier: str, lattice_wspecifier: str
) -> int:
    """Keep at each frame only the arcs with the best paths through them."""
    scales = Scales(acoustic_scale).check_invertible()
    limit = max_arcs_per_frame if max_arcs_per_frame >= 0 else INT_MAX

    def process_utterance(key: str, lattice: Lattice) -> tuple[Lattice, Depth, Depth]:
        limited = scales.run_scaled(limit_depth, lattice, limit)
        if limited.num_states == 0:
            log.warning(f"Utterance {key} has no complete path within the limit, so it is written empty.")
        return limited, compute_depth(lattice), compute_depth(limited)

    lattices = run.read_table(lattice_rspecifier, COMPACT_LATTICE)
    writer = run.open_writer(lattice_wspecifier, COMPACT_LATTICE)
    frames = total_before = total_after = 0
    for key, (limited, before, after) in run.map_utterances(lattices, process_utterance):
        log.verbose(2, f"Utterance {key} went from depth {before.mean:g} to {after.mean:g}.")
        writer.write(key, limited)
        frames += before.num_frames
        total_before += before.num_arc_frames
        total_after += after.num_arc_frames
    if frames:
        log.info(f"Overall density changed from {total_before / frames:g} to {total_after / frames:g}")
    return run.finish()
