# A partial path of a `PathScorer`.

# Values of `Token.label` and of the scorer's phone table that are not ids.
cdef enum:
    AWAITED = -1
    SELF_LOOP = -1

# `position` counts the phones read. `label` is AWAITED until the word is output, and is then epsilon or the
# following word, which a graph with right context can output early.
cdef struct Token:
    int state
    int position
    int label
    float cost
