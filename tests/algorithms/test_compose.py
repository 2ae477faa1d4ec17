import pytest

from kaldilat.algorithms.combining.compose import RightOperand, compose
from kaldilat.core.convert import split_first_ids
from kaldilat.core.errors import KaldilatError, LatticeError
from tests.support.lattices import (
    SEEDS,
    Path,
    format_lattice,
    list_all_paths,
    make_random_lattice,
    parse_fst,
    parse_lattice,
)

SENTENCE = "0 1 1 1,1,5_6; 1 2 2 1,1,7; 2"


@pytest.mark.parametrize("convert", [lambda lattice: lattice, split_first_ids])
def test_matches_brute_force_with_epsilons_on_both_sides(convert):
    num_paths = 0
    for seed in SEEDS:
        left, right = make_random_lattice(seed, num_words=2), make_random_lattice(seed + 1000, num_ids=2)
        right_paths = list_all_paths(right)
        expected = [
            Path(second.words, first.ids, first.graph + second.graph, first.acoustic + second.acoustic)
            for first in list_all_paths(left)
            for second in right_paths
            if first.words == second.ids
        ]
        assert list_all_paths(compose(convert(left), RightOperand(right))) == sorted(expected)
        num_paths += len(expected)
    assert num_paths > 100


def test_phi_arcs_back_off_and_supply_final_costs():
    model = parse_fst("0 1 1 1 0.5; 0 0 2 2 4; 0 8; 1 0 9 0 2; 1 1 3 3")
    assert format_lattice(compose(parse_lattice(SENTENCE), RightOperand(model, phi_label=9))) == (
        "0 1 1 1.5,1,5_6; 1 2 2 7,1,7; 2 8,0,"
    )
    assert (
        format_lattice(compose(parse_lattice("0 1 1; 1"), RightOperand(model, phi_label=9)))
        == "0 1 1 0.5,0,; 1 10,0,"
    )


def test_rho_arcs_output_unmatched_words():
    model = parse_fst("0 0 2 3 -1; 0 0 9 9 0.5; 0")
    assert format_lattice(compose(parse_lattice(SENTENCE), RightOperand(model, rho_label=9))) == (
        "0 1 1 1.5,1,5_6; 1 2 3 0,1,7; 2"
    )


@pytest.mark.parametrize(
    ("model", "cause"), [("0 1 9 0; 1 0 9 0; 0", "cycle"), ("0 1 9 0; 0 2 9 0; 1; 2", "more than one")]
)
def test_rejects_invalid_phi_arcs(model, cause):
    with pytest.raises(LatticeError, match=cause):
        compose(parse_lattice(SENTENCE), RightOperand(parse_fst(model), phi_label=9))


@pytest.mark.parametrize("labels", [(0, -1), (-1, 0), (8, 9)])
def test_rejects_invalid_phi_and_rho_labels(labels):
    with pytest.raises(KaldilatError):
        RightOperand(parse_fst("0"), *labels)
