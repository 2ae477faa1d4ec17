# Sizes that the compiler must know, to unroll the search's loops. None of them changes a result.

cdef enum:
    GROUP_SIZE = 4  # arcs that are scored together: one cache line
    GROUPS_AHEAD = 24  # the prefetch distance for groups
    GROUPS_PER_MASK = 16  # a bit for each arc makes 64
    GROUPS_PER_BATCH = 128  # few enough for a batch to stay in the first-level cache
    SCAN_SIZE = 8  # words of the grammar that are compared at once, in place of bisection
    LINKS_AHEAD = 64  # the prefetch distance for links
