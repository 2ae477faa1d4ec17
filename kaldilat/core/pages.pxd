# Large arrays that are read at random spend much of their time on address translation.

from posix.mman cimport madvise

cdef enum:
    HUGE_PAGE_SIZE = 1 << 21
    ADVISE_HUGE_PAGES = 14  # Linux's MADV_HUGEPAGE; other systems reject it, which is harmless


# Call it before the memory is first written. Huge pages also make filling it faster.
cdef inline void prefer_huge_pages(void* data, size_t size) noexcept nogil:
    cdef size_t first = (<size_t>data // HUGE_PAGE_SIZE + 1) * HUGE_PAGE_SIZE
    if first + HUGE_PAGE_SIZE <= <size_t>data + size:
        madvise(<void*>first, <size_t>data + size - first, ADVISE_HUGE_PAGES)
