"""The union of lattices, in linear time."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_STATE, Arc
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder

from kaldilat.core.stdlib import Iterable, Sequence


def union(lattices: Iterable[Lattice]) -> Lattice:
    """Returns every path of `lattices`, not determinized; non-compact if they all are. Cycles are allowed.

    As in OpenFst, epsilon arcs lead from the first start state to the others. Lattices from an iterator are
    not retained, which halves the memory for a long list.
    """
    builder: LatticeBuilder = _reserve_builder(lattices) if isinstance(lattices, list) else LatticeBuilder()
    start: cython.int = NO_STATE
    start_has_incoming: cython.bint = False
    compact: cython.bint = False
    lattice: Lattice
    for lattice in lattices:
        if lattice is None:
            raise TypeError("lattices contains None, expected only lattices")
        compact |= lattice.compact
        if lattice.num_states == 0:
            continue
        with cython.nogil:
            next_start: cython.int = _append_lattice(lattice, builder) + lattice.start
            if start == NO_STATE:
                start = next_start
                for arc in lattice.arcs:
                    start_has_incoming |= arc.dest == lattice.start
                continue
            if start_has_incoming:
                # Otherwise a path could follow a cycle of the first lattice and then enter another.
                new_start = builder.add_state()
                _add_epsilon(new_start, start, builder)
                start, start_has_incoming = new_start, False
            _add_epsilon(start, next_start, builder)
    return builder.to_lattice(start, compact=compact or start == NO_STATE, ids_of=None)


@cython.cfunc
def _reserve_builder(lattices: Sequence[Lattice]) -> LatticeBuilder:
    num_states: cython.size_t = 1
    num_arcs: cython.size_t = len(lattices)
    num_ids: cython.size_t = 0
    lattice: Lattice
    for lattice in lattices:
        if lattice is not None and lattice.num_states:
            num_states += lattice.num_states
            num_arcs += lattice.num_arcs
            num_ids += lattice.pool.ids.size()
    builder = LatticeBuilder()
    builder.reserve(num_states, num_arcs)
    builder.ids.reserve(num_ids)
    return builder


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _append_lattice(lattice: Lattice, builder: LatticeBuilder) -> cython.int:
    """Returns the new id of state 0 of `lattice`."""
    first_state = builder.add_states(lattice.num_states)
    first_id = builder.add_ids(lattice.ids, lattice.pool.ids.size())
    for state in range(lattice.num_states):
        weight = lattice.finals[state]
        weight.first_id += first_id
        builder.set_final(first_state + state, weight)
        for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
            arc = lattice.arcs[index]
            arc.dest += first_state
            arc.first_id += first_id
            builder.add_arc(first_state + state, arc)
    return first_state


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _add_epsilon(source: cython.int, dest: cython.int, builder: LatticeBuilder) -> cython.int:
    return builder.add_arc(source, Arc(word=EPSILON, dest=dest, graph=0, acoustic=0, first_id=0, num_ids=0))
