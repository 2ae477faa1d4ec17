from cython import p_void

MAP_ANON: int
MAP_FAILED: p_void
MAP_FIXED: int
MAP_PRIVATE: int
MAP_SHARED: int
PROT_READ: int

def mmap(start: p_void, size: int, protection: int, flags: int, descriptor: int, offset: int) -> p_void: ...
def munmap(start: p_void, size: int) -> int: ...
