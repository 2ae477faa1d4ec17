"""Decodes CTC scores to a word-aligned lattice, with a graph that is expanded on the fly."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from kaldilat.algorithms.determinize.passes import PrunedDeterminizer
from kaldilat.algorithms.editing.relabel import relabel_words
from kaldilat.algorithms.prune import prune
from kaldilat.algorithms.scales import Scales
from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.core.rounding import INT_MAX
from kaldilat.core.symbols import SymbolTable
from kaldilat.core.text import to_text
from kaldilat.ctc import options as defaults
from kaldilat.ctc.graph import CtcGraph, WordCosts, build_grammar_graph, build_graph, list_units
from kaldilat.ctc.options import CtcOptions, Hotword
from kaldilat.ctc.scores import CtcScores, ScoreOptions
from kaldilat.ctc.segments import split_into_segments
from kaldilat.ctc.tokens import Tokens
from kaldilat.ctc.word_lattice import (
    assign_arc_ids,
    limit_segment_depth,
    list_labels_from,
    merge_suffixes,
    restore_arcs,
)
from kaldilat.decoder.decode import Decoder, SearchSettings
from kaldilat.decoder.scores import MatrixScores, Scores
from kaldilat.hmm.pronunciation import Pronunciation
from kaldilat.loaders.ctc_files import read_lexicon
from kaldilat.loaders.language_model import read_ctc_grammar
from kaldilat.pipelines.decode import search_lattice
from kaldilat.pipelines.recognize.speech_model import SearchOptions
from kaldilat.runtime.reporter import format_parameter, warn
from kaldilat.tables.inputs import read_file
lazy from kaldilat.loaders.hotwords import load_hotwords
lazy from kaldilat.pipelines.grammar import PhraseSplitter, load_grammar
lazy from kaldilat.pipelines.recognize.phrase_filter import PhraseFilter, count_pause_frames

# The token beam as a fraction of the search beam, so that the LM cannot override a confident token.
TOKEN_BEAM_FRACTION = 1 / 3
# The cost, in the language model's units, per unit of uncertainty within an out-of-vocabulary (OOV) word.
UNCERTAINTY_COST = 12.0
FILLER_UNCERTAINTY_COST = 7.0
# The spellings within a lattice beam grow exponentially with it, so the lattice depth is limited to a
# multiple of its square, and the spellings of one word segment to a fraction of that.
MIN_DEPTH, DEPTH_FACTOR, DEPTH_PER_SPELLING = 8, 4, 8
# Restoring the arcs of a determinized lattice that has grown more than this would take gigabytes.
MIN_ARC_LIMIT, MAX_GROWTH, MIN_BEAM = 50_000, 20, 0.01
# For the pauses around a grammar's phrases, if saved scores come without a frame shift.
ASSUMED_FRAME_SHIFT = 0.02


class OovLattice(NamedTuple):
    """`oov_words` has the text of each label of `lattice` that is not yet in the decoder's symbol table."""

    lattice: Lattice
    oov_words: dict[int, str]


