"""Random access by key into an archive, which may be a file or a pipe."""

import cython
from cython.cimports.kaldilat.formats.source import Source

from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.core.stdlib import Any, Callable, Iterator
from kaldilat.core.text import to_bytes, to_text
from kaldilat.formats.codec import Codec
from kaldilat.tables.archive import Archive
from kaldilat.tables.inputs import Input
from kaldilat.tables.specifiers import Rspecifier


@cython.final
@cython.cclass
class ArchiveIndex:
    """Reads forward on demand, caching offsets for a seekable file and values for a pipe.

    The guarantees of the `s`, `cs` and `o` flags are checked, since a violation would lose entries.
    """

    _file: Input
    _source: Source
    _archive: Archive
    _entries: Iterator[tuple[str, Any]]
    _read_value: Callable[[Source], Any]
    _sorted: cython.bint
    _once: cython.bint
    _called_sorted: cython.bint
    _evicts_values: cython.bint
    _relied_on_order: cython.bint
    _keys: list[str]
    _offsets: dict[str, int]
    _values: dict[str, Any]
    _resume_offset: cython.longlong  # offset of the first unread entry after a seek, or -1
    _last_key: bytes
    _last_lookup: bytes
    _looked_up: set[str]

    def __init__(self, file: Input, codec: Codec[Any], specifier: Rspecifier) -> None:
        self._file = file
        self._source = file.source
        self._sorted, self._once = specifier.sorted, specifier.once
        self._called_sorted = specifier.sorted and specifier.called_sorted
        self._evicts_values = file.seekable or self._called_sorted
        self._archive = Archive(file, codec, specifier.permissive)
        self._entries = iter(self._archive)
        self._read_value = codec.read
        self._keys = []
        self._offsets = {}
        self._values = {}
        self._resume_offset = -1
        self._last_key = self._last_lookup = b""
        self._looked_up = set()

    def get(self, key: str) -> Any:
        if self._once:
            if key in self._looked_up:
                raise KaldilatError(f"{self._file.name} has the 'o' flag, but {key} is looked up twice")
            self._looked_up.add(key)
        if not self.has_key(key):
            return None
        if key in self._values:
            return self._values.pop(key) if self._once else self._values[key]
        if self._resume_offset < 0:
            self._resume_offset = self._source.tell()
        try:
            self._source.seek(self._offsets[key], self._file.raw)
            return self._read_value(self._source)
        except KaldilatError as error:
            raise error.with_context(f"{self._file.name}, utterance {key}") from None

    @cython.ccall
    def has_key(self, key: str) -> cython.bint:
        token = to_bytes(key) if self._sorted else b""
        if self._called_sorted:
            if token < self._last_lookup:
                last = to_text(self._last_lookup)
                raise KaldilatError(
                    f"{self._file.name} has the 'cs' flag, but {key} is looked up after {last}"
                )
            self._last_lookup = token
        while key not in self._offsets:
            if self._last_key > token:
                self._relied_on_order = True
                return False
            if not self._read_entry():
                return False
        return True

    def keys(self) -> Iterator[str]:
        # This reads ahead of the lookups, so the values from a pipe must be kept.
        self._evicts_values = self._file.seekable
        index = 0
        while index < len(self._keys) or self._read_entry():
            yield self._keys[index]
            index += 1

    def close(self, *, verify_order: cython.bint) -> None:
        """With `verify_order`, reads to the end if a key was reported absent on the basis of sort order."""
        while verify_order and self._relied_on_order and self._read_entry():
            self._values.clear()

    @cython.cfunc
    def _read_entry(self) -> cython.bint:
        if self._resume_offset >= 0:
            self._file.seek(self._resume_offset)
            self._resume_offset = -1
        entry = next(self._entries, None)
        if entry is None:
            return False
        key, value = entry
        if key in self._offsets:
            raise FormatError(f"{self._file.name} holds the key {key} twice")
        if self._sorted:
            if (token := to_bytes(key)) < self._last_key:
                raise FormatError(
                    f"{self._file.name} has the 's' flag, but {key} is out of order; sort with LC_ALL=C"
                )
            self._last_key = token
        if self._evicts_values:
            self._values.clear()
        self._keys.append(key)
        self._offsets[key] = self._archive.offset
        self._values[key] = value
        return True
