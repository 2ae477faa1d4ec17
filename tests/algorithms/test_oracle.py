import random

import pytest

from kaldilat.algorithms.oracle.path import find_oracle_path, find_path_with_words
from kaldilat.algorithms.scoring.edit_distance import count_edits
from kaldilat.core.errors import CycleError
from kaldilat.core.lattice import Lattice
from tests.support.lattices import SEEDS, list_all_paths, make_random_lattice, parse_lattice


def test_costs_do_not_choose_the_words():
    source = parse_lattice("0 1 1 0,0,1; 0 1 2 9,9,2; 1 2 3 0,0,3; 2")
    assert find_oracle_path(source, [2, 3]) == ([2, 3], [2, 3], (0, 0, 0))
    assert find_oracle_path(source, [2, 4, 4]) == ([2, 3], [2, 4, 4], (0, 1, 1))
    assert find_oracle_path(source, []) == ([1, 3], [], (2, 0, 0))
    assert find_oracle_path(source, [7, 2], wildcards=[3, 7]) == ([2], [2], (0, 0, 0))


def test_lattices_without_a_path():
    assert find_oracle_path(Lattice(), [1]) is None
    assert find_oracle_path(parse_lattice("0 1 1"), [1]) is None
    with pytest.raises(CycleError):
        find_oracle_path(parse_lattice("0 0 1; 0"), [1])


@pytest.mark.parametrize("max_cells", [1 << 20, 0], ids=["full", "striped"])
@pytest.mark.parametrize("wildcards", [(), (2,)])
def test_matches_brute_force(max_cells, wildcards):
    for seed in SEEDS:
        source = make_random_lattice(seed)
        rng = random.Random(seed)
        hypotheses = {
            path: [word for word in path.words if word not in wildcards] for path in list_all_paths(source)
        }
        for length in (0, 1, 3, 5, 12):
            actual = find_oracle_path(source, rng.choices(range(5), k=length), wildcards, max_cells)
            if not hypotheses:
                assert actual is None
                continue
            min_errors = min(sum(count_edits(actual.reference, words)) for words in hypotheses.values())
            assert sum(actual.edits) == sum(count_edits(actual.reference, actual.words)) == min_errors
            (path,) = list_all_paths(find_path_with_words(source, actual.words, wildcards))
            assert hypotheses[path] == actual.words
            assert path.cost == min(
                other.cost for other, words in hypotheses.items() if words == actual.words
            )


def test_a_long_lattice_with_epsilons_everywhere():
    length = 20_000
    arcs = (f"{state} {state + 1} {word}" for state in range(length) for word in (0, 1 + state % 997))
    reference = [5000 if index % 100 == 50 else 1 + index % 997 for index in range(length)]
    assert (
        sum(find_oracle_path(parse_lattice(f"{';'.join(arcs)}; {length}"), reference).edits) == length // 100
    )
