# A compiler builtin that exists only on x86. It requires a literal, but Cython passes strings in variables.

cdef extern from * nogil:
    const char* AVX2 '"avx2"'
    bint supports_feature "__builtin_cpu_supports"(const char* feature)
