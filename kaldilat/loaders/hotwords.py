"""Loads hotwords from a file or a list."""

from collections.abc import Sequence

from kaldilat.ctc.options import Hotword
from kaldilat.formats.hotwords import parse_hotwords, read_hotwords
from kaldilat.runtime.reporter import format_parameter
from kaldilat.tables.inputs import read_file


def load_hotwords(hotwords: str | Sequence[str]) -> list[Hotword]:
    """`hotwords` is a filename, which may be empty, or the lines of a hotword file."""
    if isinstance(hotwords, str):
        return read_file(hotwords, read_hotwords) if hotwords else []
    parameter = format_parameter("hotwords")
    return parse_hotwords((f"{parameter}[{index}]", line) for index, line in enumerate(hotwords))
