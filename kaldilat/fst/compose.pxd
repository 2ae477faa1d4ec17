cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from kaldilat.core.arc cimport FstArc
from kaldilat.core.fst cimport Fst
from kaldilat.fst.semiring cimport WideArc


@cython.final
cdef class LeftOperand:
    cdef Fst inverse
    cdef vector[int] table_by_state
    cdef vector[int] tables

    cdef inline int find_output(self, int state, int label) noexcept nogil


@cython.final
cdef class Composition:
    cdef LeftOperand operand
    cdef Fst left
    cdef Fst right
    cdef int64_t start
    cdef size_t expected_arcs
    cdef vector[WideArc] arcs
    cdef float final

    cdef int expand_state(self, int64_t state) except? -1 nogil
    cdef inline int _add_arc(self, FstArc left_arc, FstArc right_arc, bint is_blocked) except? -1 nogil
