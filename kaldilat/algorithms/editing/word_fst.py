"""Converts a lattice to a word acceptor, with local epsilon removal (Kaldi's RemoveEpsLocal)."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_STATE, Arc, is_final, make_final_weight
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

from kaldilat.algorithms.cost_transforms import scale
from kaldilat.algorithms.editing.relabel import project_on_words
from kaldilat.core.convert import lattice_to_fst, to_compact
from kaldilat.core.fst import Fst
from kaldilat.core.topology import trim

# A state's arcs are `arcs[first:end]`. Being the start counts as an arc in, and being final as an arc out.
State = cython.struct(
    first=cython.int, end=cython.int, num_incoming=cython.int, num_outgoing=cython.int, final=cython.float
)


def to_word_fst(
    lattice: Lattice, graph_scale: float = 0, acoustic_scale: float = 0, remove_epsilons: bool = True
) -> Fst:
    """Sums the two scaled costs. As in Kaldi, epsilons are removed only where that adds no arcs."""
    lattice = scale(to_compact(lattice), graph_scale, acoustic_scale)
    if remove_epsilons:
        lattice = _remove_local_epsilons(trim(lattice))
    return lattice_to_fst(project_on_words(lattice))


@cython.cfunc
def _remove_local_epsilons(lattice: Lattice) -> Lattice:
    """Requires a trimmed lattice: an epsilon cycle in a dead end would cause an infinite loop."""
    for arc in lattice.arcs:
        if arc.word == EPSILON:
            remover = _LocalEpsilonRemover(lattice)
            with cython.nogil:
                for state in range(lattice.num_states):
                    remover.process_state(state)
            return trim(remover.to_lattice(lattice))
    return lattice


@cython.final
@cython.cclass
class _LocalEpsilonRemover:
    """Merges two consecutive arcs, one an epsilon, if the state between has one arc in or one arc out.

    `graph` holds the total cost, and a removed arc leads to NO_STATE.
    """

    states: vector[State]
    arcs: vector[Arc]

    def __init__(self, lattice: Lattice) -> None:
        self.arcs = lattice.arcs
        for state in range(lattice.num_states):
            first = lattice.first_arc[state]
            end = lattice.first_arc[state + 1]
            weight = lattice.finals[state]
            num_outgoing: cython.int = end - first + is_final(weight)
            cost: cython.float = weight.graph + weight.acoustic
            is_start: cython.int = state == lattice.start
            record = State(first=first, end=end, num_incoming=is_start, num_outgoing=num_outgoing, final=cost)
            self.states.push_back(record)
        for index in range(lattice.num_arcs):
            self.arcs[index].graph += self.arcs[index].acoustic
            self.arcs[index].acoustic = 0
            self.states[self.arcs[index].dest].num_incoming += 1

    @cython.cfunc
    def to_lattice(self, lattice: Lattice) -> Lattice:
        builder = LatticeBuilder()
        for state in self.states:
            new_state = builder.add_state()
            if state.final != INFINITY:
                builder.set_final(new_state, make_final_weight(state.final, 0))
            for index in range(state.first, state.end):
                if self.arcs[index].dest != NO_STATE:
                    builder.add_arc(new_state, self.arcs[index])
        return builder.to_lattice(lattice.start, compact=True, ids_of=lattice)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def process_state(self, state: cython.int) -> cython.int:
        """Moves the arcs of `state` to the end of `arcs`, so that merged arcs are processed after them."""
        position: cython.size_t = self.arcs.size()
        for index in range(self.states[state].first, self.states[state].end):
            if self.arcs[index].dest != NO_STATE:
                self.arcs.push_back(self.arcs[index])
        self.states[state].first = position
        while position < self.arcs.size():
            middle = self.states[self.arcs[position].dest]
            if self.arcs[position].dest != state and (middle.num_incoming == 1 or middle.num_outgoing == 1):
                self.merge_arcs(state, position)
            position += 1
        self.states[state].end = position
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def merge_arcs(self, state: cython.int, position: cython.int) -> cython.int:
        """Merges the arc at `position` with its successors where possible, and removes unused arcs."""
        arc = self.arcs[position]
        middle = self.states[arc.dest]
        is_only_incoming: cython.bint = middle.num_incoming == 1
        min_merged_cost: cython.float = INFINITY
        min_kept_cost: cython.float = middle.final
        if arc.word == EPSILON and middle.final != INFINITY:
            min_merged_cost, min_kept_cost = middle.final, INFINITY
            self.set_final(state, min(self.states[state].final, arc.graph + middle.final))
            if is_only_incoming:
                self.set_final(arc.dest, INFINITY)
        for index in range(middle.first, middle.end):
            next_arc = self.arcs[index]
            if next_arc.dest == NO_STATE:
                continue
            if arc.word != EPSILON and next_arc.word != EPSILON:
                min_kept_cost = min(min_kept_cost, next_arc.graph)
                continue
            min_merged_cost = min(min_merged_cost, next_arc.graph)
            next_arc.word += arc.word
            next_arc.graph += arc.graph
            self.arcs.push_back(next_arc)
            self.update_degrees(state, next_arc.dest, change=1)
            if is_only_incoming:
                self.remove_arc(arc.dest, index)
        if min_kept_cost == INFINITY:
            self.remove_arc(state, position)
        elif min_merged_cost < min_kept_cost:
            self.push_cost(position, min_kept_cost - min_merged_cost)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def push_cost(self, position: cython.int, cost: cython.float) -> cython.void:
        """Moves cost from a state's arcs to its one incoming arc, so that a pushed lattice stays pushed."""
        self.arcs[position].graph += cost
        middle = self.arcs[position].dest
        self.states[middle].final -= cost
        for index in range(self.states[middle].first, self.states[middle].end):
            self.arcs[index].graph -= cost

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def set_final(self, state: cython.int, cost: cython.float) -> cython.void:
        self.states[state].num_outgoing += (cost != INFINITY) - (self.states[state].final != INFINITY)
        self.states[state].final = cost

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def remove_arc(self, source: cython.int, index: cython.int) -> cython.void:
        self.update_degrees(source, self.arcs[index].dest, change=-1)
        self.arcs[index].dest = NO_STATE

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def update_degrees(self, source: cython.int, dest: cython.int, change: cython.int) -> cython.void:
        self.states[source].num_outgoing += change
        self.states[dest].num_incoming += change
