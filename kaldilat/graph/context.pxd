cimport cython
from libcpp.vector cimport vector


@cython.final
cdef class PhoneWindows:
    cdef vector[int] values
    cdef vector[int] first_value

    cdef int add_window(self, int* values, int count) except? -1 nogil
