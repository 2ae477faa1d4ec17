"""A lang directory's phones/word_boundary.int."""

lazy from collections.abc import Iterable

from kaldilat.core.errors import FormatError
from kaldilat.formats.lines import read_fields
from kaldilat.formats.source import Source
from kaldilat.hmm.word_boundaries import WordBoundaries
lazy from kaldilat.core.symbols import SymbolTable

# In the order in which Kaldi and MFA number the variants of a phone.
POSITION_BY_SUFFIX = {"_B": "begin", "_E": "end", "_I": "internal", "_S": "singleton"}


def read_word_boundaries(source: Source) -> WordBoundaries:
    positions: dict[int, str] = {}
    for line_number, fields in read_fields(source):
        if len(fields) != 2 or not (fields[0].isascii() and fields[0].isdigit() and len(fields[0]) < 10):
            raise FormatError(
                f"line {line_number} should be a phone id and its word position, "
                f"as in word_boundary.int: {' '.join(fields)[:80]!r}"
            )
        if positions.setdefault(int(fields[0]), fields[1]) != fields[1]:
            raise FormatError(f"line {line_number} gives phone {fields[0]} a second position, {fields[1]!r}")
    return WordBoundaries(positions)


def encode_word_boundaries(boundaries: WordBoundaries) -> bytes:
    return "".join(
        f"{phone} {position}\n" for phone, position in sorted(boundaries.positions.items())
    ).encode()


def infer_word_boundaries(table: SymbolTable, phones: Iterable[int]) -> WordBoundaries | None:
    """Returns the positions that the suffixes in `table` give, or None unless all four suffixes occur."""
    positions = {
        phone: POSITION_BY_SUFFIX.get(table.symbols.get(phone, "")[-2:], "nonword") for phone in phones
    }
    return WordBoundaries(positions) if set(positions.values()) >= set(POSITION_BY_SUFFIX.values()) else None
