"""The best path of an acyclic lattice, in linear time."""

import cython
from cython.cimports.kaldilat.algorithms.distance import ForwardCosts
from cython.cimports.kaldilat.algorithms.paths.linear import build_chain, build_path
from cython.cimports.kaldilat.core.arc import NO_STATE, Arc, get_total_cost
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.libcpp.algorithm import reverse
from cython.cimports.libcpp.vector import vector

from kaldilat.core.stdlib import Any
from kaldilat.core.topology import top_sort


def compute_best_path(lattice: Lattice) -> Lattice:
    """Returns the best path as a linear lattice, which is empty if no path reaches a final state."""
    lattice = top_sort(lattice)
    arcs = vector[Arc]()
    end = _trace_back(lattice, cython.address(arcs), b"")
    return Lattice() if end == NO_STATE else build_chain(lattice, cython.address(arcs), lattice.finals[end])


def trace_best_path(lattice: Lattice, is_preferred: bytes = b"") -> Any:
    """Returns the `Path` of the best path without copying, or None. It keeps a reference to `lattice`.

    `is_preferred` has a flag for each transition-id. An arc that starts with a flagged one wins a tie.
    """
    if not lattice.top_sorted:
        lattice = top_sort(lattice)
    arcs = vector[Arc]()
    end = _trace_back(lattice, cython.address(arcs), is_preferred)
    if end == NO_STATE:
        return None
    return build_path(lattice, cython.address(arcs), lattice.finals[end])


@cython.cfunc
@cython.exceptval(-2)
def _trace_back(lattice: Lattice, arcs: cython.pointer[vector[Arc]], is_preferred: bytes) -> cython.int:
    """Fills `arcs` with the best path, and returns its final state or NO_STATE."""
    forward = ForwardCosts(lattice)
    if forward.best_final == NO_STATE:
        return NO_STATE
    if is_preferred:
        _break_ties(lattice, forward, is_preferred)
    arcs[0].reserve(32)
    state = forward.best_final
    while state != lattice.start:
        arcs[0].push_back(lattice.arcs[forward.best_arc[state]])
        state = forward.best_source[state]
    reverse(arcs[0].begin(), arcs[0].end())
    return forward.best_final


@cython.cfunc
def _break_ties(lattice: Lattice, forward: ForwardCosts, is_preferred: bytes) -> cython.int:
    flags = cython.cast(cython.p_char, is_preferred)
    num_flags: cython.size_t = len(is_preferred)
    for state in range(lattice.num_states):
        for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
            arc = lattice.arcs[index]
            if arc.num_ids and forward.costs[state] + get_total_cost(arc) == forward.costs[arc.dest]:
                transition_id: cython.size_t = lattice.ids[arc.first_id]
                if transition_id < num_flags and flags[transition_id]:
                    forward.best_arc[arc.dest], forward.best_source[arc.dest] = index, state
    return 0
