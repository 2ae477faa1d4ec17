"""Text files that hold one record a line."""

import cython
from cython.cimports.kaldilat.core.characters import is_space
from cython.cimports.kaldilat.formats.source import Source
from cython.cimports.libc.string import memchr, memcmp

from kaldilat.core.errors import FormatError
from kaldilat.core.stdlib import Iterator
from kaldilat.core.text import to_text
from kaldilat.formats.source import BYTE_ORDER_MARK


def read_lines(source: Source) -> Iterator[tuple[int, bytes]]:
    """Yields the line number and stripped bytes of each line that is not blank."""
    bom: bytes = BYTE_ORDER_MARK
    line_number: cython.Py_ssize_t = 0
    while length := source.buffer_line():
        line_number += 1
        line = source.take(length)
        if memchr(line, 0, length):
            raise FormatError(f"line {line_number} has zero bytes; the file is binary or UTF-16, not text")
        end = line + length
        if length >= 3 and memcmp(line, cython.cast(cython.p_char, bom), 3) == 0:
            line += 3
        while line < end and is_space(line[0]):
            line += 1
        while line < end and is_space(end[-1]):
            end -= 1
        if memchr(line, ord("\r"), end - line):
            raise FormatError(f"line {line_number} has a carriage return; lines must end in a line feed")
        if line < end:
            yield line_number, cython.cast(bytes, line[: end - line])


def read_fields(source: Source) -> Iterator[tuple[int, list[str]]]:
    """Yields the line number and fields of each non-blank line. Only ASCII white space separates fields."""
    for line_number, line in read_lines(source):
        yield line_number, split_words(line)


def split_words(line: bytes) -> list[str]:
    words = line.split()
    return to_text(b" ".join(words)).split(" ") if words else []


def make_line_error(line_number: int, line: bytes, cause: Exception) -> FormatError:
    """Returns `cause` prefixed with `line_number` and the start of `line`."""
    return FormatError(f"line {line_number}, {to_text(b' '.join(line[:80].split()))!r}: {cause}")
