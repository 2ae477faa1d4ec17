from kaldilat.algorithms.rescoring.neural import add_arc_scores
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.errors import LatticeError
from kaldilat.core.lattice import Lattice
from kaldilat.formats.arc_scores import read_arc_scores
from kaldilat.formats.lattice import COMPACT_LATTICE
from kaldilat.lm.arc_scores import ArcScores
from kaldilat.tables.inputs import read_file


@kaldi_command(example="--lm-scale=0.8 ark:expanded.lats arc_scores.txt ark:out.lats")
@option("lm-scale", 1.0, "Weight of the scores.")
@arguments("lattice_rspecifier scores_rxfilename lattice_wspecifier")
def command(
    run: Run, lm_scale: float, lattice_rspecifier: str, scores_rxfilename: str, lattice_wspecifier: str
) -> int:
    """Add a neural language model's score for each arc to the graph costs.

    A line of the scores holds an utterance, two states as lattice-path-cover numbers them, and a cost.
    With the same state twice it is the cost of ending there.
    """
    scores = read_file(scores_rxfilename, read_arc_scores)

    def process_utterance(key: str, lattice: Lattice) -> Lattice:
        try:
            return add_arc_scores(lattice, scores.get(key, ArcScores()), lm_scale)
        except LatticeError as error:
            raise error.with_context(f"scores from {scores_rxfilename!r}") from None

    return run.map_table(lattice_rspecifier, lattice_wspecifier, COMPACT_LATTICE, process_utterance)
