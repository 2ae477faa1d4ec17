"""Keyword search hits and references: under each keyword, the utterance, start, end and score as doubles."""

import cython
from cython.cimports.kaldilat.formats.digits import (
    put_float,
    put_int,
    scan_float,
    scan_int_field,
    skip_blanks,
)
from cython.cimports.kaldilat.formats.raw import store_byte, store_int
from cython.cimports.kaldilat.formats.source import Source
from cython.cimports.libc.string import memcmp, memcpy
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import FormatError
from kaldilat.core.stdlib import Sequence
from kaldilat.core.text import to_bytes, to_text
from kaldilat.formats.codec import BINARY_MARK, Codec
from kaldilat.formats.objects import ObjectReader


def read_following_hits(source: Source, keyword: str) -> list[float]:
    """Reads the fields of the consecutive buffered text lines whose key is `keyword`.

    Result files run to millions of short lines, mostly of one keyword after another. An irregular line
    stays unread, for the archive reader to parse or report.
    """
    key: bytes = to_bytes(keyword) + b" "
    key_length: cython.Py_ssize_t = len(key)
    numbers: list[float] = []
    utterance: cython.int = 0
    start: cython.int = 0
    end: cython.int = 0
    score: cython.float = 0
    while source.end - source.position > key_length:
        text = source.data + source.position
        if memcmp(text, cython.cast(cython.p_char, key), key_length) != 0:
            break
        text = scan_int_field(text + key_length, cython.address(utterance))
        text = scan_int_field(text, cython.address(start))
        text = scan_int_field(text, cython.address(end))
        text = scan_float(text, cython.address(score)) if text else text
        if not text or (text := skip_blanks(text))[0] != ord("\n") or text == source.data + source.end:
            break
        source.position = text + 1 - source.data
        numbers += (utterance, start, end, score)
    return numbers


def _read_hit(source: Source) -> Sequence[float]:
    if source.fill(1) and source.data[source.position] == 0:
        reader = ObjectReader(source)
        numbers = [reader.read_float() for _ in range(reader.read_count())]
    else:
        line = source.read_text_line()
        try:
            numbers = [float(field) for field in line.split()]
        except ValueError:
            raise FormatError(f"found {to_text(line[:80].strip())!r}, expected numbers") from None
    if len(numbers) != 4:
        raise FormatError(f"the entry has {len(numbers)} numbers, expected 4: utterance, start, end, score")
    return numbers


def _encode_hit(numbers: Sequence[float], binary: bool) -> bytes:
    text = vector[cython.char]()
    text.resize(32 * len(numbers) + 8)
    out = text.data()
    if binary:
        out = store_int(store_byte(out, 4), len(numbers))
        for number in numbers:
            double_value: cython.double = number
            memcpy(store_byte(out, 8), cython.address(double_value), 8)
            out += 9
        return BINARY_MARK + cython.cast(bytes, text.data()[: out - text.data()])
    for number in numbers:
        value: cython.double = number
        is_integer: cython.bint = -2e9 < value < 2e9 and value == cython.cast(cython.int, value)
        out = put_int(out, cython.cast(cython.int, value)) if is_integer else put_float(out, value, digits=7)
        out = store_byte(out, ord(" "))
    return cython.cast(bytes, text.data()[: store_byte(out, ord("\n")) - text.data()])


HIT = Codec("search result", _read_hit, _encode_hit, one_line=True)
