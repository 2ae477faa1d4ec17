cimport cython
from libcpp.vector cimport vector

from kaldilat.core.containers cimport IndexMap


@cython.final
cdef class Vocabulary:
    cdef IndexMap id_by_signature
    cdef vector[char] chars
    cdef vector[size_t] offsets

    cdef int find_or_add_word(self, char* word, size_t length) except? -1
    cdef bint matches_word(self, size_t word_id, char* word, size_t length) noexcept
    cdef bytes get_word(self, int word_id)


@cython.final
cdef class Transcripts:
    cdef Vocabulary key_vocabulary
    cdef Vocabulary vocabulary
    cdef vector[int] keys
    cdef vector[int] line_by_key
    cdef vector[size_t] first_word
    cdef vector[int] words
    cdef readonly object duplicate_key
    cdef Transcripts base

    cdef int find_line(self, Transcripts other, int line) except? -1
    cdef int _get_line(self, size_t key) noexcept
    cdef int _add_line(self, char* text, char* stop) except? -1
    cdef int _add_key(self, int key) except? -1
