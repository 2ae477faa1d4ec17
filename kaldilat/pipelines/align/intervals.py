"""The result of aligning one segment."""

import enum
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaldilat.graph.transcript import NO_TOKEN

type Floats = NDArray[np.float32]


class Kind(enum.Enum):
    WORD = enum.auto()
    PAUSE = enum.auto()
    UNTRANSCRIBED = enum.auto()
    SKIP = enum.auto()  # an edit that is too short to be speech


class Interval(NamedTuple):
    """The frames `first:end`. Only a word has a `token_index`, which is into the whole transcript.

    `deficit` is the mean distance of its scores below the best pdf's, where 1 is that of the filler phone.
    """

    kind: Kind
    first: int
    end: int
    token_index: int = NO_TOKEN
    deficit: float = 0


class SegmentAlignment(NamedTuple):
    """The `intervals` cover all frames. The arrays have an element for each frame."""

    intervals: list[Interval]
    transition_ids: NDArray[np.int32]
    log_likes: Floats

    @property
    def words(self) -> list[Interval]:
        return [interval for interval in self.intervals if interval.kind is Kind.WORD]

    def count_frames(self, kind: Kind) -> int:
        return sum(interval.end - interval.first for interval in self.intervals if interval.kind is kind)

    def with_deficits(self, best_scores: Floats, filler_penalty: float) -> SegmentAlignment:
        deficits = (best_scores - self.log_likes) / np.float32(filler_penalty)
        return self._replace(
            intervals=[
                interval._replace(deficit=float(deficits[interval.first : interval.end].mean()))
                for interval in self.intervals
            ]
        )

    def replace_ranges(self, replacements: Sequence[tuple[int, SegmentAlignment]]) -> SegmentAlignment:
        """Each replacement has its first frame, and covers whole intervals. A token keeps its deficit."""
        deficits = {interval.token_index: interval.deficit for interval in self.intervals}
        transition_ids, log_likes = self.transition_ids.copy(), self.log_likes.copy()
        is_replaced, intervals = np.zeros(len(log_likes), bool), []
        for offset, replacement in replacements:
            frames = slice(offset, offset + len(replacement.log_likes))
            transition_ids[frames], log_likes[frames] = replacement.transition_ids, replacement.log_likes
            is_replaced[frames] = True
            intervals += [
                Interval(kind, offset + first, offset + end, index, deficits.get(index, 0))
                for kind, first, end, index, _ in replacement.intervals
            ]
        intervals += [interval for interval in self.intervals if not is_replaced[interval.first]]
        return SegmentAlignment(
            sorted(intervals, key=lambda interval: interval.first), transition_ids, log_likes
        )
