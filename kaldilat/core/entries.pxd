# The element types of the containers.

from libc.stdint cimport int64_t

cdef enum:
    ABSENT = -1
    EMPTY_STRING = 0

cdef struct MapSlot:
    int64_t key
    int value
    unsigned int generation

cdef struct HeapEntry:
    double cost
    int item

cdef struct TrieNode:
    int parent
    int label
    int length
    int first_child
