# The half-open interval [begin, end) of word indexes. With a negative `begin` it is the union of the
# intervals `pool[~begin:end]`.
cdef struct WordSet:
    int begin
    int end


cdef inline bint is_same_set(WordSet first, WordSet second) noexcept nogil:
    return (first.begin == second.begin) & (first.end == second.end)
