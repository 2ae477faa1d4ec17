from kaldilat.algorithms.inspecting.depth import Depth, compute_depth
from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.core.lattice import Lattice
from kaldilat.formats.basic import FLOAT
from kaldilat.formats.lattice import COMPACT_LATTICE
from kaldilat.runtime.result import SkipUtterance


@kaldi_command(example="ark:1.lats ark,t:depths.txt")
@arguments("lattice_rspecifier [depth_wspecifier]")
def command(run: Run, lattice_rspecifier: str, depth_wspecifier: str) -> int:
    """Measure how many arcs cross a frame on average, in each lattice and over all."""

    def process_utterance(_: str, lattice: Lattice) -> Depth:
        result = compute_depth(lattice)
        if result.num_frames == 0:
            raise SkipUtterance("its lattice has no complete path, or no transition-ids")
        return result

    lattices = run.read_table(lattice_rspecifier, COMPACT_LATTICE)
    writer = run.open_writer(depth_wspecifier, FLOAT)
    arc_frames = frames = 0
    for key, result in run.map_utterances(lattices, process_utterance):
        writer.write(key, result.mean)
        arc_frames += result.num_arc_frames
        frames += result.num_frames
    # steps/oracle_wer.sh parses this line.
    log.info(f"Overall density is {arc_frames / max(frames, 1):g} over {frames} frames.")
    return run.finish()