class CtcDecoder:
    """A thread-safe decoder. OOV words get their ids in the order of the calls of `assign_oov_ids`."""

    def __init__(self, tokens: Tokens, options: CtcOptions, search: SearchOptions) -> None:
        _check_options(options, search)
        self.tokens = tokens
        weight = _get_value(options.lm_weight, defaults.DEFAULT_LM_WEIGHT if options.lm else 1.0)
        self.acoustic_scale = scale = search.acoustic_scale or 1 / weight
        costs = WordCosts(
            word=-scale * _get_value(options.word_bonus, defaults.DEFAULT_WORD_BONUS if options.lm else 0),
            unknown=_get_value(options.unknown_cost, defaults.DEFAULT_UNKNOWN_COST if options.lm else 0),
        )
        default_boost = _get_value(options.hotword_boost, defaults.DEFAULT_HOTWORD_BOOST)
        entries = load_hotwords(options.hotwords) if options.hotwords else []
        hotwords = [Hotword(words, scale * _get_value(boost, default_boost)) for words, boost in entries]
        lexicon = read_lexicon(options.lexicon, tokens) if options.lexicon else None
        self._phrase_filter: PhraseFilter | None = None
        if has_grammar := options.grammar != "":
            splitter = PhraseSplitter(_list_known_words(tokens, lexicon))
            acceptor = load_grammar(options.grammar, splitter)
            unknown_cost = _get_value(options.unknown_cost, defaults.GRAMMAR_UNKNOWN_COST)
            self._graph = build_grammar_graph(
                tokens, acceptor, splitter.unknown_word, lexicon, costs.word, unknown_cost
            )
            symbols = self._graph.vocabulary.symbols
            pause_frames = count_pause_frames(search.frame_shift or ASSUMED_FRAME_SHIFT, is_ctc=True)
            unknown_word = symbols.ids[splitter.unknown_word]
            self._phrase_filter = PhraseFilter(acceptor, symbols, unknown_word, pause_frames, Scales(scale))
        else:
            grammar, symbols = (
                read_file(options.lm, read_ctc_grammar) if options.lm else (None, SymbolTable({"<eps>": 0}))
            )
            self._graph = build_graph(tokens, options.lm, grammar, symbols, lexicon, hotwords, costs)
        self.symbols = self._graph.vocabulary.symbols
        self.has_token_lm = self._graph.has_token_lm
        if self.has_token_lm and options.unknown_cost is not None:
            raise KaldilatError(
                f"{format_parameter('unknown_cost')} has no effect, since {options.lm!r} is a model of "
                "tokens and not of words"
            )
        # A hotword's token must survive until it is boosted, and then must not prune the others.
        max_boost = max((hotword.boost or 0 for hotword in hotwords), default=0)
        default_beam = defaults.GRAMMAR_BEAM if has_grammar else defaults.DEFAULT_BEAM
        default_max_active = defaults.GRAMMAR_MAX_ACTIVE if has_grammar else defaults.DEFAULT_MAX_ACTIVE
        self._settings = SearchSettings(
            acoustic_scale=scale,
            beam=scale * _get_value(search.beam, default_beam) + max_boost,
            lattice_beam=scale * _get_value(search.lattice_beam, defaults.DEFAULT_LATTICE_BEAM),
            max_active=_get_value(search.max_active, default_max_active),
            min_active=0,
        )
        depth = MIN_DEPTH + DEPTH_FACTOR * (self._settings.lattice_beam / scale) ** 2
        self._max_depth = int(min(depth, INT_MAX))
        self._score_settings = ScoreOptions(
            tokens,
            self._graph.silent_columns,
            # A closed vocabulary may need any token in order to continue a path.
            token_beam=TOKEN_BEAM_FRACTION * self._settings.beam / scale
            if self._graph.has_open_vocabulary and not has_grammar
            else math.inf,
            uncertainty_weight=(FILLER_UNCERTAINTY_COST if has_grammar else UNCERTAINTY_COST) / scale
            if (options.lm or has_grammar) and not self.has_token_lm
            else 0,
        )
        self._decoder = Decoder(self._graph.graph, None, self._settings)

    def decode(self, emissions: Any) -> OovLattice:
        """Decodes `emissions`, a float array of frames by tokens. The result's costs are unscaled."""
        scores = CtcScores(emissions, self._score_settings)

        def decode_range(first: int, end: int) -> OovLattice:
            is_whole = end - first == scores.num_frames
            rows = scores if is_whole else MatrixScores(scores.get_block(first, end, ()))
            return self._decode_scores(
                rows, lambda: scores.get_scaled_uncertainty(self.acoustic_scale, first, end)
            )

        decoded = decode_range(0, scores.num_frames)
        if not self._phrase_filter:
            return decoded
        # A path may read uncertain speech as blanks.
        lattice = self._phrase_filter._replace(is_speech=scores.mark_speech_frames()).filter_lattice(
            decoded.lattice, lambda first, end: decode_range(first, end).lattice
        )
        return OovLattice(lattice, {})

    def _decode_scores(self, scores: Scores, get_uncertainty: Callable[[], object]) -> OovLattice:
        graph, beam = self._graph, self._settings.lattice_beam
        state_lattice, reached_final = search_lattice(self._decoder, scores)
        labels = _OovLabeler(graph)
        segments = split_into_segments(
            state_lattice,
            beam,
            get_uncertainty(),
            graph.alphabet,
            graph.unknown,
            self._find_filler_label if self._phrase_filter else labels.find_label,
            self._max_depth // DEPTH_PER_SPELLING,
        )
        del state_lattice
        segments = limit_segment_depth(segments, self._max_depth)
        if labels.suffix_labels:
            # Merging multiplies the arcs, so the depth is limited before and after it.
            merged = merge_suffixes(segments, labels.suffix_labels, labels.join_labels)
            segments = limit_segment_depth(merged, self._max_depth)
        determinized, warning = PrunedDeterminizer(beam).determinize(assign_arc_ids(segments))
        while determinized.num_arcs > MIN_ARC_LIMIT + MAX_GROWTH * segments.num_arcs and beam > MIN_BEAM:
            determinized = prune(determinized, beam := beam / 2)
            warning = (
                f"its scores are nearly uniform, so its lattice beam is {beam / self.acoustic_scale:.3g}"
            )
        lattice = restore_arcs(determinized, segments, graph.is_pause)
        lattice = Scales(self.acoustic_scale).unscale_lattice(lattice)
        if warning:
            warn(warning)
        if not (reached_final or self._phrase_filter or graph.has_open_vocabulary):
            warn("it ends within a word, which is omitted")
        return OovLattice(lattice, labels.list_oov_words(lattice))

    def assign_oov_ids(self, decoded: OovLattice) -> Lattice:
        """Adds the OOV words of `decoded` to `symbols`, and returns its lattice with their ids."""
        vocabulary = self._graph.vocabulary
        ids = {label: vocabulary.find_or_add_id(word) for label, word in decoded.oov_words.items()}
        return relabel_words(decoded.lattice, ids)

    def _find_filler_label(self, graph_label: int, _: bytes) -> int:
        is_filler = graph_label >= self._graph.unknown.first
        return self._phrase_filter.unknown_word if self._phrase_filter and is_filler else graph_label


