"""Opens what Kaldi calls a wxfilename: a file, `|command`, or `-` for standard output."""

import io
import os
from _thread import RLock, get_ident
lazy from collections.abc import Callable
lazy from typing import Self

from kaldilat.core.errors import KaldilatError
from kaldilat.core.text import to_bytes
from kaldilat.runtime.hooks import before_waiting
from kaldilat.runtime.reporter import warn
from kaldilat.tables.archive import BufferedOutput
from kaldilat.tables.specifiers import check_wxfilename
lazy from kaldilat.tables.gzipped import GzipEncoder
lazy from kaldilat.tables.replacement import Replacement, start_replacement
lazy from kaldilat.tables.shell import Command
lazy from kaldilat.tables.shell_words import parse_gzip_command

COMPRESSORS = {".gz": "gzip", ".bz2": "bzip2", ".xz": "xz", ".zst": "zstd"}

# One buffer for all, so that tables that share standard output interleave whole entries.
_standard_buffer = bytearray()
_standard_output_is_used = False
# The outputs that may hold buffered data, and the thread that wrote it.
_unflushed: dict[Output, int] = {}


def print_text(text: str) -> None:
    """Writes `text` to standard output unbuffered, independently of the locale. Raises on failure."""
    with Output("-") as output:
        output.write(to_bytes(text))


def is_writing_to_terminal() -> bool:
    return _standard_output_is_used and os.isatty(1)


def _flush_thread_outputs() -> None:
    """Flushes this thread's outputs before it blocks, since the other end may be waiting for that data.

    Other threads' outputs are skipped: their pipes may be full until this thread reads more input.
    """
    for output, thread in _unflushed.copy().items():
        if thread == get_ident():
            output.flush_deferring_errors()


before_waiting.append(_flush_thread_outputs)


class Output(BufferedOutput):
    """An open wxfilename. A failure raises KaldilatError, or BrokenPipeError if the reader exits early.

    `gzipped` applies to a file. With `atomic`, a file is replaced by a rename once it is complete, and a
    command is killed if writing ends in an error. Without `follow_link`, the rename replaces a symbolic link.
    """

    def __init__(
        self, wxfilename: str, gzipped: bool = False, *, atomic: bool = False, follow_link: bool = True
    ) -> None:
        global _standard_output_is_used
        check_wxfilename(wxfilename)
        self.is_standard = wxfilename in ("", "-")
        self.name = "standard output" if self.is_standard else repr(wxfilename)
        super().__init__(_standard_buffer if self.is_standard else bytearray())
        self._atomic, self._follow_link = atomic, follow_link
        self._command: Command | None = None
        self._replacement: Replacement | None = None
        self._gzip: GzipEncoder | None = None
        self._write_error: OSError | None = None
        # Another thread may flush while this one writes.
        self._send_lock = RLock()
        try:
            if self.is_standard:
                self._file = io.FileIO(1, "w", closefd=False)
            elif wxfilename.startswith("|"):
                self._file = self._open_command(wxfilename[1:])
            else:
                self._file = self._create_file(wxfilename, gzipped)
        except (OSError, ValueError) as error:
            raise KaldilatError(f"cannot write {self.name}: {getattr(error, 'strerror', error)}") from None
        if self.is_standard:
            _standard_output_is_used = True

    def begin_buffering(self) -> None:
        if self._write_error:
            raise self._convert_error(self._write_error)
        # No reader can be blocked on a partial gzip file.
        if not self._gzip:
            _unflushed[self] = get_ident()

    def send(self, chunk: bytes | bytearray | memoryview) -> None:
        self._call_checked(self._drain_buffer, chunk)

    def flush(self) -> None:
        self.send(b"")

    def flush_deferring_errors(self) -> None:
        """Flushes, deferring a failure to the next write so that it is not attributed to the input."""
        if not self._send_lock.acquire(blocking=False):
            return
        try:
            _unflushed.pop(self, None)
            self._drain_buffer(b"")
        except OSError as error:
            self._write_error = error
        finally:
            self._send_lock.release()

    def close(self) -> None:
        """Flushes and commits the output, and waits for its command to exit."""
        try:
            self._finish(complete=True)
            if self._replacement:
                self._call_checked(self._replacement.commit)
        finally:
            if self._replacement:
                self._replacement.discard()

    def close_uncommitted(self) -> Replacement | None:
        """Like `close`, but returns an atomic file's pending replacement, which the caller must commit."""
        self._finish(complete=True)
        replacement, self._replacement = self._replacement, None
        return replacement

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        # A writer in an abandoned generator has lost no data.
        if error_type is None or (error_type is GeneratorExit and not self._atomic):
            self.close()
            return
        if self._replacement:
            self._replacement.discard()
        if self._atomic and self._command:
            self._command.stop()
        try:
            self._finish(complete=False)
        except KaldilatError, OSError:
            return  # the first error is the one to report

    def _finish(self, *, complete: bool) -> None:
        _unflushed.pop(self, None)
        if self._file.closed:
            return
        try:
            self.flush()
            if self._gzip:
                self._call_checked(self._write_fully, [self._gzip.finish(complete=complete)])
        finally:
            self._call_checked(self._file.close)
        if self._command:
            self._command.check()

    def _drain_buffer(self, data: bytes | bytearray | memoryview) -> None:
        if self._write_error:
            raise self._write_error
        with self._send_lock:
            chunks = [self.buffer.copy(), data]
            del self.buffer[: len(chunks[0])]
            self._write_fully([*map(self._gzip.encode, chunks)] if self._gzip else chunks)

    def _write_fully(self, chunks: list[bytes | bytearray | memoryview]) -> None:
        while any(chunks):
            count = os.writev(self._file.fileno(), chunks)
            for index, chunk in enumerate(chunks):
                chunks[index] = memoryview(chunk)[count:]
                count = max(count - len(chunk), 0)

    def _open_command(self, command: str) -> io.FileIO:
        path = parse_gzip_command(command)
        if path and (os.path.isfile(path) or not os.path.exists(path)):
            return self._create_file(path, gzipped=True)
        self._command = Command(command, reading=False)
        return self._command.pipe

    def _create_file(self, path: str, gzipped: bool) -> io.FileIO:
        if gzipped:
            self._gzip = GzipEncoder()
        elif program := COMPRESSORS.get(os.path.splitext(path)[1]):
            hint = f"'|{program} -c >{path}' compresses it"
            warn(f"{self.name} is written uncompressed, as Kaldi would; {hint}")
        if self._atomic:
            self._replacement = start_replacement(path, self._follow_link)
        return self._replacement.file if self._replacement else io.FileIO(path, "w")

    def _call_checked(self, action: Callable[..., object], *arguments: object) -> None:
        try:
            action(*arguments)
        except OSError as error:
            raise self._convert_error(error) from None

    def _convert_error(self, error: OSError) -> Exception:
        if self._command:
            self._command.check()
        if isinstance(error, BrokenPipeError):
            return error
        return KaldilatError(f"cannot write {self.name}: {error.strerror}")


def _clear_inherited_buffers() -> None:
    """Prevents a forked process from writing its parent's entries a second time."""
    _unflushed.clear()
    _standard_buffer.clear()


os.register_at_fork(after_in_child=_clear_inherited_buffers)
