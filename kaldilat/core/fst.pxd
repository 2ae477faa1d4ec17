cimport cython
from libcpp.vector cimport vector

from kaldilat.core.arc cimport FstArc


@cython.final
cdef class Fst:
    cdef readonly int start
    cdef readonly int num_states
    cdef readonly int num_arcs
    cdef readonly int max_ilabel
    cdef readonly bint input_sorted
    cdef bint is_connected
    cdef vector[int] first_arc
    cdef vector[FstArc] arcs
    cdef vector[float] finals

    cdef int finalize(self, int start) except? -1
    cdef int find_ilabel(self, int state, int ilabel) noexcept nogil
