# Addition in the log semiring. Declarations only, so that it inlines.

from libc.math cimport exp, log


# Either argument may be minus infinity. A term below e^-36 of the other is lost to rounding anyway.
# log is faster than log1p, and only the absolute error matters here.
cdef inline double log_add(double first, double second) noexcept nogil:
    cdef double larger = first if first > second else second
    cdef double difference = (second if first > second else first) - larger
    return larger + log(1 + exp(difference)) if difference > -36.04 else larger
