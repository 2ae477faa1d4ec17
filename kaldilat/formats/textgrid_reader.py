"""Reads the interval tiers of a TextGrid in Praat's long or short text form.

Both forms are one sequence of numbers, quoted strings and flags. As in Praat, all other text is a comment.
"""

import math
import re
from typing import NamedTuple

from kaldilat.core.errors import FormatError
from kaldilat.formats.source import TRUNCATED, Source
from kaldilat.formats.unicode_text import decode_text, read_contents

# Other words, such as the labels of the long form, are matched only in order to be skipped.
_TOKEN = re.compile(
    r'(?P<string>"(?:[^"]++|"")*+"?)|(?P<number>[-+]?\.?[0-9][^\s!"]*+)|(?P<flag><(?:exists|absent)>)'
    r'|![^\n]*+|\[[^\[\]\n"]*+\]|[^\s="!\[]++'
)
_BINARY_MAGIC = b"ooBinaryFile"


class Interval(NamedTuple):
    """`start` and `end` are in seconds."""

    start: float
    end: float
    text: str


class Tier(NamedTuple):
    name: str
    intervals: list[Interval]


def read_textgrid(source: Source) -> list[Tier]:
    """Returns the interval tiers with all their intervals, including empty ones. Point tiers are skipped."""
    if source.peek(len(_BINARY_MAGIC)) == _BINARY_MAGIC:
        raise FormatError("this is a binary Praat file; save it in Praat with 'Save as text file'")
    text = decode_text(read_contents(source), fallback_encoding="latin-1")
    if '"Praat chronological TextGrid text file"' in text[:100]:
        raise FormatError("this TextGrid is chronological; save it in Praat with 'Save as text file'")
    if '"ooTextFile' not in text[:1000]:
        raise FormatError(f'the file starts with {text[:40]!r}, expected File type = "ooTextFile"')
    reader = _TokenReader(text)
    reader.read_string("the file type")
    if (object_class := reader.read_string("the object class")) != "TextGrid":
        raise FormatError(f"the object class is {object_class[:40]!r}, expected 'TextGrid'")
    reader.read_number("the TextGrid's xmin")
    reader.read_number("the TextGrid's xmax")
    has_tiers = reader.read_token("flag", "<exists> or <absent>") == "<exists>"
    tiers = [_read_tier(reader) for _ in range(reader.read_count("the number of tiers") if has_tiers else 0)]
    reader.expect_end()
    return [tier for tier in tiers if tier is not None]


def _read_tier(reader: _TokenReader) -> Tier | None:
    if (tier_class := reader.read_string("a tier's class")) not in ("IntervalTier", "TextTier"):
        raise reader.make_error(f"the tier class is {tier_class[:40]!r}, expected IntervalTier or TextTier")
    name = reader.read_string("a tier's name")
    reader.read_number("a tier's xmin")
    reader.read_number("a tier's xmax")
    count = reader.read_count("a tier's size")
    if tier_class == "IntervalTier":
        return Tier(name, [_read_interval(reader) for _ in range(count)])
    for _ in range(count):
        reader.read_number("a point's time")
        reader.read_string("a point's mark")
    return None


def _read_interval(reader: _TokenReader) -> Interval:
    start, end = reader.read_number("an interval's xmin"), reader.read_number("an interval's xmax")
    if end < start:
        raise reader.make_error(f"an interval has xmin={start:g} and xmax={end:g}, expected xmin <= xmax")
    return Interval(start, end, reader.read_string("an interval's text"))


class _TokenReader:
    """The `expected` argument of each method describes the field for error messages."""

    def __init__(self, text: str) -> None:
        self._text, self._position = text, 0
        self._matches = (match for match in _TOKEN.finditer(text) if match.lastgroup)

    def read_token(self, kind: str, expected: str) -> str:
        if not (match := next(self._matches, None)):
            raise FormatError(f"expected {expected}, but {TRUNCATED}")
        self._position = match.start()
        if match.lastgroup != kind:
            raise self.make_error(f"found {match[0][:40]!r}, expected {expected}")
        return match[0]

    def read_string(self, expected: str) -> str:
        if (token := self.read_token("string", expected)).count('"') % 2:
            raise self.make_error(f"{expected} has no closing quote")
        return token[1:-1].replace('""', '"')

    def read_number(self, expected: str) -> float:
        token = self.read_token("number", expected)
        try:
            # Some programs write the decimal comma of their locale.
            number = float(token.replace(",", "."))
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise self.make_error(f"{expected} is {token[:40]!r}, expected a finite number")
        return number

    def read_count(self, expected: str) -> int:
        if (count := self.read_number(expected)) < 0 or not count.is_integer():
            raise self.make_error(f"{expected} is {count:g}, expected an integer from 0")
        return int(count)

    def expect_end(self) -> None:
        """Raises if data follows, since a size that is too small would otherwise lose text silently."""
        if match := next(self._matches, None):
            self._position = match.start()
            raise self.make_error(f"found {match[0][:40]!r} after the last tier; is a size too small?")

    def make_error(self, message: str) -> FormatError:
        return FormatError(f"line {self._text.count('\n', 0, self._position) + 1}: {message}")
