cimport cython
from libcpp.vector cimport vector

from kaldilat.kws.weight cimport IndexArc


@cython.final
cdef class Index:
    cdef readonly int start
    cdef readonly int num_states
    cdef readonly int num_arcs
    cdef vector[int] first_arc
    cdef vector[IndexArc] arcs
    cdef vector[int] order

    cdef int end_state(self) except? -1 nogil
    cdef int finalize(self, int start) except? -1
    cdef int find_word(self, int state, unsigned int word) noexcept nogil
    cdef int _arrange_arcs(self) except? -1 nogil
    cdef int _order_states(self, int start) except? -1 nogil
