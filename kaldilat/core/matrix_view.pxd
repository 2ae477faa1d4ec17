cimport cython


@cython.final
cdef class MatrixView:
    cdef Py_buffer buffer
    cdef float* values
    cdef readonly Py_ssize_t num_rows
    cdef readonly Py_ssize_t num_columns
