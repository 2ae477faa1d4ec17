"""Configures the descriptors, locale and signals of a command's process to match a Kaldi program."""

import _thread
import gc
import os
import sys
lazy from collections.abc import Callable, Sequence
lazy from typing import NoReturn

from kaldilat.core.memory import use_huge_pages
from kaldilat.core.stdlib import signal
from kaldilat.runtime.hooks import before_first_child
lazy from kaldilat.tables.shell import terminate_children

# What Python puts in LC_CTYPE when it starts in the C locale.
_COERCED_LOCALES = ("C.UTF-8", "C.utf8", "UTF-8")

# Holds the function that the next SIGINT or SIGTERM calls instead of ending the process, if any.
_interrupt_handlers: list[Callable[[], None]] = []


def prepare_process() -> None:
    _fill_closed_descriptors()
    _restore_locale()
    # --num-threads is the only parallelism. Piped commands get `os.environ`, which this leaves alone.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.putenv(variable, "1")
    use_huge_pages()
    # Commands make few cycles, so looking for them after every 700 objects would only cost time.
    gc.set_threshold(100_000)
    gc.enable()
    _install_signal_handling()


def _fill_closed_descriptors() -> None:
    """Opens /dev/null on closed standard descriptors, so that no output file receives the log.

    Standard input and output are opened in the opposite mode, so that using them still fails.
    """
    for stream, mode in (
        (sys.__stdin__, os.O_WRONLY),
        (sys.__stdout__, os.O_RDONLY),
        (sys.__stderr__, os.O_WRONLY),
    ):
        if stream is None:
            os.set_inheritable(os.open(os.devnull, mode), True)


def _restore_locale() -> None:
    """Restores the initial LC_CTYPE for piped commands, if /proc/self/environ is readable."""
    if os.environ.get("LC_CTYPE") in _COERCED_LOCALES and os.access("/proc/self/environ", os.R_OK):
        with open("/proc/self/environ", "rb") as file:
            original = file.read().split(b"\0")
        del os.environb[b"LC_CTYPE"]
        for name, _, value in (entry.partition(b"=") for entry in original):
            if name == b"LC_CTYPE":
                os.environb[name] = value


def _install_signal_handling() -> None:
    """Makes SIGINT and SIGTERM stop the process immediately, along with its child processes.

    Python runs signal handlers only between the main thread's bytecodes, never inside a kernel, so the
    signals keep their default action. Once there are child processes, the signals are blocked and a thread
    waits for them; it runs because kernels release the GIL.
    """
    # A shell makes its background jobs ignore Ctrl-C.
    signals = [sig for sig in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(sig) != signal.SIG_IGN]
    for signum in signals:
        signal.signal(signum, signal.SIG_DFL)
    if signals:
        before_first_child.append(lambda: _start_signal_thread(signals))


def handle_first_interrupt(handler: Callable[[], None]) -> None:
    """Makes the first SIGINT or SIGTERM call `handler`, on any thread. A second one ends the process."""
    signals = [sig for sig in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(sig) != signal.SIG_IGN]

    def handle_signal(*_: object) -> None:
        for signum in signals:
            signal.signal(signum, signal.SIG_DFL)
        handler()

    _interrupt_handlers.append(handler)
    # Once there are child processes, the signals are blocked and `_wait_for_signal` receives them.
    if set(signals).isdisjoint(signal.pthread_sigmask(signal.SIG_BLOCK, [])):
        for signum in signals:
            signal.signal(signum, handle_signal)


def handle_hangup(handler: Callable[[], None]) -> None:
    """Makes every SIGHUP call `handler`, as a closing terminal may cause several. It respects nohup."""
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: handler())


def exit_by_sigpipe() -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    _exit_by_signal(signal.SIGPIPE)


def _exit_by_signal(signum: int) -> NoReturn:
    """Ends the process by the signal `signum`, as shells and schedulers expect."""
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signum])
    signal.raise_signal(signum)
    os._exit(128 + signum)


def _start_signal_thread(signals: Sequence[int]) -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    _thread.start_new_thread(_wait_for_signal, (signals,))


def _wait_for_signal(signals: Sequence[int]) -> None:
    signum = signal.sigwait(signals)
    if _interrupt_handlers:
        _interrupt_handlers.pop()()
        signum = signal.sigwait(signals)
    terminate_children()
    _exit_by_signal(signum)
