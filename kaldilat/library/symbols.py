"""Symbol tables, and conversion between words and ids."""

import functools
import os
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
lazy import json

from kaldilat.core import symbols as core
from kaldilat.core.rounding import INT_MAX
from kaldilat.core.text import to_bytes
from kaldilat.formats.lines import split_words
from kaldilat.formats.symbols import read_symbol_table
from kaldilat.library.checks import check_int, check_iterable, check_type, make_type_error
from kaldilat.library.filenames import FileName, check_filename
from kaldilat.tables.inputs import read_file

# A sentence, or its words as strings or ids.
type Words = str | Iterable[str | int]
# The id of an out-of-vocabulary word.
UNKNOWN_WORD = INT_MAX


class SymbolTable(Mapping[str, int]):
    """Maps words or phones to ids. It is read from a file such as words.txt, or copied from a mapping."""

    def __init__(self, source: FileName | Mapping[str, int]) -> None:
        if isinstance(source, Mapping):
            ids = {
                check_type("a symbol", symbol, str): check_int(f"the id of {symbol!r}", label)
                for symbol, label in source.items()
            }
            self._table = core.SymbolTable(ids)
        else:
            self._table = read_file(check_filename("source", source), read_symbol_table)

    @classmethod
    def _wrap(cls, table: core.SymbolTable) -> SymbolTable:
        wrapper = object.__new__(cls)
        wrapper._table = table
        return wrapper

    def spell(self, ids: Iterable[int]) -> list[str]:
        """Returns the symbol of each of `ids`."""
        values = check_iterable("ids", ids, "a list of ids")
        return self._table.get_symbols([check_int("an id", value) for value in values])

    def __getitem__(self, symbol: str) -> int:
        return self._table.ids[symbol]

    def __iter__(self) -> Iterator[str]:
        return iter(self._table.ids)

    def __len__(self) -> int:
        return len(self._table)

    def __repr__(self) -> str:
        return f"<SymbolTable: {len(self)} symbols>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._pickled,)

    @functools.cached_property
    def _compatible_tables(self) -> weakref.WeakSet[core.SymbolTable]:
        return weakref.WeakSet()

    @functools.cached_property
    def _pickled(self) -> str:
        return json.dumps([self._table.ids, list(self._table.symbols.items())])


@functools.lru_cache(maxsize=4)
def _unpickle(pickled: str) -> SymbolTable:
    """Caches the table, since each lattice that is pickled separately carries a copy."""
    ids, symbols = json.loads(pickled)
    return SymbolTable._wrap(core.SymbolTable(ids, dict(symbols)))


type Symbols = FileName | Mapping[str, int]


def to_symbol_table(symbols: Symbols | None) -> SymbolTable | None:
    if symbols is None or isinstance(symbols, SymbolTable):
        return symbols
    if not isinstance(symbols, str | os.PathLike | Mapping):
        raise make_type_error("symbols", "a kaldilat.SymbolTable, a file name or a mapping", symbols)
    return SymbolTable(symbols)


def unwrap_table(symbols: SymbolTable | None) -> core.SymbolTable | None:
    return None if symbols is None else symbols._table


def require_table(symbols: SymbolTable | None, purpose: str) -> SymbolTable:
    if symbols is None:
        raise ValueError(f"{purpose} needs a symbol table; read the lattices with symbols='words.txt'")
    return symbols


def check_compatible_tables(first: SymbolTable | None, second: SymbolTable | None, subject: str) -> None:
    """Raises if the tables map one id to different words. An id may be missing from either."""
    if first is None or second is None or first is second or second._table in first._compatible_tables:
        return
    second_symbols = second._table.symbols
    for label, word in first._table.symbols.items():
        if label and second_symbols.get(label, word) != word:
            raise ValueError(
                f"{subject} have different symbol tables: "
                f"{label} is {word!r} in one and {second_symbols[label]!r} in another"
            )
    first._compatible_tables.add(second._table)


def to_symbols(ids: Iterable[int], symbols: SymbolTable | None) -> list[str]:
    """Returns the symbol of each of `ids`, or the id as a string if `symbols` is None."""
    return list(map(str, ids)) if symbols is None else symbols._table.get_symbols(ids)


def to_word_list(name: str, words: Words) -> list[Any]:
    if isinstance(words, str):
        return split_words(to_bytes(words))
    return list(check_iterable(name, words, "a sentence, or a list of words or ids"))


def to_word_id(word: object, symbols: SymbolTable | None, unknown: int | None = None) -> int:
    if not isinstance(word, str):
        return check_int("a word id", word)
    label = require_table(symbols, f"the word {word!r}").get(word, unknown)
    if label is None:
        raise ValueError(f"the word {word!r} is not in the symbol table")
    return label


def to_word_ids(
    name: str, words: Words, symbols: SymbolTable | None, unknown: int | None = None
) -> list[int]:
    return [to_word_id(word, symbols, unknown) for word in to_word_list(name, words)]
