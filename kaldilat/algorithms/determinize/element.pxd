# An element of a subset: an input state with its residual costs and transition-ids.

cdef struct Element:
    int state
    int string  # a node of a Trie
    float graph
    float acoustic

# The cost of a state in an epsilon closure, and its backpointer.
cdef struct Visit:
    float graph
    float acoustic
    int source
    int arc
