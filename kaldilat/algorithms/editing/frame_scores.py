"""Restores the per-frame acoustic costs, which determinization moves between arcs."""

import cython
from cython.cimports.kaldilat.core.arc import is_final
from cython.cimports.kaldilat.core.bits import pack_pair
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.kaldilat.core.times import StateTimes
from cython.cimports.libcpp.vector import vector

from kaldilat.core.convert import to_non_compact
from kaldilat.core.errors import LatticeError
from kaldilat.core.topology import top_sort

Mean = cython.struct(total=cython.float, count=cython.int)


def restore_frame_scores(lattice: Lattice, original: Lattice) -> Lattice:
    """Gives each non-compact arc the mean acoustic cost of its frame and transition-id in `original`."""
    slots = IndexMap()
    means = vector[Mean]()
    _accumulate_costs(top_sort(to_non_compact(original)), slots, cython.address(means))
    lattice = top_sort(to_non_compact(lattice))
    times = StateTimes(lattice)
    builder = LatticeBuilder()
    builder.copy_structure(lattice)
    for index in range(lattice.num_arcs):
        arc = lattice.arcs[index]
        builder.arcs[index].acoustic = 0
        if arc.num_ids:
            slot = slots.get(pack_pair(times.times[builder.sources[index]], lattice.ids[arc.first_id]))
            if slot == ABSENT:
                raise LatticeError("the original lattice lacks a transition-id of the determinized one")
            builder.arcs[index].acoustic = means[slot].total / means[slot].count
    for state in range(lattice.num_states):
        if is_final(lattice.finals[state]):
            builder.finals[state].acoustic = 0
    return builder.to_lattice(lattice.start, compact=False, ids_of=lattice)


@cython.cfunc
def _accumulate_costs(lattice: Lattice, slots: IndexMap, means: cython.pointer[vector[Mean]]) -> cython.int:
    times = StateTimes(lattice)
    for state in range(lattice.num_states):
        for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
            arc = lattice.arcs[index]
            if arc.num_ids:
                key = pack_pair(times.times[state], lattice.ids[arc.first_id])
                slot: cython.size_t = slots.setdefault(key, means[0].size())
                if slot == means[0].size():
                    means[0].push_back(Mean(total=0, count=0))
                means[0][slot].total += arc.acoustic
                means[0][slot].count += 1
    return 0
