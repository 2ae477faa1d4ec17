"""Computes the error rate of each cell of the grid, and the choice of the best."""

import re
from collections.abc import Callable
from itertools import filterfalse
from typing import NamedTuple

from kaldilat.algorithms.scoring.error_rate import ErrorRate
from kaldilat.core.errors import KaldilatError
from kaldilat.core.transcripts import Transcripts
from kaldilat.pipelines.score.grid import Cell, Grid
from kaldilat.pipelines.score.reading import parse_transcripts
from kaldilat.runtime.reporter import warn

# As in Kaldi, only ASCII white space separates words. These are the no-break and the ideographic space.
_OTHER_SPACES = re.compile("\u00a0|\u3000".encode())


class Scores(NamedTuple):
    """`reports` are each cell's lines of `compute-wer`, for the texts of `reference` and `hypotheses`."""

    grid: Grid
    reference: bytes
    hypotheses: Callable[[Cell], bytes]
    reports: dict[Cell, str]

    def get_percent(self, cell: Cell) -> float:
        """Returns the error rate of `cell`, rounded as in the report, since ties are decided on that."""
        return float(self.reports[cell].split(maxsplit=2)[1])

    @property
    def best(self) -> Cell:
        return min(self.reports, key=self.get_percent)


def score_grid(grid: Grid, reference: bytes, hypotheses: Callable[[Cell], bytes]) -> Scores:
    references = parse_transcripts(reference, "the reference")
    if space := _OTHER_SPACES.search(reference):
        line = reference.count(b"\n", 0, space.start()) + 1
        warn(f"line {line} of the reference holds the space {space[0].decode()!a}, which is not a separator")
    reports, num_missing = {}, 0
    for cell in grid.cells:
        rate = compute_error_rate(references, hypotheses(cell))
        reports[cell], num_missing = rate.format_report(), max(num_missing, rate.num_missing)
    if num_missing:
        warn(f"{num_missing} of {len(references)} utterances have no hypothesis, and are not scored")
    return Scores(grid, reference, hypotheses, reports)


def compute_error_rate(references: Transcripts, text: bytes) -> ErrorRate:
    """Returns the error rate of `text`, over the utterances that have a hypothesis."""
    hypotheses = parse_transcripts(text, "the filtered hypotheses", references)
    missing = set(references.find_missing_lines(hypotheses))
    rate = ErrorRate(references, hypotheses, filterfalse(missing.__contains__, range(len(references))))
    if rate.num_words == 0:
        cause = "has no words for" if rate.num_sentences else "shares no utterance with"
        raise KaldilatError(f"the reference {cause} the lattices; are they of another data directory?")
    return rate
