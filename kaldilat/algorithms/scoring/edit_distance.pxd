cimport cython
from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from kaldilat.algorithms.scoring.edits cimport CellBits


@cython.final
cdef class EditAligner:
    cdef vector[char] edits
    cdef bint gaps_first
    cdef int* reference
    cdef int* hypothesis
    cdef size_t num_blocks
    cdef vector[int] last_index
    cdef vector[int] previous_index
    cdef vector[uint64_t] matches
    cdef vector[CellBits] columns
    cdef vector[CellBits] checkpoints

    cdef int align_pair(self, int* reference, int ref_size, int* hypothesis, int hyp_size) except? -1 nogil
    cdef int _index_reference(self, int ref_size) except? -1 nogil
    cdef void _fill_columns(self, int first, int end) noexcept nogil
    cdef char _get_last_edit(self, int row, int column) noexcept nogil
