"""Aligns an utterance's scores with its training graph, and retries with a wider beam if that fails."""

from kaldilat.algorithms.paths.best_path import trace_best_path
from kaldilat.algorithms.paths.linear import Path
from kaldilat.core.errors import KaldilatError
from kaldilat.core.fst import Fst
from kaldilat.core.stdlib import Callable, NamedTuple
from kaldilat.decoder.decode import SearchSettings
from kaldilat.decoder.graph import DecodingGraph
from kaldilat.decoder.scores import Scores, StoredScores
from kaldilat.decoder.utterance_search import UtteranceSearch
from kaldilat.graph.alignment_edits import TransitionCosts, append_dead_end_copy
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.runtime.reporter import format_parameter, warn
from kaldilat.runtime.result import SkipUtterance

# The fixed limit of Kaldi's aligners.
MIN_ACTIVE = 20
# Consecutive HMM states with one pdf and the same probabilities give paths of exactly equal cost. This
# lattice beam keeps them despite float32 rounding, so that the self-loop wins the tie, as it does in Kaldi.
TIE_BEAM = 0.001


class AlignmentSettings(NamedTuple):
    """A `retry_beam` of 0 is no retry. The last two scales are those of the costs added to each graph."""

    beam: float = 200
    retry_beam: float = 0
    careful: bool = False
    acoustic_scale: float = 1
    transition_scale: float = 1
    self_loop_scale: float = 1


class GraphAligner:
    """A thread-safe aligner. `on_retry` is called before each second search."""

    def __init__(
        self,
        model: TransitionModel,
        settings: AlignmentSettings,
        on_retry: Callable[[], object] = lambda: None,
    ) -> None:
        if message := find_beam_error(settings):
            raise KaldilatError(message)
        self.settings, self._on_retry = settings, on_retry
        self._search = UtteranceSearch(model)
        self._is_self_loop = model.get_self_loop_flags()
        self._costs = TransitionCosts(model, settings.transition_scale, settings.self_loop_scale)
        self._search_settings = SearchSettings(
            settings.acoustic_scale,
            settings.beam,
            lattice_beam=TIE_BEAM,
            min_active=MIN_ACTIVE,
            exclusive_cutoff=True,
        )

    def align(self, graph: Fst, scores: Scores, key: str = "") -> Path:
        """Returns the best complete path, with scaled costs, or raises `SkipUtterance`. It edits `graph`."""
        if scores.num_frames == 0:
            raise SkipUtterance("it has no frames")
        if graph.num_states == 0:
            raise SkipUtterance("its graph is empty")
        self._costs.add_to(graph)
        if self.settings.careful:
            append_dead_end_copy(graph)
        prepared = DecodingGraph(graph, self._search.model)
        beam, retry_beam = self.settings.beam, self.settings.retry_beam
        if retry_beam and scores.is_sequential:
            scores = StoredScores(scores, prepared.list_used_columns())
        result = self._search.decode(prepared, scores, self._search_settings)
        if retry_beam and not result.reached_final:
            self._on_retry()
            warn(f"no final state was reached with beam {beam:g}; retrying with {retry_beam:g}", key)
            result = self._search.decode(prepared, scores, self._search_settings._replace(beam=retry_beam))
        if not result.reached_final:
            raise SkipUtterance(
                f"no path of its {scores.num_frames} frames reaches the end of the graph within beam "
                f"{retry_beam or beam:g}; is the transcript wrong, or too long for the audio?"
            )
        path: Path = trace_best_path(result.lattice, self._is_self_loop)
        return path


def find_beam_error(settings: AlignmentSettings) -> str:
    """Returns the reason why the beams are invalid, or an empty string."""
    if settings.beam <= 0:
        return f"{format_parameter('beam')} is {settings.beam:g}, expected more than 0"
    if 0 < settings.retry_beam <= settings.beam:
        return (
            f"{format_parameter('retry_beam')} is {settings.retry_beam:g}, expected 0 or more than "
            f"{format_parameter('beam')}, which is {settings.beam:g}"
        )
    return ""
