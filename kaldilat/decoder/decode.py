"""Decodes acoustic scores to a state-level lattice. Each of Kaldi's decoders is a `SearchSettings`."""

lazy import copy
lazy import os
lazy import threading
lazy from collections.abc import Callable

from kaldilat.core.fst import Fst
from kaldilat.core.lattice import Lattice
from kaldilat.core.stdlib import NamedTuple, Protocol
from kaldilat.decoder.composer import ComposedGraph, Composer
from kaldilat.decoder.graph import DecodingGraph
from kaldilat.decoder.pruner import CutoffRule
from kaldilat.decoder.scores import MatrixScores, Scores
from kaldilat.decoder.search import BeamSearch, create_offline_state
from kaldilat.decoder.search_state import SearchState
from kaldilat.hmm.transition_model import TransitionModel
lazy from kaldilat.decoder.word_prediction import predict_word

FRAMES_PER_BLOCK = 256
# After a longer utterance the search's trellis is freed, to leave memory for determinization.
MAX_ARCS_FOR_REUSE = 250_000
# A stream prunes more often than an offline search, since many streams hold their links at once.
STREAM_LINKS_BETWEEN_PRUNINGS = 100_000
# Frequent pruning sees few later frames, so it must revisit older ones to remove their dead ends.
STREAM_MIN_PRUNED_FRAMES = 100


class SearchSettings(NamedTuple):
    """`simple` is Kaldi's simple decoder, which has a beam and no limits on the number of tokens.

    `exclusive_cutoff` drops the tokens at the limit, as Kaldi's aligners do, and its lattice decoders do not.
    """

    acoustic_scale: float = 0.1
    beam: float = 16.0
    lattice_beam: float = 10.0
    max_active: int = 2**31 - 1
    min_active: int = 200
    beam_delta: float = 0.5
    simple: bool = False
    exclusive_cutoff: bool = False


class DecodeResult(NamedTuple):
    lattice: Lattice  # non-compact, with scaled acoustic costs; empty if no token survived
    reached_final: bool


class PartialPath(NamedTuple):
    """The best path so far, without final costs. The next `trace_best_path` updates the lists in place."""

    words: list[int]
    word_frames: list[int]  # the frame of each word's label in the graph, which is not a word boundary
    alignment: list[int]  # the input label of each frame
    first_changed_frame: int  # ids and words before it are those of the previous call


class Decoder:
    """A thread-safe decoder. If `model` is None, an input label is a column of the scores plus one.

    It reorders the arcs of `graph` in place, and relies on that order from then on.
    """

    def __init__(
        self, graph: Fst | ComposedGraph, model: TransitionModel | None, settings: SearchSettings
    ) -> None:
        self._composed = graph if isinstance(graph, ComposedGraph) else None
        self._graph = DecodingGraph(graph.left if isinstance(graph, ComposedGraph) else graph, model)
        self.columns = self._graph.list_used_columns()
        self._has_model = model is not None
        self._settings = settings
        # Workspaces keep their arrays between calls; there is one of each kind for each concurrent thread.
        # Decoders that differ only in their grammar share the searches.
        self._idle_searches: list[BeamSearch] = []
        self._idle_composers: list[Composer] = []
        self._stream_ids: set[int] = set()
        self._free_cores = threading.Semaphore(os.process_cpu_count() or 1)

    def list_input_labels(self) -> list[int]:
        """Returns the input labels that occur in the graph, without epsilon."""
        return self._graph.list_input_labels()

    def list_unigram_arcs(self) -> list[tuple[int, int, float]]:
        """As in `ComposedGraph`. A static graph has none."""
        return [] if self._composed is None else self._composed.list_unigram_arcs()

    def replace_grammar(self, grammar: Fst) -> Decoder:
        """Returns a decoder that shares the left graph, in a time that depends only on `grammar`."""
        if self._composed is None:
            raise TypeError("replace_grammar() called on the decoder of a static graph")
        decoder = copy.copy(self)
        decoder._composed, decoder._idle_composers = self._composed.replace_grammar(grammar), []
        return decoder

    def decode(self, scores: Scores) -> DecodeResult:
        scores.check_columns(self._graph.num_columns, self._has_model)
        search, composer = self._acquire_workspace()
        search.start()
        advance_blocks(search, scores, self.columns)
        result = finish_search(search)
        self._release_workspace(search, composer)
        return result

    def create_stream(self, *, prunes_often: bool = True) -> SearchStream:
        """Returns a started search for one stream. Without `prunes_often`, it is faster and larger."""
        return SearchStream(self, prunes_often)

    def _acquire_workspace(self) -> tuple[BeamSearch, Composer | None]:
        try:
            search = self._idle_searches.pop()
        except IndexError:
            search = configure_search(BeamSearch(), self._graph, self._settings)
        if self._composed is None:
            return search, None
        try:
            composer = self._idle_composers.pop()
        except IndexError:
            composer = Composer(self._composed)
        search.set_composer(composer)
        return search, composer

    def _release_workspace(self, search: BeamSearch, composer: Composer | None) -> None:
        if composer is not None:
            search.set_composer(None)
            self._idle_composers.append(composer)
        self._idle_searches.append(search)

    def _trim_workspaces(self) -> None:
        """Keeps one idle workspace for each remaining stream, and one for the next."""
        capacity = len(self._stream_ids) + 1
        del self._idle_searches[capacity:], self._idle_composers[capacity:]


