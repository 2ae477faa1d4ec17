"""Reads tables sequentially or by key."""

import itertools
from collections.abc import Callable, Generator, Iterator, Mapping
from typing import Any, NoReturn, Self

lazy import numpy as np
lazy from numpy.typing import NDArray

from kaldilat.core import lattice as core
from kaldilat.formats.codec import Codec
from kaldilat.formats.lattice import LATTICE
from kaldilat.library.checks import check_type
from kaldilat.library.filenames import FileName, to_rspecifiers
from kaldilat.library.handles import Handle
from kaldilat.library.lattice import Lattice
from kaldilat.library.symbols import Symbols, SymbolTable, to_symbol_table
from kaldilat.tables.random_access import RandomAccessReader
from kaldilat.tables.sequential import SequentialReader
lazy from kaldilat.formats.basic import INT_VECTOR, TOKEN_VECTOR
lazy from kaldilat.formats.lattice_words import make_word_lattice_codec
lazy from kaldilat.formats.matrix import MATRIX


def read_lattices(source: FileName, *, symbols: Symbols | None = None) -> Reader[Lattice]:
    """Yields each key and lattice, one in memory at a time. `symbols` is the word symbol table or its file.

    `source` is an archive, which may be gzipped, a glob such as "decode/lat.*.gz", or any rspecifier.
    """
    table = to_symbol_table(symbols)
    return Reader._open(
        source, _get_lattice_codec(table), lambda key, lattice: Lattice._wrap(lattice, table, key)
    )


def _get_lattice_codec(symbols: SymbolTable | None) -> Codec[core.Lattice]:
    """Returns the lattice codec. With `symbols`, it accepts words as well as ids in text lattices."""
    return LATTICE if symbols is None else make_word_lattice_codec(lambda: symbols._table)


def read_matrices(source: FileName) -> Reader[NDArray[np.float32]]:
    """Yields each key and float32 matrix, such as features or log-likelihoods."""
    return Reader._open(source, MATRIX, lambda _, matrix: np.asarray(matrix))


def read_transcripts(source: FileName) -> Reader[list[str]]:
    """Yields each key and its words, from a file such as a data directory's `text`."""
    return Reader._open(source, TOKEN_VECTOR, lambda _, words: list(words))


def read_alignments(source: FileName) -> Reader[list[int]]:
    """Yields each key and integer vector, such as the transition-ids in "exp/tri/ali.*.gz"."""
    return Reader._open(source, INT_VECTOR, lambda _, ids: ids)


class Reader[T](Handle, Iterator[tuple[str, T]]):
    """An iterator over a table's keys and values. It closes its files when exhausted or garbage-collected."""

    _entries: Iterator[tuple[str, T]]

    def __init__(self, *_: NoReturn) -> None:
        raise TypeError("Reader cannot be instantiated directly; call a function such as read_lattices")

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> tuple[str, T]:
        with self._guard_access():
            entry = next(self._entries, None)
        if entry is None:
            self._release_files(None)
            raise StopIteration
        return entry

    @staticmethod
    def _open(source: FileName, codec: Codec[Any], convert: Callable[[str, Any], T]) -> Reader[T]:
        names = to_rspecifiers(source)
        reader: Reader[T] = object.__new__(Reader)
        Handle.__init__(reader, str(source), inputs=names)
        with reader._guard_access():
            reader._register_files()
            entries = read_entries(names, codec)
            reader._files.callback(entries.close)
            next(entries)
            reader._entries = ((key, convert(key, value)) for key, value in filter(None, entries))
        return reader


def read_entries[T](names: list[str], codec: Codec[T]) -> Generator[tuple[str, T] | None]:
    """Yields None once a table is open, so that a missing file is reported before the first entry."""
    for name in names:
        with SequentialReader(name, codec) as table:
            yield None
            yield from table


class LatticeTable(Handle, Mapping[str, Lattice]):
    """A read-only mapping from key to lattice, over any `source` that `read_lattices` accepts.

    A script file or an uncompressed archive is reread on each lookup. For a gzipped file or a pipe, the
    lattices that a lookup reads past are cached in memory. `len()` reads all of them.
    """

    def __init__(self, source: FileName, *, symbols: Symbols | None = None) -> None:
        names = to_rspecifiers(source)
        self._symbols = to_symbol_table(symbols)
        self._length: int | None = None
        super().__init__(str(source), inputs=names)
        with self._guard_access():
            self._register_files()
            self._tables = [
                self._files.enter_context(RandomAccessReader(name, _get_lattice_codec(self._symbols)))
                for name in names
            ]

    def __getitem__(self, key: str) -> Lattice:
        check_type("key", key, str)
        with self._guard_access():
            for table in self._tables:
                if (lattice := table.get(key)) is not None:
                    return Lattice._wrap(lattice, self._symbols, key)
        raise KeyError(f"{self._name!r} has no utterance {key}")

    def __contains__(self, key: object) -> bool:
        text = check_type("key", key, str)
        with self._guard_access():
            return any(table.has_key(text) for table in self._tables)

    def __iter__(self) -> Iterator[str]:
        """Yields the keys in table order. A key that occurs in several files is yielded once."""
        seen: set[str] = set()
        keys = itertools.chain.from_iterable(table.keys() for table in self._tables)
        while True:
            with self._guard_access():
                key = next((key for key in keys if key not in seen), None)
            if key is None:
                return
            seen.add(key)
            yield key

    def __len__(self) -> int:
        self._check_open()
        if self._length is None:
            self._length = sum(1 for _ in self)
        return self._length

    def __bool__(self) -> bool:
        return next(iter(self), None) is not None
