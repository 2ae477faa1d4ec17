cimport cython
from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from kaldilat.decoder.graph cimport DecodingGraph
from kaldilat.decoder.records cimport Candidate, Group, Step, Token
from kaldilat.decoder.scores cimport Scores


@cython.final
cdef class Expander:
    cdef DecodingGraph graph
    cdef uint64_t* state_records
    cdef float acoustic_scale
    cdef vector[Candidate] candidates
    cdef int num_candidates
    cdef float cutoff
    cdef vector[float] log_likes
    cdef vector[float] acoustic_costs
    cdef float min_acoustic_cost
    cdef vector[int] active_columns
    cdef vector[float] active_log_likes
    cdef int num_active_columns
    cdef bint is_epsilon_pass
    cdef vector[Group] groups
    cdef size_t num_groups
    cdef size_t next_group
    cdef vector[Step] steps
    cdef size_t num_steps

    cdef void open_frame(self, float* log_likes, float offset) noexcept nogil
    cdef int list_columns(self, Token* tokens, float* costs, int num_tokens, float cutoff) except? -1 nogil
    cdef int open_sparse_frame(self, Scores scores, int frame, float offset) except? -1 nogil
    cdef int enqueue_emitting(self, Token* tokens, float* costs, int first_token, int end_token, float cutoff) except? -1 nogil
    cdef int enqueue_epsilons(self, Token* tokens, float* costs, vector[int]* queue) except? -1 nogil
    cdef int expand_batch(self, float beam) except? -1 nogil
    cdef int _reserve_groups(self, size_t num_groups) except? -1 nogil
    cdef void _screen_emitting(self, int count) noexcept nogil
    cdef void _screen_epsilons(self, int count) noexcept nogil
    cdef inline void _apply_masks(self, int count, uint64_t passed, uint64_t has_more, int num_screened) noexcept nogil
    cdef void _add_candidates(self, float beam) noexcept nogil
