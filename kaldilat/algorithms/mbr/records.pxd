# The structs of the edit-distance recursion. Declarations only.

# A posterior statistic: the probability that a word, or epsilon, falls in one bin, and its times weighted by it.
cdef struct Gamma:
    int bin
    int word
    double mass
    double start
    double end

# An arc, grouped by destination. `fraction` is its part of that state's forward probability.
cdef struct IncomingArc:
    int source
    int word
    float log_prob
    double fraction
    long long offset  # its choice at hypothesis position q is choices[offset + q]

# The positions `low` to `high` of a state's row; the cell of position q is table[offset + q].
cdef struct Band:
    int low
    int high
    int best_column
    long long offset
