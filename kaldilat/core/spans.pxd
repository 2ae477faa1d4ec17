cimport cython
from libcpp.vector cimport vector


@cython.final
cdef class Spans:
    cdef vector[int] ids
    cdef vector[int] bounds
    cdef readonly int num_trailing_frames

    cdef int append(self, int label, int length) except? -1 nogil
