"""Tables of float vectors, such as i-vectors."""

lazy from typing import Any

from kaldilat.formats.codec import BINARY_MARK, Codec
from kaldilat.formats.numbers import format_floats
from kaldilat.formats.objects import ObjectReader


def _encode_vector(vector: Any, binary: bool) -> bytes:
    if binary:
        return BINARY_MARK + b"FV \4" + len(vector).to_bytes(4, "little") + bytes(vector)
    return b" [ " + format_floats(bytes(vector)) + b"]\n"


VECTOR: Codec[Any] = Codec("vector", lambda source: ObjectReader(source).read_vector(), _encode_vector)
