"""Script (scp) files: each line has a key and the location of its value, an rxfilename with a range.

Compiled, since the interpreter would take longer to resolve a line than a small lattice takes to read.
"""

import os

import cython
from cython.cimports.kaldilat.core.characters import is_space
from cython.cimports.kaldilat.formats.source import Source
from cython.cimports.posix.fcntl import O_RDONLY
from cython.cimports.posix.fcntl import open as open_descriptor
from cython.cimports.posix.stat import S_ISREG, stat, struct_stat
from cython.cimports.posix.unistd import close

from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.core.stdlib import Any, Iterator
from kaldilat.core.text import to_text
from kaldilat.formats.codec import Codec
from kaldilat.formats.lines import read_lines
from kaldilat.runtime.reporter import warn
from kaldilat.tables.inputs import GZIP_MAGIC, LFS_POINTER_PREFIX, Input, check_lfs_pointer, read_file

# A script that is sorted by key may interleave the archives of all jobs.
MAX_OPEN_ARCHIVES = 256
_CLOSE_ON_EXEC = cython.declare(cython.int, os.O_CLOEXEC)


def read_script(source: Source) -> Iterator[tuple[str, str]]:
    line: bytes
    for line_number, line in read_lines(source):
        text = cython.cast(cython.p_char, line)
        key_end: cython.Py_ssize_t = 0
        while key_end < len(line) and not is_space(text[key_end]):
            key_end += 1
        location_start: cython.Py_ssize_t = key_end
        while is_space(text[location_start]):
            location_start += 1
        if location_start == len(line):
            raise FormatError(f"line {line_number} should be a key and a file name: {to_text(line[:80])!r}")
        yield (
            line[:key_end].decode("utf-8", "surrogateescape"),
            line[location_start:].decode("utf-8", "surrogateescape"),
        )


def index_script(source: Source) -> dict[str, str]:
    locations: dict[str, str] = {}
    for key, location in read_script(source):
        if key in locations:
            raise FormatError(f"the key {key} is listed twice")
        locations[key] = location
    return locations


def list_files(source: Source) -> set[str]:
    """Returns the files and commands that a script names, without offsets or ranges."""
    names = (_strip_range(location) for _, location in read_script(source))
    return {name[: _find_offset_colon(name)] for name in names}


