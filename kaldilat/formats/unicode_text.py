"""Decodes a whole text file as editors save it: UTF-8, or UTF-16 with a byte-order mark."""

import codecs

from kaldilat.core.errors import FormatError
from kaldilat.formats.source import Source

MAX_TEXT_SIZE = 1 << 28


def read_contents(source: Source, max_size: int = MAX_TEXT_SIZE) -> bytes:
    """Reads the rest of `source`, which may hold up to `max_size` bytes."""
    chunks, size = [], 0
    while chunk := source.peek(1 << 16):
        if (size := size + len(source.read(len(chunk)))) > max_size:
            raise FormatError(f"the file has more than {max_size} bytes, the maximum")
        chunks.append(chunk)
    return b"".join(chunks)


def decode_text(data: bytes, fallback_encoding: str = "") -> str:
    """Returns `data` with line feeds as line ends. Invalid UTF-8 is read in `fallback_encoding`, if given."""
    encoding = "UTF-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "UTF-8"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding == "UTF-16" or not fallback_encoding:
            line_number = data.count(b"\n", 0, error.start) + 1
            raise FormatError(f"line {line_number} is not valid {encoding}; save the file as UTF-8") from None
        text = data.decode(fallback_encoding)
    if "\0" in text:
        raise FormatError("the file has zero bytes; it is binary, or UTF-16 without a byte-order mark")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.removeprefix("\ufeff")
