"""Shortest distances to and from each state in the tropical semiring, summed in double precision."""

import cython
from cython.cimports.kaldilat.core.arc import NO_ARC, NO_STATE, get_total_cost
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import CycleError, LatticeError
from kaldilat.core.topology import top_sort

# A derived lattice adds up single-precision costs in another order.
COST_TOLERANCE = 0.02
RELATIVE_COST_TOLERANCE = 1e-6


@cython.final
@cython.cclass
class ForwardCosts:
    """Distances from the start of a topologically sorted lattice. The best path ends in `best_final`.

    `best_arc` and `best_source` are backpointers. As in Kaldi, the first in state and arc order wins a tie.
    """

    costs: vector[cython.double]
    best_arc: vector[cython.int]
    best_source: vector[cython.int]
    best_cost: cython.double
    best_final: cython.int

    def __init__(self, lattice: Lattice) -> None:
        if not lattice.top_sorted:
            raise LatticeError("forward costs need a topologically sorted lattice")
        with cython.nogil:
            self.costs.resize(lattice.num_states, INFINITY)
            self.best_arc.resize(lattice.num_states, NO_ARC)
            self.best_source.resize(lattice.num_states, NO_STATE)
            self.best_cost = INFINITY
            self.best_final = NO_STATE
            if lattice.num_states:
                self.costs[lattice.start] = 0
            for state in range(lattice.num_states):
                for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                    arc = lattice.arcs[index]
                    cost: cython.double = self.costs[state] + get_total_cost(arc)
                    if cost < self.costs[arc.dest]:
                        self.costs[arc.dest] = cost
                        self.best_arc[arc.dest] = index
                        self.best_source[arc.dest] = state
                cost = self.costs[state] + get_total_cost(lattice.finals[state])
                if cost < self.best_cost:
                    self.best_cost = cost
                    self.best_final = state


@cython.final
@cython.cclass
class BackwardCosts:
    """Distances to a final state. The lower graph cost wins a tie. Non-negative cycles are allowed.

    `best_arc` is the first arc of each state's best path, or NO_ARC if that path ends in the state.
    """

    costs: vector[cython.double]
    best_arc: vector[cython.int]
    graph_costs: vector[cython.double]

    def __init__(self, lattice: Lattice) -> None:
        with cython.nogil:
            self.costs.resize(lattice.num_states)
            self.graph_costs.resize(lattice.num_states)
            self.best_arc.resize(lattice.num_states, NO_ARC)
            for state in range(lattice.num_states):
                self.costs[state] = get_total_cost(lattice.finals[state])
                self.graph_costs[state] = lattice.finals[state].graph
            for state in range(lattice.num_states - 1, -1, -1):
                self._relax_arcs(lattice, state)
        # Bellman-Ford passes. The best arcs form a cycle only if its cost is negative.
        improved: cython.bint = not lattice.top_sorted
        while improved:
            improved = False
            with cython.nogil:
                for state in range(lattice.num_states - 1, -1, -1):
                    improved |= self._relax_arcs(lattice, state)
            if _has_cycle(lattice, self.best_arc.data()):
                raise CycleError("the lattice has a cycle of negative cost, so it has no best path")

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _relax_arcs(self, lattice: Lattice, state: cython.int) -> cython.bint:
        old_cost = self.costs[state]
        for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
            arc = lattice.arcs[index]
            cost: cython.double = get_total_cost(arc) + self.costs[arc.dest]
            graph: cython.double = arc.graph + self.graph_costs[arc.dest]
            # Breaking ties inside a cycle could make the best arcs form a cycle.
            wins_tie: cython.bint = lattice.top_sorted and graph < self.graph_costs[state]
            if cost < self.costs[state] or (cost == self.costs[state] and wins_tie):
                self.costs[state] = cost
                self.graph_costs[state] = graph
                self.best_arc[state] = index
        return self.costs[state] < old_cost


@cython.cfunc
def _has_cycle(lattice: Lattice, best_arc: cython.p_int) -> cython.bint:
    visited_from = vector[cython.int]()
    visited_from.resize(lattice.num_states, NO_STATE)
    for origin in range(lattice.num_states):
        state = origin
        while visited_from[state] == NO_STATE and best_arc[state] != NO_ARC:
            visited_from[state] = origin
            state = lattice.arcs[best_arc[state]].dest
        if visited_from[state] == origin:
            return True
    return False


def keeps_best_path(lattice: Lattice, derived: Lattice) -> bool:
    """Returns whether `derived`, such as the word alignment of `lattice`, preserves its best path cost."""
    best_cost = ForwardCosts(top_sort(lattice)).best_cost
    tolerance = COST_TOLERANCE + RELATIVE_COST_TOLERANCE * abs(best_cost)
    return bool(ForwardCosts(top_sort(derived)).best_cost <= best_cost + tolerance)
