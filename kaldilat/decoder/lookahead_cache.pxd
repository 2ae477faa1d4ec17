cimport cython
from libcpp.vector cimport vector

from kaldilat.decoder.grammar cimport Grammar
from kaldilat.decoder.lookahead cimport CacheEntry
from kaldilat.fst.label_set cimport WordSet


@cython.final
cdef class LookaheadCache:
    cdef Grammar grammar
    cdef vector[CacheEntry] entries
    cdef size_t size
    cdef vector[CacheEntry*] slots
    cdef vector[int*] buckets
    cdef vector[int] misses
    cdef vector[int] backoff_chain

    cdef int resolve_queries(self, CacheEntry* queries, int count) except? -1 nogil
    cdef inline CacheEntry* _get_slot(self, int history, WordSet words) noexcept nogil
    cdef inline CacheEntry* _prefetch_slot(self, int history, WordSet words) noexcept nogil
    cdef inline void _compute_lookahead(self, CacheEntry* query) noexcept nogil
