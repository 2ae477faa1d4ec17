"""The loop over utterances: threads, skipped utterances, error locations, counts and progress."""

lazy from collections.abc import Callable, Iterable, Iterator

from kaldilat.core.errors import KaldilatError
from kaldilat.runtime.hooks import mapped_files
from kaldilat.runtime.reporter import get_reporter, warn
from kaldilat.runtime.result import SkipUtterance
lazy from kaldilat.runtime.mapped_files import check_mapped_files
lazy from kaldilat.runtime.thread_pool import map_ordered


class Runner:
    """Processes utterances on `num_threads` threads, and counts them in `num_done` and `num_failed`."""

    # In a library user's process, a mapped file may belong to a model that the utterances do not use.
    checks_mapped_files = False

    def __init__(self, num_threads: int = 1) -> None:
        self.num_threads = max(num_threads, 1)
        self.num_done = 0
        self.num_failed = 0

    def map_utterances[T, U](
        self,
        entries: Iterable[tuple[str, T]],
        process_utterance: Callable[[str, T], U],
        *,
        get_source_name: Callable[[str], str] = lambda _: "",
        get_fraction: Callable[[], float | None] | None = None,
    ) -> Iterator[tuple[str, U]]:
        """Yields each key of `entries` with the result of `process_utterance`, in input order.

        With several threads, `entries` is read and `process_utterance` is called on the workers, so neither
        may write tables. `get_source_name` returns the file of a key, for error messages, and `get_fraction`
        the share of the input that has been read.
        """
        if self.num_threads > 1:
            futures = map_ordered(entries, process_utterance, self.num_threads)
            return self._map(futures, lambda _, get_result: get_result(), get_source_name, get_fraction)
        return self._map(entries, process_utterance, get_source_name, get_fraction)

    def skip_utterance(self, key: str, cause: str) -> None:
        self.num_failed += 1
        warn(f"skipping utterance {key}: {cause}")

    def _map[T, U](
        self,
        entries: Iterable[tuple[str, T]],
        process_utterance: Callable[[str, T], U],
        get_source_name: Callable[[str], str],
        get_fraction: Callable[[], float | None] | None,
    ) -> Iterator[tuple[str, U]]:
        with get_reporter().start_progress() as progress:
            for key, value in entries:
                try:
                    try:
                        result = process_utterance(key, value)
                    finally:
                        if mapped_files and self.checks_mapped_files:
                            check_mapped_files()
                except SkipUtterance as cause:
                    self.skip_utterance(key, str(cause))
                except (KaldilatError, MemoryError) as failure:
                    error = failure if isinstance(failure, KaldilatError) else KaldilatError("out of memory")
                    source_name = get_source_name(key)
                    raise error.with_context(f"{source_name}{source_name and ', '}utterance {key}") from None
                else:
                    self.num_done += 1
                    yield key, result
                progress.advance(get_fraction)
