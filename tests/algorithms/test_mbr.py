import itertools
import math
import random

import pytest

from kaldilat.algorithms.mbr.decode import decode_mbr
from kaldilat.algorithms.paths.margin import compute_sentence_margin
from kaldilat.core.errors import CycleError, LatticeError
from tests.support.lattices import SEEDS, list_all_paths, make_random_lattice, parse_lattice

LATTICES = [source for seed in SEEDS if list_all_paths(source := make_random_lattice(seed, timed=True))]


def compute_edit_distance(first, second):
    row = list(range(len(second) + 1))
    for word in first:
        above, row = row, [row[0] + 1]
        for index, other in enumerate(second):
            row.append(min(above[index] + (word != other), above[index + 1] + 1, row[-1] + 1))
    return row[-1]


def make_long_lattice(length):
    rng = random.Random(1)
    arcs = [
        f"{state} {state + step} {rng.randint(0, 200)} {rng.random() * 3 + step},0,{'_'.join('1' * step)}"
        for state in range(length)
        for step in (1, 1, 2)
        if state + step <= length
    ]
    return parse_lattice(";".join([*arcs, str(length)]))


def test_consensus_beats_the_best_path():
    arcs = [
        f"0 {end} {first} {-math.log(probability)},0,1_1; {end} 4 {second} 0,0,1"
        for end, first, second, probability in [(1, 1, 2, 0.4), (2, 3, 4, 0.35), (3, 3, 5, 0.25)]
    ]
    source = parse_lattice(";".join([*arcs, "4"]))
    decoding = decode_mbr(source)
    assert decoding.words == [3, 2]
    assert decoding.confidences == pytest.approx([0.6, 0.4], abs=1e-6)
    assert decoding.times == [pytest.approx((0, 2)), pytest.approx((2, 3))]
    assert decoding.risk == pytest.approx(1)
    assert [[word for word, _ in bin] for bin in decoding.sausage.to_list()] == [
        [0],
        [3, 1],
        [0],
        [2, 4, 5],
        [0],
    ]
    assert decode_mbr(source, improve=False).words == [1, 2]
    assert decode_mbr(source, [3, 9], improve=False).confidences == pytest.approx([0.6, 0], abs=1e-6)


def test_risk_bounds_the_expected_errors_and_bins_are_distributions():
    for source in LATTICES:
        decoding, paths = decode_mbr(source), list_all_paths(source)
        total = sum(math.exp(-path.cost) for path in paths)
        expected = (
            sum(math.exp(-path.cost) * compute_edit_distance(path.words, decoding.words) for path in paths)
            / total
        )
        assert expected - 1e-4 <= decoding.risk <= decode_mbr(source, improve=False).risk + 1e-4
        for bin in decoding.sausage.to_list():
            assert sum(probability for _, probability in bin) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("keep_empty_bins", [False, True])
def test_words_never_overlap(keep_empty_bins):
    for source in [*LATTICES, make_long_lattice(300)]:
        bounds = [time for pair in decode_mbr(source, keep_empty_bins=keep_empty_bins).times for time in pair]
        assert all(before <= after + 1e-4 for before, after in itertools.pairwise(bounds))


@pytest.mark.parametrize("edit", ["none", "gap", "extra", "unrelated"])
def test_banded_table_matches_the_full_table(edit):
    source = make_long_lattice(600)
    words = decode_mbr(source, improve=False).words
    start = {
        "none": words,
        "gap": words[:100] + words[200:],
        "extra": words[:100] + [999] * 100 + words[100:],
        "unrelated": [999] * 300,
    }[edit]
    full, banded = (
        decode_mbr(source, start, improve=edit == "none", exact_cells=cells) for cells in (10**9, 0)
    )
    assert banded.words == full.words
    assert banded.risk == pytest.approx(full.risk, rel=1e-6)
    assert banded.confidences == pytest.approx(full.confidences, abs=1e-6)


def test_banding_handles_an_hour_of_speech():
    """The full table would take 4 GB."""
    decoding = decode_mbr(make_long_lattice(20_000), improve=False)
    assert len(decoding.words) > 10_000
    assert decoding.times[-1][1] == pytest.approx(20_000, abs=3)


@pytest.mark.parametrize("text", ["", "0 1 7"])
def test_no_complete_path_gives_no_words(text):
    assert decode_mbr(parse_lattice(text)).words == []


def test_unusable_lattices_are_refused():
    with pytest.raises(LatticeError, match="too large"):
        decode_mbr(parse_lattice("0 1 7 3e38,3e38,; 1"))
    with pytest.raises(CycleError):
        decode_mbr(parse_lattice("0 0 7; 0"))


def test_margin_is_the_gap_between_the_two_best_sentences():
    for source in LATTICES:
        costs = {}
        for path in list_all_paths(source):
            costs[path.words] = min(path.cost, costs.get(path.words, math.inf))
        best, second, *_ = [*sorted(costs.values()), math.inf]
        assert compute_sentence_margin(source) == second - best
    assert compute_sentence_margin(parse_lattice("0 0 7 2,0,; 0 0 0 1,0,; 0")) == 2
