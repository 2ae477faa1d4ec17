cimport cython
from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from kaldilat.core.containers cimport IndexMap


@cython.final
cdef class CostBuckets:
    cdef IndexMap heads
    cdef vector[int] items
    cdef vector[int] next_entry
    cdef int lower_entry
    cdef int upper_entry

    cdef int add_item(self, uint64_t structure_hash, float cost, int item) except? -1 nogil
    cdef int find_first(self, uint64_t structure_hash, float cost) noexcept nogil
    cdef int find_next(self) noexcept nogil
