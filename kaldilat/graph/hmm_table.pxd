cimport cython
from libcpp.vector cimport vector

from kaldilat.fst.builder cimport KeyTable
from kaldilat.graph.hmm_records cimport Hmm, HmmArc, TiedArc, TiedHmm
from kaldilat.hmm.transition_model cimport TransitionModel
from kaldilat.hmm.tree cimport ContextTree


@cython.final
cdef class HmmTable:
    cdef ContextTree tree
    cdef TransitionModel model
    cdef float scale
    cdef vector[Hmm] hmms
    cdef vector[HmmArc] hmm_arcs
    cdef KeyTable transition_states
    cdef vector[int] first_ids
    cdef KeyTable tied_ids
    cdef vector[TiedHmm] tied_hmms
    cdef vector[TiedArc] tied_arcs
    cdef vector[int] key

    cdef int find_or_add_hmm(self, int* window) except? -1
    cdef int _tie_hmm(self, int phone, int* pdfs, TiedHmm* tied) except? -1
    cdef int _find_state(self, int phone, int hmm_state, int forward_pdf, int self_loop_pdf) except? -1
