"""The buffered byte source that every parser reads from.

Buffers grow only as data arrives, so a count that a corrupt file declares is never allocated.
"""

import os

import cython
from cython.cimports.cpython.buffer import PyBUF_WRITE
from cython.cimports.cpython.bytearray import PyByteArray_FromStringAndSize, PyByteArray_Resize
from cython.cimports.cpython.memoryview import PyMemoryView_FromMemory
from cython.cimports.kaldilat.core.characters import is_space
from cython.cimports.kaldilat.core.pages import prefer_huge_pages
from cython.cimports.libc import errno
from cython.cimports.libc.string import memchr, memcpy, memmove
from cython.cimports.posix.unistd import pread

from kaldilat.core.errors import FormatError
from kaldilat.core.stdlib import Protocol

BLOCK_SIZE = cython.declare(cython.Py_ssize_t, 1 << 16)
SEEK_READ_SIZE = cython.declare(cython.Py_ssize_t, 1 << 9)
# A stream of unknown length is assumed to hold up to this many times what it has delivered.
PIPE_SIZE_FACTOR = cython.declare(cython.longlong, 64)
FIRST_ALLOCATION = cython.declare(cython.Py_ssize_t, 1 << 24)
MAX_TOKEN_LENGTH = cython.declare(cython.Py_ssize_t, 4096)
MAX_LINE_LENGTH = cython.declare(cython.Py_ssize_t, 1 << 28)
PADDING = cython.declare(cython.Py_ssize_t, 64)
BYTE_ORDER_MARK = b"\xef\xbb\xbf"
TRUNCATED = "the data ends too early; is the file truncated?"


class Stream(Protocol):
    """`readinto` may return fewer bytes than `buffer` holds, and returns 0 at the end."""

    def readinto(self, buffer: memoryview, /) -> int | None: ...


class File(Protocol):
    def fileno(self) -> int: ...


