import math

import pytest

from kaldilat.algorithms.combining.difference import difference
from kaldilat.algorithms.combining.interpolate import interpolate_lattices
from kaldilat.algorithms.combining.systems import normalize_lattice
from kaldilat.algorithms.combining.union import union
from kaldilat.core.convert import to_non_compact
from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from tests.support.lattices import SEEDS, format_lattice, list_all_paths, make_random_lattice, parse_lattice


def make_lattice_pairs():
    return [
        (make_random_lattice(seed, num_words=2), make_random_lattice(seed + 1000, num_words=2))
        for seed in SEEDS
    ]


def test_a_union_has_the_paths_of_all_operands():
    assert union([]).num_states == 0
    for first, second in make_lattice_pairs():
        actual = union([Lattice(), first, to_non_compact(second), first])
        assert list_all_paths(actual) == sorted(2 * list_all_paths(first) + list_all_paths(second))


def test_a_cycle_through_the_start_does_not_lead_into_the_next_lattice():
    actual = union([parse_lattice("0 0 7; 0"), parse_lattice("0 1 8; 1")])
    assert format_lattice(actual) == "3 0 0; 3 1 0; 0 0 7; 0; 1 2 8; 2"


def test_interpolation_pairs_the_paths_with_equal_words():
    for first, second in make_lattice_pairs():
        expected = [
            path._replace(
                graph=0.75 * path.graph + 0.25 * other.graph,
                acoustic=0.75 * path.acoustic + 0.25 * other.acoustic,
            )
            for path in list_all_paths(first)
            for other in list_all_paths(second)
            if path.words == other.words
        ]
        assert list_all_paths(interpolate_lattices(first, second, 0.75)) == sorted(expected)


def test_a_difference_removes_the_second_operands_word_sequences():
    for first, second in [*make_lattice_pairs(), (make_random_lattice(0), Lattice())]:
        excluded = {path.words for path in list_all_paths(second)}
        expected = [path for path in list_all_paths(first) if path.words not in excluded]
        assert list_all_paths(difference(first, second)) == expected


def test_normalized_probabilities_sum_to_the_weight():
    for original in filter(list_all_paths, map(make_random_lattice, SEEDS)):
        total = sum(math.exp(-path.cost) for path in list_all_paths(normalize_lattice(original, 0.3)))
        assert total == pytest.approx(0.3, rel=1e-4)


@pytest.mark.parametrize(
    ("text", "weight"), [("", 1), ("0 1 7", 1), ("0 0 7; 0", 1), ("0", 0), ("0", math.nan)]
)
def test_normalization_rejects_invalid_lattices_and_weights(text, weight):
    with pytest.raises(KaldilatError):
        normalize_lattice(parse_lattice(text), weight)