@cython.final
@cython.cclass
class ValueLoader:
    """Reads values from their locations, keeping archives open for their later entries."""

    codec: Codec[Any]
    permissive: cython.bint
    archives: dict[str, Source]
    max_open: cython.Py_ssize_t

    def __init__(self, codec: Codec[Any], permissive: cython.bint) -> None:
        self.codec = codec
        self.permissive = permissive
        self.archives = {}
        self.max_open = min(MAX_OPEN_ARCHIVES, max(os.sysconf("SC_OPEN_MAX") // 8, 1))

    @cython.ccall
    def load(self, key: str, location: str) -> Any:
        """Returns the value at `location`, or None if it is unreadable and the `p` flag is set."""
        try:
            rxfilename = _strip_range(location)
            if rxfilename is location:
                return self.read(location)
            if self.codec.select is None:
                raise FormatError(f"{location!r} has a range, which a {self.codec.name} cannot have")
            return self.codec.select(self.read(rxfilename), location[len(rxfilename) + 1 : len(location) - 1])
        except KaldilatError as error:
            located_error = error.with_context(f"utterance {key}")
            if not self.permissive:
                raise located_error from None
            warn(f"{located_error}; the 'p' flag skips it")
            return None

    def load_all(self, script: Input) -> Iterator[tuple[str, Any]]:
        try:
            for key, location in read_script(script.source):
                if (value := self.load(key, location)) is not None:
                    yield key, value
        except KaldilatError as error:
            raise error.with_context(script.name) from None

    def close(self) -> None:
        while self.archives:
            _close_source(self.archives.popitem()[1])

    @cython.cfunc
    def read(self, rxfilename: str) -> Any:
        """Reads a value. A regular file bypasses `Input`, which takes longer to open than a value to read."""
        colon = _find_offset_colon(rxfilename)
        has_offset: cython.bint = colon < len(rxfilename)
        offset: cython.longlong = 0
        for index in range(colon + 1, len(rxfilename)):
            offset = 10 * offset + (ord(rxfilename[index]) - ord("0"))
        path = rxfilename[:colon]
        source = self.get_archive(path, offset) if has_offset else _open_regular_file(path)
        if source is None:
            return read_file(rxfilename, self.read_nonempty)
        try:
            source.seek(offset, _get_stream(source))
            if has_offset or not source.skip(GZIP_MAGIC):
                return self.read_nonempty(source)
        except KaldilatError as error:
            source.seek(0, _get_stream(source))
            check_lfs_pointer(source.peek(len(LFS_POINTER_PREFIX)), repr(rxfilename))
            raise error.with_context(repr(rxfilename)) from None
        finally:
            if not has_offset:
                _close_source(source)
        return read_file(rxfilename, self.read_nonempty)

    @cython.cfunc
    def get_archive(self, path: str, offset: cython.longlong) -> Source | None:
        source: Source | None = self.archives.get(path)
        if source is not None:
            if offset < source.size:
                return source
            # Its writer may have added to it since it was opened.
            _close_source(self.archives.pop(path))
        if len(self.archives) == self.max_open:
            _close_source(self.archives.pop(next(iter(self.archives))))
        source = _open_regular_file(path)
        if source is not None:
            self.archives[path] = source
        return source

    @cython.ccall
    def read_nonempty(self, source: Source) -> Any:
        if not source.fill(1):
            raise FormatError(f"there is no data where a {self.codec.name} should be")
        return self.codec.read(source)


@cython.cfunc
def _open_regular_file(name: str) -> Source | None:
    """Returns None unless `name` is a readable regular file. `Input` then reports the cause."""
    if name == "-" or name.startswith("|") or name.endswith("|"):
        return None
    path: bytes = name.encode() if name.isascii() else os.fsencode(name)
    status = cython.declare(struct_stat)
    # Merely opening a named pipe would unblock its writer.
    if b"\0" in path or stat(path, cython.address(status)) != 0 or not S_ISREG(status.st_mode):
        return None
    file: _RegularFile = _RegularFile.__new__(_RegularFile)
    file.descriptor = open_descriptor(path, O_RDONLY | _CLOSE_ON_EXEC)
    return None if file.descriptor < 0 else Source(file, status.st_size)


@cython.final
@cython.cclass
class _RegularFile:
    """A file descriptor that is faster to open than a `FileIO`. After a seek, `Source` reads by offset."""

    descriptor: cython.int

    def fileno(self) -> int:
        return self.descriptor

    def readinto(self, buffer: memoryview) -> int:
        return os.readv(self.descriptor, [buffer])

    def __dealloc__(self) -> None:
        if self.descriptor >= 0:
            close(self.descriptor)


@cython.cfunc
def _get_stream(source: Source) -> Any:
    return source.stream


@cython.cfunc
def _close_source(source: Source) -> None:
    """Drops the references to the file of `source`, which closes it."""
    source.stream = source.seek_file = None


@cython.cfunc
def _strip_range(location: str) -> str:
    """Returns `location` without a trailing range such as `[0:9]`, or the same object if it has none."""
    return location.rpartition("[")[0] if location.endswith("]") and "[" in location else location


@cython.cfunc
def _find_offset_colon(name: str) -> cython.Py_ssize_t:
    """Returns the index at which `split_offset` splits `name`, or its length if it has no offset."""
    colon: cython.Py_ssize_t = len(name) - 1
    while colon >= 0 and "0" <= name[colon] <= "9":
        colon -= 1
    return colon if colon >= 0 and name[colon] == ":" and 1 < len(name) - colon < 20 else len(name)
