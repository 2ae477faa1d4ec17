"""Lossless conversion between bytes in any encoding and strings."""


def to_text(data: bytes | bytearray) -> str:
    """Decodes a key or word in any encoding, so that `to_bytes` restores the same bytes."""
    return data.decode("utf-8", "surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
