"""The epsilon closure of a subset, which dominates the determinization time of a state-level lattice.

States are visited once, in topological order, from a two-level bit set. A visit stores only a backpointer.
Strings are traced afterwards, and only for the few states that are final or have a word arc.
"""

import cython
from cython.cimports.kaldilat.algorithms.determinize.element import Element, Visit
from cython.cimports.kaldilat.core.arc import EPSILON, NO_ARC, NO_STATE, Arc, compare_costs, is_final
from cython.cimports.kaldilat.core.bits import count_trailing_zeros
from cython.cimports.kaldilat.core.containers import Trie
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libcpp.vector import vector


@cython.final
@cython.cclass
class EpsilonClosure:
    """Requires a topologically sorted lattice. The strings of all elements are nodes of `strings`."""

    lattice: Lattice
    strings: Trie
    epsilons: vector[Arc]
    first_epsilon: vector[cython.int]
    is_output: vector[cython.char]
    visits: vector[Visit]
    state_strings: vector[cython.int]
    pending: vector[uint64_t]  # a bit for each state
    pending_blocks: vector[uint64_t]  # a bit for each element of `pending`
    stack: vector[cython.int]
    last_state: cython.int

    def __init__(self, lattice: Lattice, strings: Trie) -> None:
        self.lattice = lattice
        self.strings = strings
        with cython.nogil:
            self.visits.resize(lattice.num_states)
            self.state_strings.resize(lattice.num_states)
            self.pending.resize(lattice.num_states // 64 + 1)
            self.pending_blocks.resize(lattice.num_states // 4096 + 1)
            self.epsilons.reserve(lattice.num_arcs)
            self.first_epsilon.push_back(0)
            for state in range(lattice.num_states):
                is_output: cython.bint = is_final(lattice.finals[state])
                for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                    if lattice.arcs[index].word == EPSILON:
                        self.epsilons.push_back(lattice.arcs[index])
                    else:
                        is_output = True
                self.is_output.push_back(is_output)
                self.first_epsilon.push_back(self.epsilons.size())

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def expand_subset(self, subset: cython.pointer[vector[Element]]) -> cython.int:
        """Replaces the sorted `subset` by the states of its closure that are final or have a word arc."""
        group: cython.int = subset[0][0].state >> 12
        self.last_state = 0
        for element in subset[0]:
            self._add_pending(element.state)
            self.visits[element.state] = Visit(
                graph=element.graph, acoustic=element.acoustic, source=NO_STATE, arc=NO_ARC
            )
            self.state_strings[element.state] = element.string
        subset[0].clear()
        while group <= self.last_state >> 12:
            while self.pending_blocks[group]:
                block: cython.int = 64 * group + count_trailing_zeros(self.pending_blocks[group])
                while self.pending[block]:
                    state: cython.int = 64 * block + count_trailing_zeros(self.pending[block])
                    self.pending[block] &= self.pending[block] - 1
                    self._visit_state(state, subset)
                self.pending_blocks[group] &= self.pending_blocks[group] - 1
            group += 1
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _visit_state(self, state: cython.int, subset: cython.pointer[vector[Element]]) -> cython.int:
        visit = self.visits[state]
        if self.is_output[state]:
            string = self._trace_string(state)
            subset[0].push_back(
                Element(state=state, string=string, graph=visit.graph, acoustic=visit.acoustic)
            )
        for index in range(self.first_epsilon[state], self.first_epsilon[state + 1]):
            dest = self.epsilons[index].dest
            graph: cython.float = visit.graph + self.epsilons[index].graph
            acoustic: cython.float = visit.acoustic + self.epsilons[index].acoustic
            if (self.pending[dest >> 6] >> (dest & 63)) & 1:
                order = compare_costs(graph, acoustic, self.visits[dest].graph, self.visits[dest].acoustic)
                if order > 0 or (order == 0 and not self._wins_tie(state, index, dest)):
                    continue
            else:
                self._add_pending(dest)
            self.visits[dest] = Visit(graph=graph, acoustic=acoustic, source=state, arc=index)
            self.state_strings[dest] = ABSENT
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _add_pending(self, state: cython.int) -> cython.void:
        one: uint64_t = 1
        self.pending[state >> 6] |= one << (state & 63)
        self.pending_blocks[state >> 12] |= one << ((state >> 6) & 63)
        self.last_state = max(self.last_state, state)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _wins_tie(self, source: cython.int, arc: cython.int, dest: cython.int) -> cython.int:
        return (
            self.strings.compare_strings(
                self._append_arc_ids(self._trace_string(source), arc), self._trace_string(dest)
            )
            < 0
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _trace_string(self, state: cython.int) -> cython.int:
        """Returns the string of the best path to `state`, and caches it for each state on that path."""
        while self.state_strings[state] == ABSENT:
            self.stack.push_back(state)
            state = self.visits[state].source
        string = self.state_strings[state]
        while not self.stack.empty():
            state = self.stack.back()
            self.stack.pop_back()
            string = self._append_arc_ids(string, self.visits[state].arc)
            self.state_strings[state] = string
        return string

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def _append_arc_ids(self, string: cython.int, arc: cython.int) -> cython.int:
        ids = self.lattice.ids + self.epsilons[arc].first_id
        return self.strings.extend_string(string, ids, self.epsilons[arc].num_ids)
