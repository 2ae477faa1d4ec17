cimport cython
from libcpp.vector cimport vector

from kaldilat.core.arc cimport FstArc
from kaldilat.core.fst cimport Fst


@cython.final
cdef class FstEditor:
    cdef readonly Fst fst
    cdef vector[int] sources
    cdef vector[FstArc] arcs

    cdef int append_state(self, float final) except? -1 nogil
    cdef int append_arc(self, int source, int ilabel, int olabel, float cost, int dest) except? -1 nogil
    cdef int _check_state(self, int state, size_t count) except? -1
