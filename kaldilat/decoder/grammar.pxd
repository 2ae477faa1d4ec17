cimport cython
from libcpp.vector cimport vector

from kaldilat.core.fst cimport Fst
from kaldilat.decoder.lookahead cimport CacheEntry, History, Match
from kaldilat.fst.label_set cimport WordSet
from kaldilat.fst.reachability cimport ReachableWords


@cython.final
cdef class Grammar:
    cdef Fst fst
    cdef ReachableWords reachable
    cdef bint exact_backoff
    cdef vector[History] histories
    cdef vector[int] words
    cdef int unigram_state
    cdef int unigram_first_arc
    cdef unsigned int word_limit
    cdef vector[int] buckets
    cdef vector[vector[float]] sums

    cdef int _index_histories(self) except? -1
    cdef int _index_words(self) except? -1
    cdef int _sum_probabilities(self) except? -1
    cdef int prefetch_arcs(self, CacheEntry* queries, int* indices, int count, vector[int*]* buckets) except? -1 nogil
    cdef int find_matches(self, CacheEntry* queries, int* indices, int count, vector[Match]* matches) except? -1 nogil
    cdef float compute_final_cost(self, int state) noexcept nogil
    cdef float sum_probability(self, int state, WordSet words) noexcept nogil
    cdef inline bint _contains_end(self, WordSet* intervals, int count) noexcept nogil
    cdef inline float _sum_by_interval(self, History* history, WordSet* intervals, int count, float total) noexcept nogil
    cdef float _sum_by_arc(self, History* history, WordSet* intervals, int count) noexcept nogil
    cdef inline float _sum_until(self, History* history, int first, int end_word) noexcept nogil
    cdef inline int* _get_bucket(self, History* history, int word) noexcept nogil
    cdef inline int _find_arc(self, History* history, int word) noexcept nogil
    cdef float _sum_arcs(self, int first, int end) noexcept nogil
