"""Reverses every path. Linear time; cycles are allowed."""

import cython
from cython.cimports.kaldilat.core.arc import is_final, make_final_weight
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder

from kaldilat.core.convert import to_non_compact


def reverse(lattice: Lattice) -> Lattice:
    """Returns a non-compact lattice with a new start state 0, which has an epsilon arc per final weight."""
    lattice = to_non_compact(lattice)
    builder = LatticeBuilder()
    num_finals: cython.size_t = 0
    with cython.nogil:
        for arc in lattice.finals:
            num_finals += is_final(arc)
        builder.reserve(lattice.num_states + 1, lattice.num_arcs + num_finals)
        builder.add_states(lattice.num_states + 1)
        if lattice.num_states:
            builder.set_final(lattice.start + 1, make_final_weight(graph=0, acoustic=0))
        for state in range(lattice.num_states):
            arc = lattice.finals[state]
            if is_final(arc):
                arc.dest = state + 1
                builder.add_arc(0, arc)
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                arc = lattice.arcs[index]
                arc.dest = state + 1
                builder.add_arc(lattice.arcs[index].dest + 1, arc)
    return builder.to_lattice(0, compact=False, ids_of=lattice if lattice.num_states else None)
