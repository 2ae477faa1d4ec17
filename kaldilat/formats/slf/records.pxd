# The lines of an SLF file. Scores are costs already.

cdef enum:
    UNSET = -1

cdef struct Node:
    int id
    int word
    float graph
    float acoustic
    double time

cdef struct Link:
    int id
    int source
    int dest
    int word
    float graph
    float acoustic
    double posterior
