"""Log lines: in Kaldi's format for the commands with its names, and without a prefix for the tools.

Compiled, since some commands log a line for each of very many small utterances.
"""

import os
import sys

import cython
from cython.cimports.kaldilat.core.byte_strings import encode_text

from kaldilat import __version__
from kaldilat.core.stdlib import Any, partial
from kaldilat.runtime.reporter import thread_state

program = "kaldilat"
verbosity = 0
kaldi_style = True

ERROR_STATUS = 255
BROKEN_PIPE_STATUS = 141

# On a terminal a progress bar, ours or that of a later command in the pipeline, may be on the line.
_CLEAR_LINE = "\r\x1b[K" if os.isatty(2) and os.environ.get("TERM") != "dumb" else ""
# The prefix of each call site, since finding its line number takes longer than writing the line.
_prefixes: dict[tuple[str, int, int, str, str], str] = {}
_get_frame = sys._getframe


def info(message: str) -> None:
    _emit_record("LOG", message)


def warning(message: str) -> None:
    _emit_record("WARNING", message)


def error(message: str) -> None:
    _emit_record("ERROR", message)


def verbose(level: int, message: str) -> None:
    if verbosity >= level:
        _emit_record(f"VLOG[{level}]", message)


def write_line(line: str) -> None:
    """Writes a line to standard error in one call, so that the lines of a pipeline never mix."""
    _write_line(line)


def clear_line() -> None:
    """Removes a progress bar, before standard output writes to the same terminal."""
    if _CLEAR_LINE:
        _write_bytes(_CLEAR_LINE.encode())


@cython.cfunc
def _emit_record(level: str, message: str) -> None:
    if kaldi_style:
        # Compiled functions have no frames, so this is the Python caller.
        _write_line(_get_prefix(_get_frame(), level) + message)
    else:
        _write_line(f"{level}: {message}" if level in ("WARNING", "ERROR") else message)


@cython.cfunc
def _get_prefix(caller: Any, level: str) -> str:
    """Returns the start of a log line. It has exactly two fields, because scripts count them."""
    code = caller.f_code
    call_site = code.co_filename, code.co_firstlineno, caller.f_lasti, level, program
    if (prefix := _prefixes.get(call_site)) is None:
        location = f"{code.co_name}():{code.co_filename.rpartition('/')[2]}:{caller.f_lineno}"
        prefix = _prefixes[call_site] = f"{level} ({program}[kaldilat-{__version__}]:{location}) "
    return prefix


@cython.cfunc
def _write_line(line: str) -> None:
    if (deferred := thread_state.deferred_output) is None:
        _write_bytes(encode_text(f"{_CLEAR_LINE}{line}\n"))
    else:
        deferred.append(partial(write_line, line))


@cython.cfunc
def _write_bytes(data: bytes) -> None:
    try:
        os.write(2, data)
    except OSError:
        return  # a log that cannot be written must not stop the command
