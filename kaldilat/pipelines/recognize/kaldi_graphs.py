"""Makes the decoder of a Kaldi model for a grammar, hotwords or another language model.

The new G is always composed on the fly. A look-ahead graph that has all its words is reused as the left
operand. Otherwise an HCL is compiled for the words of G.
"""

import functools
import math
import os
import threading
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kaldilat.core.errors import KaldilatError
from kaldilat.core.fst import Fst
from kaldilat.core.lattice import Lattice
from kaldilat.core.symbols import SymbolTable
from kaldilat.ctc.options import DEFAULT_HOTWORD_BOOST, KALDI_GRAMMAR_UNKNOWN_COST, Hotword
from kaldilat.decoder.composer import ComposedGraph
from kaldilat.decoder.decode import Decoder, SearchSettings
from kaldilat.fst.label_edits import list_labels, replace_labels
from kaldilat.fst.labels import relabel_outputs, remove_input_labels
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.lm.rejection import build_rejecting_fst
from kaldilat.lm.rules import WordAcceptor
from kaldilat.loaders.hotwords import load_hotwords
from kaldilat.pipelines.filler import add_unknown_word, list_unigram_costs, make_filler, select_filler_words
from kaldilat.pipelines.grammar import PhraseSplitter, load_grammar
from kaldilat.pipelines.recognize.speech_model import LanguageOptions
from kaldilat.recipe.lang_dir import LOOKAHEAD_GRAPH, Aligner
from kaldilat.recipe.model_dir.graph import OwnGraph, check_graph_phones, read_graph
from kaldilat.recipe.model_dir.layout import Layout
from kaldilat.runtime.reporter import note
from kaldilat.runtime.result import LatticeResult
from kaldilat.tables.specifiers import FilePath
lazy from kaldilat.algorithms.align.lexicon import align_words_by_lexicon
lazy from kaldilat.g2p.model import UnknownLetterError
lazy from kaldilat.hmm.lexicon import Lexicon
lazy from kaldilat.lm.ngram_fst import build_ngram_fst
lazy from kaldilat.lm.ngram_mixture import add_phrases
lazy from kaldilat.pipelines.adapt.compiling import NewPronunciations, compile_lexicon_graph
lazy from kaldilat.pipelines.adapt.domain_model import read_arpa_model
lazy from kaldilat.pipelines.adapt.vocabulary import Vocabulary
lazy from kaldilat.recipe.model_dir.parts import BEGIN, END, ModelParts

# The cost, before its boost, of a hotword that the language model lacks.
RARE_WORD_COST = 14.0
MAX_LISTED_WORDS = 10


class CustomGraph(NamedTuple):
    """`align` is set if the lattices must be word-aligned at once. `acceptor` is set for a grammar."""

    decoder: Decoder
    symbols: SymbolTable
    align: Aligner | None = None
    acceptor: WordAcceptor | None = None
    unknown_word: int = 0


def attach_grammar(
    path: str, layout: Layout, model: TransitionModel, decoder: Decoder, symbols: SymbolTable
) -> CustomGraph:
    """Returns the model's own graph, with the acceptor of the grammar in `path` that it was compiled from."""
    splitter = PhraseSplitter(symbols.ids)
    acceptor = load_grammar(FilePath(path), splitter)
    symbols = add_unknown_word(symbols, splitter.unknown_word)
    align = layout.lang.create_aligner(model, lambda: layout.lang.list_id_maps(symbols))
    return CustomGraph(decoder, symbols, align, acceptor, symbols.ids[splitter.unknown_word])


