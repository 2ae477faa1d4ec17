# Sums of costs, and the arcs of an FST that is computed on demand. Declarations only, so that they inline.

from libc.stdint cimport int64_t

from kaldilat.core.log_math cimport log_add

# `dest` is a state of a `Composition`, or of a stored FST.
cdef struct WideArc:
    int64_t dest
    int ilabel
    int olabel
    float cost


# The sum in the log semiring or, without `use_log`, in the tropical one.
cdef inline float add_costs(float first, float second, bint use_log) noexcept nogil:
    if use_log:
        return -log_add(-first, -second)
    return first if first < second else second