class _OovLabeler:
    """Assigns temporary labels to one utterance's OOV words, so that threads share no mutable state."""

    def __init__(self, graph: CtcGraph) -> None:
        self._graph = graph
        self._first_oov_label = graph.unknown.first
        self._labels: dict[str, int] = {}
        self._words: list[str] = []
        self._joined: dict[tuple[int, int], int] = {}
        self.suffix_labels: set[int] = set()

    def find_label(self, graph_label: int, text: bytes) -> int:
        vocabulary, punctuation = self._graph.vocabulary, self._graph.punctuation
        if graph_label == self._graph.unknown.suffix:
            # The space distinguishes the suffix from the same punctuation as a word.
            self.suffix_labels.add(label := self._find_or_add_label(f" {to_text(text)}"))
            return label
        if graph_label == self._graph.unknown.last:
            return self._find_or_add_label(vocabulary.find_decoded_word(text, punctuation))
        return self._find_or_add_label(vocabulary.find_punctuated_word(graph_label, text, punctuation))

    def join_labels(self, word_label: int, suffix_label: int) -> int:
        if (key := (word_label, suffix_label)) not in self._joined:
            word = self._get_text(word_label) + self._get_text(suffix_label).lstrip()
            self._joined[key] = self._find_or_add_label(self._graph.vocabulary.find_exact_word(word))
        return self._joined[key]

    def _find_or_add_label(self, word: int | str) -> int:
        if isinstance(word, int):
            return word
        if word not in self._labels:
            self._labels[word] = self._first_oov_label + len(self._words)
            self._words.append(word)
        return self._labels[word]

    def _get_text(self, label: int) -> str:
        if label < self._first_oov_label:
            return self._graph.vocabulary.symbols.symbols[label]
        return self._words[label - self._first_oov_label]

    def list_oov_words(self, lattice: Lattice) -> dict[int, str]:
        return {label: self._get_text(label) for label in list_labels_from(lattice, self._first_oov_label)}


def _list_known_words(tokens: Tokens, lexicon: list[Pronunciation] | None) -> dict[str, None]:
    """Returns the vocabulary that gives a grammar's words their letter case. Tokens give only one case."""
    units = list_units(tokens, lexicon)
    is_recased = not lexicon and not "".join(units).isupper()
    return dict.fromkeys(map(str.lower, units) if is_recased else units)


def _get_value[T](value: T | None, default: T) -> T:
    return default if value is None else value


def _check_options(options: CtcOptions, search: SearchOptions) -> None:
    if options.lm_weight is not None and search.acoustic_scale is not None:
        raise KaldilatError(
            f"{format_parameter('acoustic_scale')} is one over {format_parameter('lm_weight')}; give only "
            "one of them"
        )
    if options.lm_weight is not None and not options.lm:
        raise KaldilatError(f"{format_parameter('lm_weight')} needs an {format_parameter('lm')}")
    if options.grammar != "":
        return
    if options.unknown_cost is not None and options.lexicon:
        raise KaldilatError(
            f"{format_parameter('unknown_cost')} has no effect with a {format_parameter('lexicon')}, whose "
            "words are the only ones"
        )
    if options.unknown_cost == math.inf and not (options.lm or options.hotwords):
        raise KaldilatError(
            f"{format_parameter('unknown_cost', math.inf)} leaves no words without an "
            f"{format_parameter('lm')}"
        )
