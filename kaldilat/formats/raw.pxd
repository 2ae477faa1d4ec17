# Little-endian numbers at any alignment. Declarations only, so that they inline.

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

# Arrays of 32-bit ids are copied in blocks of this many. A Source's padding covers the overrun.
cdef enum:
    ID_BLOCK = 16

cdef extern from * nogil:
    int count_leading_zeros "__builtin_clzll"(uint64_t bits)


cdef inline int load_int(char* data) noexcept nogil:
    cdef int value
    memcpy(&value, data, 4)
    return value


cdef inline int64_t load_long(char* data) noexcept nogil:
    cdef int64_t value
    memcpy(&value, data, 8)
    return value


cdef inline float load_float(char* data) noexcept nogil:
    cdef float value
    memcpy(&value, data, 4)
    return value


cdef inline double load_double(char* data) noexcept nogil:
    cdef double value
    memcpy(&value, data, 8)
    return value


# Each store returns the position after the value.
cdef inline char* store_int(char* out, int value) noexcept nogil:
    memcpy(out, &value, 4)
    return out + 4


cdef inline char* store_long(char* out, int64_t value) noexcept nogil:
    memcpy(out, &value, 8)
    return out + 8


cdef inline char* store_float(char* out, float value) noexcept nogil:
    memcpy(out, &value, 4)
    return out + 4


cdef inline char* store_bytes(char* out, char* data, size_t size) noexcept nogil:
    memcpy(out, data, size)
    return out + size


cdef inline char* store_byte(char* out, char value) noexcept nogil:
    out[0] = value
    return out + 1
