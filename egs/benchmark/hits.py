"""Compares keyword hits, and the indexes that hold them. The order of hits is not defined."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from egs.benchmark.compare import count_matches
from egs.benchmark.row import Agreement

# Each arc's cost is rounded to 1/1024 on both sides.
TOLERANCE = 0.005
ARC = struct.Struct("<iifffi")
Hits = dict[tuple, list[float]]


def compare_hits(actual: Path, expected: Path) -> Agreement:
    """Compares text results or stats: utterances, times and labels exactly, and scores to rounding."""

    def read(path: Path) -> Hits:
        hits = defaultdict(list)
        for fields in map(bytes.split, path.read_bytes().splitlines()):
            hits[*fields[:4], *fields[5:]].append(float(fields[4]))
        return hits

    return _compare_scores(read(actual), read(expected))


def compare_indexes(actual: Path, expected: Path) -> Agreement:
    """Compares the hits of binary indexes for all terms of one or two words, and for some longer ones."""
    return _compare_scores(_read_index_hits(actual), _read_index_hits(expected))


def _compare_scores(actual: Hits, expected: Hits) -> Agreement:
    parts = [
        count_matches(
            sorted(actual[key]), sorted(expected[key]), lambda left, right: abs(left - right) <= TOLERANCE
        )
        for key in actual.keys() | expected.keys()
    ]
    return Agreement(sum(part.same for part in parts), sum(part.total for part in parts))


def _read_index_hits(path: Path) -> Hits:
    hits = defaultdict(list)
    for start, states in _read_indexes(path.read_bytes()):
        pending = [(start, (), 0.0, 0.0, 0.0)] if states else []
        while pending:
            state, words, cost, begin, end = pending.pop()
            arcs = list(ARC.iter_unpack(states[state]))
            sampled = min((arc[0] for arc in arcs if not arc[1]), default=0)
            for word, utterance, arc_cost, arc_begin, arc_end, dest in arcs:
                weight = cost + arc_cost, begin + arc_begin, end + arc_end
                if utterance:
                    hits[words, utterance, *weight[1:]].append(weight[0])
                elif len(words) < 2 or (word == sampled and word % 4 == 0):
                    pending.append((dest, (*words, word) if word else words, *weight))
    return hits


def _read_indexes(data: bytes) -> Iterator[tuple[int, list[memoryview]]]:
    """Yields each entry's start, and the bytes of each state's arcs."""
    view, position = memoryview(data), 0
    while position < len(data):
        position = data.index(b" ", position) + 1
        *_, start, num_states, _ = struct.unpack_from(header := "<ii6si32siiQqqq", data, position)
        position += struct.calcsize(header)
        states = []
        for _ in range(num_states):
            size = ARC.size * struct.unpack_from("<q", data, position + 12)[0]
            states.append(view[position + 20 : position + 20 + size])
            position += 20 + size
        yield start, states
