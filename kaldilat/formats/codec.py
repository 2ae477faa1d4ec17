"""The interface between tables and the formats of their values."""

lazy from collections.abc import Callable, Iterable

from kaldilat.core.stdlib import Generic, TypeVar
from kaldilat.formats.source import Source

T = TypeVar("T")

BINARY_MARK = b"\0B"
FST_MAGIC = b"\xd6\xfd\xb2\x7e"


class Codec(Generic[T]):
    """Reads one value, binary or text, from after its key's space; `encode(value, binary)` writes it.

    `one_line` objects are the rest of a text line, so a last key with nothing after it is valid.
    `select` applies an scp range such as `0:9,3:5`. `encode_chunks` yields the bytes of `encode` in chunks,
    so that a large object is never held twice.
    """

    def __init__(
        self,
        name: str,
        read: Callable[[Source], T],
        encode: Callable[[T, bool], bytes],
        *,
        one_line: bool = False,
        select: Callable[[T, str], T] | None = None,
        encode_chunks: Callable[[T, bool], Iterable[bytes]] | None = None,
    ) -> None:
        self.name = name
        self.read = read
        self.encode = encode
        self.one_line = one_line
        self.select = select
        self.encode_chunks = encode_chunks


def is_binary(source: Source) -> bool:
    """Returns whether the binary mark comes next. Peeks at one byte only, since a pipe may hold no more."""
    return source.peek_byte() == BINARY_MARK[0]
