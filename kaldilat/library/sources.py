"""Wraps in-memory text and bytes as a parser's `Source`."""

import io

from kaldilat.core.text import to_bytes
from kaldilat.formats.source import BYTE_ORDER_MARK, Source
from kaldilat.library.checks import check_type


def create_entry_source(text: str) -> Source:
    """Returns the lattice or FST in `text`, delimited by newlines like an archive entry."""
    data = to_bytes(check_type("text", text, str)).removeprefix(BYTE_ORDER_MARK)
    return create_source(b"\n" + b"".join(line + b"\n" for line in data.splitlines() if line.strip()) + b"\n")


def create_source(data: bytes) -> Source:
    return Source(io.BytesIO(data), len(data))
