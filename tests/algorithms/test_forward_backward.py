import math

import pytest

from kaldilat.algorithms.probabilities.forward_backward import ForwardBackward
from kaldilat.core.convert import to_non_compact
from kaldilat.core.errors import LatticeError
from kaldilat.core.lattice import Lattice
from kaldilat.core.topology import top_sort
from tests.support.lattices import SEEDS, list_all_paths, make_random_lattice, parse_lattice


def test_total_ignores_a_dead_end():
    total = ForwardBackward(parse_lattice("0 1 1 1,0,; 0 1 2 0,1,; 0 2 3 5,0,; 1 2,0,")).total
    assert total == pytest.approx(math.log(2) - 3)


def test_total_sums_all_paths():
    for seed in SEEDS:
        source = make_random_lattice(seed)
        expected = sum(math.exp(-path.cost) for path in list_all_paths(source))
        for form in (source, to_non_compact(source)):
            assert math.exp(ForwardBackward(top_sort(form)).total) == pytest.approx(expected)


def test_empty_and_unsorted_lattices():
    assert ForwardBackward(Lattice()).total == -math.inf
    with pytest.raises(LatticeError, match="sorted"):
        ForwardBackward(parse_lattice("1 0 1; 0"))
