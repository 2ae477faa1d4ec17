# glibc's malloc_trim, which is looked up at run time because other C libraries lack it.

from posix.dlfcn cimport RTLD_LAZY, dlopen, dlsym

ctypedef int (*TrimFunction)(size_t padding) noexcept nogil


cdef inline void trim_heap() noexcept nogil:
    cdef TrimFunction trim = <TrimFunction>dlsym(dlopen(NULL, RTLD_LAZY), "malloc_trim")
    if trim:
        trim(0)
