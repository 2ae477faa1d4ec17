from libcpp.vector cimport vector


cdef class WordScorer:
    cdef int start
    cdef float cost
    cdef vector[float] backoffs

    cdef int score_word(self, int history, int word) except? -2 nogil
    cdef void finalize_cost(self, float cost) noexcept nogil


cdef class LanguageModel:
    cdef bint can_score_word(self, int word) noexcept nogil
