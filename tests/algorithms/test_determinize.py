import math

import pytest

from kaldilat.algorithms.determinize.pruned import DeterminizeLimits, determinize
from kaldilat.algorithms.editing.frame_scores import restore_frame_scores
from kaldilat.core.convert import to_non_compact
from kaldilat.core.errors import CycleError
from tests.support.lattices import (
    SEEDS,
    format_lattice,
    list_all_paths,
    list_arcs,
    list_best_paths,
    make_exponential_lattice,
    make_random_lattice,
    parse_lattice,
)


def test_keeps_the_lowest_cost_alignment():
    result = determinize(parse_lattice("0 1 7 1,1,1_2; 0 2 7 1,0,1_3; 1 3 8 0,0,4; 2 3 8 0,0,5; 3")).lattice
    assert format_lattice(result) == "0 1 7 1,0,1; 1 2 8 0,0,3_5; 2"


@pytest.mark.parametrize("convert", [lambda source: source, to_non_compact])
def test_matches_brute_force(convert):
    for seed in SEEDS:
        result = determinize(convert(make_random_lattice(seed)), limits=DeterminizeLimits(delta=0)).lattice
        expected = list_best_paths(make_random_lattice(seed))
        assert [(path.words, path.cost) for path in list_all_paths(result)] == [
            (p.words, p.cost) for p in expected
        ]
        for steps in list_arcs(result).values():
            words = [step.words for dest, step in steps if dest is not None]
            assert () not in words
            assert len(set(words)) == len(words)


def test_breaks_ties_as_kaldi_does():
    for seed in SEEDS:
        original = make_random_lattice(seed, timed=True)
        result = determinize(original, limits=DeterminizeLimits(delta=-1)).lattice
        assert list_all_paths(result) == list_best_paths(original)


@pytest.mark.parametrize("beam", [0, 1])
def test_keeps_every_word_sequence_in_the_beam(beam):
    for seed in SEEDS:
        costs = {path.words: path.cost for path in list_best_paths(make_random_lattice(seed))}
        kept = {
            path.words: path.cost
            for path in list_all_paths(determinize(make_random_lattice(seed), beam).lattice)
        }
        cutoff = min(costs.values(), default=0) + beam
        assert {item for item in costs.items() if item[1] <= cutoff} <= kept.items() <= costs.items()


@pytest.mark.parametrize("limit", [{"max_mem": 1}, {"max_mem": 20_000}, {"max_states": 1}, {"max_arcs": 1}])
@pytest.mark.parametrize("beam", [10, math.inf])
def test_a_limit_narrows_the_beam_and_keeps_the_best_path(limit, beam):
    result = determinize(make_exponential_lattice(30), beam, DeterminizeLimits(**limit))
    assert result.beam < beam
    assert 61 <= result.lattice.num_states < 1000


def test_refuses_cycles_and_passes_empty_lattices():
    assert determinize(parse_lattice("0 1 1")).lattice.num_states == 0
    with pytest.raises(CycleError):
        determinize(parse_lattice("0 0 1; 0"))


def test_frame_scores_return_to_their_frames():
    original = parse_lattice("0 1 4 7 1,2; 1 2 5 0 0,3; 2 1,0")
    restored = restore_frame_scores(determinize(original).lattice, original)
    assert format_lattice(restored) == "0 1 4 7 1,2; 1 2 5 0 0,3; 2 1,0"
