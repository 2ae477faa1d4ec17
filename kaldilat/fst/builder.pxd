cimport cython
from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from kaldilat.core.arc cimport FstArc
from kaldilat.core.fst cimport Fst


@cython.final
cdef class KeyTable:
    cdef vector[int] pool
    cdef vector[uint64_t] slots
    cdef int shift
    cdef size_t num_hashed
    cdef vector[uint64_t] buckets
    cdef size_t num_buckets
    cdef size_t bucket_size
    cdef int count
    cdef float delta
    cdef long long num_cost_mismatches

    cdef int find_or_add_key(self, int* key, int num_ints, int num_costs) except? -1 nogil
    cdef inline uint64_t* _find_bucket(self, int* key, int size) noexcept nogil
    cdef inline int _add_key(self, uint64_t* slot, uint64_t tag, int* key, int size) except? -1 nogil
    cdef inline bint _is_equal(self, int* stored, int* key, int num_ints, int num_costs) noexcept nogil
    cdef int _grow_table(self) except? -1 nogil
    cdef bint _move_to_bucket(self, uint64_t slot) noexcept nogil


@cython.final
cdef class FstBuilder:
    cdef KeyTable table
    cdef int* key
    cdef int key_size
    cdef vector[size_t] stack
    cdef vector[int] states
    cdef vector[int] first_arc
    cdef vector[float] finals
    cdef vector[FstArc] arcs

    cdef int find_or_add_state(self, int* key, int num_ints, int num_costs) except? -1 nogil
    cdef int find_or_add_pair(self, int first, int second) except? -1 nogil
    cdef int start_next_state(self) except? -1 nogil
    cdef int add_arc(self, int ilabel, int olabel, float cost, int dest) except? -1 nogil
    cdef void set_final(self, float cost) noexcept nogil
    cdef Fst to_fst(self)
