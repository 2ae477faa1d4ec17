cimport cython
from libcpp.vector cimport vector

from kaldilat.decoder.lookahead cimport Context
from kaldilat.decoder.pruner cimport Pruner
from kaldilat.decoder.records cimport Token
from kaldilat.decoder.traceback cimport Traceback
from kaldilat.decoder.trellis cimport Trellis


@cython.final
cdef class SearchState:
    cdef Trellis trellis
    cdef Traceback traceback
    cdef size_t links_between_prunings
    cdef size_t min_pruned_frames
    cdef size_t links_after_pruning
    cdef size_t last_pruned_frame
    cdef size_t first_prunable_frame
    cdef vector[Token] tokens
    cdef vector[Context] contexts
    cdef int best_token
    cdef float cutoff
    cdef readonly float final_relative_cost

    cdef int clear(self) except? -1
    cdef bint is_pruning_due(self) noexcept nogil
    cdef int prune_recent_frames(self, Pruner pruner, float* extra_costs) except? -1 nogil
