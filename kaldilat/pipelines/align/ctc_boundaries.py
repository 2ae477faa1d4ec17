"""Derives word boundaries from the frames of a CTC model's tokens, which are brief and come late."""

import itertools
from collections.abc import Iterator

from kaldilat.pipelines.align.intervals import Interval, Kind

# These were tuned with wav2vec2. A word starts before its first token, and ends after its last.
LEAD_SECONDS = 0.02
LAG_SECONDS = 0.08
# A shorter gap between two words is no pause, and the first word gets this share of it.
MIN_PAUSE_SECONDS = 0.2
FIRST_WORD_SHARE = 0.35


def widen_words(intervals: list[Interval], frame_shift: float) -> list[Interval]:
    """Returns `intervals` with each pause shortened in favor of the words around it, or removed."""
    intervals = list(_merge_pauses(intervals))
    widened = list(intervals)
    for index, pause in enumerate(intervals):
        if pause.kind is not Kind.PAUSE:
            continue
        follows_word = index > 0
        precedes_word = index + 1 < len(intervals)
        first = min(pause.first + follows_word * round(LAG_SECONDS / frame_shift), pause.end)
        end = max(pause.end - precedes_word * round(LEAD_SECONDS / frame_shift), first)
        if follows_word and precedes_word and (pause.end - pause.first) * frame_shift < MIN_PAUSE_SECONDS:
            first = end = pause.first + round(FIRST_WORD_SHARE * (pause.end - pause.first))
        widened[index] = pause._replace(first=first, end=end)
        if follows_word:
            widened[index - 1] = widened[index - 1]._replace(end=first)
        if precedes_word:
            widened[index + 1] = widened[index + 1]._replace(first=end)
    return [interval for interval in widened if interval.end > interval.first]


def _merge_pauses(intervals: list[Interval]) -> Iterator[Interval]:
    """The frames of a skip count as a pause."""
    for is_pause, group in itertools.groupby(intervals, lambda item: item.kind in (Kind.PAUSE, Kind.SKIP)):
        run = list(group)
        yield from [Interval(Kind.PAUSE, run[0].first, run[-1].end)] if is_pause else run
