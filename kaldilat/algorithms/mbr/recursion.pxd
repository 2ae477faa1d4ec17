cimport cython
from libcpp.vector cimport vector

from kaldilat.algorithms.mbr.records cimport Band, IncomingArc, Gamma
from kaldilat.core.containers cimport IndexMap


@cython.final
cdef class EditRecursion:
    cdef int num_states
    cdef vector[int] first_incoming
    cdef vector[IncomingArc] incoming
    cdef vector[int] times
    cdef int* hypothesis
    cdef int length
    cdef long long exact_cells
    cdef int half_width
    cdef bint is_band_narrow
    cdef vector[Band] bands
    cdef vector[double] table
    cdef vector[char] choices
    cdef vector[Gamma] gammas
    cdef IndexMap gamma_indexes
    cdef double risk

    cdef int _compute_fractions(self) except? -1 nogil
    cdef int find_best_words(self, vector[int]* words) except? -1 nogil
    cdef int run(self, vector[int]* hypothesis) except? -1 nogil
    cdef int _run_forward(self, int half_width) except? -1 nogil
    cdef int _add_row(self, int state, int half_width) except? -1 nogil
    cdef int _accumulate_arc(self, Band band, IncomingArc* arc) except? -1 nogil
    cdef int _run_backward(self) except? -1 nogil
    cdef int _trace_arc(self, int state, IncomingArc arc, int lowest, int highest) except? -1 nogil
    cdef int _add_gamma(self, int position, int word, double mass, int start, int end) except? -1 nogil
