from libcpp.vector cimport vector

from kaldilat.core.arc cimport Arc
from kaldilat.core.lattice cimport Lattice

cdef Lattice build_chain(Lattice lattice, vector[Arc]* arcs, Arc weight)
cdef object build_path(Lattice lattice, vector[Arc]* arcs, Arc weight)
