"""Converts file name arguments to Kaldi's extended filenames and specifiers."""

import os
lazy import pathlib

from kaldilat.core.errors import KaldilatError
from kaldilat.library.checks import make_type_error
from kaldilat.tables.specifiers import FilePath, is_specifier, split_offset, to_rspecifier
lazy from kaldilat.recipe.decode_dir.archives import list_matching_paths

# A string is an extended filename, so it may be a command. A path object is always a file.
type FileName = str | os.PathLike[str]


def check_filename(name: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise make_type_error(name, "a string or a path", value)
    text = os.fsdecode(value)
    if not text:
        raise ValueError(f"{name} is empty")
    if isinstance(value, str):
        return text
    if text.endswith("|") or text != text.rstrip() or split_offset(text)[1] is not None:
        raise ValueError(f"{name} cannot be the file {text!r}: its suffix is extended filename syntax")
    return FilePath(f"./{text}" if text == "-" or text.startswith("|") or is_specifier(text) else text)


def check_optional_filename(name: str, value: object) -> str:
    return "" if value is None else check_filename(name, value)


def to_rspecifiers(source: object) -> list[str]:
    """Returns one rspecifier, or one per match if `source` has a `*`, with lat.2.gz before lat.10.gz."""
    text = check_filename("source", source)
    if is_specifier(text):
        return [text]
    if text.endswith("|"):
        return [f"ark:{text}"]
    if os.path.isdir(text):
        pattern = os.path.join(text, "lat.*.gz")
        raise KaldilatError(f"source {text!r} is a directory; for its lattices, use {pattern!r}")
    if "*" in text and not os.path.exists(text):
        paths = map(pathlib.PurePath, list_matching_paths(text))
        return [to_rspecifier(check_filename("source", path)) for path in paths]
    return [to_rspecifier(text)]
