cimport cython
from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from kaldilat.fst.partition_records cimport ClassRange, Edge, Member, Move


@cython.final
cdef class Partition:
    cdef vector[Member] members
    cdef vector[int] positions
    cdef vector[int] classes
    cdef vector[ClassRange] ranges
    cdef vector[Edge] edges
    cdef vector[int] first_edge
    cdef vector[int] marked_classes
    cdef vector[Move] moves

    cdef void set_signature(self, int node, uint64_t signature) noexcept nogil
    cdef int split_initial_class(self) except? -1 nogil
    cdef bint is_singleton(self, int node) noexcept nogil
    cdef int add_edge(self, int source, uint64_t label, int dest) except? -1 nogil
    cdef int refine_classes(self) except? -1 nogil
    cdef inline int _update_signature(self, int node, uint64_t change) except? -1 nogil
    cdef int _split_class(self, int class_id) except? -1 nogil
    cdef int _add_class(self, int begin, int end, int old_class) except? -1 nogil
