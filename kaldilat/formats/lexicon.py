"""A lang directory's phones/align_lexicon.int."""

lazy from collections.abc import Iterator

from kaldilat.core.errors import FormatError
from kaldilat.formats.lines import read_lines
from kaldilat.formats.numbers import parse_ints
from kaldilat.formats.source import Source
from kaldilat.hmm.lexicon import Lexicon


def read_lexicon(source: Source) -> Lexicon:
    return Lexicon(read_lexicon_entries(source))


def read_lexicon_rows(source: Source) -> list[list[int]]:
    """Reads the entries that have phones."""
    return [row for row in read_lexicon_entries(source) if len(row) > 2]


def read_lexicon_entries(source: Source) -> Iterator[list[int]]:
    for line_number, line in read_lines(source):
        try:
            yield parse_ints(line)
        except FormatError as error:
            raise error.with_context(
                f"line {line_number}, which should be ids as in align_lexicon.int"
            ) from None
