"""The base class of readers and writers: closing, locking, and protection of inputs from overwriting."""

import contextlib
import os
import threading
import weakref
from collections.abc import Sequence
from types import TracebackType
from typing import NoReturn, Self

from kaldilat.core.errors import KaldilatError
from kaldilat.tables.overwrite import check_outputs

# This process's handles with open files, keyed by `id`.
_active: weakref.WeakValueDictionary[int, Handle] = weakref.WeakValueDictionary()
_active_lock = threading.Lock()
# Files inherited through fork, kept alive because finalizing them would terminate the parent's commands.
_inherited: list[contextlib.ExitStack] = []


class Handle:
    def __init__(self, name: str, inputs: Sequence[str] = (), outputs: Sequence[str] = ()) -> None:
        self._name = name
        self._inputs, self._outputs = inputs, outputs
        self._files = contextlib.ExitStack()
        self._lock = threading.RLock()
        self._closed = False
        self._pid = os.getpid()
        # A partly read table that is garbage-collected must not leave its command running.
        weakref.finalize(self, _finalize_files, self._files, self._pid)

    def close(self) -> None:
        """Closes the files and waits for any piped command. It is idempotent."""
        with self._lock:
            self._closed = True
            self._release_files(None)

    def __enter__(self) -> Self:
        self._check_open()
        return self

    def __exit__(
        self, error_type: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        with self._lock:
            if error is None:
                self.close()
            else:
                self._closed = True
                self._release_files(error)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self._name!r}{', closed' if self._closed else ''}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"{self!r} cannot be pickled; open it in each process")

    def _check_open(self) -> None:
        if self._closed:
            raise ValueError(f"the {type(self).__name__} of {self._name!r} is closed")
        if self._pid != os.getpid():
            # The two processes would share one file offset.
            raise ValueError(f"{self!r} was opened by another process; open it again in this one")

    def _guard_access(self) -> _HandleGuard:
        return _HandleGuard(self)

    def _register_files(self) -> None:
        """Registers the files, and raises if one is both an input and an output. Call before opening them."""
        with _active_lock:
            handles = [*_active.values(), self]
            inputs = [name for handle in handles for name in handle._inputs]
            check_outputs(inputs, [name for handle in handles for name in handle._outputs])
            _active[id(self)] = self

    def _release_files(self, error: BaseException | None) -> None:
        with _active_lock:
            _active.pop(id(self), None)
        if self._pid == os.getpid():
            self._files.__exit__(None if error is None else type(error), error, None)


class _HandleGuard:
    """Holds a handle's lock, and closes the handle on any exception, so that no entry is skipped silently.

    It is a class because a generator-based context manager costs as much as reading a small lattice.
    """

    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    def __enter__(self) -> None:
        self._handle._lock.acquire()
        try:
            self._handle._check_open()
        except BaseException:
            self._handle._lock.release()
            raise

    def __exit__(
        self, error_type: type[BaseException] | None, error: BaseException | None, _: object
    ) -> None:
        try:
            if error is not None:
                self._handle.__exit__(error_type, error, None)
        finally:
            self._handle._lock.release()


def _finalize_files(files: contextlib.ExitStack, pid: int) -> None:
    if pid != os.getpid():
        _inherited.append(files)
        return
    with contextlib.suppress(KaldilatError):
        files.__exit__(GeneratorExit, GeneratorExit(), None)
