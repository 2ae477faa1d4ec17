"""Compares kaldilat's output file, `actual`, with Kaldi's, `expected`. Lattice archives must be binary."""

import filecmp
import itertools
import math
import struct
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from egs.benchmark.archives import Lattice, read_lattices
from egs.benchmark.fingerprint import compute_fingerprint
from egs.benchmark.row import Agreement

Comparison = Callable[[Path, Path], Agreement]

SIZE_TOLERANCE = 0.05
DEPTH_TOLERANCE = 0.2


def count_matches[T](actual: Iterable[T], expected: Iterable[T], match: Callable[[T, T], bool]) -> Agreement:
    """An entry that only one side has is a mismatch."""
    matches = [
        left is not None and right is not None and match(left, right)
        for left, right in itertools.zip_longest(actual, expected)
    ]
    return Agreement(sum(matches), len(matches))


def compare_bytes(actual: Path, expected: Path) -> Agreement:
    return Agreement(int(filecmp.cmp(actual, expected, shallow=False)), int(expected.stat().st_size > 0))


def make_numeric_comparison(tolerance: float) -> Comparison:
    """Requires equal text fields, except that numbers may differ by `tolerance`, absolute or relative."""

    def is_same_field(left: bytes, right: bytes) -> bool:
        try:
            return left == right or math.isclose(
                float(left), float(right), rel_tol=tolerance, abs_tol=tolerance
            )
        except ValueError:
            return False

    def is_same_line(left: bytes, right: bytes) -> bool:
        left_fields, right_fields = left.split(), right.split()
        return len(left_fields) == len(right_fields) and all(
            map(is_same_field, left_fields, right_fields, strict=True)
        )

    return lambda actual, expected: count_matches(
        actual.read_bytes().splitlines(), expected.read_bytes().splitlines(), is_same_line
    )


def make_lattice_comparison(match: Callable[[Lattice, Lattice], bool]) -> Comparison:
    return lambda actual, expected: count_matches(
        read_lattices(actual),
        read_lattices(expected),
        lambda left, right: left == right or (left[0] == right[0] and match(left[1], right[1])),
    )


def compare_lattices(actual: Path, expected: Path) -> Agreement:
    """Requires the same paths, costs and alignments, in an archive whose size is within 5%."""
    agreement = compare_paths(actual, expected)
    is_similar_size = (
        abs(actual.stat().st_size - expected.stat().st_size) <= SIZE_TOLERANCE * expected.stat().st_size
    )
    return agreement if is_similar_size else Agreement(0, agreement.total)


compare_paths = make_lattice_comparison(
    lambda left, right: compute_fingerprint(left).matches(compute_fingerprint(right))
)


def make_nbest_comparison(acoustic_scale: float) -> Comparison:
    """Requires n-best entries with the same path or cost: the order of ties is not defined."""

    def match(left: Lattice, right: Lattice) -> bool:
        first, second = compute_fingerprint(left), compute_fingerprint(right)
        costs = [sums.mean_graph + acoustic_scale * sums.mean_acoustic for sums in (first, second)]
        return first.matches(second) or (first.words != second.words and abs(costs[0] - costs[1]) < 0.002)

    return make_lattice_comparison(match)


def make_pruning_comparison(acoustic_scale: float) -> Comparison:
    """Requires best paths that cost no more than Kaldi's, and a total depth within 20% of Kaldi's."""

    def compute_best_cost(lattice: Lattice) -> float:
        states = [
            [arc._replace(acoustic=acoustic_scale * arc.acoustic) for arc in arcs] for arcs in lattice.states
        ]
        return compute_fingerprint(Lattice(lattice.start, states, lattice.num_bytes)).lowest_cost

    def count_id_bytes(path: Path) -> int:
        return sum(
            len(arc.ids) for _, lattice in read_lattices(path) for arcs in lattice.states for arc in arcs
        )

    def compare(actual: Path, expected: Path) -> Agreement:
        agreement = make_lattice_comparison(
            lambda left, right: compute_best_cost(left) < compute_best_cost(right) + 0.002
        )(actual, expected)
        is_similar_size = abs(count_id_bytes(actual) / count_id_bytes(expected) - 1) <= DEPTH_TOLERANCE
        return agreement if is_similar_size else Agreement(0, agreement.total)

    return compare


def compare_matrices(actual: Path, expected: Path) -> Agreement:
    """Requires binary float matrices that are equal to float32 rounding."""

    def read(path: Path) -> Iterator[tuple[bytes, np.ndarray]]:
        with path.open("rb") as file:
            while key := b"".join(iter(lambda: file.read(1).strip(b" "), b"")):
                rows, columns = struct.unpack("<6xixi", file.read(15))
                yield key, np.fromfile(file, np.float32, rows * columns).reshape(rows, columns)

    return count_matches(
        read(actual),
        read(expected),
        lambda left, right: left[0] == right[0] and np.allclose(left[1], right[1], 1e-4, 1e-3),
    )
