# Vectors with an item for each state or arc of a graph. Declarations only, so that they inline.

from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from kaldilat.core.arc cimport FstArc
from kaldilat.core.pages cimport prefer_huge_pages

ctypedef fused Vector:
    vector[int]
    vector[float]
    vector[double]
    vector[uint64_t]
    vector[FstArc]


cdef inline void free_items(Vector* items) noexcept nogil:
    cdef Vector empty
    items.swap(empty)


cdef inline int reallocate(Vector* items, size_t capacity) except? -1 nogil:
    cdef Vector moved
    moved.reserve(capacity)
    prefer_huge_pages(moved.data(), capacity * sizeof(moved.data()[0]))
    moved.insert(moved.end(), items.begin(), items.end())
    items.swap(moved)
    return 0


# Ensures the capacity for `count` more items. Unlike a vector's own growth, this one gets huge pages.
cdef inline int reserve_extra(Vector* items, size_t count) except? -1 nogil:
    if items.size() + count > items.capacity():
        reallocate(items, max(items.size() + count, 2 * items.size()))
    return 0


# Replaces the items by `count` zeros.
cdef inline int fill_zeros(Vector* items, size_t count) except? -1 nogil:
    items.clear()
    reserve_extra(items, count)
    items.resize(count)
    return 0


# Writes the fields in place. Copying a struct that has just been written field by field stalls the CPU.
cdef inline int append_arc(vector[FstArc]* arcs, int ilabel, int olabel, float cost, int dest) except? -1 nogil:
    reserve_extra(arcs, 1)
    cdef FstArc* arc = &arcs.emplace_back()
    arc.ilabel, arc.olabel, arc.cost, arc.dest = ilabel, olabel, cost, dest
    return 0
