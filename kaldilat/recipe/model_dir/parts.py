"""The tree, lexicon and grammar that a model's graph was built from: its own files, or else recovered."""

import functools
import math
import os
import statistics
from collections.abc import Collection
from typing import NamedTuple

from kaldilat.core.errors import KaldilatError, LatticeError
from kaldilat.core.fst import Fst
from kaldilat.core.symbols import SymbolTable
from kaldilat.formats.fst import read_fst_header, read_fst_with_header
from kaldilat.formats.label_lists import read_label_list
from kaldilat.formats.lexicon import read_lexicon_rows
from kaldilat.formats.lookahead_fst import read_lookahead_fst
from kaldilat.formats.ngram_fst import read_grammar_fst
from kaldilat.formats.source import Source
from kaldilat.formats.symbols import read_symbol_table
from kaldilat.formats.transition_model import read_transition_model
from kaldilat.formats.tree import read_tree
from kaldilat.formats.word_boundaries import read_word_boundaries
from kaldilat.fst.label_edits import list_labels
from kaldilat.graph.fitted_tree import FittedTree
from kaldilat.graph.grammar_check import measure_grammar_mismatch
from kaldilat.graph.lexicon import LexiconEntry
from kaldilat.graph.ngram_recovery import recover_graph_ngrams
from kaldilat.graph.path_costs import PathScorer
from kaldilat.graph.phone_traversal import find_self_loop_scale, list_pronunciations
from kaldilat.graph.word_silence import SilenceCosts
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.hmm.tree import ContextTree
from kaldilat.hmm.word_boundaries import WordBoundaries
from kaldilat.lm.fst_ngrams import recover_ngrams
from kaldilat.lm.ngram_trie import NgramTrie
from kaldilat.loaders.graph_validation import check_num_pdfs, find_word_boundary
from kaldilat.loaders.lookahead_graph import DISAMBIGUATION_FILE
from kaldilat.recipe.discovery import find_first_file
from kaldilat.recipe.lang_dir import LOOKAHEAD_GRAPH
from kaldilat.recipe.model_dir.graph import find_grammar_source
from kaldilat.recipe.model_dir.layout import Layout, Program
from kaldilat.recipe.model_dir.phone_set import PhoneSet
from kaldilat.runtime.reporter import note

SPECIAL_SYMBOLS = BACKOFF, BEGIN, END = "#0", "<s>", "</s>"
# A new pronunciation gets the median costs of this many words.
NUM_SAMPLED_WORDS = 200
# A smaller silence correction may be a rounding error.
MIN_CORRECTION = 0.1
# How far the sentence costs of a language model may be from those of the graph.
MAX_FILE_MISMATCH = 0.1
MAX_RECOVERED_MISMATCH = 1.0


class OptionalSilence(NamedTuple):
    """`cost` is what it adds to an empty utterance. If there is none, that is infinite and `phone` 0."""

    phone: int
    cost: float

    @property
    def probability(self) -> float:
        return 1 / (1 + math.exp(self.cost))

    @property
    def no_silence_cost(self) -> float:
        return _compute_no_silence_cost(self.cost)


class Lexicon(NamedTuple):
    """An entry's cost includes that of no silence after it. `silence_costs` is parallel to `entries`."""

    entries: list[LexiconEntry]
    silence_costs: list[SilenceCosts]


