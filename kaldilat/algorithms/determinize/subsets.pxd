cimport cython
from libcpp.vector cimport vector

from kaldilat.algorithms.determinize.element cimport Element
from kaldilat.core.arc cimport Arc
from kaldilat.core.containers cimport IndexMap, Trie


@cython.final
cdef class ResidualStrings:
    cdef Trie scratch
    cdef Trie stored
    cdef vector[int] stored_node
    cdef vector[int] scratch_node
    cdef vector[int] copied_nodes
    cdef vector[int] stack

    cdef int copy_to_scratch(self, int string) except? -1 nogil
    cdef int extract_divisor(self, vector[Element]* subset, Arc* divisor, vector[int]* ids) except? -1 nogil
    cdef int store_strings(self, vector[Element]* subset, int prefix) except? -1 nogil


@cython.final
cdef class SubsetTable:
    cdef vector[Element] elements
    cdef vector[size_t] first_element
    cdef vector[int] next_subset
    cdef IndexMap heads
    cdef float delta

    cdef int find_or_add_subset(self, vector[Element]* subset) except? -1 nogil
    cdef bint _is_equal(self, int subset_id, vector[Element]* subset) noexcept nogil
