cimport cython
from libcpp.vector cimport vector

from kaldilat.core.arc cimport Arc


@cython.final
cdef class IdPool:
    cdef vector[int] ids


@cython.final
cdef class Lattice:
    cdef readonly int start
    cdef readonly int num_states
    cdef readonly int num_arcs
    cdef readonly bint compact
    cdef readonly bint top_sorted
    cdef vector[int] first_arc
    cdef vector[Arc] arcs
    cdef vector[Arc] finals
    cdef int* ids
    cdef IdPool pool


@cython.final
cdef class LatticeBuilder:
    cdef vector[int] sources
    cdef vector[Arc] arcs
    cdef vector[Arc] finals
    cdef vector[int] ids

    cdef int reserve(self, size_t num_states, size_t num_arcs) except? -1 nogil
    cdef int add_state(self) except? -1 nogil
    cdef int add_states(self, size_t count) except? -1 nogil
    cdef int add_arc(self, int source, Arc arc) except? -1 nogil
    cdef void set_final(self, int state, Arc weight) noexcept nogil
    cdef int add_ids(self, void* ids, int count) except? -1 nogil
    cdef int copy_structure(self, Lattice lattice) except? -1 nogil
    cdef Lattice to_lattice(self, int start, bint compact, Lattice ids_of)
    cdef int _index_arcs(self, Lattice lattice) except? -1 nogil
