"""Joins the short segments that decoding uses into longer ones, which keep only the quietest cuts."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from kaldilat.pipelines.recognize.segments import AudioSegment

MIN_SECONDS = 8
MAX_SECONDS = 20
# The level of a cut is taken from this much on either side.
CUT_SECONDS = 0.15


def join_segments(segments: Iterable[AudioSegment], sample_rate: int) -> Iterator[AudioSegment]:
    """Segments with digital silence between them stay apart."""
    pending: list[AudioSegment] = []
    for segment in segments:
        if pending and not math.isclose(pending[-1].end, segment.start, abs_tol=0.5 / sample_rate):
            yield _concatenate_segments(pending)
            pending = []
        pending.append(segment)
        while len(pending) > 1 and pending[-1].end - pending[0].start > MAX_SECONDS:
            width = round(CUT_SECONDS * sample_rate)
            *_, count = min(
                (
                    pending[index].start - pending[0].start < MIN_SECONDS,
                    float(pending[index - 1].data[-width:].var() + pending[index].data[:width].var()),
                    index,
                )
                for index in range(1, len(pending))
            )
            yield _concatenate_segments(pending[:count])
            pending = pending[count:]
    if pending:
        yield _concatenate_segments(pending)


def _concatenate_segments(segments: Sequence[AudioSegment]) -> AudioSegment:
    return AudioSegment(segments[0].start, segments[-1].end, np.concatenate([data for *_, data in segments]))
