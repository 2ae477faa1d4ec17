"""The ordered thread pool behind `num_threads`. Kernels release the GIL, so the threads run in parallel.

The workers take turns to read an entry, and then process it. The main thread never reads, so it can write
each result as soon as it is ready, however long the next entry takes to arrive.
"""

import _thread
from _queue import SimpleQueue
lazy from collections.abc import Callable, Iterable, Iterator
lazy from typing import Any

from kaldilat.core.errors import KaldilatError
from kaldilat.runtime.hooks import expect_children, flush_before_waiting
from kaldilat.runtime.reporter import format_parameter, thread_state

# Enough that one long utterance does not leave the other threads idle, and few enough to bound memory.
JOBS_PER_THREAD = 4


def map_ordered[T, U](
    entries: Iterable[tuple[str, T]], process_entry: Callable[[str, T], U], num_threads: int
) -> Iterator[tuple[str, Callable[[], U]]]:
    """Yields, in input order, each key of `entries` and a function that waits for `process_entry`'s result.

    That function also emits the warnings and log lines of the entry.
    """
    pool = _Pool(iter(entries), process_entry, num_threads)
    try:
        while True:
            if pool.jobs.empty():
                flush_before_waiting()
            job = pool.jobs.get()
            if job.key is None:
                # Every entry before a read error has been yielded, as with one thread.
                job.get_result()
                return
            yield job.key, job.get_result
            pool.free_slots.put(None)
    finally:
        pool.stop()


class _Job:
    """The processing of one entry. A job without a key ends the input, and holds any read error."""

    def __init__(self) -> None:
        self.key: str | None = None
        self.result: Any = None
        self.deferred_output: list[Callable[[], None]] = []
        self.error: BaseException | None = None
        self.running = _thread.allocate_lock()
        self.running.acquire()

    def get_result(self) -> Any:
        if self.running.locked():
            flush_before_waiting()
        self.running.acquire()
        for emit in self.deferred_output:
            emit()
        if self.error:
            raise self.error
        return self.result


class _Pool:
    def __init__(
        self, entries: Iterator[tuple[str, Any]], process_entry: Callable[[str, Any], Any], num_threads: int
    ) -> None:
        self.jobs: SimpleQueue[_Job] = SimpleQueue()
        self.free_slots: SimpleQueue[None] = SimpleQueue()
        self._entries = entries
        self._process_entry = process_entry
        self._read_lock = _thread.allocate_lock()
        self._is_stopped = False
        for _ in range(JOBS_PER_THREAD * num_threads):
            self.free_slots.put(None)
        # A worker may start the command of a script's entry.
        expect_children()
        self._max_workers = num_threads
        self._num_workers = 0
        self._add_worker()

    def stop(self) -> None:
        self._is_stopped = True
        self.free_slots.put(None)

    def _add_worker(self) -> None:
        """Starts one worker for each entry, so that a short table starts no more threads than it can use."""
        if self._num_workers < self._max_workers:
            self._num_workers += 1
            try:
                _thread.start_new_thread(self._run_worker, ())
            except RuntimeError:
                raise KaldilatError(
                    f"the system allows no more threads after {self._num_workers - 1}; "
                    f"reduce {format_parameter('num_threads')}"
                ) from None

    def _run_worker(self) -> None:
        while not self._is_stopped:
            job = _Job()
            thread_state.deferred_output = job.deferred_output
            try:
                if entry := self._read_entry(job):
                    job.result = self._process_entry(*entry)
            except BaseException as error:
                job.error = error
            job.running.release()

    def _read_entry(self, job: _Job) -> tuple[str, Any] | None:
        with self._read_lock:
            if not self._is_stopped:
                self.free_slots.get()
            if self._is_stopped:
                return None
            try:
                if entry := next(self._entries, None):
                    self._add_worker()
                    job.key = entry[0]
                return entry
            finally:
                if job.key is None:
                    self._is_stopped = True
                self.jobs.put(job)
