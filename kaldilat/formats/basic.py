"""Codecs for tables of integers, floats and tokens, alone or in lists."""

lazy from collections.abc import Sequence

from kaldilat.core.errors import FormatError
from kaldilat.core.text import to_bytes, to_text
from kaldilat.formats import numbers
from kaldilat.formats.codec import BINARY_MARK, Codec
from kaldilat.formats.lines import split_words
from kaldilat.formats.source import Source


def _get_single_value[T](values: Sequence[T]) -> T:
    if len(values) != 1:
        raise FormatError(f"the line has {len(values)} values after the key, expected 1")
    return values[0]


def _read_int(source: Source) -> int:
    if source.skip(BINARY_MARK):
        return numbers.read_tagged_int(source)
    return _get_single_value(numbers.parse_ints(source.read_text_line()))


def _encode_int(value: int, binary: bool) -> bytes:
    return BINARY_MARK + numbers.encode_tagged_ints([value]) if binary else b"%d \n" % value


def _read_float(source: Source) -> float:
    if source.skip(BINARY_MARK):
        return numbers.read_tagged_float(source)
    return _get_single_value(numbers.parse_floats(source.read_text_line()))


def _encode_float(value: float, binary: bool) -> bytes:
    packed = numbers.pack_float(value)
    return BINARY_MARK + b"\4" + packed if binary else numbers.format_floats(packed) + b"\n"


def _read_double(source: Source) -> float:
    if source.skip(BINARY_MARK):
        return numbers.read_tagged_float(source)
    line = source.read_text_line()
    _get_single_value(numbers.parse_floats(line))
    try:
        return float(line)
    except ValueError:
        raise FormatError(f"found {to_text(line[:40].strip())!r}, expected a decimal number") from None


def _encode_double(value: float, binary: bool) -> bytes:
    if not binary:
        return b"%.7g \n" % value
    packed = bytearray(8)
    memoryview(packed).cast("d")[0] = value
    return BINARY_MARK + b"\10" + packed


def _read_tokens(source: Source) -> list[str]:
    return split_words(source.read_text_line())


def _encode_tokens(tokens: list[str], _binary: bool) -> bytes:
    return to_bytes(" ".join([*tokens, "\n"]))


INT = Codec("integer", _read_int, _encode_int)
INT_VECTOR: Codec[list[int]] = Codec(
    "integer vector",
    lambda source: list(numbers.read_int_array(source)),
    numbers.encode_int_vector,
    one_line=True,
)
# The same table, read without a Python object for each element.
INT_ARRAY: Codec[Sequence[int]] = Codec(
    "integer vector", numbers.read_int_array, numbers.encode_int_vector, one_line=True
)
FLOAT = Codec("number", _read_float, _encode_float)
DOUBLE = Codec("number", _read_double, _encode_double)
TOKEN: Codec[str] = Codec(
    "token",
    lambda source: _get_single_value(_read_tokens(source)),
    lambda token, _binary: to_bytes(token + "\n"),
)
TOKEN_VECTOR = Codec("transcript", _read_tokens, _encode_tokens, one_line=True)
# A transcript that is not split into words yet, which takes a fraction of the memory.
TEXT_LINE: Codec[bytes] = Codec(
    "transcript", Source.read_text_line, lambda line, _binary: line.rstrip() + b"\n", one_line=True
)
