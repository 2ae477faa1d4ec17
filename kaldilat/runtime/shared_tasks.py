"""Work that several utterances wait for, which the threads of those utterances divide among themselves."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future


class SharedTasks[T]:
    """Runs each of `tasks` once, on a thread that calls `get_results`. It starts no threads of its own."""

    def __init__(self, tasks: Iterable[Callable[[], T]]) -> None:
        self._pending = deque((Future[T](), task) for task in tasks)
        self._futures = [future for future, _ in self._pending]

    def get_results(self) -> list[T]:
        """Returns the results in the order of the tasks, or raises the error of one that failed."""
        while self._pending:
            try:
                future, task = self._pending.popleft()
            except IndexError:
                break
            try:
                future.set_result(task())
            except BaseException as error:
                future.set_exception(error)
                raise
        return [future.result() for future in self._futures]
