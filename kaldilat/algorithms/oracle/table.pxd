cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from kaldilat.core.lattice cimport Lattice
from kaldilat.core.topology cimport IncomingArcs


@cython.final
cdef class TieBreaker:
    cdef Lattice lattice
    cdef int start_node
    cdef vector[int] entry_times
    cdef vector[int] exit_times
    cdef int clock
    cdef vector[int64_t] pending
    cdef vector[int] closure
    cdef vector[int] last_visitor
    cdef vector[int] num_visits

    cdef int get_node(self, int arc) noexcept nogil
    cdef int get_state(self, int node) noexcept nogil
    cdef int get_rank(self, int node, bint after_wildcard) noexcept nogil
    cdef int _enter_node(self, int node) except? -1 nogil


@cython.final
cdef class ErrorTable:
    cdef Lattice lattice
    cdef vector[int] reference
    cdef IncomingArcs incoming
    cdef int width
    cdef int first_column
    cdef int min_errors
    cdef int limit
    cdef vector[char] is_active
    cdef vector[int] cells
    cdef vector[int] checkpoints

    cdef int get_errors(self, int state, int column) noexcept nogil
    cdef int _fill_stripes(self) except? -1 nogil
    cdef void load_previous_stripe(self, int last_state) noexcept nogil
    cdef bint _fill_stripe(self, int last_state) noexcept nogil
