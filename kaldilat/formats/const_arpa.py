"""Kaldi's const-ARPA files. A parsed model holds views of the bytes, not copies."""

lazy from collections.abc import Iterator

from kaldilat.core.errors import FormatError
from kaldilat.formats.codec import BINARY_MARK, FST_MAGIC
from kaldilat.formats.source import TRUNCATED
from kaldilat.lm.const_arpa import ConstArpa, ConstArpaParts, SpecialWords

HEADER = BINARY_MARK + b"<ConstArpaLm> <LmInfo> "
# Each array's leading tokens, the size of its count and the size of an element.
ARRAYS = (
    (b"</LmInfo> <LmStates> ", 8, 4),
    (b"</LmStates> <LmUnigram> ", 4, 8),
    (b"</LmUnigram> <LmOverflow> ", 4, 8),
)
TRAILER = b"</LmOverflow> </ConstArpaLm> "


def parse_const_arpa(data: memoryview) -> ConstArpa:
    cursor = _Cursor(data)
    # The oldest files have no tokens, and tag every element with its size.
    is_legacy = data[:3] == BINARY_MARK + b"\4"
    if not is_legacy and data[: len(HEADER)] != HEADER:
        hint = "it is an FST" if data[:4] == FST_MAGIC else "arpa-to-const-arpa makes one from an ARPA file"
        raise FormatError(f"this is not a const-ARPA model ({hint})")
    cursor.expect_tokens(BINARY_MARK if is_legacy else HEADER)
    begin, end, unknown, order = (cursor.read_int(4) for _ in range(4))
    arrays = []
    for tokens, count_size, size in ARRAYS:
        if is_legacy:
            arrays.append(cursor.read_tagged_array(size))
        else:
            cursor.expect_tokens(tokens)
            arrays.append(cursor.read_bytes(size * cursor.read_int(count_size)))
    cursor.expect_tokens(b"" if is_legacy else TRAILER)
    return ConstArpa(ConstArpaParts(SpecialWords(begin, end, unknown), order, *arrays))


def encode_const_arpa(model: ConstArpa) -> Iterator[bytes | memoryview]:
    """Yields the file in chunks, so that `model` is not copied."""
    special, order, *arrays = model.parts
    yield HEADER + b"".join(b"\4" + value.to_bytes(4, "little", signed=True) for value in (*special, order))
    for array, (tokens, count_size, size) in zip(arrays, ARRAYS, strict=True):
        yield tokens + bytes([count_size]) + (len(array) // size).to_bytes(count_size, "little")
        yield array
    yield TRAILER


class _Cursor:
    def __init__(self, data: memoryview) -> None:
        self._remaining = data

    def read_bytes(self, size: int) -> memoryview:
        if not 0 <= size <= len(self._remaining):
            raise FormatError(TRUNCATED if size > 0 else f"an array has {size} bytes, expected at least 0")
        data, self._remaining = self._remaining[:size], self._remaining[size:]
        return data

    def expect_tokens(self, tokens: bytes) -> None:
        if (actual := self.read_bytes(len(tokens))) != tokens:
            raise FormatError(f"found {bytes(actual)!r}, expected {tokens.decode().strip()}")

    def read_int(self, size: int) -> int:
        if (tag := self.read_bytes(1)[0]) != size:
            raise FormatError(f"an integer has the size tag {tag}, expected {size}")
        return int.from_bytes(self.read_bytes(size), "little", signed=True)

    def read_tagged_array(self, size: int) -> memoryview:
        count = self.read_int(4)
        array = bytearray(self.read_bytes((size + 1) * count))
        if (num_tags := array[:: size + 1].count(size)) != count:
            raise FormatError(f"{num_tags} array elements have the size tag {size}, expected all {count}")
        del array[:: size + 1]
        return memoryview(array)
