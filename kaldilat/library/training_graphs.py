"""Compiles the graph of a transcript, and aligns features or scores with it."""

from collections.abc import Iterable
from typing import NamedTuple

from numpy.typing import ArrayLike

from kaldilat.core.errors import LatticeError
from kaldilat.decoder.scores import MatrixScores, Scores
from kaldilat.fst.compose import LeftOperand
from kaldilat.fst.options import MAX_SCALE
from kaldilat.graph import training
from kaldilat.graph.compile import GraphOptions
from kaldilat.library.arcs import to_float32_array
from kaldilat.library.checks import check_beam, check_bool, check_float, check_labels, check_type
from kaldilat.library.decoding import MAX_ACOUSTIC_SCALE, MIN_ACOUSTIC_SCALE
from kaldilat.library.fsts import Fst
from kaldilat.library.graphs import Tree
from kaldilat.library.models import Model, Unpicklable
from kaldilat.library.symbols import Symbols, Words, to_symbol_table, to_word_ids
from kaldilat.pipelines import compiled_graph_alignment
from kaldilat.runtime.reporter import prefix_utterance
from kaldilat.runtime.result import SkipUtterance


class TrainingGraphCompiler(Unpicklable):
    """A thread-safe compiler with the options of `compile-train-graphs`. `symbols` is the word table."""

    def __init__(
        self,
        tree: Tree,
        model: Model,
        lexicon: Fst,
        *,
        symbols: Symbols | None = None,
        disambig_syms: Iterable[int] = (),
        transition_scale: float = 0,
        self_loop_scale: float = 0,
        reorder: bool = True,
        rm_eps: bool = False,
    ) -> None:
        self._symbols = to_symbol_table(symbols)
        self._compiler = training.TrainingGraphCompiler(
            check_type("tree", tree, Tree)._tree,
            check_type("model", model, Model)._transitions,
            check_labels("disambig_syms", disambig_syms),
            GraphOptions(*_check_scales(transition_scale, self_loop_scale)),
            reorder=check_bool("reorder", reorder),
            remove_epsilons=check_bool("rm_eps", rm_eps),
        )
        self._lexicon = LeftOperand(check_type("lexicon", lexicon, Fst)._fst)

    def compile(self, words: Words | Fst) -> Fst:
        """Returns the graph of a transcript or, like `compile-train-graphs-fsts`, of an FST over word ids."""
        try:
            if isinstance(words, Fst):
                return Fst._wrap(self._compiler.compile_grammar(self._lexicon, words._fst))
            word_ids = to_word_ids("words", words, self._symbols)
            return Fst._wrap(self._compiler.compile_transcript(self._lexicon, word_ids))
        except SkipUtterance as cause:
            raise LatticeError(f"cannot compile the utterance: {cause}") from None

    def __repr__(self) -> str:
        return f"<TrainingGraphCompiler: {len(self._compiler.disambiguation)} disambiguation symbols>"


class GraphAlignment(NamedTuple):
    """The best path through a training graph. `score` is minus its scaled cost.

    `alignment` has a transition-id, and `log_likelihoods` an unscaled acoustic score, for each frame.
    """

    alignment: list[int]
    words: list[int]
    score: float
    log_likelihoods: list[float]


class GraphAligner(Unpicklable):
    """A thread-safe forced aligner with the options and defaults of `gmm-align-compiled`."""

    def __init__(
        self,
        model: Model,
        *,
        acoustic_scale: float = 1,
        transition_scale: float = 1,
        self_loop_scale: float = 1,
        beam: float = 200,
        retry_beam: float = 0,
        careful: bool = False,
    ) -> None:
        self._model = check_type("model", model, Model)
        settings = compiled_graph_alignment.AlignmentSettings(
            check_beam("beam", beam),
            check_beam("retry_beam", retry_beam),
            check_bool("careful", careful),
            check_float("acoustic_scale", acoustic_scale, MIN_ACOUSTIC_SCALE, MAX_ACOUSTIC_SCALE),
            *_check_scales(transition_scale, self_loop_scale),
        )
        if message := compiled_graph_alignment.find_beam_error(settings):
            raise ValueError(message)
        self._aligner = compiled_graph_alignment.GraphAligner(model._transitions, settings)

    def align(self, graph: Fst, log_likelihoods: ArrayLike, *, key: str = "") -> GraphAlignment:
        """Aligns a matrix of frames by pdfs, like `align-compiled-mapped`."""
        matrix = to_float32_array("log_likelihoods", log_likelihoods, dimensions=2)
        return self._align_scores(graph, MatrixScores(matrix), key)

    def align_features(
        self,
        graph: Fst,
        features: ArrayLike,
        *,
        ivectors: ArrayLike | None = None,
        ivector_period: int = 0,
        key: str = "",
    ) -> GraphAlignment:
        """Aligns with the model's GMMs or network, like `gmm-align-compiled` or `nnet3-align-compiled`.

        `ivectors` is one vector, or a matrix of online i-vectors with one row per `ivector_period` frames.
        """
        return self._align_scores(graph, self._model._compute_scores(features, ivectors, ivector_period), key)

    def __repr__(self) -> str:
        settings = self._aligner.settings
        return f"<GraphAligner: beam {settings.beam:g}, acoustic scale {settings.acoustic_scale:g}>"

    def _align_scores(self, graph: Fst, scores: Scores, key: str) -> GraphAlignment:
        check_type("key", key, str)
        try:
            path = self._aligner.align(check_type("graph", graph, Fst)._fst.copy(), scores, key)
        except SkipUtterance as cause:
            raise LatticeError(prefix_utterance(key, str(cause))) from None
        log_likelihoods = list(path.compute_frame_log_likes(self._aligner.settings.acoustic_scale))
        return GraphAlignment(
            path.alignment, path.words, -(path.graph_cost + path.acoustic_cost), log_likelihoods
        )


def _check_scales(transition_scale: float, self_loop_scale: float) -> tuple[float, float]:
    return (
        check_float("transition_scale", transition_scale, 0, MAX_SCALE),
        check_float("self_loop_scale", self_loop_scale, 0, MAX_SCALE),
    )
