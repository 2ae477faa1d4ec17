cimport cython
from libcpp.vector cimport vector


@cython.final
cdef class DiagonalGmms:
    cdef readonly int dimension
    cdef readonly int num_pdfs
    cdef vector[float] rows
    cdef vector[int] first_row
    cdef object block_scorer

    cdef float compute_log_like(self, float* features, int pdf) noexcept nogil


cdef class PdfScorer:
    cdef void score_pdfs(self, int frame, int* pdfs, int count, float* log_likes) noexcept nogil
