"""Reads and writes the entries of an archive, and buffers output.

Compiled, since the interpreter's overhead per entry would exceed the time to parse or encode a small value.
"""

import cython
from cython.cimports.kaldilat.core.byte_strings import append_bytes, encode_text
from cython.cimports.kaldilat.formats.source import Source

from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.core.stdlib import Any, Iterator
from kaldilat.formats.codec import BINARY_MARK, FST_MAGIC, Codec
from kaldilat.runtime.reporter import warn
from kaldilat.tables.inputs import GZIP_MAGIC, Input

_ERRORS_BY_MAGIC = {
    GZIP_MAGIC: "the data is gzipped; read it through 'gunzip -c FILE|'",
    b"\xff\xfe": "the file is UTF-16; save it as UTF-8",
    b"\xfe\xff": "the file is UTF-16; save it as UTF-8",
    BINARY_MARK: "this is a single Kaldi object, such as a model, not an archive",
    FST_MAGIC: "this is a single FST, not an archive",
}
BUFFER_SIZE = cython.declare(cython.Py_ssize_t, 1 << 16)


@cython.final
@cython.cclass
class Archive:
    """Iterates over (key, value) pairs. `offset` is the byte offset of the most recent value."""

    name: str
    source: Source
    codec: Codec[Any]
    permissive: cython.bint
    offset = cython.declare(cython.longlong, visibility="readonly")

    def __init__(self, file: Input, codec: Codec[Any], permissive: cython.bint) -> None:
        self.name, self.source = file.name, file.source
        self.codec = codec
        self.permissive = permissive

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        source, read, read_key = self.source, self.codec.read, self.source.read_key
        key: str = ""
        within_entry: cython.bint = False
        after_binary: cython.bint = False
        try:
            self._check_magic()
            while next_key := read_key():
                key, within_entry = next_key, True
                at_end: cython.bint = source.fill(1) == 0
                if at_end and (after_binary or not self.codec.one_line):
                    raise FormatError("the data ends at this key; is the file truncated?")
                after_binary = not at_end and source.data[source.position] == 0
                self.offset = source.buffer_offset + source.position
                yield key, read(source)
                within_entry = False
        except KaldilatError as error:
            context = f", {'' if within_entry else 'after '}utterance {key}" if key else ""
            located_error = error.with_context(self.name + context)
            if not self.permissive:
                raise located_error from None
            warn(f"{located_error}; the 'p' flag ends the archive here")

    def _check_magic(self) -> None:
        for magic, message in _ERRORS_BY_MAGIC.items():
            if self.source.skip(magic):
                raise FormatError(message)


@cython.ccall
def check_key(key: str) -> bytes:
    """Returns `key` encoded as bytes. Raises if it is empty or contains whitespace."""
    token: bytes = encode_text(key)
    min_byte: cython.uchar = 255 if token else 0
    byte: cython.uchar
    for byte in token:
        min_byte = min(min_byte, byte)
    if min_byte <= ord(" "):
        raise KaldilatError(f"{key!r} cannot be a key: keys are not empty and hold no white space")
    return token


@cython.cclass
class BufferedOutput:
    """Accumulates small writes in `buffer`. A subclass implements `send`."""

    buffer = cython.declare(bytearray, visibility="readonly")
    position: cython.longlong

    def __init__(self, buffer: bytearray) -> None:
        self.buffer = buffer

    def write(self, *chunks: bytes | bytearray | memoryview) -> None:
        for chunk in chunks:
            self.append(chunk)

    def write_entry(self, key: str, value: bytes) -> int:
        return self.append_entry(key, value)

    @cython.cfunc
    def append_entry(self, key: str, value: bytes) -> cython.longlong:
        """Writes a key and all or the start of its value, and returns the value's offset."""
        self.append(check_key(key) + b" ")
        self.append(value)
        return self.position - len(value)

    def begin_buffering(self) -> None:
        """Called before data is appended to an empty buffer."""
        raise NotImplementedError

    def send(self, chunk: bytes | bytearray | memoryview) -> None:
        """Flushes the buffer, then writes a `chunk` that did not fit in it."""
        raise NotImplementedError

    @cython.cfunc
    def append(self, chunk: bytes | bytearray | memoryview) -> None:
        size: cython.Py_ssize_t = len(chunk)
        self.position += size
        if len(self.buffer) + size >= BUFFER_SIZE:
            self.send(chunk)
            return
        if not self.buffer:
            self.begin_buffering()
        append_bytes(self.buffer, chunk if type(chunk) is bytes else bytes(chunk))


@cython.cclass
class EntryWriter:
    """The compiled base class of `TableWriter`, which appends entries to its archive."""

    _output: BufferedOutput | None
    _encode: Any
    _encode_chunks: Any
    _is_binary: object
    _calls_hook: cython.bint

    def _set_output(self, output: BufferedOutput, codec: Codec[Any], binary: bool, calls_hook: bool) -> None:
        """Directs writes to `output`. With `calls_hook`, `_finish_entry` is called after each entry."""
        self._output = output
        self._encode, self._encode_chunks = codec.encode, codec.encode_chunks
        self._is_binary, self._calls_hook = binary, calls_hook

    def write(self, key: str, value: Any) -> None:
        if self._output is None:
            self._write_to_script_target(key, value)
            return
        if self._encode_chunks is None:
            offset = self._output.append_entry(key, self._encode(value, self._is_binary))
        else:
            offset = -1
            for chunk in self._encode_chunks(value, self._is_binary):
                if offset < 0:
                    offset = self._output.append_entry(key, chunk)
                else:
                    self._output.append(chunk)
        if self._calls_hook:
            self._finish_entry(key, offset)

    def _write_to_script_target(self, key: str, value: Any) -> None:
        """Called instead of appending if there is no archive."""
        raise NotImplementedError

    def _finish_entry(self, key: str, offset: int) -> None:
        raise NotImplementedError
