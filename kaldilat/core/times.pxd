cimport cython
from libcpp.vector cimport vector


@cython.final
cdef class StateTimes:
    cdef vector[int] times
    cdef readonly int num_frames
    cdef readonly long long num_ids
