cimport cython
from libcpp.vector cimport vector

from kaldilat.core.arc cimport Arc
from kaldilat.core.lattice cimport Lattice


@cython.final
cdef class ArcPosteriors:
    cdef readonly Lattice lattice
    cdef vector[Arc] arcs
    cdef vector[int] starts
    cdef vector[float] posteriors
