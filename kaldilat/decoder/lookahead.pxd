# The records of composition with look-ahead.

from libc.math cimport expf

from kaldilat.fst.label_set cimport WordSet

# A state of the language model. Its arcs leave out the backoff arc; `backoff` is NO_STATE if it has none.
cdef struct History:
    int first_arc
    int end_arc
    int backoff
    float backoff_cost
    float final_cost
    unsigned int first_bucket  # a word's bucket in the grammar's index is `first_bucket + (word >> shift)`
    int shift

# The look-ahead of a set of words from one history. It backs off, at `backoff_cost`, to the
# longest `history` that has an arc for any of them; `cost` is that history's cost of the whole set.
cdef struct LookaheadResult:
    int history
    float backoff_cost
    float cost

# A key and its value, both in the cache and in a batch of queries.
cdef struct CacheEntry:
    WordSet words
    int history
    LookaheadResult lookahead

# The language model state of a token. The token's cost includes `lookahead_cost`.
cdef struct Context:
    WordSet words
    int history
    float lookahead_cost

# One path through the language model for the word of a candidate: backoff arcs, and then `arc`.
cdef struct Match:
    int candidate
    int arc
    float backoff_cost


# Clamped to a positive, finite range: look-ahead only guides the search, so it need not be exact at the extremes.
cdef inline float to_probability(float cost) noexcept nogil:
    return expf(-max(min(cost, <float>80), <float>-20))
