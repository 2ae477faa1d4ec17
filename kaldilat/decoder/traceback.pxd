cimport cython
from libcpp.vector cimport vector

from kaldilat.decoder.records cimport Link
from kaldilat.decoder.trellis cimport Trellis


@cython.final
cdef class Traceback:
    cdef vector[int] source_tokens
    cdef vector[int] word_counts
    cdef size_t num_valid_frames
    cdef readonly list alignment
    cdef readonly list words
    cdef readonly list word_frames

    cdef void invalidate(self, size_t first_frame) noexcept nogil
    cdef int update(self, Trellis trellis, int token) except? -1
    cdef int _replace_suffix(self, size_t first_frame, vector[Link]* links) except? -1
