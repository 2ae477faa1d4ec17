# The weights and arcs of an index. Declarations only, so that the helpers inline everywhere.

cdef enum:
    EXIT = -1

# Along a whole path these add up to a hit's negated log posterior and its two frames.
cdef struct Weight:
    float cost
    float start
    float end

# In the layout of index files. An exit has `dest` EXIT, an utterance id, and a hit id in place of the word.
cdef struct IndexArc:
    int word
    int utterance
    Weight weight
    int dest

# An input state and its residual weight in a determinized subset.
cdef struct Member:
    int state
    Weight weight


cdef inline Weight make_identity() noexcept nogil:
    return Weight(0, 0, 0)


cdef inline Weight add_weights(Weight first, Weight second) noexcept nogil:
    return Weight(first.cost + second.cost, first.start + second.start, first.end + second.end)


cdef inline Weight subtract_weights(Weight first, Weight second) noexcept nogil:
    return Weight(first.cost - second.cost, first.start - second.start, first.end - second.end)


cdef inline bint is_better(Weight first, Weight second) noexcept nogil:
    if first.cost != second.cost:
        return first.cost < second.cost
    return first.start < second.start or (first.start == second.start and first.end < second.end)
