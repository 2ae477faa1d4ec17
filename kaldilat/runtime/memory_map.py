"""Memory-mapped files, which other processes may modify while they are in use.

Reading a page beyond the end of a truncated file raises SIGBUS, which would kill the process silently. The
handler here maps zeros over the region instead. The reader, which must tolerate arbitrary bytes, then
finishes, and `check_unchanged` reports the change before the result is used.
"""

import os

import cython
from cython.cimports.cpython.buffer import PyBuffer_FillInfo
from cython.cimports.libc import errno
from cython.cimports.libc.signal import SIGBUS, raise_
from cython.cimports.libc.stdlib import calloc
from cython.cimports.libc.string import memset
from cython.cimports.posix import mman
from cython.cimports.posix.signal import SA_SIGINFO, sigaction, sigaction_t, siginfo_t
from cython.cimports.posix.unistd import close

from kaldilat.core.errors import KaldilatError
from kaldilat.core.stdlib import Any

# A linked list that a signal handler can traverse. Nodes are never freed; one of size 0 can be reused.
Region = cython.struct(start=cython.p_char, size=cython.size_t, faulted=cython.bint, next=cython.p_void)
_regions = cython.declare(cython.pointer[Region], cython.NULL)
_previous_action = cython.declare(sigaction_t)


@cython.final
@cython.cclass
class MappedFile:
    """Exports a non-empty file as a read-only buffer. `name` is used in error messages."""

    name: str
    descriptor: cython.int
    size_and_mtime: tuple[int, int]
    region: cython.pointer[Region]
    __weakref__: object

    def __cinit__(self) -> None:
        self.descriptor = -1

    def __init__(self, descriptor: cython.int, name: str) -> None:
        self.name = name
        self.descriptor = os.dup(descriptor)
        self.size_and_mtime = _get_size_and_mtime(descriptor)
        size: cython.size_t = self.size_and_mtime[0]
        start = mman.mmap(cython.NULL, size, mman.PROT_READ, mman.MAP_SHARED, descriptor, 0)
        if start == mman.MAP_FAILED:
            raise KaldilatError(f"the file cannot be mapped: {os.strerror(errno.errno)}")
        self.region = _register_region(cython.cast(cython.p_char, start), size)

    def get_view(self) -> memoryview:
        exporter: Any = self
        return memoryview(exporter)

    def check_unchanged(self) -> None:
        """Raises if the file has been modified. Replacing it by a rename does not affect the mapping."""
        if self.region[0].faulted or _get_size_and_mtime(self.descriptor) != self.size_and_mtime:
            raise KaldilatError(
                f"{self.name} changed while it was in use; write a new file and rename it with mv instead"
            )

    def __getbuffer__(self, view: cython.pointer[cython.Py_buffer], flags: cython.int) -> None:
        PyBuffer_FillInfo(view, self, self.region[0].start, self.region[0].size, True, flags)

    def __dealloc__(self) -> None:
        if self.region:
            size: cython.size_t = self.region[0].size
            self.region[0].size = 0
            mman.munmap(self.region[0].start, size)
        if self.descriptor >= 0:
            close(self.descriptor)


def _get_size_and_mtime(descriptor: int) -> tuple[int, int]:
    status = os.fstat(descriptor)
    return status.st_size, status.st_mtime_ns


@cython.cfunc
def _register_region(start: cython.p_char, size: cython.size_t) -> cython.pointer[Region]:
    global _regions
    if not _regions:
        action = cython.declare(sigaction_t)
        memset(cython.address(action), 0, cython.sizeof(action))
        action.sa_sigaction = _handle_sigbus
        action.sa_flags = SA_SIGINFO
        sigaction(SIGBUS, cython.address(action), cython.address(_previous_action))
    region = _regions
    while region and region[0].size:
        region = cython.cast(cython.pointer[Region], region[0].next)
    if not region:
        region = cython.cast(cython.pointer[Region], calloc(1, cython.sizeof(Region)))
        if not region:
            raise MemoryError
        region[0].next = _regions
        _regions = region
    region[0].start, region[0].faulted, region[0].size = start, False, size
    return region


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _handle_sigbus(signum: cython.int, fault: cython.pointer[siginfo_t], _: cython.p_void) -> cython.void:
    address = cython.cast(cython.p_char, fault[0].si_addr)
    region = _regions
    while region and not region[0].start <= address < region[0].start + region[0].size:
        region = cython.cast(cython.pointer[Region], region[0].next)
    if region:
        region[0].faulted = True
        flags: cython.int = mman.MAP_PRIVATE | mman.MAP_ANON | mman.MAP_FIXED
        if mman.mmap(region[0].start, region[0].size, mman.PROT_READ, flags, -1, 0) != mman.MAP_FAILED:
            return
    # The fault is outside our regions, so the previous handler gets it.
    sigaction(signum, cython.address(_previous_action), cython.NULL)
    raise_(signum)
