from kaldilat.algorithms.inspecting.depth import compute_depth_per_frame
from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.core.lattice import Lattice
from kaldilat.core.topology import top_sort
from kaldilat.formats.basic import INT_VECTOR
from kaldilat.formats.lattice import COMPACT_LATTICE


@kaldi_command(example="ark:1.lats ark,t:depths.txt")
@arguments("lattice_rspecifier depth_wspecifier [lattice_wspecifier]")
def command(run: Run, lattice_rspecifier: str, depth_wspecifier: str, lattice_wspecifier: str) -> int:
    """Write how many arcs cross each frame. The lattices can also be written, topologically sorted."""

    def process_utterance(key: str, lattice: Lattice) -> tuple[list[int], Lattice]:
        lattice = top_sort(lattice)
        depths = compute_depth_per_frame(lattice)
        if not depths:
            log.warning(f"Utterance {key} has no complete path, or no transition-ids, and so no depths.")
        return depths, lattice

    lattices = run.read_table(lattice_rspecifier, COMPACT_LATTICE)
    depth_writer = run.open_writer(depth_wspecifier, INT_VECTOR)
    lattice_writer = run.open_writer(lattice_wspecifier, COMPACT_LATTICE)
    for key, (depths, lattice) in run.map_utterances(lattices, process_utterance):
        depth_writer.write(key, depths)
        lattice_writer.write(key, lattice)
    return run.finish()
