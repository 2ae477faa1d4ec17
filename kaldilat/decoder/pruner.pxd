cimport cython
from libcpp.vector cimport vector

from kaldilat.decoder.records cimport Frame, Link
from kaldilat.decoder.trellis cimport Trellis


@cython.final
cdef class CutoffRule:
    cdef float beam
    cdef float beam_delta
    cdef int min_active
    cdef int max_active
    cdef bint is_exclusive
    cdef float cutoff
    cdef float next_beam
    cdef vector[int] bins
    cdef vector[int] histogram
    cdef vector[float] bin_costs

    cdef int apply(self, float* costs, int count, float best) except? -1 nogil
    cdef float _select_in_histogram(self, float* costs, int count, float best, float span, int rank) except? -1 nogil
    cdef int _cut_at_rank(self, float* costs, int count, float best, float span, int rank) except? -1 nogil


@cython.final
cdef class Survivors:
    cdef vector[int] tokens
    cdef vector[int] new_indices
    cdef vector[float] extra_costs

    cdef int reset(self, size_t num_tokens, bint keep_all) except? -1 nogil
    cdef inline int relax(self, int token, float extra_cost) except? -1 nogil


@cython.final
cdef class Pruner:
    cdef Trellis trellis
    cdef float beam
    cdef Survivors later
    cdef Survivors earlier
    cdef vector[Frame] frames
    cdef vector[float] costs
    cdef vector[Link] links

    cdef int prune(self, size_t first_frame, float* extra_costs) except? -1 nogil
    cdef int _prune_frame(self, size_t frame, size_t first_frame, Survivors current, Survivors previous) except? -1 nogil
    cdef int _relax_epsilons(self, size_t frame, Survivors current) except? -1 nogil
    cdef int _keep_links(self, size_t frame, bint emitting, Survivors dests, Survivors sources) except? -1 nogil
    cdef int _write_back(self, size_t first_frame) except? -1 nogil
