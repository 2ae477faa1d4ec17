"""Reports warnings, notes and progress, in the style of the interface that is running.

The default `Reporter` serves the library. The command line installs a subclass that writes a log.
"""

import _thread
import os
lazy import functools
lazy import warnings
lazy from collections.abc import Callable
lazy from typing import Self

from kaldilat.core.errors import KaldilatWarning
from kaldilat.core.stdlib import partial

_PACKAGE_DIRECTORY = os.path.dirname(os.path.dirname(__file__)) + os.sep


class Progress:
    """A progress indicator that shows nothing."""

    def advance(self, get_fraction: Callable[[], float | None] | None = None) -> None:
        """Counts one utterance. `get_fraction` returns the completed share of the run, if that is known."""

    def set_fraction(self, fraction: float) -> None:
        """Shows the completed share of a job that has no utterances."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


class Reporter:
    """Issues Python warnings, and discards notes and progress."""

    def warn(self, message: str) -> None:
        # A cached property puts a frame of functools between the package's own frames.
        skipped = _PACKAGE_DIRECTORY, os.path.splitext(functools.__file__)[0]
        warnings.warn(message, KaldilatWarning, skip_file_prefixes=skipped)

    def note(self, message: str) -> None:
        pass

    def start_progress(self) -> Progress:
        return Progress()

    def format_parameter(self, name: str, value: object) -> str:
        return f"`{name}`" if value is None else f"`{name}={value!r}`"


class _ThreadState(_thread._local):
    # The output of a worker thread, which the main thread emits in input order.
    deferred_output: list[Callable[[], None]] | None = None
    collected_warnings: list[str] | None = None
    warning_prefix = ""


thread_state = _ThreadState()
_reporter = Reporter()


def get_reporter() -> Reporter:
    return _reporter


def set_reporter(reporter: Reporter) -> Reporter:
    """Installs `reporter` for all threads, and returns the previous one."""
    global _reporter
    previous, _reporter = _reporter, reporter
    return previous


def warn(message: str, key: str = "") -> None:
    """Reports a non-fatal error. `message` is a lowercase clause, and `key` names its utterance."""
    message = prefix_utterance(key, thread_state.warning_prefix + message)
    if (collected := thread_state.collected_warnings) is not None:
        collected.append(message)
    elif (deferred := thread_state.deferred_output) is not None:
        deferred.append(partial(_reporter.warn, message))
    else:
        _reporter.warn(message)


def note(message: str) -> None:
    """Reports a discovered file or setting. `message` is a sentence."""
    _reporter.note(message)


def format_parameter(name: str, value: object = None) -> str:
    """Returns the library parameter `name`, set to `value` unless that is None, as the user would type it."""
    return _reporter.format_parameter(name, value)


def prefix_utterance(key: str, message: str) -> str:
    return f"utterance {key}: {message}" if key else message


class WarningContext:
    """Prefixes this thread's warnings with `location`, such as a file name."""

    def __init__(self, location: str) -> None:
        self._location = location

    def __enter__(self) -> None:
        self._previous = thread_state.warning_prefix
        thread_state.warning_prefix = f"{self._location}: "

    def __exit__(self, *_: object) -> None:
        thread_state.warning_prefix = self._previous


class WarningCollector:
    """Appends this thread's warnings to a list instead of reporting them."""

    def __enter__(self) -> list[str]:
        self._previous = thread_state.collected_warnings
        thread_state.collected_warnings = []
        return thread_state.collected_warnings

    def __exit__(self, *_: object) -> None:
        thread_state.collected_warnings = self._previous
