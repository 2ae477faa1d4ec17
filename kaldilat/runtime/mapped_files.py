"""Checks memory-mapped files for changes before a result is used."""

lazy from collections.abc import Sequence

from kaldilat.runtime.hooks import mapped_files


def check_mapped_files(views: Sequence[memoryview] | None = None) -> None:
    """Raises if a mapped file (any, or one that backs `views`) has changed. Call it before using a result."""
    for reference in mapped_files:
        if (mapped := reference()) and (views is None or id(mapped) in [id(view.obj) for view in views]):
            mapped.check_unchanged()
