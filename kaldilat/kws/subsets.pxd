cimport cython
from libcpp.vector cimport vector

from kaldilat.algorithms.cost_buckets cimport CostBuckets
from kaldilat.kws.weight cimport Member


@cython.final
cdef class Subsets:
    cdef int count
    cdef vector[Member] members
    cdef vector[size_t] first_member
    cdef vector[int] singleton_ids
    cdef CostBuckets buckets

    cdef int find_or_add(self) except? -1 nogil
    cdef int find_or_add_singleton(self, int state) except? -1 nogil
    cdef int end_subset(self) except? -1 nogil
    cdef bint _equals(self, int subset) noexcept nogil
