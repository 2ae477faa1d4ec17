"""The beam search for graphs that each serve one utterance, as in forced alignment."""

from kaldilat.core.fst import Fst
from kaldilat.decoder.decode import (
    DecodeResult,
    SearchSettings,
    advance_blocks,
    configure_search,
    finish_search,
)
from kaldilat.decoder.graph import DecodingGraph
from kaldilat.decoder.scores import Scores
from kaldilat.decoder.search import BeamSearch
from kaldilat.hmm.transition_model import TransitionModel


class UtteranceSearch:
    """A thread-safe decoder that takes a graph at each call, and reads only the scores of active arcs.

    If `model` is None, an input label is a column of the scores plus one.
    """

    def __init__(self, model: TransitionModel | None) -> None:
        self.model = model
        # A search keeps its arrays between utterances; there is one for each concurrent thread.
        self._idle_searches: list[BeamSearch] = []

    def decode(self, graph: Fst | DecodingGraph, scores: Scores, settings: SearchSettings) -> DecodeResult:
        """Returns the state-level lattice, as `Decoder.decode` does.

        An `Fst` is copied and stays unchanged. A `DecodingGraph` for `self.model` saves that copy.
        """
        if isinstance(graph, Fst):
            graph = DecodingGraph(graph.copy(), self.model)
        scores.check_columns(graph.num_columns, self.model is not None)
        try:
            search = self._idle_searches.pop()
        except IndexError:
            search = BeamSearch()
        configure_search(search, graph, settings).start()
        if scores.is_sequential:
            advance_blocks(search, scores, graph.list_used_columns())
        else:
            search.advance_on_demand(scores)
        result = finish_search(search)
        self._idle_searches.append(search)
        return result
