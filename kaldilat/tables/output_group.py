"""Writes a set of files that replace their older versions together, and names files after table keys."""

import os
from collections.abc import Iterable
from typing import Self

from kaldilat.core.errors import KaldilatError
from kaldilat.core.text import to_bytes
from kaldilat.tables.digest import compute_text_digest
from kaldilat.tables.outputs import Output
from kaldilat.tables.replacement import Replacement
from kaldilat.tables.specifiers import FilePath

# NAME_MAX of Linux's file systems.
MAX_NAME_BYTES = 255


class OutputGroup:
    """Writes files under temporary names. Leaving the context renames them, or on an error deletes them."""

    def __init__(self, *, follow_links: bool = True) -> None:
        self._follow_links = follow_links
        self._replacements: list[tuple[str, Replacement]] = []

    def write(self, path: str, content: bytes | Iterable[bytes]) -> None:
        """Writes `content` or its chunks for `path`, creating its parent directory if that is missing."""
        if (directory := os.path.dirname(path)) and not os.path.isdir(directory):
            try:
                os.makedirs(directory, exist_ok=True)
            except OSError as error:
                raise KaldilatError(f"cannot create the directory {directory!r}: {error.strerror}") from None
        with Output(FilePath(path), atomic=True, follow_link=self._follow_links) as output:
            for chunk in [content] if isinstance(content, bytes) else content:
                output.write(chunk)
            if replacement := output.close_uncommitted():
                self._replacements.append((path, replacement))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                self._commit()
        finally:
            for _path, replacement in self._replacements:
                replacement.discard()

    def _commit(self) -> None:
        for path, replacement in self._replacements:
            try:
                replacement.commit()
            except OSError as error:
                raise KaldilatError(f"cannot write {path!r}: {error.strerror}") from None


def build_key_path(directory: str, key: str, extension: str) -> FilePath:
    """Returns the path of a regular file in `directory` that no other `key` maps to.

    `%`, `/` and the dots of a key such as `..` are percent-encoded. A name longer than MAX_NAME_BYTES is
    truncated, and ends in a digest of `key`.
    """
    stem = key.replace("%", "%25").replace("/", "%2F") if key.strip(".") else key.replace(".", "%2E")
    if len(to_bytes(stem + extension)) > MAX_NAME_BYTES:
        extension = f"-{compute_text_digest([key])}{extension}"
        stem = stem[:MAX_NAME_BYTES]
        while len(to_bytes(stem + extension)) > MAX_NAME_BYTES:
            stem = stem[:-1]
    return FilePath(os.path.join(directory, os.fsdecode(to_bytes(stem + extension))))


def parse_key_stem(stem: str) -> str:
    """Returns the key that `build_key_path` encoded as the file name `stem`, unless it was truncated."""
    return stem.replace("%2E", ".").replace("%2F", "/").replace("%25", "%")
