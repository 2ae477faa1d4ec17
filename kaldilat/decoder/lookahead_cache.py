"""The look-ahead of a set of words from a history, computed for batches of queries and cached.

Nearly every step of a query misses the CPU cache. So a batch takes each step together, and prefetches the
memory of the next one.
"""

import cython
from cython.cimports.kaldilat.core.arc import NO_STATE
from cython.cimports.kaldilat.core.bits import count_trailing_zeros, mix_hash, prefetch
from cython.cimports.kaldilat.core.pages import prefer_huge_pages
from cython.cimports.kaldilat.decoder.grammar import Grammar
from cython.cimports.kaldilat.decoder.lookahead import CacheEntry, LookaheadResult, to_probability
from cython.cimports.kaldilat.fst.label_set import WordSet, is_same_set
from cython.cimports.libc.math import INFINITY, logf
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libcpp.vector import vector

# The cache has an entry (24 bytes) for every few arcs of the grammar, within these powers of two.
MIN_CACHE_BITS, MAX_CACHE_BITS = 14, 20


@cython.final
@cython.cclass
class LookaheadCache:
    """A direct-mapped cache for one thread. `size` is a power of two, and never affects a result."""

    grammar: Grammar
    entries: vector[CacheEntry]
    size: cython.size_t
    # Scratch buffers.
    slots: vector[cython.pointer[CacheEntry]]
    buckets: vector[cython.p_int]
    misses: vector[cython.int]
    backoff_chain: vector[cython.int]  # reserved for the longest chain, so unused pages take no memory

    def __init__(self, grammar: Grammar, size: int = 0) -> None:
        self.grammar = grammar
        bits = int(grammar.fst.num_arcs // 4).bit_length()
        self.size = size or 1 << min(max(bits, MIN_CACHE_BITS), MAX_CACHE_BITS)
        self.backoff_chain.reserve(grammar.fst.num_states)
        self.entries.reserve(self.size)
        prefer_huge_pages(self.entries.data(), self.size * cython.sizeof(CacheEntry))
        self.entries.resize(self.size)
        for index in range(self.size):
            self.entries[index].history = NO_STATE

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def resolve_queries(self, queries: cython.pointer[CacheEntry], count: cython.int) -> cython.int:
        """Sets the `lookahead` of each query from its `history` and `words`."""
        if self.slots.size() < cython.cast(cython.size_t, count):
            self.slots.resize(2 * count)
            self.misses.resize(2 * count)
        slots, misses = self.slots.data(), self.misses.data()
        histories = self.grammar.histories.data()
        for index in range(count):
            slots[index] = self._prefetch_slot(queries[index].history, queries[index].words)
        num_misses: cython.int = 0
        for first in range(0, count, 64):
            missed: uint64_t = 0
            for index in range(min(count - first, 64)):
                query, slot = queries + first + index, slots[first + index]
                query[0].lookahead = slot[0].lookahead
                missed |= cython.cast(uint64_t, not _has_key(slot, query[0].history, query[0].words)) << index
            while missed:
                misses[num_misses] = first + count_trailing_zeros(missed)
                prefetch(histories + queries[misses[num_misses]].history)
                num_misses += 1
                missed &= missed - 1
        for index in misses[:num_misses]:
            self._prefetch_slot(histories[queries[index].history].backoff, queries[index].words)
        self.grammar.prefetch_arcs(queries, misses, num_misses, cython.address(self.buckets))
        for index in misses[:num_misses]:
            self._compute_lookahead(queries + index)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _get_slot(self, history: cython.int, words: WordSet) -> cython.pointer[CacheEntry]:
        # Sets of one size have consecutive slots, since the words of a state's arcs are often consecutive.
        key: uint64_t = mix_hash(mix_hash(0, history), words.end - words.begin)
        return self.entries.data() + ((key + words.begin) & (self.size - 1))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _prefetch_slot(self, history: cython.int, words: WordSet) -> cython.pointer[CacheEntry]:
        slot = self._get_slot(history, words)
        prefetch(slot)
        prefetch(cython.address(slot[0].lookahead.cost))  # an entry may span two cache lines
        return slot

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _compute_lookahead(self, query: cython.pointer[CacheEntry]) -> cython.void:
        """Backs off until a cache hit, then computes and caches the result of each longer history."""
        history, words = query[0].history, query[0].words
        lookahead = LookaheadResult(history=NO_STATE, backoff_cost=0, cost=INFINITY)
        backoff_chain = self.backoff_chain.data()
        length: cython.int = 0
        while history != NO_STATE:
            slot = self._get_slot(history, words)
            if _has_key(slot, history, words):
                lookahead = slot[0].lookahead
                break
            backoff_chain[length] = history
            length += 1
            history = self.grammar.histories[history].backoff
        for index in range(length - 1, -1, -1):
            history = backoff_chain[index]
            lookahead.backoff_cost += self.grammar.histories[history].backoff_cost
            probability = self.grammar.sum_probability(history, words)
            if probability > 0:
                probability += to_probability(lookahead.backoff_cost + lookahead.cost)
                cost: cython.float = -logf(probability)
                lookahead = LookaheadResult(history=history, backoff_cost=0, cost=max(cost, 0))
            self._get_slot(history, words)[0] = CacheEntry(words=words, history=history, lookahead=lookahead)
        query[0].lookahead = lookahead


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _has_key(entry: cython.pointer[CacheEntry], history: cython.int, words: WordSet) -> cython.bint:
    return (entry[0].history == history) & is_same_set(entry[0].words, words)
