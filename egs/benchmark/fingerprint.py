"""Sums over all paths of a lattice, which do not depend on how its states and arcs are laid out."""

import functools
import math
from typing import NamedTuple

from egs.benchmark.archives import Arc, Lattice

PRIME = 2**61 - 1
WORD_BASE = 1_000_003_777_777


class Fingerprint(NamedTuple):
    """The first three are exact: the number of paths, and the sums of their words' and ids' hashes."""

    num_paths: int
    words: int
    ids: int
    mean_graph: float
    mean_acoustic: float
    lowest_cost: float

    def matches(self, other: Fingerprint, *, alignments: bool = True) -> bool:
        exact = 3 if alignments else 2
        return self[:exact] == other[:exact] and all(map(is_close, self[3:], other[3:], strict=True))


NO_PATHS = Fingerprint(0, 0, 0, 0, 0, math.inf)


def is_close(actual: float, expected: float) -> bool:
    """Returns whether the costs are equal, up to float32 rounding and determinization's tolerance."""
    return math.isclose(actual, expected, rel_tol=2e-5, abs_tol=0.02)


def compute_fingerprint(lattice: Lattice) -> Fingerprint:
    sums = [NO_PATHS] * (len(lattice.states) + 1)
    if lattice.states:
        sums[lattice.start] = Fingerprint(1, 0, 0, 0, 0, 0)
    for state in lattice.compute_topological_order():
        if sums[state].num_paths:
            for arc in lattice.states[state]:
                sums[arc.dest] = _extend_and_add(sums[state], arc, sums[arc.dest])
    return sums[-1]


@functools.cache
def _compute_shift(num_bytes: int) -> int:
    return pow(256, num_bytes, PRIME)


def _extend_and_add(source: Fingerprint, arc: Arc, total: Fingerprint) -> Fingerprint:
    count, words, ids, graph, acoustic, lowest = source
    if arc.word:
        words = words * WORD_BASE + count * arc.word
    ids = ids * _compute_shift(len(arc.ids)) + count * (int.from_bytes(arc.ids) % PRIME)
    fraction = count / (count + total.num_paths)
    return Fingerprint(
        count + total.num_paths,
        (words + total.words) % PRIME,
        (ids + total.ids) % PRIME,
        total.mean_graph + fraction * (graph + arc.graph - total.mean_graph),
        total.mean_acoustic + fraction * (acoustic + arc.acoustic - total.mean_acoustic),
        min(total.lowest_cost, lowest + arc.graph + arc.acoustic),
    )
