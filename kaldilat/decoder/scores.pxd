cdef class Scores:
    cdef readonly Py_ssize_t num_frames
    cdef readonly Py_ssize_t num_columns
    cdef readonly bint is_sequential

    cdef float get_log_like(self, int frame, int column) noexcept nogil
    cdef int score_columns(self, int frame, int* columns, int count, float* log_likes) except? -1 nogil
