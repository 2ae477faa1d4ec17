"""A single super-final state, for algorithms that treat final weights as arcs."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_STATE, is_final, make_final_weight, make_non_final
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder

from kaldilat.core.topology import trim


def add_super_final(lattice: Lattice) -> Lattice:
    """Returns the same paths, ending in one state without arcs, cost or ids. An empty lattice stays empty."""
    if _has_super_final(lattice):
        return lattice
    builder = LatticeBuilder()
    with cython.nogil:
        builder.copy_structure(lattice)
        super_final = builder.add_state()
        builder.set_final(super_final, make_final_weight(graph=0, acoustic=0))
        for state in range(lattice.num_states):
            weight = lattice.finals[state]
            if is_final(weight):
                weight.dest = super_final
                builder.add_arc(state, weight)
                builder.set_final(state, make_non_final())
    return builder.to_lattice(lattice.start, lattice.compact, lattice)


@cython.cfunc
def _has_super_final(lattice: Lattice) -> cython.bint:
    super_final: cython.int = NO_STATE
    for state in range(lattice.num_states):
        if is_final(lattice.finals[state]):
            if super_final != NO_STATE:
                return False
            super_final = state
    if super_final == NO_STATE or lattice.first_arc[super_final] != lattice.first_arc[super_final + 1]:
        return False
    weight = lattice.finals[super_final]
    return weight.graph == 0 and weight.acoustic == 0 and weight.num_ids == 0


def remove_super_final(lattice: Lattice) -> Lattice:
    """Trims `lattice`, and turns epsilon arcs without ids into the super-final state into final weights."""
    if not _has_super_final(lattice):
        return trim(lattice)
    builder = LatticeBuilder()
    with cython.nogil:
        builder.finals = lattice.finals
        for state in range(lattice.num_states):
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                arc = lattice.arcs[index]
                is_epsilon: cython.bint = arc.word == EPSILON and arc.num_ids == 0
                if is_epsilon and is_final(lattice.finals[arc.dest]) and not is_final(builder.finals[state]):
                    builder.set_final(state, make_final_weight(arc.graph, arc.acoustic))
                else:
                    builder.add_arc(state, arc)
    return trim(builder.to_lattice(lattice.start, lattice.compact, lattice))
