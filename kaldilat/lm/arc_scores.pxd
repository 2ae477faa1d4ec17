cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector


@cython.final
cdef class ArcScores:
    cdef vector[int64_t] pairs
    cdef vector[double] costs

    cpdef int add(self, int source, int dest, double cost) except? -1
