cimport cython
from libcpp.vector cimport vector

from kaldilat.core.containers cimport IndexMap


@cython.final
cdef class Lexicon:
    cdef IndexMap children
    cdef vector[int] outputs
    cdef vector[char] has_children

    cdef int find_root(self, int word) noexcept nogil
    cdef int find_child(self, int node, int phone) noexcept nogil
    cdef int _add_child(self, int node, int label) except? -1
