from libcpp.vector cimport vector

cdef char* put_int(char* out, int value) noexcept nogil
cdef char* put_ints(char* out, int* values, int count, char separator) noexcept nogil
cdef char* put_float(char* out, float value, int digits) noexcept nogil
cdef char* scan_int(char* text, int* value) noexcept nogil
cdef char* scan_float(char* text, float* value) noexcept nogil
cdef char* scan_int_field(char* text, int* value) noexcept nogil
cdef char* scan_ids(char* text, vector[int]* ids) except? NULL
cdef char* skip_field(char* text) noexcept nogil
cdef char* skip_blanks(char* text) noexcept nogil
