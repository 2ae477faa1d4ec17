# The edit operations of a Levenshtein alignment, and the bit vectors of its distance table.

from libc.stdint cimport uint64_t

cdef enum:
    MATCH = 0
    SUBSTITUTION = 1
    INSERTION = 2
    DELETION = 3

# One bit for each of 64 cells in a column of the distance table, comparing the cell with a neighbour.
cdef struct CellBits:
    uint64_t more_than_above
    uint64_t less_than_above
    uint64_t more_than_left
    uint64_t same_as_diagonal
