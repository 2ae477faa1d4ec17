# A question of a phonetic decision tree.

cdef enum:
    NO_PDF = -1
    PDF_CLASS_KEY = -1

# `key` is a position in the phone window, or PDF_CLASS_KEY. A table has a cell with a node for each value.
# A split has a bit for each value, which selects `yes`. Values from `num_values` up select `no` in both.
cdef struct TreeNode:
    int key
    int first_cell
    int num_values
    bint is_table
    int yes
    int no
