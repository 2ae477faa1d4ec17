"""Keeps a `KeyboardInterrupt` from leaving a stream's state half updated."""

import contextlib
import threading
from collections.abc import Iterator

from kaldilat.core.stdlib import signal


@contextlib.contextmanager
def defer_interrupt() -> Iterator[None]:
    """Delays Ctrl-C's `KeyboardInterrupt` until the block ends. A program's own handler is not affected."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    received: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if received:
            raise KeyboardInterrupt
