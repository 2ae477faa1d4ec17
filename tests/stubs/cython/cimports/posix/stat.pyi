from cython import pointer

class struct_stat:
    st_mode: int
    st_size: int

def S_ISREG(mode: int) -> bool: ...
def stat(path: bytes, status: pointer[struct_stat]) -> int: ...
