import pytest

from kaldilat.algorithms.paths.best_path import compute_best_path
from kaldilat.algorithms.paths.linear import Path
from kaldilat.algorithms.paths.nbest import compute_n_best, sample_paths
from kaldilat.algorithms.prune import prune
from kaldilat.core.errors import CycleError, LatticeError
from tests.support.lattices import SEEDS, format_lattice, list_all_paths, make_random_lattice, parse_lattice

DIAMOND = "0 1 1 1,1,5; 0 2 2 1,3,6; 1 3 3 1,0,7; 2 3 3 0,0,7_8; 3 0.5,0,9"
LOOP = "0 0 1 1,0,5; 0 1 2 0,0,6; 1"


def test_best_path_keeps_arcs_and_final_weight():
    path = compute_best_path(parse_lattice(DIAMOND))
    assert format_lattice(path) == "0 1 1 1,1,5; 1 2 3 1,0,7; 2 0.5,0,9"
    assert (Path(path).words, Path(path).alignment, Path(path).graph_cost) == ([1, 3], [5, 7, 9], 2.5)


def test_best_path_takes_the_first_of_equal_arcs():
    assert format_lattice(compute_best_path(parse_lattice("0 1 1 2,0,; 0 1 2 0,2,; 1"))) == "0 1 1 2,0,; 1"


def test_best_path_refuses_cycles_and_finds_nothing_without_a_final_state():
    assert compute_best_path(parse_lattice("0 1 1")).num_states == 0
    with pytest.raises(CycleError):
        compute_best_path(parse_lattice(LOOP))


@pytest.mark.parametrize("text", [DIAMOND, "0 1 1; 1 0 1", "0 1 1", ""])
def test_a_path_must_be_linear_and_complete(text):
    with pytest.raises(LatticeError, match="lattice-1best"):
        Path(parse_lattice(text))


def test_best_path_matches_brute_force():
    for seed in SEEDS:
        paths = list_all_paths(make_random_lattice(seed))
        best = list_all_paths(compute_best_path(make_random_lattice(seed)))
        assert [path.cost for path in best] == sorted(path.cost for path in paths)[:1]
        assert set(best) <= set(paths)


@pytest.mark.parametrize("beam", [0, 0.5, 2])
def test_prune_keeps_every_path_in_the_beam_and_only_their_arcs(beam):
    for seed in SEEDS:
        paths = list_all_paths(make_random_lattice(seed))
        pruned = prune(make_random_lattice(seed), beam)
        cutoff = min((path.cost for path in paths), default=0) + beam
        assert [path for path in paths if path.cost <= cutoff] == [
            path for path in list_all_paths(pruned) if path.cost <= cutoff
        ]
        if beam == 0:
            assert all(path.cost == cutoff for path in list_all_paths(pruned))


def test_prune_drops_the_branch_of_higher_cost():
    assert format_lattice(prune(parse_lattice(DIAMOND), 0.9)) == "0 1 1 1,1,5; 1 2 3 1,0,7; 2 0.5,0,9"


@pytest.mark.parametrize("n", [1, 3, 100_000])
def test_n_best_matches_brute_force(n):
    for seed in SEEDS:
        paths = list_all_paths(make_random_lattice(seed))
        actual = [
            path for entry in compute_n_best(make_random_lattice(seed), n) for path in list_all_paths(entry)
        ]
        assert [path.cost for path in actual] == sorted(path.cost for path in paths)[:n]
        assert sorted(actual) == paths if n >= len(paths) else set(actual) <= set(paths)


def test_n_best_traverses_cycles():
    assert [Path(entry).words for entry in compute_n_best(parse_lattice(LOOP), 3)] == [[2], [1, 2], [1, 1, 2]]


def test_n_best_refuses_a_negative_cycle():
    with pytest.raises(CycleError, match="negative"):
        compute_n_best(parse_lattice("0 1 1 1,0,; 1 0 1 -2,0,; 1"), 2)


def test_random_paths_are_paths_and_cover_the_choices():
    sampled = {list_all_paths(entry)[0] for entry in sample_paths(parse_lattice(DIAMOND), 40, 1)}
    assert sampled == {path._replace(graph=0, acoustic=0) for path in list_all_paths(parse_lattice(DIAMOND))}
