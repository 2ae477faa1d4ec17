cimport cython
from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from kaldilat.algorithms.determinize.element cimport Element, Visit
from kaldilat.core.arc cimport Arc
from kaldilat.core.containers cimport Trie
from kaldilat.core.lattice cimport Lattice


@cython.final
cdef class EpsilonClosure:
    cdef Lattice lattice
    cdef Trie strings
    cdef vector[Arc] epsilons
    cdef vector[int] first_epsilon
    cdef vector[char] is_output
    cdef vector[Visit] visits
    cdef vector[int] state_strings
    cdef vector[uint64_t] pending
    cdef vector[uint64_t] pending_blocks
    cdef vector[int] stack
    cdef int last_state

    cdef int expand_subset(self, vector[Element]* subset) except? -1 nogil
    cdef int _visit_state(self, int state, vector[Element]* subset) except? -1 nogil
    cdef void _add_pending(self, int state) noexcept nogil
    cdef int _wins_tie(self, int source, int arc, int dest) except? -1 nogil
    cdef int _trace_string(self, int state) except? -1 nogil
    cdef int _append_arc_ids(self, int string, int arc) except? -1 nogil
