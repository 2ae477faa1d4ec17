cimport cython


@cython.final
cdef class Source:
    cdef object stream
    cdef object seek_file
    cdef bytearray buffer
    cdef char* data
    cdef Py_ssize_t position
    cdef Py_ssize_t end
    cdef long long buffer_offset
    cdef Py_ssize_t read_size
    cdef bint exhausted
    cdef readonly long long size

    cdef Py_ssize_t fill(self, Py_ssize_t min_size) except? -1
    cdef Py_ssize_t read_stream(self, char* out, Py_ssize_t size, long long offset) except? -1
    cdef char* take(self, Py_ssize_t count) except NULL
    cdef Py_ssize_t buffer_line(self) except? -1
    cdef Py_ssize_t clamp_count(self, long long count, Py_ssize_t item_size) noexcept
