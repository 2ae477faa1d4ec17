"""A progress bar for long runs, shown on a terminal only."""

import os
import time
lazy from collections.abc import Callable
lazy from typing import NoReturn, Self

lazy from tqdm import tqdm

from kaldilat.runtime.reporter import Progress
from kaldilat.tables import outputs

DELAY_SECONDS = 0.5
REFRESH_SECONDS = 0.1
WIDTH = 72


class ProgressBar(Progress):
    """Counts in `unit`s towards `total`, which is None if it is not known."""

    is_any_open = False

    def __init__(self, label: str, total: float | None = None, unit: str = "utterances") -> None:
        self._label = label
        self._total = total
        self._unit = unit
        self._count = 0.0
        self._bar: tqdm[NoReturn] | None = None
        self._next_draw_time = time.monotonic() + DELAY_SECONDS if os.isatty(2) else float("inf")

    def advance(self, get_fraction: Callable[[], float | None] | None = None) -> None:
        self._count += 1
        if time.monotonic() >= self._next_draw_time and not outputs.is_writing_to_terminal():
            self._draw_bar(get_fraction() if get_fraction else None)

    def advance_by(self, amount: float) -> None:
        self._count += amount
        if time.monotonic() >= self._next_draw_time:
            self._draw_bar(self._count / self._total if self._total else None)

    def set_fraction(self, fraction: float) -> None:
        if time.monotonic() >= self._next_draw_time:
            self._draw_bar(fraction)

    def __enter__(self) -> Self:
        ProgressBar.is_any_open = True
        return self

    def __exit__(self, *_: object) -> None:
        ProgressBar.is_any_open = False
        if self._bar is not None:
            self._bar.close()

    def _draw_bar(self, fraction: float | None) -> None:
        text = f"{self._label}: {self._count:.0f} {self._unit}" if self._count else f"{self._label}:"
        if self._bar is None:
            self._bar = _start_bar(text, fraction)
        self._bar.set_description_str(text, refresh=False)
        self._bar.n = min(fraction or 0, 1)
        self._bar.refresh()
        # With the cursor at the margin, the longer log line of any other program covers the bar.
        os.write(2, b"\r")
        self._next_draw_time = time.monotonic() + REFRESH_SECONDS


def _start_bar(text: str, fraction: float | None) -> tqdm[NoReturn]:
    tqdm.monitor_interval = 0
    bar_format = "{desc} [{elapsed}]" if fraction is None else "{desc} {percentage:3.0f}%|{bar}| {remaining}"
    return tqdm(
        desc=text,
        total=1,
        initial=min(fraction or 0, 1),
        bar_format=bar_format,
        ncols=WIDTH,
        nrows=2,
        leave=False,
    )
