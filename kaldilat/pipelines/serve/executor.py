"""A thread pool that works until its shutdown.

A `ThreadPoolExecutor` refuses jobs once the main thread has returned, although other threads may go on.
"""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any


class DaemonExecutor(Executor):
    def __init__(self, num_threads: int, name: str) -> None:
        self._jobs: queue.Queue[Callable[[], None]] = queue.Queue()
        self._threads = [
            threading.Thread(target=self._run_jobs, name=name, daemon=True) for _ in range(num_threads)
        ]
        for thread in self._threads:
            thread.start()

    def submit[T](self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        self._jobs.put(partial(_complete_future, future, partial(function, *args, **kwargs)))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Always waits for the submitted jobs."""
        self._jobs.shutdown()
        for thread in self._threads:
            thread.join()

    def _run_jobs(self) -> None:
        try:
            while True:
                self._jobs.get()()
        except queue.ShutDown:
            pass


def _complete_future[T](future: Future[T], function: Callable[[], T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)
