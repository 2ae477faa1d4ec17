"""Divides a long transcript among the segments of its recording, by the words recognized in them."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

# An anchor is a word of a run of this many that the recognized words and the transcript have in common.
ANCHOR_LENGTH = 3
# A run is matched with only this many of its occurrences, which keeps a repetitive text linear in time.
MAX_OCCURRENCES = 64
# Untranscribed speech matches single runs by chance, so a match needs a cluster of this many.
MIN_CLUSTER_MATCHES = 4
# The matches of a cluster are at most this many words apart, in the transcript and in the recognized words.
MAX_CLUSTER_GAP = 8


class Anchor(NamedTuple):
    word_index: int
    segment_index: int


class _Match(NamedTuple):
    """A run's start in the transcript and in the recognized words, and the match before it in a chain."""

    position: int
    recognized_position: int
    previous: _Match | None


def find_anchors(words: Sequence[int], recognized: Sequence[Sequence[int]]) -> list[Anchor]:
    """Returns the anchors of the longest chain of runs that is in order in both `words` and `recognized`.

    `recognized` has the words of each segment. The method is that of Hunt and Szymanski (1977).
    """
    positions_by_run: dict[tuple[int, ...], list[int]] = {}
    for position, run in enumerate(_list_runs(words)):
        positions_by_run.setdefault(run, []).append(position)
    hypothesis = list(itertools.chain.from_iterable(recognized))
    # For each length, the chain of that many matches that ends earliest in the transcript.
    chains: list[_Match] = []
    chain_ends: list[int] = []
    for recognized_position, run in enumerate(_list_runs(hypothesis)):
        positions = positions_by_run.get(run, [])
        if len(positions) > MAX_OCCURRENCES:
            middle = bisect.bisect(positions, recognized_position * len(words) // len(hypothesis))
            positions = positions[max(middle - MAX_OCCURRENCES // 2, 0) :][:MAX_OCCURRENCES]
        for position in reversed(positions):
            length = bisect.bisect_left(chain_ends, position)
            if chain_ends[length : length + 1] != [position]:
                match = _Match(position, recognized_position, chains[length - 1] if length else None)
                chains[length : length + 1], chain_ends[length : length + 1] = [match], [position]
    segment_indexes = [index for index, segment in enumerate(recognized) for _ in segment]
    anchors: list[Anchor] = []
    min_matches = min(MIN_CLUSTER_MATCHES, len(words) // (2 * ANCHOR_LENGTH))
    for cluster in _split_chain(chains[-1] if chains else None):
        for position, recognized_position, _ in cluster if len(cluster) >= min_matches else ():
            for offset in reversed(range(ANCHOR_LENGTH)):
                anchor = Anchor(position + offset, segment_indexes[recognized_position + offset])
                if not anchors or (anchor[0] < anchors[-1][0] and anchor[1] <= anchors[-1][1]):
                    anchors.append(anchor)
    return anchors[::-1]


def _split_chain(match: _Match | None) -> Iterator[list[_Match]]:
    """Yields the clusters of the chain that ends with `match`, backward."""
    cluster = []
    while match:
        cluster.append(match)
        previous = match.previous
        if (
            not previous
            or max(
                match.position - previous.position, match.recognized_position - previous.recognized_position
            )
            > MAX_CLUSTER_GAP
        ):
            yield cluster
            cluster = []
        match = previous


def _list_runs(words: Sequence[int]) -> list[tuple[int, ...]]:
    return list(zip(*(words[offset:] for offset in range(ANCHOR_LENGTH)), strict=False))
