cimport cython
from libcpp.vector cimport vector

from kaldilat.lm.ngram cimport Ngram


@cython.final
cdef class NgramTrie:
    cdef vector[Ngram] ngrams
    cdef vector[int] first_child
    cdef vector[int] suffixes
    cdef vector[int] unigram_by_word
    cdef int num_sorted
    cdef readonly int order

    cdef int find_child(self, int parent, int word) noexcept nogil
    cdef int link_suffixes(self) except? -1
    cdef int find_ngram(self, int history, int word, double* log_prob) noexcept nogil
    cdef int _sort_last_order(self) except? -1
