"""The runner of a command, which opens, joins and closes its tables."""

lazy from collections.abc import Callable, Iterable, Iterator
lazy from typing import Any, Self

from kaldilat.cli import log
from kaldilat.core.exit_stack import ExitStack
from kaldilat.formats.codec import Codec
from kaldilat.runtime.result import SkipUtterance
from kaldilat.runtime.runner import Runner
from kaldilat.tables.outputs import Output, print_text
from kaldilat.tables.sequential import SequentialReader
from kaldilat.tables.writer import TableWriter
lazy from kaldilat.tables.random_access import RandomAccessReader


class Run(Runner):
    """One run of a command. Open inputs before outputs, so that a missing input destroys nothing."""

    checks_mapped_files = True

    def __init__(self, num_threads: int) -> None:
        super().__init__(num_threads)
        self.num_missing = 0
        self._exit_stack = ExitStack()
        self._main_table: SequentialReader[Any] | None = None

    def read_table[T](self, rspecifier: str, codec: Codec[T]) -> SequentialReader[T]:
        reader = self._exit_stack.enter_context(SequentialReader(rspecifier, codec))
        self._main_table = self._main_table or reader
        return reader

    def open_lookup[T](self, rspecifier: str, codec: Codec[T]) -> RandomAccessReader[T]:
        return self._exit_stack.enter_context(RandomAccessReader(rspecifier, codec))

    def open_writer[T](self, wspecifier: str, codec: Codec[T]) -> TableWriter[T]:
        """An empty `wspecifier` gives a falsy writer that discards its entries."""
        return self._exit_stack.enter_context(TableWriter(wspecifier, codec))

    def open_output(self, wxfilename: str) -> Output:
        return self._exit_stack.enter_context(Output(wxfilename))

    def print_text(self, text: str) -> None:
        """Writes `text` to standard output immediately, after clearing any progress bar."""
        log.clear_line()
        print_text(text)

    def join_table[T, U](
        self, entries: Iterable[tuple[str, T]], table: RandomAccessReader[U]
    ) -> Iterator[tuple[str, tuple[T, U]]]:
        """Pairs each entry with its value in `table`. Absent keys are skipped, and add to `num_missing`."""
        for key, value in entries:
            if (table_value := table.get(key)) is None:
                self.num_missing += 1
                self.skip_utterance(key, f"it is not in {table.file.name}")
            else:
                yield key, (value, table_value)

    def map_serially[T, U](
        self, entries: Iterable[tuple[str, T]], join: Callable[[str, T], U]
    ) -> Iterator[tuple[str, U]]:
        """Applies `join` as the entries are read, so it may read other tables, or raise `SkipUtterance`."""
        for key, value in entries:
            try:
                joined = join(key, value)
            except SkipUtterance as cause:
                self.skip_utterance(key, str(cause))
            else:
                yield key, joined

    def map_utterances[T, U](
        self,
        entries: Iterable[tuple[str, T]],
        process_utterance: Callable[[str, T], U],
        *,
        get_source_name: Callable[[str], str] | None = None,
        get_fraction: Callable[[], float | None] | None = None,
    ) -> Iterator[tuple[str, U]]:
        """Takes the source name and the progress from the first sequential table, by default."""
        table = self._main_table
        return super().map_utterances(
            entries,
            process_utterance,
            get_source_name=get_source_name or (lambda _: table.file.name if table else ""),
            get_fraction=get_fraction or (lambda: table.file.get_fraction_read() if table else None),
        )

    def map_table[T](
        self, rspecifier: str, wspecifier: str, codec: Codec[T], process_utterance: Callable[[str, T], T]
    ) -> int:
        """Runs a command that maps one table to another of the same type, and returns its exit status."""
        return self.write_results(self.read_table(rspecifier, codec), process_utterance, wspecifier, codec)

    def write_results[T, U](
        self,
        entries: Iterable[tuple[str, T]],
        process_utterance: Callable[[str, T], U],
        wspecifier: str,
        codec: Codec[U],
    ) -> int:
        """Writes each result of `process_utterance` under its key, and returns the status of `finish`."""
        writer = self.open_writer(wspecifier, codec)
        for key, result in self.map_utterances(entries, process_utterance):
            writer.write(key, result)
        return self.finish()

    def write_lines[T](
        self, entries: Iterable[tuple[str, T]], format_entry: Callable[[str, T], bytes], wxfilename: str
    ) -> int:
        """Writes each result of `format_entry` to a file, and returns the status of `finish`."""
        output = self.open_output(wxfilename)
        for _, lines in self.map_utterances(entries, format_entry):
            output.write(lines)
        return self.finish()

    def close_files(self) -> None:
        """Flushes the outputs and waits for piped commands, so that a failure precedes any summary."""
        self._exit_stack.close()

    def finish(self) -> int:
        """Closes all files, logs the counts, and returns the exit status: 0 if any utterance succeeded."""
        self.close_files()
        log.info(f"Done {self.num_done} utterances, failed for {self.num_failed}.")
        return 0 if self.num_done else 1

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, error_type: type[BaseException] | None, error: BaseException | None, _: object
    ) -> None:
        self._exit_stack.__exit__(error_type, error, None)
