"""Tunes glibc's allocator to avoid page faults in each utterance. It has no effect on other allocators."""

import cython
from cython.cimports.kaldilat.core.allocator import trim_heap
from cython.cimports.kaldilat.core.pages import prefer_huge_pages
from cython.cimports.libc.stdlib import free, malloc

KEPT_BLOCK_SIZE = 8 << 20
# Freeing a block under 32 MB raises glibc's trim threshold to twice its size.
MAX_KEPT_BLOCK_SIZE = 31 << 20
HEAP_HALF_SIZE = cython.declare(cython.size_t, 30 << 20)
# A job that needs less would spend longer on clearing a huge page than on faults.
SMALL_JOB_SIZE = cython.declare(cython.size_t, 1 << 20)


def keep_freed_memory(block_size: int = KEPT_BLOCK_SIZE) -> None:
    """Makes glibc reuse freed memory across utterances, by freeing one untouched block of `block_size`."""
    bytes(block_size)


def release_freed_memory() -> None:
    """Returns the holes in the heap to the system, before a step whose blocks are too large to reuse them."""
    trim_heap()


def use_huge_pages() -> None:
    """Extends the heap with untouched memory that prefers huge pages. For commands only, not the library."""
    keep_freed_memory(MAX_KEPT_BLOCK_SIZE)
    lower, upper = malloc(HEAP_HALF_SIZE), malloc(HEAP_HALF_SIZE)
    if lower and upper:
        prefer_huge_pages(cython.cast(cython.p_char, lower) + SMALL_JOB_SIZE, HEAP_HALF_SIZE - SMALL_JOB_SIZE)
        prefer_huge_pages(upper, HEAP_HALF_SIZE)
    free(upper)
    free(lower)
