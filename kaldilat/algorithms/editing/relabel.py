"""Rewrites the labels of a lattice: projection, removal of alignments and mapping of word ids.

Each keeps the topology, takes linear time and allows cycles.
"""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder

from kaldilat.core.convert import to_compact, to_non_compact


def remove_alignments(lattice: Lattice) -> Lattice:
    """Returns the compact form without its transition-ids."""
    lattice = to_compact(lattice)
    return _copy_without_ids(lattice).to_lattice(lattice.start, compact=True, ids_of=None)


def project_on_words(lattice: Lattice) -> Lattice:
    """Returns a non-compact acceptor of the words, for use as the right operand of `compose`."""
    lattice = to_compact(lattice)
    builder = _copy_without_ids(lattice)
    with cython.nogil:
        builder.ids.resize(lattice.num_arcs)
        for index in range(lattice.num_arcs):
            builder.ids[index] = builder.arcs[index].word
            builder.arcs[index].first_id = index
            builder.arcs[index].num_ids = builder.arcs[index].word != EPSILON
    return builder.to_lattice(lattice.start, compact=False, ids_of=None)


def project_on_ids(lattice: Lattice) -> Lattice:
    """Returns a non-compact acceptor of the transition-ids."""
    lattice = to_non_compact(lattice)
    builder = LatticeBuilder()
    with cython.nogil:
        builder.copy_structure(lattice)
        for index in range(lattice.num_arcs):
            arc = lattice.arcs[index]
            builder.arcs[index].word = lattice.ids[arc.first_id] if arc.num_ids else EPSILON
    return builder.to_lattice(lattice.start, compact=False, ids_of=lattice)


@cython.cfunc
def _copy_without_ids(lattice: Lattice) -> LatticeBuilder:
    builder = LatticeBuilder()
    with cython.nogil:
        builder.copy_structure(lattice)
        for index in range(lattice.num_arcs):
            builder.arcs[index].first_id = builder.arcs[index].num_ids = 0
        for state in range(lattice.num_states):
            builder.finals[state].first_id = builder.finals[state].num_ids = 0
    return builder


def relabel_words(lattice: Lattice, new_ids: dict[int, int]) -> Lattice:
    """Maps each word through `new_ids`. A word that is not a key keeps its id."""
    table = IndexMap()
    for old_id, new_id in new_ids.items():
        table.put(old_id, new_id)
    builder = LatticeBuilder()
    builder.copy_structure(lattice)
    with cython.nogil:
        for index in range(lattice.num_arcs):
            word = table.get(builder.arcs[index].word)
            if word != ABSENT:
                builder.arcs[index].word = word
    return builder.to_lattice(lattice.start, lattice.compact, lattice)
