cimport cython
from libcpp.vector cimport vector

from kaldilat.algorithms.align.node cimport Node
from kaldilat.core.arc cimport Arc
from kaldilat.core.containers cimport IndexMap
from kaldilat.core.lattice cimport Lattice, LatticeBuilder
from kaldilat.hmm.transition_model cimport TransitionModel


@cython.final
cdef class PendingGraph:
    cdef Lattice lattice
    cdef LatticeBuilder builder
    cdef vector[Node] nodes
    cdef vector[int] words
    cdef vector[int] unvisited
    cdef IndexMap node_ids
    cdef double max_nodes
    cdef long long num_steps
    cdef long long max_steps_on_error
    cdef long long max_steps
    cdef bint has_mismatch
    cdef int error_node

    cdef bint has_next(self) noexcept nogil
    cdef int pop_node(self) except? -1 nogil
    cdef int read_arcs(self, int source) except? -1 nogil
    cdef int read_arc(self, int source, Arc arc, int tag) except? -1 nogil
    cdef int emit_arc(self, int source, int label, int num_ids, int num_words, int tag) except? -1 nogil
    cdef int _find_or_add_node(self, Node node) except? -1 nogil
    cdef bint _are_equal(self, Node first, Node second) noexcept nogil
    cdef void record_error(self, int node_id, bint is_mismatch) noexcept nogil
    cdef str add_stop_reason(self, str error)


cdef Lattice finalize_labels(Lattice lattice)
cdef object list_phones(TransitionModel model, int* ids, int count)
