cimport cython
from libcpp.vector cimport vector

from kaldilat.core.arc cimport Arc


@cython.final
cdef class ForwardBackward:
    cdef vector[double] alphas
    cdef vector[double] betas
    cdef readonly double total

    cdef double get_log_posterior(self, int state, Arc arc) noexcept nogil
