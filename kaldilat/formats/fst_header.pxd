cimport cython


@cython.final
cdef class FstHeader:
    cdef readonly str fst_type
    cdef readonly str arc_type
    cdef readonly bint aligned
    cdef readonly long long start
    cdef readonly long long num_states
    cdef readonly long long num_arcs
    cdef readonly object words
    cdef readonly bytes input_table
    cdef readonly bytes output_table
