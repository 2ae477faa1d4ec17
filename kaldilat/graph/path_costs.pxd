cimport cython
from libcpp.vector cimport vector

from kaldilat.core.containers cimport IndexMap
from kaldilat.core.fst cimport Fst
from kaldilat.graph.path_token cimport Token


@cython.final
cdef class PathScorer:
    cdef Fst graph
    cdef vector[int] phone_by_label
    cdef vector[int] ends_phone
    cdef vector[float] hmm_costs
    cdef vector[int] phones
    cdef vector[Token] tokens
    cdef vector[int] stack
    cdef IndexMap index_by_key
    cdef vector[Token] results

    cdef int set_phones(self, object phones) except? -1
    cdef int read_from_start(self, object phones, int word) except? -1
    cdef float find_final_cost(self, Token* tokens, size_t count) noexcept
    cdef int read_phones(self, Token* sources, size_t count, int word, bint may_back_off) except? -1
    cdef int relax_token(self, Token token) except? -1
