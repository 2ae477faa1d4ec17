cimport cython
from libcpp.vector cimport vector

from kaldilat.core.transcripts cimport Vocabulary


@cython.final
cdef class WordIds:
    cdef object lookup
    cdef Vocabulary spellings
    cdef vector[int] ids

    cdef int find_id(self, char* word, size_t length) except? -2
