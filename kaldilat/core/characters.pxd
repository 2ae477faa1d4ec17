# Locale-independent character classes. Declarations only, so that they inline.


cdef inline bint is_space(char byte) noexcept nogil:
    return byte == 32 or 9 <= byte <= 13
