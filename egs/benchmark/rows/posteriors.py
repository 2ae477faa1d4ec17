"""Posteriors and sequence training."""

import itertools
import struct
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from egs.benchmark.compare import compare_lattices, count_matches
from egs.benchmark.row import Agreement, Row

TOLERANCE = 2e-5
# Kaldi adds each arc's two costs in float32 for its sums over compact lattices, but not for the arc itself.
ARC_TOLERANCE = 2e-4
TRAINING = "--silence-phones=$(cat silence.csl) final.mdl"

Weights = dict[tuple, float]


def read_posteriors(path: Path) -> Iterator[tuple[tuple, Weights]]:
    """Yields each key and frame count of a binary archive, with the weights by frame and id."""
    data, position = path.read_bytes(), 0
    while position < len(data):
        space = data.index(b" ", position)
        key, (num_frames,) = data[position:space], struct.unpack_from("<xi", data, space + 3)
        position = space + 8
        weights: Weights = {}
        for frame in range(num_frames):
            end = position + 5 + 10 * struct.unpack_from("<xi", data, position)[0]
            weights |= {
                (frame, id): weight for id, weight in struct.iter_unpack("<xixf", data[position + 5 : end])
            }
            position = end
        yield (key, num_frames), weights


def read_arcs(path: Path) -> Iterator[tuple[bytes, Weights]]:
    """Yields each key of `lattice-arc-post`, with the posteriors summed by all other fields."""
    rows = (line.split(b"\t") for line in path.read_bytes().splitlines())
    for key, arcs in itertools.groupby(rows, lambda fields: fields[0]):
        weights: Weights = defaultdict(float)
        for fields in arcs:
            weights[(*fields[:3], *fields[4:])] += float(fields[3])
        yield key, weights


def _is_close(actual: tuple[object, Weights], expected: tuple[object, Weights], tolerance: float) -> bool:
    """A weight that is missing is zero: rounding decides whether the tiniest are written."""
    keys = actual[1].keys() | expected[1].keys()
    differences = (abs(actual[1].get(key, 0) - expected[1].get(key, 0)) for key in keys)
    return actual[0] == expected[0] and all(difference <= tolerance for difference in differences)


def compare_posteriors(actual: Path, expected: Path) -> Agreement:
    return count_matches(
        read_posteriors(actual), read_posteriors(expected), lambda *pair: _is_close(*pair, TOLERANCE)
    )


def compare_arc_posteriors(actual: Path, expected: Path) -> Agreement:
    return count_matches(
        read_arcs(actual), read_arcs(expected), lambda *pair: _is_close(*pair, ARC_TOLERANCE)
    )


INPUTS = {"numerator.ali": "lattice-best-path --acoustic-scale=0.2 ark:lat.ark ark:/dev/null ark:{out}"}

ROWS = [
    Row("lattice-to-post --acoustic-scale=0.0714 ark:lat.ark ark:{out}", compare_posteriors),
    Row(
        "lattice-to-post --acoustic-scale=0.0714 ark:raw.ark ark:{out}",
        compare_posteriors,
        variant="non-compact",
    ),
    Row("lattice-arc-post --acoustic-scale=0.0714 ark:lat.ark {out}", compare_arc_posteriors),
    Row(
        "lattice-arc-post --acoustic-scale=0.0714 --print-alignment final.mdl ark:lat.ark {out}",
        compare_arc_posteriors,
        variant="alignments and phones",
    ),
    Row(
        f"lattice-to-mpe-post --acoustic-scale=0.0714 {TRAINING} ark:numerator.ali ark:lat.ark ark:{{out}}",
        compare_posteriors,
    ),
    Row(
        f"lattice-to-smbr-post --acoustic-scale=0.0714 --one-silence-class {TRAINING} "
        "ark:numerator.ali ark:lat.ark ark:{out}",
        compare_posteriors,
    ),
    Row(
        f"lattice-boost-ali --max-silence=0.3 {TRAINING} ark:lat.ark ark:numerator.ali ark:{{out}}",
        compare_lattices,
    ),
]
