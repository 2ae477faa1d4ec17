# The records of partition refinement.

from libc.stdint cimport uint64_t

cdef struct Member:
    uint64_t signature
    int node

# A class is members[begin:end]. The signatures of those before `marked_end` have changed.
cdef struct ClassRange:
    int begin
    int marked_end
    int end

# An entry of the linked list of a node's incoming edges.
cdef struct Edge:
    uint64_t label
    int source
    int next

cdef struct Move:
    int node
    int old_class
