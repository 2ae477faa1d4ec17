"""Selects one utterance of a tool's input."""

from collections.abc import Iterable

from kaldilat.core.errors import KaldilatError
from kaldilat.runtime.reporter import format_parameter


def select_utterance[T](entries: Iterable[tuple[str, T]], key: str) -> Iterable[tuple[str, T]]:
    """Returns the first of `entries` that has `key`, or all of them if `key` is empty."""
    if not key:
        return entries
    if match := next((entry for entry in entries if entry[0] == key), None):
        return [match]
    command = f"kaldilat info {format_parameter('per_utterance')}"
    raise KaldilatError(f"the input has no utterance {key!r}; {command!r} lists them")
