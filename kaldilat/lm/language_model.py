"""Language models as deterministic automata whose states are computed on demand."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_STATE
from cython.cimports.kaldilat.core.bits import pack_pair, prefetch, unpack_high, unpack_low
from cython.cimports.kaldilat.core.containers import IndexMap, Trie
from cython.cimports.kaldilat.core.entries import ABSENT, EMPTY_STRING
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.kaldilat.fst.backoff_model import find_unigram_state, project_output
from cython.cimports.kaldilat.lm.ngram import END_OF_SENTENCE
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import KaldilatError, LatticeError

MAX_DENSE_WORD = cython.declare(cython.int, 1 << 21)


@cython.cclass
class WordScorer:
    """Assigns ids to the histories of one utterance, beginning with `start`. Not thread-safe."""

    start: cython.int
    cost: cython.float
    backoffs: vector[cython.float]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-2, check=True)
    def score_word(self, history: cython.int, word: cython.int) -> cython.int:
        """Returns the history after `word` or END_OF_SENTENCE, and sets `cost`; NO_STATE if rejected."""
        return NO_STATE

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def finalize_cost(self, cost: cython.float) -> cython.void:
        """Sets `cost`, adding the backoffs from the last to the first so as to round as Kaldi does."""
        while not self.backoffs.empty():
            cost += self.backoffs.back()
            self.backoffs.pop_back()
        self.cost = cost


@cython.cclass
class LanguageModel:
    """Immutable, so threads can share it."""

    def create_scorer(self) -> WordScorer:
        raise NotImplementedError

    def get_buffers(self) -> list[memoryview]:
        """Returns the buffers that the model reads in place, which may be memory-mapped files."""
        return []

    def contains_word(self, word: cython.int) -> bool:
        """Whether the model has an entry for `word` itself, as opposed to scoring it as the unknown word."""
        return bool(self.can_score_word(word))

    def find_missing_words(self, lattice: Lattice) -> list[int]:
        """Returns the sorted words of `lattice` that the model cannot score after any history."""
        missing = vector[cython.int]()
        with cython.nogil:
            for arc in lattice.arcs:
                if arc.word != EPSILON and not self.can_score_word(arc.word):
                    missing.push_back(arc.word)
        return sorted({missing[index] for index in range(missing.size())})

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def can_score_word(self, word: cython.int) -> cython.bint:
        return False


@cython.final
@cython.cclass
class FstModel(LanguageModel):
    """A model such as G.fst, whose scorer takes an epsilon arc only where no arc has the word.

    `project` projects on the output, which turns the `#0` of backoff arcs into epsilon.
    The FST is changed in place, since models are large.
    """

    fst = cython.declare(Fst, visibility="readonly")
    # The input of an arc that has no output, as backoff arcs have until they are projected; else epsilon.
    deleted_label = cython.declare(cython.int, visibility="readonly")
    # Most words match only after backing off to the unigram state, so a table replaces its binary search.
    # A word maps to the index of its arc there, or to `num_arcs` if only other states have it.
    unigram_state: cython.int
    arc_by_word: vector[cython.int]
    sparse_arc_by_word: IndexMap  # for word ids above MAX_DENSE_WORD

    def __init__(self, fst: Fst, project: cython.bint = False) -> None:
        if fst.num_states == 0:
            raise LatticeError("the language model is an empty FST")
        if project:
            project_output(fst)
        self.fst = fst
        self.fst.sort_by_ilabel()
        self.arc_by_word.resize(min(self.fst.max_ilabel, MAX_DENSE_WORD) + 1, ABSENT)
        self.sparse_arc_by_word = IndexMap()
        state = self.unigram_state = find_unigram_state(fst)
        for index in range(fst.first_arc[state], fst.first_arc[state + 1]):
            if self.get_unigram_arc(self.fst.arcs[index].ilabel) == ABSENT:
                self.set_unigram_arc(self.fst.arcs[index].ilabel, index)
        for arc in self.fst.arcs:
            if self.get_unigram_arc(arc.ilabel) == ABSENT:
                self.set_unigram_arc(arc.ilabel, self.fst.num_arcs)
            if arc.olabel == EPSILON:
                self.deleted_label = max(self.deleted_label, arc.ilabel)

    def create_scorer(self) -> WordScorer:
        return _BackoffScorer(self)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def can_score_word(self, word: cython.int) -> cython.bint:
        return self.get_unigram_arc(word) != ABSENT

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def get_unigram_arc(self, word: cython.uint) -> cython.int:
        return self.arc_by_word[word] if word < self.arc_by_word.size() else self.sparse_arc_by_word.get(word)

    @cython.cfunc
    def set_unigram_arc(self, word: cython.uint, index: cython.int) -> None:
        if word < self.arc_by_word.size():
            self.arc_by_word[word] = index
        else:
            self.sparse_arc_by_word.put(word, index)


@cython.final
@cython.cclass
class _BackoffScorer(WordScorer):
    model: FstModel
    fst: Fst

    def __init__(self, model: FstModel) -> None:
        self.model = model
        self.fst = model.fst
        self.start = model.fst.start

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-2, check=True)
    def score_word(self, history: cython.int, word: cython.int) -> cython.int:
        self.backoffs.clear()
        for _ in range(self.fst.num_states):
            first, end = self.fst.first_arc[history], self.fst.first_arc[history + 1]
            if word != END_OF_SENTENCE:
                if first < end:
                    prefetch(self.fst.first_arc.data() + self.fst.arcs[first].dest)  # in case it backs off
                is_unigram: cython.bint = history == self.model.unigram_state
                index = (
                    self.model.get_unigram_arc(word) if is_unigram else self.fst.find_ilabel(history, word)
                )
                if first <= index < end and self.fst.arcs[index].ilabel == word:
                    prefetch(self.fst.first_arc.data() + self.fst.arcs[index].dest)
                    self.finalize_cost(self.fst.arcs[index].cost)
                    return self.fst.arcs[index].dest if self.cost != INFINITY else NO_STATE
            elif self.fst.finals[history] != INFINITY:
                self.finalize_cost(self.fst.finals[history])
                return history if self.cost != INFINITY else NO_STATE
            if first == end or self.fst.arcs[first].ilabel != EPSILON:
                return NO_STATE
            self.backoffs.push_back(self.fst.arcs[first].cost)
            history = self.fst.arcs[first].dest
        raise LatticeError("the backoff arcs of the language model form a cycle")


@cython.final
@cython.cclass
class DifferenceScorer(WordScorer):
    """Scores `scale` times the cost of `added` minus that of `removed`."""

    removed: WordScorer
    added: WordScorer
    scale: cython.float
    pairs: vector[int64_t]
    history_ids: IndexMap

    def __init__(self, removed: WordScorer, added: WordScorer, scale: cython.float) -> None:
        self.removed = removed
        self.added = added
        self.scale = scale
        self.history_ids = IndexMap()
        self.start = self.find_or_add_history(removed.start, added.start)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-2, check=True)
    def score_word(self, history: cython.int, word: cython.int) -> cython.int:
        removed = self.removed.score_word(unpack_high(self.pairs[history]), word)
        added = self.added.score_word(unpack_low(self.pairs[history]), word)
        if removed == NO_STATE or added == NO_STATE:
            return NO_STATE
        self.cost = self.added.cost * self.scale - self.removed.cost * self.scale
        return self.find_or_add_history(removed, added)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_or_add_history(self, removed: cython.int, added: cython.int) -> cython.int:
        history: cython.size_t = self.history_ids.setdefault(pack_pair(removed, added), self.pairs.size())
        if history == self.pairs.size():
            self.pairs.push_back(pack_pair(removed, added))
        return history


@cython.final
@cython.cclass
class ContextScorer(WordScorer):
    """Has zero costs, and distinguishes the histories of an n-gram model of `order`."""

    order: cython.int
    histories: Trie
    words: vector[cython.int]

    def __init__(self, order: cython.int) -> None:
        if order < 1:
            raise KaldilatError(f"the order is {order}, expected at least 1")
        self.order = order
        self.histories = Trie()
        self.start = EMPTY_STRING

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-2, check=True)
    def score_word(self, history: cython.int, word: cython.int) -> cython.int:
        if word == END_OF_SENTENCE:
            return history
        if self.histories.nodes[history].length < self.order - 1:
            return self.histories.find_or_add_child(history, word)
        self.words.clear()
        self.histories.append_labels(history, cython.address(self.words))
        self.words.push_back(word)
        return self.histories.extend_string(EMPTY_STRING, self.words.data() + 1, self.order - 1)
