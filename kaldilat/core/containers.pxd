cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from kaldilat.core.entries cimport HeapEntry, MapSlot, TrieNode


@cython.final
cdef class IndexMap:
    cdef vector[MapSlot] slots
    cdef size_t count
    cdef int shift
    cdef unsigned int generation

    cdef int get(self, int64_t key) noexcept nogil
    cdef int setdefault(self, int64_t key, int value) except? -1 nogil
    cdef int put(self, int64_t key, int value) except? -1 nogil
    cdef void clear(self) noexcept nogil
    cdef size_t _find_slot(self, int64_t key) noexcept nogil
    cdef int _grow_table(self) except? -1 nogil


@cython.final
cdef class Heap:
    cdef vector[HeapEntry] entries

    cdef int push(self, double cost, int item) except? -1 nogil
    cdef HeapEntry pop(self) noexcept nogil


@cython.final
cdef class Trie:
    cdef vector[TrieNode] nodes
    cdef IndexMap other_children

    cdef int find_or_add_child(self, int string, int label) except? -1 nogil
    cdef int extend_string(self, int string, int* labels, int count) except? -1 nogil
    cdef int find_common_prefix(self, int first, int second) noexcept nogil
    cdef int compare_strings(self, int first, int second) noexcept nogil
    cdef int append_labels(self, int string, vector[int]* labels) except? -1 nogil
    cdef void clear(self) noexcept nogil
