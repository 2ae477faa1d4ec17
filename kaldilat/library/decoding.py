"""Decodes numpy matrices into lattices."""

lazy from numpy.typing import ArrayLike

from kaldilat.core.errors import LatticeError
from kaldilat.core.rounding import DEFAULT_MAX_MEM, INT_MAX
from kaldilat.library.arcs import to_float32_array
from kaldilat.library.checks import check_beam, check_bool, check_float, check_int, check_type
from kaldilat.library.ctc import TokenList, check_tokens
from kaldilat.library.filenames import FileName, check_filename, check_optional_filename
from kaldilat.library.fsts import Fst
from kaldilat.library.lattice import Lattice
from kaldilat.library.models import Model, Unpicklable
from kaldilat.library.symbols import Symbols, SymbolTable, to_symbol_table, unwrap_table
from kaldilat.runtime.reporter import prefix_utterance
from kaldilat.runtime.result import SkipUtterance
lazy from kaldilat.algorithms.determinize.pruned import DeterminizeLimits
lazy from kaldilat.decoder import decode
lazy from kaldilat.decoder.decode import Decoder as SearchDecoder
lazy from kaldilat.decoder.scores import MatrixScores, Scores
lazy from kaldilat.loaders.ctc_files import load_word_times
lazy from kaldilat.loaders.decoding_graph import create_static_decoder, read_decoder
lazy from kaldilat.loaders.graph_validation import check_num_pdfs, find_word_boundary
lazy from kaldilat.loaders.lookahead_graph import read_lookahead_decoder
lazy from kaldilat.pipelines.decode import DecodingSettings, generate_lattice

MIN_ACOUSTIC_SCALE, MAX_ACOUSTIC_SCALE = 1e-6, 1e6


class Decoder(Unpicklable):
    """A beam search decoder with the options of `latgen-faster-mapped`. It is thread-safe.

    With a `model`, `graph` is an HCLG.fst. With None it is a CTC graph, whose input labels are column indices
    plus one, as in `latgen-ctc`. `acoustic_scale` defaults to 0.1 with a model and to 1 without. With a CTC
    graph's `tokens`, as a file or a list, the lattices are word-aligned; `blank` and `lexicon` are then the
    options of `latgen-ctc`.

    With a `grammar` such as Gr.fst, `graph` is an HCLr.fst or another FST that outputs the grammar's words.
    Both are files, and are composed on the fly as in `nnet3-latgen-faster-lookahead`. `disambiguation`
    defaults to disambig_tid.int in the graph's directory, and `symbols` to the grammar's embedded table.
    """

    def __init__(
        self,
        graph: FileName | Fst,
        model: Model | None,
        *,
        grammar: FileName | None = None,
        disambiguation: FileName | None = None,
        symbols: Symbols | None = None,
        acoustic_scale: float | None = None,
        beam: float = 16,
        lattice_beam: float = 10,
        max_active: int = INT_MAX,
        min_active: int = 200,
        allow_partial: bool = False,
        determinize: bool = True,
        max_mem: int = DEFAULT_MAX_MEM,
        tokens: TokenList | None = None,
        blank: str = "",
        lexicon: FileName | None = None,
    ) -> None:
        self._model = None if model is None else check_type("model", model, Model)
        if acoustic_scale is None:
            acoustic_scale = 1 if model is None else 0.1
        search = decode.SearchSettings(
            acoustic_scale=check_float(
                "acoustic_scale", acoustic_scale, MIN_ACOUSTIC_SCALE, MAX_ACOUSTIC_SCALE
            ),
            beam=check_beam("beam", beam),
            lattice_beam=check_beam("lattice_beam", lattice_beam),
            max_active=check_int("max_active", max_active, minimum=1),
            min_active=check_int("min_active", min_active),
        )
        self._settings = DecodingSettings(
            search,
            allow_partial=check_bool("allow_partial", allow_partial),
            determinize=check_bool("determinize", determinize),
            limits=DeterminizeLimits(max_mem=check_int("max_mem", max_mem, minimum=1, maximum=2**62)),
        )
        self._symbols = to_symbol_table(symbols)
        self._transitions = None if model is None else model._transitions
        if grammar is not None:
            self._decoder = self._read_lookahead_decoder(graph, grammar, disambiguation)
        elif disambiguation is not None:
            raise ValueError(f"disambiguation={disambiguation!r} requires a grammar, but grammar is None")
        elif isinstance(graph, Fst):
            check_num_pdfs(graph._path, self._transitions)
            word_boundary = find_word_boundary(graph._path)
            # The decoder reorders the arcs, and the caller may still use the FST.
            self._decoder = create_static_decoder(graph._fst.copy(), self._transitions, search, word_boundary)
        else:
            self._decoder = read_decoder(check_filename("graph", graph), self._transitions, search).decoder
        self._word_times = None
        if tokens is not None or blank or lexicon is not None:
            if tokens is None:
                raise ValueError("blank and lexicon require tokens, but tokens is None")
            if model is not None:
                raise ValueError("tokens requires a CTC graph, expected model=None")
            if not determinize:
                raise ValueError("tokens requires determinize=True")
            self._word_times = load_word_times(
                check_tokens("tokens", tokens),
                check_type("blank", blank, str),
                check_optional_filename("lexicon", lexicon),
                unwrap_table(self._symbols),
            )
            self._settings = self._settings._replace(align=self._word_times.align_lattice)

    def decode(self, log_likelihoods: ArrayLike, *, key: str = "") -> Lattice:
        """Decodes `log_likelihoods`, which has one row per frame and one column per pdf or CTC token."""
        matrix = to_float32_array("log_likelihoods", log_likelihoods, dimensions=2)
        create_scores = MatrixScores if self._word_times is None else self._word_times.make_checked_scores
        return self._decode_scores(create_scores(matrix), key)

    def decode_features(
        self,
        features: ArrayLike,
        *,
        ivectors: ArrayLike | None = None,
        ivector_period: int = 0,
        key: str = "",
    ) -> Lattice:
        """Decodes with the model's GMMs or network, like `gmm-latgen-faster` or `nnet3-latgen-faster`.

        `ivectors` is one vector, or a matrix of online i-vectors with one row per `ivector_period` frames.
        """
        if self._model is None:
            raise ValueError("decode_features requires a model, but model is None; pass CTC scores to decode")
        return self._decode_scores(self._model._compute_scores(features, ivectors, ivector_period), key)

    def __repr__(self) -> str:
        settings = self._settings.search
        return (
            f"<Decoder: {'HMM' if self._model else 'CTC'}, beam {settings.beam:g}, "
            f"lattice beam {settings.lattice_beam:g}, acoustic scale {settings.acoustic_scale:g}>"
        )

    def _read_lookahead_decoder(
        self, graph: FileName | Fst, grammar: FileName, disambiguation: FileName | None
    ) -> SearchDecoder:
        decoder, words = read_lookahead_decoder(
            check_filename("graph", graph),
            check_filename("grammar", grammar),
            self._transitions,
            self._settings.search,
            disambiguation=check_optional_filename("disambiguation", disambiguation) or None,
            keep_words=self._symbols is None,
        )
        if words is not None:
            self._symbols = SymbolTable._wrap(words)
        return decoder

    def _decode_scores(self, scores: Scores, key: str) -> Lattice:
        check_type("key", key, str)
        try:
            result = generate_lattice(self._decoder, scores, self._transitions, self._settings, key)
        except SkipUtterance as cause:
            raise LatticeError(prefix_utterance(key, str(cause))) from None
        return Lattice._wrap(result.lattice, self._symbols, key)
