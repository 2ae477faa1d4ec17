"""Identifies a file or a run by its content."""

import hashlib
from collections.abc import Iterable

from kaldilat.core.errors import KaldilatError
from kaldilat.core.text import to_bytes


def compute_file_digest(path: str) -> str:
    """Returns the SHA-256 of the file at `path` in hexadecimal, as `sha256sum` prints it."""
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise KaldilatError(f"cannot read {path!r}: {error.strerror}") from None


def compute_text_digest(fields: Iterable[str]) -> str:
    """Returns a short hexadecimal digest of the sequence `fields`."""
    return hashlib.sha256(to_bytes("\0".join(fields))).hexdigest()[:16]
