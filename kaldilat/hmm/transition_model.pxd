cimport cython
from libcpp.vector cimport vector

from kaldilat.hmm.transition cimport Transition, TransitionState


@cython.final
cdef class TransitionModel:
    cdef vector[Transition] transitions
    cdef vector[TransitionState] states
    cdef readonly int num_transition_ids
    cdef readonly int num_pdfs
    cdef readonly object topology

    cdef int _add_state(self, int phone, int hmm_state, int forward_pdf, int self_loop_pdf) except? -1
    cdef int _set_probabilities(self, object log_probs) except? -1
    cdef int _check_ids(self, int* ids, int count) except? -1
