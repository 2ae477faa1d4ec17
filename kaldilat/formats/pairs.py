"""Codecs for lists of pairs, such as `1 12 ; 7 30`: phones with lengths, or start and end times."""

lazy from collections.abc import Callable, Sequence

from kaldilat.core.errors import FormatError
from kaldilat.formats import numbers
from kaldilat.formats.codec import BINARY_MARK, Codec, is_binary
from kaldilat.formats.objects import ObjectReader
from kaldilat.formats.source import Source


def _read_pairs[T: (int, float)](
    source: Source, read_binary: Callable[[ObjectReader], T], parse: Callable[[bytes], Sequence[T]]
) -> list[tuple[T, T]]:
    if is_binary(source):
        reader = ObjectReader(source)
        return [(read_binary(reader), read_binary(reader)) for _ in range(reader.read_count())]
    line = source.read_line().strip()
    groups = [parse(group) for group in line.split(b";")] if line else []
    if any(len(group) != 2 for group in groups):
        raise FormatError(f"the line is {line[:80]!r}, expected pairs of numbers separated by ';'")
    return [(first, second) for first, second in groups]


def _read_int_pairs(source: Source) -> Sequence[int]:
    pairs = _read_pairs(source, ObjectReader.read_int, numbers.parse_ints)
    return [value for pair in pairs for value in pair]


def _encode_int_pairs(values: Sequence[int], binary: bool) -> bytes:
    if binary:
        header = BINARY_MARK + numbers.encode_tagged_ints([len(values) // 2])
        return header + numbers.encode_tagged_ints(values)
    return numbers.format_int_pairs(values) + b"\n"


def _encode_float_pairs(pairs: list[tuple[float, float]], binary: bool) -> bytes:
    packed = [numbers.pack_float(number) for pair in pairs for number in pair]
    if binary:
        return BINARY_MARK + numbers.encode_tagged_ints([len(pairs)]) + b"\4".join([b"", *packed])
    fields = numbers.format_floats(b"".join(packed)).split()
    return b"; ".join([b"%s %s "] * len(pairs)) % tuple(fields) + b"\n"


# The value is flat: the two numbers of the first pair, then those of the second, and so on.
INT_PAIRS = Codec("list of pairs", _read_int_pairs, _encode_int_pairs, one_line=True)
FLOAT_PAIRS: Codec[list[tuple[float, float]]] = Codec(
    "list of pairs",
    lambda source: _read_pairs(source, ObjectReader.read_float, numbers.parse_floats),
    _encode_float_pairs,
    one_line=True,
)
