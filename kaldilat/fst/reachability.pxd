cimport cython
from libcpp.vector cimport vector
from kaldilat.core.containers cimport IndexMap
from kaldilat.fst.label_set cimport WordSet


@cython.final
cdef class ReachableWords:
    cdef vector[WordSet] by_state
    cdef vector[WordSet] pool
    cdef readonly int end_word
    cdef IndexMap index_by_word
    cdef IndexMap offset_by_hash

    cdef int store_set(self, vector[WordSet]* intervals, WordSet* words) except? -1 nogil
    cdef int get_word_index(self, int word) noexcept nogil
