"""Writes the words and alignment of each best path, as decoders and lattice-best-path do."""

lazy from collections.abc import Sequence

from kaldilat.algorithms.paths.linear import Path
from kaldilat.cli import log
from kaldilat.cli.run import Run
from kaldilat.core.errors import KaldilatError
from kaldilat.formats.basic import INT_ARRAY, INT_VECTOR
from kaldilat.tables.inputs import read_file
lazy from kaldilat.formats.symbols import read_symbol_table


class TranscriptEcho:
    """Prints transcripts on standard error if `--word-symbol-table` is set."""

    def __init__(self, word_symbol_table: str) -> None:
        self._name = word_symbol_table
        self.symbols = read_file(word_symbol_table, read_symbol_table) if word_symbol_table else None

    def print_transcript(self, key: str, words: Sequence[int]) -> None:
        if self.symbols is not None:
            try:
                log.write_line(" ".join([key, *self.symbols.get_symbols(words), ""]))
            except KaldilatError as error:
                raise error.with_context(f"{self._name!r}, utterance {key}") from None


class PathWriter:
    """Writes best paths, and accumulates their frame counts and costs."""

    def __init__(
        self, run: Run, word_symbol_table: str, words_wspecifier: str, alignments_wspecifier: str
    ) -> None:
        self._echo = TranscriptEcho(word_symbol_table)
        self._words = run.open_writer(words_wspecifier, INT_VECTOR)
        self._alignments = (
            run.open_writer(alignments_wspecifier, INT_ARRAY) if alignments_wspecifier else None
        )
        self.num_frames = 0
        self.graph_cost = self.acoustic_cost = 0.0

    def write(self, key: str, path: Path) -> None:
        words = path.words
        self._words.write(key, words)
        if self._alignments is not None:
            self._alignments.write(key, path.alignment_array)
        if self._echo.symbols is not None:
            self._echo.print_transcript(key, words)
        self.num_frames += path.num_frames
        self.graph_cost += path.graph_cost
        self.acoustic_cost += path.acoustic_cost
