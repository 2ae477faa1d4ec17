cimport cython
from libcpp.vector cimport vector

from kaldilat.core.fst cimport Fst
from kaldilat.decoder.records cimport Slot


@cython.final
cdef class DecodingGraph:
    cdef Fst fst
    cdef vector[char] has_epsilons
    cdef vector[int] column_of_label
    cdef vector[char] is_used
    cdef readonly int num_columns

    cdef int make_slots(self, vector[Slot]* slots) except? -1