class GraphFactory:
    """What depends only on the model is loaded once, and shared by all the graphs that are made for it."""

    def __init__(
        self, layout: Layout, model: TransitionModel, settings: SearchSettings, graph: OwnGraph | None = None
    ) -> None:
        """`graph` is the result of `read_graph`, if the caller has it."""
        self._layout, self._model, self._settings = layout, model, settings
        self._decoder: Decoder | None = None
        self.grammar_file = ""
        if os.path.basename(layout.graph_file) == LOOKAHEAD_GRAPH:
            self._decoder, self._symbols, self.grammar_file = graph or read_graph(layout, model, settings)
        else:
            check_graph_phones(layout)
            self._symbols = self._parts.words
        arcs = self._decoder.list_unigram_arcs() if self._decoder else []
        # A word has several arcs if the model was itself adapted to a grammar.
        self._unigram_arcs = arcs if len({word for _, word, _ in arcs}) == len(arcs) else []
        self._index_by_word = {word: index for index, word, _ in self._unigram_arcs}
        self._splitter = PhraseSplitter(self._symbols.ids)
        self._lock = threading.Lock()

    @property
    def symbols(self) -> SymbolTable:
        """The model's own words, without those that a grammar or hotwords have added."""
        return self._symbols

    def make_graph(self, options: LanguageOptions) -> CustomGraph:
        """Thread-safe: the lock protects the vocabulary, to which a graph adds its new words."""
        with self._lock:
            return self._make_graph(options)

    def make_acceptor_graph(self, acceptor: Fst) -> CustomGraph:
        """Returns the graph whose G is `acceptor`, over the ids of the model's own words. Thread-safe."""
        # Where word ids are the look-ahead indexes, the left graph also has words that its own G lacks.
        if self._decoder and self._has_indexes_as_ids:
            return CustomGraph(self._decoder.replace_grammar(acceptor), self._symbols)
        with self._lock:
            return CustomGraph(self._create_decoder(acceptor, self._symbols, {}), self._symbols)

    def _make_graph(self, options: LanguageOptions) -> CustomGraph:
        if options.grammar != "":
            unknown_cost = (
                KALDI_GRAMMAR_UNKNOWN_COST if options.unknown_cost is None else options.unknown_cost
            )
            acceptor = load_grammar(options.grammar, self._splitter)
            try:
                return self._make_grammar_graph(acceptor, unknown_cost)
            except UnknownLetterError as error:
                name = options.grammar if isinstance(options.grammar, str) else "grammar"
                raise error.with_context(repr(name)) from None
        boost = DEFAULT_HOTWORD_BOOST if options.hotword_boost is None else options.hotword_boost
        return self._make_ngram_graph(
            options.lm, self._split_hotwords(load_hotwords(options.hotwords), boost)
        )

    def _make_grammar_graph(self, acceptor: WordAcceptor, unknown_cost: float) -> CustomGraph:
        symbols = self._symbols
        added: NewPronunciations = {}
        if not self._can_reuse_graph(symbols.ids.get(word, 0) for word in acceptor.words):
            word_ids = list(map(self._vocabulary.find_or_add_word, acceptor.words))
            symbols, added = self._vocabulary.words, self._select_added(word_ids)
        symbols = add_unknown_word(symbols, self._splitter.unknown_word)
        unknown_word = symbols.ids[self._splitter.unknown_word]
        filler = make_filler(self._filler_words, acceptor, symbols, unknown_word, unknown_cost)
        fst = build_rejecting_fst(acceptor, symbols.ids, filler)
        align = self._create_aligner(fst, added, unknown_word)
        return CustomGraph(self._create_decoder(fst, symbols, added), symbols, align, acceptor, unknown_word)

    def _make_ngram_graph(self, lm: str, hotwords: Sequence[Hotword]) -> CustomGraph:
        vocabulary = self._vocabulary
        ngrams = read_arpa_model(lm, vocabulary) if lm else self._parts.read_ngrams()
        cost_by_phrase: dict[tuple[int, ...], float] = {}
        for words, boost in hotwords:
            phrase = tuple(map(vocabulary.find_or_add_word, words))
            total = sum(RARE_WORD_COST if cost == math.inf else cost for cost in ngrams.compute_costs(phrase))
            cost_by_phrase[phrase] = min(max(total - (boost or 0), 0), cost_by_phrase.get(phrase, math.inf))
        ngrams = add_phrases(ngrams, cost_by_phrase) if cost_by_phrase else ngrams
        symbols = vocabulary.words
        fst = build_ngram_fst(ngrams, begin=symbols.ids[BEGIN], end=symbols.ids[END])
        # This drops <s>, and any other word that has no pronunciation.
        pronounced = [*self._parts.find_pronunciations(), *vocabulary.added]
        fst = relabel_outputs(fst, dict(zip(pronounced, pronounced, strict=True)))
        added = self._select_added(list_labels(fst)[0])
        # The model's align_lexicon.int lacks new words, whereas its word_boundary.int serves any.
        align = self._create_aligner(fst, added) if added and not self._layout.lang.word_boundary else None
        return CustomGraph(self._create_decoder(fst, symbols, added), symbols, align)

    def _split_hotwords(self, hotwords: Iterable[Hotword], default_boost: float) -> list[Hotword]:
        results = []
        for words, boost in hotwords:
            try:
                if spelled := tuple(self._splitter.split_words(" ".join(words))):
                    results.append(Hotword(spelled, default_boost if boost is None else boost))
            except KaldilatError as error:
                raise error.with_context(f"the hotword {' '.join(words)!r}") from None
        return results

    def _can_reuse_graph(self, word_ids: Iterable[int]) -> bool:
        return bool(self._layout.lang.word_boundary) and all(word in self._index_by_word for word in word_ids)

    def _select_added(self, word_ids: Iterable[int]) -> NewPronunciations:
        """Returns the predicted pronunciations of `word_ids`, and logs their words."""
        vocabulary = self._vocabulary
        added = {word: vocabulary.added[word] for word in word_ids if word in vocabulary.added}
        if words := vocabulary.words.get_symbols(added):
            examples = ", ".join(map(repr, words[:MAX_LISTED_WORDS])) + " and more" * (
                len(words) > MAX_LISTED_WORDS
            )
            note(f"Predicted the pronunciations of {len(words)} new words: {examples}.")
        return added

    def _create_decoder(self, grammar: Fst, symbols: SymbolTable, added: NewPronunciations) -> Decoder:
        word_ids = list_labels(grammar)[0]
        if self._decoder and not added and self._can_reuse_graph(word_ids):
            replace_labels(grammar, {word: self._index_by_word[word] for word in word_ids}, {})
            return self._decoder.replace_grammar(grammar)
        # A lexicon needs a word, even if `grammar` accepts only silence.
        word_ids = word_ids or list(self._parts.find_pronunciations())[:1]
        left, disambiguation_inputs = compile_lexicon_graph(self._parts, word_ids, symbols, added)
        remove_input_labels(left, disambiguation_inputs)
        return Decoder(ComposedGraph(left, grammar), self._model, self._settings)

    def _create_aligner(self, grammar: Fst, added: NewPronunciations, unknown_word: int = 0) -> Aligner:
        """With an `unknown_word`, that may stand for any word that `grammar` reads."""
        if self._layout.lang.word_boundary:
            return self._layout.lang.create_aligner(self._model, list)
        known = self._parts.find_pronunciations(list_labels(grammar)[0])
        pairs = [(word, phones) for word, variants in known.items() for phones in variants]
        pairs += [(word, phones) for word, variants in added.items() for phones in variants]
        pairs += [(unknown_word, phones) for _, phones in pairs if unknown_word]
        pairs += [(0, (silence,))] if (silence := self._parts.silence.phone) else []
        lexicon = Lexicon([word, word, *phones] for word, phones in dict.fromkeys(pairs))

        def align_words(lattice: Lattice) -> LatticeResult:
            result = align_words_by_lexicon(lattice, self._model, lexicon, require_all_paths=True)
            return result if result.lattice.num_states else LatticeResult(lattice, result.warning)

        return align_words

    @functools.cached_property
    def _has_indexes_as_ids(self) -> bool:
        return bool(self._unigram_arcs) and all(index == word for index, word, _ in self._unigram_arcs)

    @functools.cached_property
    def _filler_words(self) -> list[tuple[int, float]]:
        if self._unigram_arcs:
            costs = [(cost, word) for _, word, cost in self._unigram_arcs]
        else:
            costs = list_unigram_costs(self._parts)
        return select_filler_words(costs, self._symbols)

    @functools.cached_property
    def _parts(self) -> ModelParts:
        return ModelParts(self._layout)

    @functools.cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self._parts)
