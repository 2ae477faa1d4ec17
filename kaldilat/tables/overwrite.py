"""Refuses to open a file for writing that the same run reads, or writes twice."""

import os
lazy from collections.abc import Iterable, Iterator

from kaldilat.core.errors import KaldilatError
from kaldilat.tables.inputs import read_file
from kaldilat.tables.specifiers import (
    check_wxfilename,
    is_specifier,
    parse_rspecifier,
    parse_wspecifier,
    split_offset,
)
lazy from kaldilat.tables.script import list_files
lazy from kaldilat.tables.shell_words import expand_pattern, list_arguments, list_redirections


def check_outputs(inputs: Iterable[str], outputs: Iterable[str]) -> None:
    """Raises if one of `outputs` is also among `inputs`, or is written twice.

    Both hold specifiers or extended file names, whose commands are parsed for paths. Output commands may
    share a log file. A malformed output is rejected here too, before any output is opened.
    """
    written: dict[str, tuple[str, bool]] = {}
    for output in outputs:
        for path, is_log in _list_written_files(output):
            if os.path.exists(path) and not os.path.isfile(path):
                continue
            real_path = os.path.realpath(path)
            if real_path in written and not (is_log and written[real_path][1]):
                raise KaldilatError(f"two outputs go to the same file, {path!r}")
            written[real_path] = path, is_log
    existing = {file_id: path for path, _ in written.values() if (file_id := _get_file_id(path))}
    if not existing:
        return
    for name in inputs:
        for path in _list_read_paths(name):
            if (file_id := _get_file_id(path)) in existing:
                raise KaldilatError(
                    f"{existing[file_id]!r} is both an input and an output; writing it would destroy it"
                )


def _get_file_id(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(0 if path == "-" else path)
    except OSError, ValueError:
        return None
    return status.st_dev, status.st_ino


def _list_written_files(output: str) -> Iterator[tuple[str, bool]]:
    """Yields the path of each file that `output` truncates, and whether it is a command's log."""
    names: Iterable[str] = [output]
    if is_specifier(output):
        archive, script = parse_wspecifier(output)[:2]
        names = [archive, script or ""] if archive is not None else _list_script_targets(script or "")
    for name in names:
        check_wxfilename(name)
        if name.startswith("|"):
            # One command may open a file repeatedly. Data sorts last, so it takes precedence over a log.
            yield from dict(sorted(list_redirections(name), reverse=True)).items()
        elif name not in ("", "-") and "\0" not in name:
            yield name, False


def _list_read_paths(name: str) -> Iterator[str]:
    if is_specifier(name):
        specifier = parse_rspecifier(name)
        name = specifier.filename or "-"
        if specifier.is_script:
            for target in _list_script_targets(name):
                yield from _list_rxfilename_paths(target)
    yield from _list_rxfilename_paths(name)


def _list_rxfilename_paths(rxfilename: str) -> Iterator[str]:
    if not rxfilename.endswith("|"):
        yield split_offset(rxfilename)[0]
        return
    for word in list_arguments(rxfilename):
        if word != "-" and "\0" not in word:
            yield from expand_pattern(word.partition(":")[2] if is_specifier(word) else word)


def _list_script_targets(name: str) -> Iterable[str]:
    """Returns the script's targets if it is a regular file. Its errors are reported by the real read."""
    try:
        return read_file(name, list_files) if os.path.isfile(name) else []
    except KaldilatError:
        return []