class ModelParts:
    """Each part is read or recovered on first use."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.is_lookahead = os.path.basename(layout.graph_file) == LOOKAHEAD_GRAPH
        self._pronunciations: dict[int, list[tuple[int, ...]]] = {}
        self._has_all_pronunciations = False

    @functools.cached_property
    def model(self) -> TransitionModel:
        return self.layout.parse_file(self.layout.model_file, read_transition_model)

    @property
    def graph(self) -> Fst:
        """HCLG.fst, or HCLr.fst with its disambiguation inputs."""
        return self._graph_with_words[0]

    @functools.cached_property
    def self_loop_scale(self) -> float:
        scale = find_self_loop_scale(self.graph, self.model)
        return 1 if scale is None else scale

    @functools.cached_property
    def tree(self) -> ContextTree:
        return (
            self._fitted_tree.tree
            if self._fitted_tree
            else self.layout.parse_file(self._tree_file, read_tree)
        )

    def count_unseen_contexts(self, pronunciations: list[tuple[int, ...]]) -> int:
        """Counts the phone contexts for which `tree` has only the states of the nearest seen context."""
        fitted = self._fitted_tree
        return fitted.count_unseen_contexts(pronunciations, self.silence.phone) if fitted else 0

    @functools.cached_property
    def words(self) -> SymbolTable:
        """The model's table, in which `#0`, `<s>` and `</s>` have ids of their own."""
        layout, words_file = self.layout, self.layout.lang.find_file("words.txt")
        if self.is_lookahead:
            table = layout.parse_file(self.grammar_file, _read_embedded_words)
        else:
            table = self._graph_with_words[1] if layout.program is Program.VOSK or not words_file else None
        if table is None:
            if not words_file:
                raise KaldilatError(
                    f"{layout.graph_dir!r} has no words.txt, and its graph embeds no word table"
                )
            table = layout.parse_file(words_file, read_symbol_table)
        # Renumbering for look-ahead gives one id to all the symbols that the grammar does not have.
        old_ids = [table.ids.pop(symbol, -1) for symbol in SPECIAL_SYMBOLS]
        next_id = max(table.symbols) + 1
        for symbol, symbol_id in zip(SPECIAL_SYMBOLS, old_ids, strict=True):
            if old_ids.count(symbol_id) > 1 or table.symbols.get(symbol_id) != symbol:
                if table.symbols.get(symbol_id) in SPECIAL_SYMBOLS:
                    del table.symbols[symbol_id]
                symbol_id, next_id = next_id, next_id + 1
            table.ids[symbol], table.symbols[symbol_id] = symbol_id, symbol
        return table

    @functools.cached_property
    def boundaries(self) -> WordBoundaries | None:
        path = find_word_boundary(self.layout.graph_file) or find_word_boundary(self.layout.packaged_graph)
        path = path if self.layout.graph_file else self.layout.lang.word_boundary
        return self.layout.parse_file(path, read_word_boundaries) if path else None

    @functools.cached_property
    def phone_table(self) -> SymbolTable | None:
        path = self.layout.lang.find_file("phones.txt") or self.layout.find_model_file("phones.txt")
        return self.layout.parse_file(path, read_symbol_table) if path else None

    @functools.cached_property
    def phone_set(self) -> PhoneSet:
        return PhoneSet(self.model.topology, self.boundaries, self.phone_table)

    @functools.cached_property
    def silence(self) -> OptionalSilence:
        """The phone that the graph accepts alone, with no word."""
        empty_cost = self._empty_cost
        cost, phone = min((self._scorer.compute_cost([phone], 0), phone) for phone in self.model.topology)
        if max(cost, empty_cost) < math.inf:
            return OptionalSilence(phone, cost - empty_cost)
        # A grammar need not accept the empty sentence.
        used_phones = set(map(self.model.phones().__getitem__, self._list_transition_ids()))
        default = self.layout.config.get("endpoint.silence_phones", "")
        phones = self.layout.lang.find_optional_silence(used_phones, default, self.layout.parse_file)
        return OptionalSilence(min(phones), 0) if phones else OptionalSilence(0, math.inf)

    def find_pronunciations(
        self, word_ids: Collection[int] | None = None
    ) -> dict[int, list[tuple[int, ...]]]:
        """Returns the pronunciations of those of `word_ids` that have any; by default of all words."""
        if not self._has_all_pronunciations:
            self._recover_pronunciations(word_ids if self.is_lookahead else None)
        if word_ids is None:
            return self._pronunciations
        return {word: self._pronunciations[word] for word in word_ids if word in self._pronunciations}

    def recover_lexicon(self, word_ids: Collection[int] | None = None) -> Lexicon:
        """Returns the entries of `word_ids`, with the costs that the graph gives them."""
        lexicon = Lexicon([], [])
        for word, pronunciations in self.find_pronunciations(word_ids).items():
            self._add_entries(lexicon, word, pronunciations)
        return lexicon

    def make_lexicon(self, pronunciations: Collection[tuple[int, tuple[int, ...]]]) -> Lexicon:
        """Gives the costs of a typical word to new pairs of a word and its phones."""
        if not pronunciations:
            return Lexicon([], [])
        sample = self._sample
        cost, silence_costs = self.silence.no_silence_cost, SilenceCosts(self.silence.cost, self.silence.cost)
        if sample.entries:
            cost = statistics.median(entry.cost for entry in sample.entries)
            silence_costs = SilenceCosts(*map(statistics.median, zip(*sample.silence_costs, strict=True)))
        entries = [LexiconEntry(word, phones, cost) for word, phones in pronunciations]
        return Lexicon(entries, [silence_costs] * len(entries))

    @functools.cached_property
    def has_crossed_silence(self) -> bool:
        """Whether the silence correction of a word has the opposite sign after another word."""
        entries, silence_costs = self._sample
        if not (entries and self.silence.phone):
            return False
        corrections = [before - self.silence.cost for before, _ in silence_costs]
        index = max(range(len(entries)), key=lambda index: abs(corrections[index]))
        word, phones, _ = entries[index]
        with_silence, without_silence = (
            self._scorer.compute_sentence_cost([(word, phones), (word, (*pause, *phones))], ())
            for pause in ([self.silence.phone], [])
        )
        correction = with_silence - without_silence - silence_costs[index].after
        return correction * corrections[index] < -(MIN_CORRECTION**2)

    @functools.cached_property
    def _sample(self) -> Lexicon:
        word_ids = list(self.words.symbols)
        return self.recover_lexicon(word_ids[:: len(word_ids) // NUM_SAMPLED_WORDS + 1])

    @functools.cached_property
    def grammar_file(self) -> str:
        """The grammar of the graph; empty if the model has none."""
        layout = self.layout
        if self.is_lookahead:
            return os.path.join(layout.graph_dir, "Gr.fst")
        is_packaged = layout.packaged_graph and os.path.samefile(layout.packaged_graph, layout.graph_file)
        rescored = find_first_file([layout.root], ["rescore/G.fst"]) if is_packaged else ""
        path = rescored or layout.lang.find_grammar()
        return "" if os.path.basename(path) == "Gr.fst" else path

    def read_ngrams(self) -> NgramTrie:
        """Returns the grammar as n-grams over the ids of `words`. A G.fst must have the graph's costs."""
        if path := find_grammar_source(self.layout):
            raise LatticeError(f"the graph was compiled from the grammar {path!r}, and has no n-gram model")
        boundaries = begin, end = self.words.ids[BEGIN], self.words.ids[END]
        try:
            if path := self.grammar_file:
                grammar = self.layout.parse_file(path, read_grammar_fst)[0]
                ngrams = recover_ngrams(grammar, begin=begin, end=end)
                # Vosk's layouts define these two to be the graph's.
                is_graphs = self.is_lookahead or path == os.path.join(self.layout.root, "rescore", "G.fst")
                if is_graphs or self._measure_mismatch(ngrams, boundaries) <= MAX_FILE_MISMATCH:
                    note(f"Using the language model in {path}.")
                    return ngrams
                note(f"{path} does not have the costs of the graph, and is not used.")
            path = self.layout.graph_file
            if not self.silence.phone:
                raise KaldilatError("its grammar cannot be recovered, since it has no optional silence")
            paths = {
                word: (phones, cost + after + (0 if self.has_crossed_silence else before - self.silence.cost))
                for (word, phones, cost), (before, after) in zip(*self.recover_lexicon(), strict=True)
            }
            phone, silence_cost = self.silence.phone, self.silence.no_silence_cost + self.silence.cost
            ngrams = recover_graph_ngrams(self._scorer, paths, phone, silence_cost, begin=begin, end=end)
            if (mismatch := self._measure_mismatch(ngrams, boundaries)) > MAX_RECOVERED_MISMATCH:
                raise LatticeError(f"the recovered language model's costs are off by {mismatch:.2f}")
            note(f"Recovered the language model from {path}.")
            return ngrams
        except KaldilatError as error:
            raise error.with_context(repr(path)) from None

    def _measure_mismatch(self, ngrams: NgramTrie, boundaries: tuple[int, int]) -> float:
        pronunciations = self.find_pronunciations(set(self._graph_labels[1]))
        if any(ngrams.find_costs((word,)) is None for word in pronunciations):
            return math.inf
        pause = [self.silence.phone] if self.silence.phone else []
        return measure_grammar_mismatch(self._scorer, ngrams, pronunciations, pause, boundaries)

    @functools.cached_property
    def _graph_with_words(self) -> tuple[Fst, SymbolTable | None]:
        path, words = self.layout.graph_file, None
        check_num_pdfs(path, self.model)
        disambiguation = []
        if self.is_lookahead:
            graph = self.layout.parse_file(path, read_lookahead_fst)[0]
            if labels_file := find_first_file([self.layout.graph_dir], [DISAMBIGUATION_FILE]):
                disambiguation = self.layout.parse_file(labels_file, read_label_list)
        else:
            read_graph = functools.partial(read_fst_with_header, keep_words=True)
            graph, header = self.layout.parse_file(path, read_graph)
            words = header.words
        if graph.num_states == 0:
            raise KaldilatError(f"{path!r} is empty")
        if graph.max_ilabel > max([self.model.num_transition_ids, *disambiguation]):
            raise KaldilatError(
                f"{path!r}: the input label {graph.max_ilabel} is not a transition-id of the model; "
                "was the graph built for another model?"
            )
        return graph, words

    @functools.cached_property
    def _tree_file(self) -> str:
        return self.layout.find_model_file("tree")

    @functools.cached_property
    def _fitted_tree(self) -> FittedTree | None:
        return None if self._tree_file else FittedTree(self.graph, self.model)

    @functools.cached_property
    def _scorer(self) -> PathScorer:
        return PathScorer(self.graph, self.model, self.self_loop_scale)

    @functools.cached_property
    def _graph_labels(self) -> tuple[list[int], list[int]]:
        return list_labels(self.graph)

    def _list_transition_ids(self) -> list[int]:
        return [label for label in self._graph_labels[0] if label <= self.model.num_transition_ids]

    def _recover_pronunciations(self, word_ids: Collection[int] | None) -> None:
        special_ids = {0, *(self.words.ids[symbol] for symbol in SPECIAL_SYMBOLS)}
        labels = (
            self.words.symbols.keys() if word_ids is None else {*word_ids} & self.words.symbols.keys()
        ) - special_ids
        pairs = []
        if self.boundaries:
            pairs = list_pronunciations(self.graph, self.model, self.boundaries, labels, first_word_only=True)
            if not self.is_lookahead and len({word for word, _ in pairs}) < len(self._graph_labels[1]):
                pairs = list_pronunciations(
                    self.graph, self.model, self.boundaries, labels, first_word_only=False
                )
        elif not self.layout.lang.lexicon:
            raise KaldilatError(
                f"{self.layout.graph_dir!r} has neither word_boundary.int nor align_lexicon.int, "
                "so the words of its graph cannot be told apart"
            )
        found: dict[int, list[tuple[int, ...]]] = {}
        for word, phones in pairs:
            found.setdefault(word, []).append(phones)
        # A lexicon file also has the words that the grammar lacks.
        path = self.layout.lang.find_file("align_lexicon.int")
        if path and len(found) < len(labels) and not (self.is_lookahead and self.boundaries):
            new_ids = {old: new for new, old in self.layout.lang.read_id_map(self.words).items()}
            missing = labels - found.keys()
            for _, old_id, *listed in self.layout.parse_file(path, read_lexicon_rows):
                if (word := new_ids.get(old_id, old_id)) in missing:
                    found.setdefault(word, []).append(tuple(listed))
        self._pronunciations |= found
        self._has_all_pronunciations = word_ids is None

    def _add_entries(self, lexicon: Lexicon, word: int, pronunciations: list[tuple[int, ...]]) -> None:
        """Compares the costs of utterances of the one word, in which those of a grammar cancel out."""
        compute_cost, (silence, silence_cost) = self._scorer.compute_cost, self.silence
        costs = [compute_cost(phones, word) for phones in pronunciations]
        silence_costs = [
            SilenceCosts(
                compute_cost((silence, *phones), word) - cost, compute_cost((*phones, silence), word) - cost
            )
            if silence and cost < math.inf
            else SilenceCosts(silence_cost, silence_cost)
            for phones, cost in zip(pronunciations, costs, strict=True)
        ]
        # A static graph adds the grammar's cost, so the best pronunciation is taken to have probability 1.
        best_cost = min(costs)
        between_words = sum(silence_costs[costs.index(best_cost)]) - silence_cost if silence else math.inf
        default_cost = _compute_no_silence_cost(between_words)
        offset = self._empty_cost if self.is_lookahead else best_cost - default_cost
        for phones, cost in zip(pronunciations, costs, strict=True):
            lexicon.entries.append(
                LexiconEntry(word, phones, cost - offset if cost < math.inf else default_cost)
            )
        lexicon.silence_costs.extend(silence_costs)

    @functools.cached_property
    def _empty_cost(self) -> float:
        return self._scorer.compute_cost((), 0)


def _compute_no_silence_cost(silence_cost: float) -> float:
    """Returns -log(1 - p), where `silence_cost` is log((1 - p) / p)."""
    return math.log1p(math.exp(-silence_cost))


def _read_embedded_words(source: Source) -> SymbolTable | None:
    words = read_fst_header(source, ("ngram", "vector", "const"), keep_words=True).words
    return words if isinstance(words, SymbolTable) else None
