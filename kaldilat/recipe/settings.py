"""The metadata files of a decode directory, such as kaldilat.conf and num_jobs."""

import os
from collections.abc import Mapping

from kaldilat.core.errors import FormatError
from kaldilat.core.text import to_bytes
from kaldilat.formats.config import tokenize_config
from kaldilat.formats.lines import read_fields
from kaldilat.formats.source import Source
from kaldilat.tables.inputs import Input, read_file

# Lines of --name=value, whose values may contain '#'. A directory with this file is self-contained.
SETTINGS_FILE = "kaldilat.conf"
# Holds the lock, the assignment of recordings to jobs, and results that are not yet complete.
STATE_DIRECTORY = ".kaldilat"
STAGING_PREFIX = "staged-"


def is_self_contained(directory: str) -> bool:
    return os.path.isfile(os.path.join(directory, SETTINGS_FILE))


def read_settings(directory: str) -> dict[str, str]:
    """Reads kaldilat.conf, or returns {} for a `directory` that Kaldi's scripts wrote."""
    path = os.path.join(directory, SETTINGS_FILE)
    return read_file(path, _parse_settings) if os.path.isfile(path) else {}


def encode_settings(settings: Mapping[str, str]) -> bytes:
    return to_bytes("".join(f"--{name}={value}\n" for name, value in settings.items()))


def resolve_path(name: str) -> str:
    """Returns the absolute path if `name` is an existing file or directory, and otherwise `name`."""
    return os.path.abspath(name) if os.path.exists(name) else name


def read_number(path: str) -> float:
    """Reads a file that contains one positive number, such as num_jobs."""
    return read_file(path, _parse_number)


def load_file(path: str) -> bytes:
    with Input(path) as file:
        return bytes(file.read_contents())


def _parse_settings(source: Source) -> dict[str, str]:
    settings = {}
    for line_number, name, value in tokenize_config(source, inline_comments=False):
        if value is None:
            raise FormatError(f"line {line_number}: '--{name[:80]}' should have the form --name=value")
        settings[name.strip()] = value
    return settings


def _parse_number(source: Source) -> float:
    text = " ".join(field for _, fields in read_fields(source) for field in fields)
    try:
        if 0 < float(text) < 1e6:
            return float(text)
    except ValueError:
        pass
    raise FormatError(f"expected one positive number, not {text[:80]!r}")
