"""Transforms the costs of a lattice in linear time. States, arcs and transition-ids are unchanged."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, Arc, is_final
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder

# The new graph cost is `graph` times the old one plus `to_graph` times the acoustic cost, and vice versa.
ScaleMatrix = cython.struct(
    graph=cython.double, acoustic=cython.double, to_graph=cython.double, to_acoustic=cython.double
)


def scale(
    lattice: Lattice,
    graph: cython.double = 1,
    acoustic: cython.double = 1,
    acoustic_to_graph: cython.double = 0,
    graph_to_acoustic: cython.double = 0,
) -> Lattice:
    """Multiplies each (graph, acoustic) cost pair by a 2x2 matrix. Zero and negative scales are allowed."""
    if graph == 1 and acoustic == 1 and acoustic_to_graph == 0 and graph_to_acoustic == 0:
        return lattice
    matrix = ScaleMatrix(
        graph=graph, acoustic=acoustic, to_graph=acoustic_to_graph, to_acoustic=graph_to_acoustic
    )
    builder = LatticeBuilder()
    with cython.nogil:
        builder.copy_structure(lattice)
        for index in range(lattice.num_arcs):
            _scale_weight(builder.arcs.data() + index, matrix)
        for state in range(lattice.num_states):
            if is_final(builder.finals[state]):
                _scale_weight(builder.finals.data() + state, matrix)
    return builder.to_lattice(lattice.start, lattice.compact, lattice)


def add_word_penalty(lattice: Lattice, penalty: cython.float) -> Lattice:
    """Adds `penalty` to the graph cost of every arc that has a word."""
    builder = LatticeBuilder()
    with cython.nogil:
        builder.copy_structure(lattice)
        for index in range(lattice.num_arcs):
            if builder.arcs[index].word != EPSILON:
                builder.arcs[index].graph += penalty
    return builder.to_lattice(lattice.start, lattice.compact, lattice)


def add_final_cost(lattice: Lattice, cost: cython.float) -> Lattice:
    """Adds `cost` to the graph cost of every final weight."""
    builder = LatticeBuilder()
    with cython.nogil:
        builder.copy_structure(lattice)
        for state in range(lattice.num_states):
            if is_final(builder.finals[state]):
                builder.finals[state].graph += cost
    return builder.to_lattice(lattice.start, lattice.compact, lattice)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _scale_weight(arc: cython.pointer[Arc], matrix: ScaleMatrix) -> cython.void:
    graph: cython.double = arc[0].graph
    acoustic: cython.double = arc[0].acoustic
    arc[0].graph = matrix.graph * graph + matrix.to_graph * acoustic
    arc[0].acoustic = matrix.to_acoustic * graph + matrix.acoustic * acoustic
