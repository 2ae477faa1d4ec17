import pytest

from kaldilat.algorithms.inspecting.depth import compute_depth, compute_depth_per_frame, limit_depth
from kaldilat.core.errors import LatticeError
from kaldilat.core.lattice import Lattice
from kaldilat.core.topology import trim
from tests.support.lattices import SEEDS, format_lattice, list_all_paths, make_random_lattice, parse_lattice

THREE_PATHS = "0 1 1 1,0,1_1; 0 1 2 2,0,2_2; 0 2 3 3,0,3_3_3; 1 2 4 0,0,4; 2 0,0,5"


def test_depth_of_a_small_lattice():
    assert compute_depth(parse_lattice(THREE_PATHS)) == (9, 4)
    assert compute_depth_per_frame(parse_lattice(THREE_PATHS)) == [3, 3, 2, 1]
    assert [path.words for path in list_all_paths(limit_depth(parse_lattice(THREE_PATHS), 2))] == [
        (1, 4),
        (2, 4),
    ]
    assert format_lattice(limit_depth(parse_lattice(THREE_PATHS), 3)) == THREE_PATHS


def test_dead_ends_may_extend_past_the_last_frame():
    lattice = parse_lattice("0 1 1 0,0,1; 0 2 2 0,0,2_2_2; 2 3 3 0,0,3; 4 1 4 0,0,4_4; 1")
    assert compute_depth_per_frame(lattice) == [2]
    assert format_lattice(limit_depth(lattice, 1)) == "0 1 1 0,0,1; 1"


@pytest.mark.parametrize("lattice", [Lattice(), parse_lattice("0 1 1 0,0,1")])
def test_no_complete_path(lattice):
    assert (compute_depth(lattice), compute_depth_per_frame(lattice), limit_depth(lattice, 1).num_states) == (
        (0, 0),
        [],
        0,
    )


def test_paths_of_unequal_length_are_rejected():
    with pytest.raises(LatticeError, match="do not give times"):
        compute_depth(parse_lattice("0 1 1 0,0,1; 0 1 2 0,0,1_1; 1"))


def test_depth_invariants_on_random_lattices():
    for seed in SEEDS:
        lattice = trim(make_random_lattice(seed, timed=True))
        depths = compute_depth_per_frame(lattice)
        assert compute_depth(lattice) == (sum(depths), len(depths))
        assert list_all_paths(limit_depth(lattice, max(depths, default=0))) == list_all_paths(lattice)
        assert set(list_all_paths(limit_depth(lattice, 2))) <= set(list_all_paths(lattice))