@cython.final
@cython.cclass
class Source:
    """`data[position:end]` is buffered and unread, and a newline follows it to stop scanners.

    Parsers may load up to PADDING uninitialized bytes past the end, in order to copy machine words.
    `size` is the stream's length where known, and otherwise -1.
    """

    stream: Stream | None
    seek_file: File | None
    buffer: bytearray
    data: cython.p_char
    position: cython.Py_ssize_t
    end: cython.Py_ssize_t
    buffer_offset: cython.longlong
    read_size: cython.Py_ssize_t
    exhausted: cython.bint
    size: cython.longlong

    def __init__(self, stream: Stream, size: cython.longlong = -1) -> None:
        self.stream = stream
        self.size = size
        self.read_size = BLOCK_SIZE
        # Not zeroed, so that pages that are never used cost nothing.
        self.buffer = PyByteArray_FromStringAndSize(cython.NULL, BLOCK_SIZE + PADDING)
        self.data = cython.cast(cython.p_char, self.buffer)
        self.data[0] = ord("\n")

    @cython.cfunc
    @cython.exceptval(-1)
    def fill(self, min_size: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """Buffers `min_size` bytes, or all that are left, and returns how many are buffered."""
        while self.end - self.position < min_size and not self.exhausted:
            if self.position > 0:
                memmove(self.data, self.data + self.position, self.end - self.position)
                self.buffer_offset += self.position
                self.end -= self.position
                self.position = 0
            if self.end == len(self.buffer) - PADDING:
                self.buffer = self.buffer + bytes(len(self.buffer))
                self.data = cython.cast(cython.p_char, self.buffer)
            stop: cython.Py_ssize_t = min(
                max(min_size, self.end + self.read_size), len(self.buffer) - PADDING
            )
            count = self.read_stream(self.data + self.end, stop - self.end, self.buffer_offset + self.end)
            self.read_size = min(4 * self.read_size, BLOCK_SIZE)
            self.exhausted = count == 0
            self.end += count
            self.data[self.end] = ord("\n")
        return self.end - self.position

    @cython.cfunc
    @cython.exceptval(-1)
    def read_stream(
        self, out: cython.p_char, size: cython.Py_ssize_t, offset: cython.longlong
    ) -> cython.Py_ssize_t:
        """Reads up to `size` bytes into `out`, from the stream or, after a seek, from `offset`."""
        if self.stream is None:
            return 0
        if self.seek_file is None:
            return self.stream.readinto(PyMemoryView_FromMemory(out, size, PyBUF_WRITE)) or 0
        descriptor: cython.int = self.seek_file.fileno()
        count: cython.Py_ssize_t = 0
        with cython.nogil:
            count = pread(descriptor, out, size, offset)
        if count < 0:
            raise FormatError(f"reading failed: {os.strerror(errno.errno)}")
        return count

    # Compiled to C by its declaration in source.pxd, since Python syntax cannot say `except NULL`.
    def take(self, count: cython.Py_ssize_t) -> cython.p_char:
        """Consumes `count` bytes, and returns a pointer to them that is valid until the next call."""
        if self.end - self.position < count and self.fill(count) < count:
            raise FormatError(TRUNCATED)
        self.position += count
        return self.data + self.position - count

    @cython.cfunc
    @cython.exceptval(-1)
    def buffer_line(self) -> cython.Py_ssize_t:
        """Buffers the next line and returns its length with the newline, if any; 0 at the end."""
        searched: cython.Py_ssize_t = 0
        while self.fill(searched + 1) > searched:
            line = self.data + self.position
            available: cython.Py_ssize_t = self.end - self.position
            newline = cython.cast(cython.p_char, memchr(line + searched, ord("\n"), available - searched))
            if newline:
                return newline - line + 1
            if available > MAX_LINE_LENGTH:
                raise FormatError("a line is longer than 256 MB; is this a text file?")
            searched = available
        return searched

    @cython.cfunc
    @cython.exceptval(check=False)
    def clamp_count(self, count: cython.longlong, item_size: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """Clamps a declared `count` to the number of items that the rest of the stream can hold."""
        available: cython.longlong = self.size - self.buffer_offset
        if self.size < 0:
            available = BLOCK_SIZE + PIPE_SIZE_FACTOR * self.buffer_offset
        return max(min(count, available // item_size), 0)

    def close(self) -> None:
        """Releases the stream, which may own this source; the reference cycle would keep the buffer alive."""
        self.stream = None

    def tell(self) -> int:
        return self.buffer_offset + self.position

    def seek(self, offset: cython.longlong, file: File) -> None:
        """Seeks to `offset` in `file`, which is what the stream reads.

        The first read there is small, since the next requested entry may need another seek.
        """
        if offset > self.size:
            raise FormatError(f"the file has no offset {offset} in its {self.size} bytes; has it changed?")
        self.seek_file = file
        if self.buffer_offset <= offset <= self.buffer_offset + self.end:
            self.position = offset - self.buffer_offset
        else:
            self.buffer_offset = offset
            self.position = self.end = 0
            self.read_size = SEEK_READ_SIZE
            self.exhausted = False

    def peek(self, count: cython.Py_ssize_t) -> bytes:
        """Returns the next `count` bytes, or all that are left, without consuming them."""
        count = min(self.fill(count), count)
        return cython.cast(bytes, self.data[self.position : self.position + count])

    def skip(self, prefix: bytes) -> bool:
        """Consumes `prefix` if it comes next. Never waits for bytes beyond a mismatch."""
        for index in range(len(prefix)):
            if self.fill(index + 1) <= index or self.data[self.position + index] & 255 != prefix[index]:
                return False
        self.position += len(prefix)
        return True

    def read(self, count: cython.Py_ssize_t) -> bytearray:
        """Reads exactly `count` bytes."""
        if count < 0:
            raise FormatError(f"a size is {count}, expected at least 0")
        if count <= BLOCK_SIZE:
            self.take(count)
            return self.buffer[self.position - count : self.position]
        # A large read goes straight from the stream to its result, which doubles as the data arrives.
        result = self.read(min(self.end - self.position, count, BLOCK_SIZE))
        filled: cython.Py_ssize_t = len(result)
        while filled < count:
            if filled == len(result):
                PyByteArray_Resize(result, min(count, max(2 * filled, FIRST_ALLOCATION, self.size)))
                prefer_huge_pages(cython.cast(cython.p_char, result), len(result))
            filled += self._read_into(result, filled)
        return result

    def _read_into(self, result: bytearray, filled: cython.Py_ssize_t) -> int:
        out = cython.cast(cython.p_char, result) + filled
        size: cython.Py_ssize_t = len(result) - filled
        count: cython.Py_ssize_t = min(self.end - self.position, size)
        if count:
            memcpy(out, self.take(count), count)
            return count
        count = 0 if self.exhausted else self.read_stream(out, size, self.buffer_offset + self.end)
        if count == 0:
            raise FormatError(TRUNCATED)
        self.buffer_offset += self.end + count
        self.position = self.end = 0
        self.data[0] = ord("\n")
        return count

    def read_line(self) -> bytes:
        """Reads the next line with its newline; empty at the end."""
        length = self.buffer_line()
        return cython.cast(bytes, self.take(length)[:length])

    def peek_byte(self) -> int:
        """Returns the next byte, or -1 at the end."""
        return self.data[self.position] & 255 if self.fill(1) else -1

    def read_key(self) -> str:
        """Reads an archive's next key, or "" at the end, and the blank after it, but not a newline."""
        key: bytes = _read_token(self)
        # Concatenated files may each start with a byte-order mark.
        while key and key[0] == 0xEF and key.startswith(BYTE_ORDER_MARK):
            key = key[3:] or self.read_token()
        if self.fill(1) and (self.data[self.position] == ord(" ") or self.data[self.position] == ord("\t")):
            self.position += 1
        return key.decode("utf-8", "surrogateescape")

    def read_text_line(self) -> bytes:
        """Reads the value of a text entry, and rejects zero bytes and inner carriage returns."""
        length = self.buffer_line()
        line = self.take(length)
        if memchr(line, 0, length):
            raise FormatError(f"found binary data {line[: min(length, 20)]!r}, expected a line of text")
        text_length = length
        while text_length and is_space(line[text_length - 1]):
            text_length -= 1
        if memchr(line, ord("\r"), text_length):
            raise FormatError("the line has a carriage return; lines must end in a line feed")
        return cython.cast(bytes, line[:length])

    def read_token(self) -> bytes:
        """Skips white space and reads up to the next, which stays unread; empty at the end."""
        return _read_token(self)


@cython.cfunc
def _read_token(source: Source) -> bytes:
    while source.fill(1) and is_space(source.data[source.position]):
        source.position += 1
    length: cython.Py_ssize_t = 0
    while (source.position + length < source.end or source.fill(length + 1) > length) and not is_space(
        source.data[source.position + length]
    ):
        if length == MAX_TOKEN_LENGTH:
            raise FormatError(f"a key or token is longer than {MAX_TOKEN_LENGTH} bytes")
        if source.data[source.position + length] & 255 < 32:
            actual = source.peek(min(length + 1, 24))
            raise FormatError(f"found the bytes {repr(actual)[1:]}, expected a key or token")
        length += 1
    return cython.cast(bytes, source.take(length)[:length])