class SearchStream:
    """The search of one stream. Any thread may call it, but only one at a time.

    It holds only its lattice and newest tokens, and borrows a workspace from the decoder for each call.
    """

    def __init__(self, decoder: Decoder, prunes_often: bool) -> None:
        self._decoder, self._prunes_often = decoder, prunes_often
        decoder._stream_ids.add(id(self))
        self.start()

    def __del__(self) -> None:
        self._decoder._stream_ids.discard(id(self))
        self._decoder._trim_workspaces()

    def start(self) -> None:
        """Begins an utterance, and discards any current one."""
        self.release()
        self.num_frames = 0
        self._run_resumed(BeamSearch.start)

    def advance(self, log_likes: object) -> None:
        """Decodes a contiguous float32 matrix of unscaled scores with a row for each frame."""
        scores = MatrixScores(log_likes)
        scores.check_columns(self._decoder._graph.num_columns, self._decoder._has_model)
        if scores.num_frames:
            self._run_resumed(lambda search: search.advance(log_likes))
            self.num_frames += scores.num_frames

    def trace_best_path(self) -> PartialPath:
        """Takes time for the recent frames only. If no token survives, the path stops growing."""
        return PartialPath(*self._state.trace_best_path())

    def predict_word(self) -> int:
        """Returns the probable word in progress, if the best path lacks its label so far, or else 0."""
        graph = self._decoder._composed
        return 0 if graph is None else predict_word(graph, self._state)

    def compute_final_relative_cost(self) -> float:
        """Returns the best cost with final costs minus the best without; infinity if no state is final."""
        return self._state.final_relative_cost

    def finish(self) -> DecodeResult:
        """Ends the utterance and frees its memory. Call `start` before the next one."""
        result = DecodeResult(*self._run_resumed(BeamSearch.finish))
        self.release()
        return result

    def release(self) -> None:
        """Frees the memory of the current utterance. Dropping the object does so too."""
        if self._prunes_often:
            self._state = SearchState(STREAM_LINKS_BETWEEN_PRUNINGS, STREAM_MIN_PRUNED_FRAMES)
        else:
            self._state = create_offline_state()

    def _run_resumed[T](self, call: Callable[[BeamSearch], T]) -> T:
        # More concurrent searches than cores would be no faster, and each would need a workspace.
        with self._decoder._free_cores:
            search, composer = self._decoder._acquire_workspace()
            search.resume(self._state)
            result = call(search)
            search.suspend()
            self._decoder._release_workspace(search, composer)
        return result


def configure_search(search: BeamSearch, graph: DecodingGraph, settings: SearchSettings) -> BeamSearch:
    rule = CutoffRule(
        settings.beam,
        settings.beam_delta,
        settings.min_active,
        settings.max_active,
        settings.exclusive_cutoff,
    )
    search.configure(graph, rule, settings.simple, settings.acoustic_scale, settings.lattice_beam)
    return search


def advance_blocks(search: BeamSearch, scores: Scores, columns: list[int]) -> None:
    for first_frame in range(0, scores.num_frames, FRAMES_PER_BLOCK):
        search.advance(scores.get_block(first_frame, first_frame + FRAMES_PER_BLOCK, columns))


def finish_search(search: BeamSearch) -> DecodeResult:
    result = DecodeResult(*search.finish())
    if result.lattice.num_arcs > MAX_ARCS_FOR_REUSE:
        search.reset_trellis()
    return result


class GraphSearch(Protocol):
    """A decoder over any kind of graph, static or composed on the fly."""

    def decode(self, scores: Scores) -> DecodeResult: ...
