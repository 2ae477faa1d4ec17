"""Recovers the n-grams of a backoff FST, such as G.fst or Gr.fst, from its structure.

The unigram state is the one without a backoff arc. A breadth-first search from it over the word arcs first
reaches each state by the words of its history. Every arc is then checked against those histories.
"""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_ARC, NO_STATE
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.lm.ngram import NO_NGRAM, Ngram
from cython.cimports.kaldilat.lm.ngram_trie import NgramTrie
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError
from kaldilat.lm.const_arpa import MAX_ORDER
from kaldilat.lm.ngram_trie import BEGIN_LOG_PROB, check_boundaries

ERROR_PREFIX = "the grammar is not a backoff n-gram model: "


def recover_ngrams(fst: Fst, *, begin: int, end: int) -> NgramTrie:
    """Inverts `build_ngram_fst` and arpa2fst: every sentence keeps its cost. Reads output labels only.

    `begin` and `end` are the ids of <s> and </s>, which `fst` may have as labels or leave implicit.
    """
    check_boundaries(begin, end)
    if fst.num_states == 0:
        raise LatticeError(f"{ERROR_PREFIX}it has no states")
    return _Recovery(fst, begin, end).build_trie()


@cython.final
@cython.cclass
class _Recovery:
    fst: Fst
    begin: cython.int
    end: cython.int
    trie: NgramTrie
    backoff_arcs: vector[cython.int]
    # A state with nothing but a backoff arc of cost 0 is represented by that arc's destination.
    representatives: vector[cython.int]
    history_by_state: vector[cython.int]
    dest_by_ngram: vector[cython.int]  # the state after the n-gram, or NO_STATE after </s>

    def __init__(self, fst: Fst, begin: int, end: int) -> None:
        self.fst = fst
        self.begin = begin
        self.end = end
        self.trie = NgramTrie()

    def build_trie(self) -> NgramTrie:
        self.find_backoff_arcs()
        start: cython.int = self.fst.start
        first = self.fst.first_arc[start]
        if self.fst.first_arc[start + 1] == first + 1 and self.fst.arcs[first].olabel == self.begin:
            start = self.fst.arcs[first].dest
        root: cython.int = start
        while self.backoff_arcs[root] != NO_ARC:
            root = self.fst.arcs[self.backoff_arcs[root]].dest
        self.history_by_state.resize(self.fst.num_states, NO_NGRAM)
        self.history_by_state[root] = 0
        self.dest_by_ngram.push_back(root)
        self.trie.ngrams.reserve(self.fst.num_arcs + self.fst.num_states + 2)
        self.trie.ngrams.push_back(Ngram(parent=0, word=self.begin, log_prob=BEGIN_LOG_PROB, backoff=0))
        states = [root]
        while states:
            if self.trie.order == MAX_ORDER:
                raise LatticeError(f"{ERROR_PREFIX}it has a history of {MAX_ORDER} words")
            states = self.add_order(states, start)
        self.check_destinations()
        return self.trie

    def find_backoff_arcs(self) -> None:
        fst = self.fst
        self.backoff_arcs.resize(fst.num_states, NO_ARC)
        for state in range(fst.num_states):
            for index in range(fst.first_arc[state], fst.first_arc[state + 1]):
                if fst.arcs[index].olabel == EPSILON:
                    if self.backoff_arcs[state] != NO_ARC:
                        raise LatticeError(f"{ERROR_PREFIX}state {state} has several epsilon-output arcs")
                    self.backoff_arcs[state] = index
        max_length: cython.int = MAX_ORDER
        for state in range(fst.num_states):
            representative: cython.int = state
            current: cython.int = state
            length: cython.int = 0
            while self.backoff_arcs[current] != NO_ARC:
                arc = fst.arcs[self.backoff_arcs[current]]
                is_only_arc = fst.first_arc[current + 1] - fst.first_arc[current] == 1
                if representative == current and is_only_arc and arc.cost == 0:
                    representative = arc.dest if fst.finals[current] == INFINITY else current
                current = arc.dest
                length += 1
                if length == max_length:
                    raise LatticeError(f"{ERROR_PREFIX}the backoff arcs from state {state} do not end")
            self.representatives.push_back(representative)

    def add_order(self, states: list[int], start: cython.int) -> list[int]:
        """Adds the arcs of `states`, whose histories have one length. Returns the newly reached states."""
        fst, trie = self.fst, self.trie
        state: cython.int
        for state in states:
            parent = self.history_by_state[state]
            if fst.finals[state] != INFINITY:
                trie.ngrams.push_back(
                    Ngram(parent=parent, word=self.end, log_prob=-fst.finals[state], backoff=0)
                )
            for arc in fst.arcs.data()[fst.first_arc[state] : fst.first_arc[state + 1]]:
                if arc.olabel != EPSILON and arc.olabel != self.begin:
                    cost: cython.float = arc.cost + (fst.finals[arc.dest] if arc.olabel == self.end else 0)
                    trie.ngrams.push_back(Ngram(parent=parent, word=arc.olabel, log_prob=-cost, backoff=0))
        if duplicate := trie.finalize_order(keep_duplicates=False):
            raise LatticeError(f"{ERROR_PREFIX}it has several arcs for the word ids {duplicate}")
        self.dest_by_ngram.resize(trie.num_sorted, NO_STATE)
        next_states: list[int] = []
        if trie.order == 1:
            self.set_destination(trie.find_child(0, self.begin), start, next_states)
        for state in states:
            parent = self.history_by_state[state]
            for arc in fst.arcs.data()[fst.first_arc[state] : fst.first_arc[state + 1]]:
                if arc.olabel != EPSILON and arc.olabel != self.begin and arc.olabel != self.end:
                    self.set_destination(trie.find_child(parent, arc.olabel), arc.dest, next_states)
        return next_states

    @cython.cfunc
    @cython.exceptval(-1)
    def set_destination(self, ngram: cython.int, state: cython.int, new_states: list[int]) -> cython.int:
        state = self.representatives[state]
        self.dest_by_ngram[ngram] = state
        if self.history_by_state[state] == NO_NGRAM:
            if self.backoff_arcs[state] == NO_ARC:
                raise LatticeError(f"{ERROR_PREFIX}state {state} has no backoff arc")
            self.history_by_state[state] = ngram
            self.trie.ngrams[ngram].backoff = -self.fst.arcs[self.backoff_arcs[state]].cost
            new_states.append(state)
        return 0

    def check_destinations(self) -> None:
        """Each arc must lead to the state of the longest suffix that has one."""
        self.trie.link_suffixes()
        for ngram in range(1, self.trie.num_sorted):
            state = self.dest_by_ngram[ngram]
            if state != NO_STATE:
                if self.history_by_state[state] == ngram:
                    state = self.representatives[self.fst.arcs[self.backoff_arcs[state]].dest]
                expected = self.dest_by_ngram[self.trie.suffixes[ngram]]
                if state != expected:
                    raise LatticeError(
                        f"{ERROR_PREFIX}the word ids {self.trie.get_words(ngram)} lead or back off to state "
                        f"{state}, expected {expected}"
                    )
