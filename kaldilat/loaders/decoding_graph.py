"""Loads a static decoding graph, validates it against the model, and creates its decoder."""

from kaldilat.core.fst import Fst
from kaldilat.core.stdlib import NamedTuple
from kaldilat.core.symbols import SymbolTable
from kaldilat.ctc.validation import check_graph, check_scores
from kaldilat.decoder.decode import Decoder, DecodeResult, SearchSettings
from kaldilat.decoder.scores import Scores
from kaldilat.formats.fst import read_fst_with_header
from kaldilat.formats.source import Source
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.loaders.graph_validation import check_num_pdfs, check_word_positions, find_word_boundary
from kaldilat.tables.inputs import read_file


class LoadedGraph(NamedTuple):
    decoder: Decoder
    words: SymbolTable | None  # the embedded output symbols, if there are any and `keep_words` was set


class _CtcGraphDecoder(Decoder):
    """Validates the graph and the scores by CTC's conventions, since there is no transition model."""

    def __init__(self, graph: Fst, settings: SearchSettings) -> None:
        check_graph(graph)
        super().__init__(graph, None, settings)
        self._num_tokens = graph.max_ilabel

    def decode(self, scores: Scores) -> DecodeResult:
        check_scores(scores.get_block(0, scores.num_frames, ()), self._num_tokens)
        return super().decode(scores)


def create_static_decoder(
    graph: Fst, model: TransitionModel | None, settings: SearchSettings, word_boundary: str = ""
) -> Decoder:
    """Returns a decoder for `graph`, a CTC graph if `model` is None. `word_boundary` validates `model`."""
    check_word_positions(graph, model, word_boundary)
    return _CtcGraphDecoder(graph, settings) if model is None else Decoder(graph, model, settings)


def read_decoder(
    graph: str,
    model: TransitionModel | None,
    settings: SearchSettings,
    *,
    keep_words: bool = False,
    word_boundary: str = "",
) -> LoadedGraph:
    """Reads the static graph in the file `graph`. `word_boundary` defaults to the file beside it."""

    def parse_graph(source: Source) -> LoadedGraph:
        fst, header = read_fst_with_header(source, keep_words=keep_words)
        decoder = create_static_decoder(fst, model, settings, word_boundary or find_word_boundary(graph))
        return LoadedGraph(decoder, header.words)

    check_num_pdfs(graph, model)
    return read_file(graph, parse_graph)
