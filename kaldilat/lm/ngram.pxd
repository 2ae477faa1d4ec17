# The records of n-gram models. A const-ARPA file puts its own at any alignment, hence `packed`.

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int64_t

cdef enum:
    END_OF_SENTENCE = -1
    NO_NGRAM = -1
    NODE_CELLS = 3
    CHILD_CELLS = 2

# An n-gram that has children or a backoff weight. Its children follow it, sorted by word.
cdef packed struct Node:
    float log_prob
    float backoff
    int num_children

# An even link is the bits of a log-probability. Half an odd one is the distance to the child's node or,
# if not positive, minus an index of the overflow table.
cdef packed struct Child:
    int word
    int link

# One more than the cell at which a node starts, or 0 for none.
cdef packed struct Address:
    int64_t value

cdef struct Ngram:
    int parent
    int word
    float log_prob
    float backoff


# The address is valid for the lifetime of `view`.
cdef inline char* get_buffer_address(object view) except? NULL:
    cdef Py_buffer buffer
    PyObject_GetBuffer(view, &buffer, PyBUF_SIMPLE)
    cdef char* address = <char*>buffer.buf
    PyBuffer_Release(&buffer)
    return address
