"""The keyword index: a timed factor transducer (Can and Saraclar, "Lattice Indexing for Spoken Term
Detection", 2011).

Each path accepts a word sequence from some lattice and ends in an exit arc. The exit identifies the utterance
and the hit within it, and the path's weight is the hit's score, start and end.
"""

from __future__ import annotations

import cython
from cython.cimports.kaldilat.core.arc import NO_STATE
from cython.cimports.kaldilat.core.bits import pack_pair, unpack_low
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.kaldilat.kws.weight import EXIT, IndexArc
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.math import fabsf
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libcpp.algorithm import sort
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import CycleError, LatticeError

# Small enough that no path's sum overflows.
MAX_WEIGHT = cython.declare(cython.float, 1e20)
MAX_COUNTED_ARCS = cython.declare(cython.int, 128)


@cython.final
@cython.cclass
class Index:
    """The arcs of a state are `arcs[first_arc[state]:first_arc[state + 1]]`: words in order, then exits.

    It is acyclic: `order` lists the accessible states in reverse topological order.
    To build one, append each state's `arcs` and call `end_state`, then call `finalize`.
    """

    start: cython.int
    num_states: cython.int
    num_arcs: cython.int
    first_arc: vector[cython.int]
    arcs: vector[IndexArc]
    order: vector[cython.int]

    def __cinit__(self) -> None:
        self.start = NO_STATE
        self.first_arc.push_back(0)

    def list_utterances(self) -> list[int]:
        """Returns the sorted ids of the utterances that have a hit."""
        seen = IndexMap()
        utterance_ids = []
        for arc in self.arcs:
            if arc.dest == EXIT and seen.get(arc.utterance) == ABSENT:
                seen.put(arc.utterance, 0)
                utterance_ids.append(arc.utterance)
        return sorted(utterance_ids)

    def shift_utterances(self, offset: cython.int) -> Index:
        """Returns a copy in which `offset` is added to each utterance id."""
        copy = Index()
        copy.first_arc = self.first_arc
        copy.arcs = self.arcs
        for position in range(self.num_arcs):
            if copy.arcs[position].dest == EXIT:
                copy.arcs[position].utterance += offset
        copy.finalize(self.start)
        return copy

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def end_state(self) -> cython.int:
        """Ends the current state's arcs, and returns its id."""
        if max(self.arcs.size(), self.first_arc.size()) >= INT_MAX - 1:
            raise LatticeError("the index would hold more than 2^31 states or arcs")
        self.first_arc.push_back(self.arcs.size())
        return self.first_arc.size() - 2

    @cython.cfunc
    @cython.exceptval(-1)
    def finalize(self, start: cython.int) -> cython.int:
        """Validates the arrays, so that kernels can run unchecked."""
        if start == NO_STATE:
            return 0
        self.num_states = self.first_arc.size() - 1
        self.num_arcs = self.arcs.size()
        if not 0 <= start < self.num_states:
            raise LatticeError(f"the start state is {start}, but there are {self.num_states} states")
        with cython.nogil:
            self._arrange_arcs()
            self._order_states(start)
        self.start = start
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find_word(self, state: cython.int, word: cython.uint) -> cython.int:
        """Returns the index of the first arc of `state` that is an exit or has a label of at least `word`."""
        low = self.first_arc[state]
        high = self.first_arc[state + 1]
        while low < high:
            middle: cython.int = low + (high - low) // 2
            if self.arcs[middle].dest != EXIT and cython.cast(cython.uint, self.arcs[middle].word) < word:
                low = middle + 1
            else:
                high = middle
        return low

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _arrange_arcs(self) -> cython.int:
        arcs = self.arcs.data()
        words, unsorted = vector[cython.int](), vector[IndexArc]()
        for state in range(self.num_states):
            words_end = self.first_arc[state]
            in_order: cython.bint = True
            previous: cython.int = 0
            for position in range(self.first_arc[state], self.first_arc[state + 1]):
                arc = arcs[position]
                _check_arc(arc, self.num_states)
                if arc.dest != EXIT:
                    in_order &= arc.word >= previous
                    previous = arc.word
                    arcs[position] = arcs[words_end]
                    arcs[words_end] = arc
                    words_end += 1
            if not in_order:
                unsorted.assign(arcs + self.first_arc[state], arcs + words_end)
                _sort_by_word(cython.address(unsorted), arcs + self.first_arc[state], cython.address(words))
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _order_states(self, start: cython.int) -> cython.int:
        seen = vector[cython.char]()  # 1 while on the stack, then 2
        seen.resize(self.num_states)
        states = vector[cython.int]()
        positions = vector[cython.int]()
        state = start
        position = self.first_arc[state]
        seen[state] = 1
        while True:
            if position < self.first_arc[state + 1] and self.arcs[position].dest != EXIT:
                dest = self.arcs[position].dest
                position += 1
                if seen[dest] == 1:
                    raise CycleError("the index has a cycle")
                if seen[dest] == 0:
                    states.push_back(state)
                    positions.push_back(position)
                    state, position = dest, self.first_arc[dest]
                    seen[state] = 1
                continue
            seen[state] = 2
            self.order.push_back(state)
            if states.empty():
                return 0
            state, position = states.back(), positions.back()
            states.pop_back()
            positions.pop_back()


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1)
def _check_arc(arc: IndexArc, num_states: cython.int) -> cython.int:
    if not EXIT <= arc.dest < num_states:
        raise LatticeError(f"an arc of the index leads to state {arc.dest}, expected 0 to {num_states - 1}")
    if arc.word < 0 or arc.utterance < 0:
        raise LatticeError(f"an arc of the index has a negative label in {arc.word}:{arc.utterance}")
    size: cython.float = fabsf(arc.weight.cost) + fabsf(arc.weight.start) + fabsf(arc.weight.end)
    if not size < MAX_WEIGHT:
        raise LatticeError(f"an index arc has a weight of magnitude {size:g}, expected under {MAX_WEIGHT:g}")
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _sort_by_word(
    arcs: cython.pointer[vector[IndexArc]],
    out: cython.pointer[IndexArc],
    scratch: cython.pointer[vector[cython.int]],
) -> cython.int:
    """Stably sorts `arcs` into `out`. For few arcs, a branch-free rank count is fastest."""
    count: cython.int = arcs[0].size()
    if count > MAX_COUNTED_ARCS:
        keys = vector[int64_t]()
        keys.resize(count)
        for index in range(count):
            keys[index] = pack_pair(arcs[0][index].word, index)
        sort(keys.begin(), keys.end())
        for index in range(count):
            out[index] = arcs[0][unpack_low(keys[index])]
        return 0
    scratch[0].resize(MAX_COUNTED_ARCS)
    words = scratch[0].data()
    for index in range(count):
        words[index] = arcs[0][index].word
    for index in range(count):
        rank: cython.int = 0
        for other in range(count):
            rank += words[other] - (other < index) < words[index]
        out[rank] = arcs[0][index]
    return 0
