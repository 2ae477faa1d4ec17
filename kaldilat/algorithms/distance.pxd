cimport cython
from libcpp.vector cimport vector

from kaldilat.core.lattice cimport Lattice


@cython.final
cdef class ForwardCosts:
    cdef vector[double] costs
    cdef vector[int] best_arc
    cdef vector[int] best_source
    cdef readonly double best_cost
    cdef int best_final


@cython.final
cdef class BackwardCosts:
    cdef vector[double] costs
    cdef vector[int] best_arc
    cdef vector[double] graph_costs

    cdef bint _relax_arcs(self, Lattice lattice, int state) noexcept nogil
