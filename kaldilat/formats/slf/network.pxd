cimport cython
from libcpp.vector cimport vector

from kaldilat.core.lattice cimport Lattice, LatticeBuilder
from kaldilat.formats.slf.records cimport Link, Node


@cython.final
cdef class Network:
    cdef vector[Node] nodes
    cdef vector[Link] links
    cdef bint has_language_scores
    cdef LatticeBuilder builder
    cdef vector[int] frames
    cdef long long num_ids

    cdef Lattice to_lattice(self, object header, object options)
    cdef int _order_nodes(self, int count) except? -1
    cdef int _check_links(self, int count) except? -1
    cdef int _move_labels_to_links(self, bint words_first) except? -1
    cdef int _convert_posteriors(self, double acoustic_scale) except? -1
    cdef object _find_terminals(self, int declared, bint is_start)
    cdef int _repair_times(self, double tolerance) except? -1
    cdef int _propagate_times(self) except? -1
    cdef int _compute_frames(self, double frames_per_unit) except? -1
    cdef int _add_arc(self, Link link, int num_frames) except? -1
