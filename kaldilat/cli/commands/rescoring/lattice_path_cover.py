from kaldilat.algorithms.rescoring.path_cover import PathCover
from kaldilat.algorithms.scales import Scales
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments
from kaldilat.cli.run import Run
from kaldilat.cli.shared_options import SCALES, WORD_SYMBOL_TABLE
from kaldilat.cli.transcripts import TranscriptEcho
from kaldilat.core.lattice import Lattice
from kaldilat.formats.basic import DOUBLE, INT_ARRAY
from kaldilat.formats.lattice import COMPACT_LATTICE
from kaldilat.runtime.result import NO_PATH, SkipUtterance


@kaldi_command(example="--acoustic-scale=0.1 ark:1.lats ark,t:1.words ark,t:1.states ark,t:1.costs")
@SCALES
@WORD_SYMBOL_TABLE
@arguments("lattice_rspecifier [words_wspecifier] [states_wspecifier] [costs_wspecifier]")
def command(
    run: Run,
    scales: Scales,
    word_symbol_table: str,
    lattice_rspecifier: str,
    words_wspecifier: str,
    states_wspecifier: str,
    costs_wspecifier: str,
) -> int:
    """Write the best path through each arc, for a neural language model to score.

    The paths come cheapest first, under the keys KEY-1, KEY-2 and so on. Their costs are scaled.
    """

    def process_utterance(_: str, lattice: Lattice) -> PathCover:
        if not (cover := PathCover(scales.scale_lattice(lattice))):
            raise SkipUtterance(NO_PATH)
        return cover

    lattices = run.read_table(lattice_rspecifier, COMPACT_LATTICE)
    echo = TranscriptEcho(word_symbol_table)
    words = run.open_writer(words_wspecifier, INT_ARRAY)
    states = run.open_writer(states_wspecifier, INT_ARRAY)
    costs = run.open_writer(costs_wspecifier, DOUBLE)
    for key, cover in run.map_utterances(lattices, process_utterance):
        for rank in range(len(cover)):
            name, path = f"{key}-{rank + 1}", cover[rank]
            words.write(name, path.words)
            states.write(name, path.states)
            costs.write(name, path.cost)
            echo.print_transcript(name, path.words)
    return run.finish()
