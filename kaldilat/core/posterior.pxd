cimport cython
from libcpp.vector cimport vector


@cython.final
cdef class Posterior:
    cdef vector[size_t] first_entry
    cdef vector[int] ids
    cdef vector[float] weights

    cdef int add_entry(self, int id, float weight) except? -1 nogil
    cdef int end_frame(self) except? -1 nogil
