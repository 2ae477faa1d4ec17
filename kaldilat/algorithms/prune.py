"""Beam pruning of an acyclic lattice, and the smallest beam that would prune no arc. Linear time."""

import cython
from cython.cimports.kaldilat.algorithms.distance import BackwardCosts, ForwardCosts
from cython.cimports.kaldilat.core.arc import NO_STATE, get_total_cost
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder

from kaldilat.core.topology import top_sort, trim


def prune(lattice: Lattice, beam: cython.double) -> Lattice:
    """Keeps the arcs and final weights that lie on a path within `beam` of the best."""
    lattice = top_sort(lattice)
    forward = ForwardCosts(lattice)
    backward = BackwardCosts(lattice)
    builder = LatticeBuilder()
    # The two passes round differently, which must not remove the best path when `beam` is 0.
    cutoff: cython.double = forward.best_cost + max(beam, 1e-11 * abs(forward.best_cost))
    with cython.nogil:
        builder.add_states(lattice.num_states)
        for state in range(lattice.num_states):
            if forward.costs[state] + get_total_cost(lattice.finals[state]) <= cutoff:
                builder.set_final(state, lattice.finals[state])
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                arc = lattice.arcs[index]
                if forward.costs[state] + (get_total_cost(arc) + backward.costs[arc.dest]) <= cutoff:
                    builder.add_arc(state, arc)
    start: cython.int = NO_STATE if forward.best_final == NO_STATE else lattice.start
    return trim(builder.to_lattice(start, lattice.compact, lattice))


def compute_max_extra_cost(lattice: Lattice) -> float:
    """Returns the most by which the best path through an arc exceeds the best path of `lattice`.

    `lattice` must be trimmed and topologically sorted.
    """
    forward, backward = ForwardCosts(lattice), BackwardCosts(lattice)
    max_extra_cost: cython.double = 0
    for state in range(lattice.num_states):
        for arc in lattice.arcs.data()[lattice.first_arc[state] : lattice.first_arc[state + 1]]:
            cost: cython.double = forward.costs[state] + get_total_cost(arc) + backward.costs[arc.dest]
            max_extra_cost = max(max_extra_cost, cost - forward.best_cost)
    return max_extra_cost
