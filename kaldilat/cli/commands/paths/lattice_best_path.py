from kaldilat.algorithms.paths.best_path import trace_best_path
from kaldilat.algorithms.paths.linear import Path
from kaldilat.algorithms.scales import Scales
from kaldilat.cli import log
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import SCALES, WORD_SYMBOL_TABLE
from kaldilat.cli.transcripts import PathWriter
from kaldilat.core.lattice import Lattice
from kaldilat.formats.lattice import COMPACT_LATTICE
from kaldilat.formats.numbers import format_cost_sum
from kaldilat.runtime.result import NO_PATH, SkipUtterance


@kaldi_command(example="--acoustic-scale=0.1 ark:1.lats ark,t:words.int ark:1.ali")
@SCALES
@WORD_SYMBOL_TABLE
@arguments("lattice_rspecifier [words_wspecifier] [alignments_wspecifier]")
def command(
    run: Run,
    scales: Scales,
    word_symbol_table: str,
    lattice_rspecifier: str,
    words_wspecifier: str,
    alignments_wspecifier: str,
) -> int:
    """Write the words and the alignment of each lattice's best path."""

    def process_utterance(_: str, lattice: Lattice) -> Path:
        path: Path | None = trace_best_path(scales.scale_lattice(lattice))
        if path is None:
            raise SkipUtterance(NO_PATH)
        return path

    lattices = run.read_table(lattice_rspecifier, COMPACT_LATTICE)
    writer = PathWriter(run, word_symbol_table, words_wspecifier, alignments_wspecifier)
    for key, path in run.map_utterances(lattices, process_utterance):
        costs = format_cost_sum(path.graph_cost, path.acoustic_cost)
        log.info(f"For utterance {key}, best cost {costs} over {path.num_frames} frames.")
        writer.write(key, path)
    if frames := writer.num_frames:
        graph, acoustic = writer.graph_cost / frames, writer.acoustic_cost / frames
        log.info(
            f"Overall cost per frame is {graph + acoustic:g} = {graph:g} [graph] + {acoustic:g} [acoustic] "
            f"over {frames} frames."
        )
    return run.finish()
