"""Reads a table from first entry to last, holding one entry at a time."""

lazy from collections.abc import Callable, Iterator
lazy from typing import Self

from kaldilat.core.stdlib import Generic, TypeVar
from kaldilat.formats.codec import Codec
from kaldilat.formats.source import Source
from kaldilat.tables.archive import Archive
from kaldilat.tables.inputs import Input
from kaldilat.tables.specifiers import parse_rspecifier
lazy from kaldilat.tables.script import ValueLoader

T = TypeVar("T")


class SequentialReader(Generic[T]):
    """Iterates once over keys and values. Keys may be unsorted, and may repeat."""

    def __init__(self, rspecifier: str, codec: Codec[T]) -> None:
        self.specifier = parse_rspecifier(rspecifier)
        self.file = Input(self.specifier.filename)
        self._loader = None
        if self.specifier.is_script:
            self._loader = ValueLoader(codec, self.specifier.permissive)
            self._entries: Iterator[tuple[str, T]] = self._loader.load_all(self.file)
        else:
            self._entries = iter(Archive(self.file, codec, self.specifier.permissive))

    def __iter__(self) -> Iterator[tuple[str, T]]:
        return self._entries

    def read_bulk[U](self, parse: Callable[[Source], U]) -> U | None:
        """Calls `parse` to read the next entries of an archive in bulk. Returns None for a script."""
        return None if self._loader else parse(self.file.source)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self._loader:
            self._loader.close()
        self.file.__exit__(error_type)
