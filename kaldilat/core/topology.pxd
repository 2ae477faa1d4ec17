cimport cython
from libcpp.vector cimport vector


@cython.final
cdef class IncomingArcs:
    cdef vector[int] first
    cdef vector[int] arcs
    cdef vector[int] sources
