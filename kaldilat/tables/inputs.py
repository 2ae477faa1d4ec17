"""Opens what Kaldi calls an rxfilename: a file, `file:offset`, `command|`, or `-` for standard input."""

import io
import os
import stat
lazy from _weakref import ref
lazy from collections.abc import Callable
lazy from typing import Self

from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.formats.source import Source
from kaldilat.runtime.hooks import flush_before_waiting, mapped_files
from kaldilat.runtime.reporter import WarningContext
from kaldilat.tables.specifiers import split_offset
lazy from kaldilat.runtime.memory_map import MappedFile
lazy from kaldilat.tables.gzipped import GzipReader
lazy from kaldilat.tables.shell import Command
lazy from kaldilat.tables.shell_words import parse_gunzip_command

GZIP_MAGIC = b"\x1f\x8b\x08"
# The specification of Git LFS fixes the first line of a pointer file.
LFS_POINTER_PREFIX = b"version https://git-lfs.github.com/spec/"


def read_file[T](rxfilename: str, parse: Callable[[Source], T]) -> T:
    """Returns the object that `parse` reads from `rxfilename`, naming the file in any error."""
    with Input(rxfilename) as file, WarningContext(file.name):
        try:
            value = parse(file.source)
            # A command or a gzip stream reports its failure only at its end.
            if not file.seekable:
                file.source.peek(1)
        except KaldilatError as error:
            raise error.with_context(file.name) from None
        return value


def map_file[T](rxfilename: str, parse: Callable[[memoryview], T]) -> T:
    """Like `read_file`, but passes `parse` a memory-mapped view, which the result may keep."""
    with Input(rxfilename) as file:
        try:
            return parse(file.read_contents())
        except KaldilatError as error:
            raise error.with_context(file.name) from None


def format_rxfilename(rxfilename: str) -> str:
    return "standard input" if rxfilename in ("", "-") else repr(rxfilename)


def check_lfs_pointer(header: bytes, name: str) -> None:
    """Raises if `header`, the first bytes of the file `name`, starts a Git LFS pointer."""
    if header.startswith(LFS_POINTER_PREFIX):
        raise FormatError(
            f"cannot read {name}: it is a Git LFS pointer, not the file's content; "
            "run 'git lfs pull' in its repository, or download the file itself"
        )


class Input:
    """An open rxfilename. `source` reads the file `raw`, decompressing gzip unless there is an offset."""

    def __init__(self, rxfilename: str) -> None:
        path, offset = split_offset(rxfilename)
        self.name = format_rxfilename(rxfilename)
        self._command: Command | None = None
        self._gzip: GzipReader | None = None
        if rxfilename.startswith("|"):
            raise KaldilatError(f"cannot read {self.name}: an input command ends with '|'")
        try:
            is_command = rxfilename.endswith("|")
            self.raw = self._open_command(rxfilename[:-1]) if is_command else self._open_file(path, offset)
        except (OSError, ValueError) as error:
            hint = " (an input command ends with '|')" if " " in path and not os.path.exists(path) else ""
            reason = getattr(error, "strerror", error)
            raise KaldilatError(f"cannot read {self.name}: {reason}{hint}") from None
        status = os.fstat(self.raw.fileno())
        self._may_block = not stat.S_ISREG(status.st_mode)
        self.size = -1 if self._may_block or (self.raw.fileno() == 0 and self.raw.tell()) else status.st_size
        if self.size > 0 and offset is None and not self._gzip:
            header = _read_header(self.raw)
            try:
                check_lfs_pointer(header, self.name)
            except FormatError:
                self.raw.close()
                raise
            if header.startswith(GZIP_MAGIC):
                self._gzip = GzipReader(self.raw)
        self.seekable = self.size >= 0 and not self._gzip
        self._stream = self._gzip or self.raw
        self.source = Source(self, self.size if self.seekable else -1)
        if offset is not None:
            try:
                self.seek(offset)
            except KaldilatError as error:
                self.close()
                raise error.with_context(self.name) from None

    def seek(self, offset: int) -> None:
        self.source.seek(offset, self.raw)

    def read_contents(self) -> memoryview:
        """Returns the remaining bytes. A regular file is memory-mapped, so that parallel jobs share it."""
        if self.source.size > 0:
            mapped = MappedFile(self.raw.fileno(), self.name)
            mapped_files[:] = [*(reference for reference in mapped_files if reference()), ref(mapped)]
            return mapped.get_view()[self.source.tell() :]
        data = bytearray()
        while block := self.source.peek(1 << 16):
            data += self.source.read(len(block))
        return memoryview(data)

    def get_fraction_read(self) -> float | None:
        if self._gzip:
            return self._gzip.get_fraction_read()
        return self.source.tell() / self.size if self.size > 0 else None

    def readinto(self, buffer: memoryview) -> int:
        if self._may_block:
            flush_before_waiting()
        try:
            byte_count = self._stream.readinto(buffer) or 0
        except OSError as error:
            raise FormatError(f"reading failed: {error}") from None
        except ValueError:
            return 0  # another thread has just closed the file
        if byte_count == 0 and self._command:
            self._command.check()
        return byte_count

    def close(self) -> None:
        """Closes the input. A command that is still writing gets SIGPIPE, which is not a failure."""
        self.source.close()
        self._stream.close()
        if self._command:
            self._command.wait()

    def abort(self) -> None:
        """Closes the input, and kills a command that is still running."""
        if self._command:
            self._command.stop()
        self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type:
            self.abort()
        else:
            self.close()

    def _open_file(self, path: str, offset: int | None) -> io.FileIO:
        if path in ("", "-") and offset is None:
            return io.FileIO(0, closefd=False)
        # Opening a named pipe blocks until it has a writer.
        if offset is None and not os.path.isfile(path):
            flush_before_waiting()
        return io.FileIO(path)

    def _open_command(self, command: str) -> io.FileIO:
        paths = parse_gunzip_command(command)
        if paths and all(map(_is_gzipped_path, paths)):
            file = io.FileIO(paths[0])
            self._gzip = GzipReader(file, paths[1:])
            return file
        flush_before_waiting()
        self._command = Command(command, reading=True)
        return self._command.pipe


def _read_header(file: io.FileIO) -> bytes:
    return os.pread(file.fileno(), len(LFS_POINTER_PREFIX), 0)


def _is_gzipped_path(path: str) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with io.FileIO(path) as file:
        header = _read_header(file)
    check_lfs_pointer(header, repr(path))
    return header.startswith(GZIP_MAGIC)
