# Bit operations and hashing. Declarations only, so that they inline.

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

cdef extern from * nogil:
    int count_trailing_zeros "__builtin_ctzll"(uint64_t bits)
    void prefetch "__builtin_prefetch"(const void* address)


# Packs two 32-bit integers into one key. Keys with non-negative halves sort by `high`, then `low`.
cdef inline int64_t pack_pair(int high, int low) noexcept nogil:
    return <int64_t>((<uint64_t><unsigned int>high << 32) | <unsigned int>low)


cdef inline int unpack_high(int64_t key) noexcept nogil:
    return <int>(key >> 32)


cdef inline int unpack_low(int64_t key) noexcept nogil:
    return <int>key


# Returns the bit pattern of `value` for hashing; a cast to an integer could overflow.
cdef inline uint64_t to_bit_pattern(double value) noexcept nogil:
    cdef uint64_t bits
    value += 0.0  # normalizes -0.0
    memcpy(&bits, &value, 8)
    return bits


# Folds `value` into the running hash `seed`.
cdef inline uint64_t mix_hash(uint64_t seed, uint64_t value) noexcept nogil:
    cdef uint64_t product = (seed ^ value) * 0x9E3779B97F4A7C15ULL
    return product ^ (product >> 32)


# These two store a cost in an array of integers.
cdef inline int float_to_bits(float value) noexcept nogil:
    cdef int bits
    memcpy(&bits, &value, 4)
    return bits


cdef inline float bits_to_float(int bits) noexcept nogil:
    cdef float value
    memcpy(&value, &bits, 4)
    return value
