cimport cython
from libcpp.vector cimport vector

from kaldilat.core.lattice cimport Lattice
from kaldilat.decoder.records cimport Frame, Link

@cython.final
cdef class Trellis:
    cdef vector[Frame] frames
    cdef vector[float] costs
    cdef vector[Link] links

    cdef int open_frame(self, float offset) except? -1 nogil
    cdef size_t get_link_end(self, size_t frame) noexcept nogil

cdef Lattice to_lattice(Trellis trellis, float* final_costs)
