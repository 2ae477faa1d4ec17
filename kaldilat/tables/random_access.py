"""Looks up table entries by key, in scripts, archive files and pipes."""

import _thread
lazy from collections.abc import Iterator
lazy from typing import Self

from kaldilat.core.errors import KaldilatError
from kaldilat.core.stdlib import Generic, TypeVar
from kaldilat.formats.codec import Codec
from kaldilat.tables.archive_index import ArchiveIndex
from kaldilat.tables.inputs import Input
from kaldilat.tables.specifiers import Rspecifier, parse_rspecifier
lazy from kaldilat.tables.script import ValueLoader, index_script

T = TypeVar("T")


class RandomAccessReader(Generic[T]):
    def __init__(self, rspecifier: str, codec: Codec[T]) -> None:
        self.specifier = parse_rspecifier(rspecifier)
        self.file = Input(self.specifier.filename)
        index_type = _ScriptIndex if self.specifier.is_script else ArchiveIndex
        self._index: _ScriptIndex[T] | ArchiveIndex = index_type(self.file, codec, self.specifier)
        self._lock = _thread.allocate_lock()

    def get(self, key: str) -> T | None:
        """Returns the value of `key`, or None if the table has no such key."""
        self._lock.acquire()  # faster than `with`
        try:
            return self._index.get(key)
        finally:
            self._lock.release()

    def has_key(self, key: str) -> bool:
        """Returns whether the table contains `key`, reading its value only if that is necessary."""
        return bool(self._index.has_key(key))

    def keys(self) -> Iterator[str]:
        """Returns the keys in table order. Lookups may be interleaved with the iteration."""
        return self._index.keys()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self.file:
            # After an error, a thread may still be waiting here for input.
            if self._lock.acquire(blocking=False):
                # A key that was wrongly reported absent may have caused the error.
                self._index.close(verify_order=error_type is None or issubclass(error_type, KaldilatError))
            if error_type:
                self.file.__exit__(error_type)


class _ScriptIndex(Generic[T]):
    def __init__(self, file: Input, codec: Codec[T], specifier: Rspecifier) -> None:
        self._file = file
        self._permissive = specifier.permissive
        self._loader = ValueLoader(codec, specifier.permissive)
        self._locations: dict[str, str] | None = None

    def get(self, key: str) -> T | None:
        location = (self._locations or self._load_locations()).get(key)
        try:
            return None if location is None else self._loader.load(key, location)
        except KaldilatError as error:
            raise error.with_context(self._file.name) from None

    def has_key(self, key: str) -> bool:
        return self.get(key) is not None if self._permissive else key in self._load_locations()

    def keys(self) -> Iterator[str]:
        return filter(self.has_key, self._load_locations())

    def close(self, *, verify_order: bool) -> None:
        self._loader.close()

    def _load_locations(self) -> dict[str, str]:
        if self._locations is None:
            try:
                self._locations = index_script(self._file.source)
            except KaldilatError as error:
                raise error.with_context(self._file.name) from None
        return self._locations
