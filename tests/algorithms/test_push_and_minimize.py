import pytest

from kaldilat.algorithms.combining.union import union
from kaldilat.algorithms.determinize.pruned import determinize
from kaldilat.algorithms.editing.minimize import minimize, push_and_minimize
from kaldilat.algorithms.editing.push import push, push_strings, push_weights
from kaldilat.algorithms.paths.linear import Path
from kaldilat.algorithms.paths.nbest import compute_n_best
from kaldilat.core.convert import to_non_compact
from kaldilat.core.errors import CycleError
from kaldilat.core.lattice import Lattice
from kaldilat.core.topology import trim
from tests.support.lattices import (
    SEEDS,
    format_lattice,
    list_all_paths,
    list_arcs,
    make_random_lattice,
    parse_lattice,
)


def list_suffixes(lattice):
    """Returns, for each state of a sorted lattice, the (words, ids, cost) of its paths to a final state."""
    result = {None: [((), (), 0)]}
    for state, arcs in reversed(list_arcs(lattice).items()):
        result[state] = sorted(
            (arc.words + words, arc.ids + ids, arc.cost + cost)
            for dest, arc in arcs
            for words, ids, cost in result[dest]
        )
    del result[None]
    return result


def list_total_costs(lattice):
    return sorted((path.words, path.ids, path.cost) for path in list_all_paths(lattice))


def test_common_id_prefixes_move_to_the_incoming_arc():
    pushed = push_strings(parse_lattice("0 1 7 0,0,1; 1 2 8 0,0,2_3; 1 3 9 0,0,2; 2 0,0,4; 3 0,0,3_5"))
    assert format_lattice(pushed) == "0 1 7 0,0,1_2_3; 1 2 8 0,0,4; 1 3 9 0,0,5; 2; 3"


def test_costs_move_to_the_start():
    pushed = push_weights(parse_lattice("0 1 7 1,0,; 1 2 8 1,2,; 1 2 9 3,3,; 2 1,1,"))
    assert format_lattice(pushed) == "0 1 7 3,3,; 1 2 8; 1 2 9 2,1,; 2"


@pytest.mark.parametrize("operation", [push_strings, push_weights, push])
def test_pushing_keeps_every_path(operation):
    for seed in SEEDS:
        original = make_random_lattice(seed, num_ids=2)
        assert list_all_paths(operation(original)) == list_all_paths(original)
        assert list_all_paths(operation(to_non_compact(original))) == list_all_paths(original)


def test_pushed_states_have_zero_cost_and_no_common_prefix():
    for seed in SEEDS:
        pushed = push(trim(make_random_lattice(seed, num_ids=2)))
        for state, paths in list_suffixes(pushed).items():
            if state != pushed.start:
                assert min(cost for *_, cost in paths) == 0
                first_ids = {ids[:1] for _, ids, _ in paths}
                assert len(first_ids) > 1 or first_ids == {()}


def test_a_start_that_is_not_state_zero_keeps_its_costs():
    assert format_lattice(push(parse_lattice("1 2 7 1,2,3; 0 1 5; 2 1,1,4"))).startswith("1 2 7 2,3,3_4;")


def test_minimizing_keeps_every_path():
    for seed in SEEDS:
        original = make_random_lattice(seed, num_words=1, num_ids=1)
        assert (
            list_total_costs(minimize(original))
            == list_total_costs(push_and_minimize(original))
            == list_total_costs(original)
        )


def test_a_minimal_lattice_has_no_equivalent_states():
    num_merged = 0
    for seed in SEEDS:
        paths = list(compute_n_best(make_random_lattice(seed, num_ids=1, timed=True), 20))
        deterministic = determinize(union(paths)).lattice
        minimal = push_and_minimize(deterministic)
        assert len({tuple(paths) for paths in list_suffixes(minimal).values()}) == minimal.num_states
        num_merged += deterministic.num_states - minimal.num_states
    assert num_merged > 20


@pytest.mark.parametrize(("cost", "num_states"), [(1, 2), (1.0005, 2), (0.9995, 2), (1.002, 3)])
def test_nearly_equal_costs_merge(cost, num_states):
    assert minimize(parse_lattice(f"0 1 7; 0 2 8; 1 1,0,; 2 {cost},0,")).num_states == num_states


def test_a_long_path_needs_neither_recursion_nor_quadratic_space():
    length = 100_000
    chain = parse_lattice(
        "\n".join([*(f"{state} {state + 1} 1 0,0,{state + 1}" for state in range(length)), str(length)])
    )
    assert Path(push_and_minimize(chain)).alignment == list(range(1, length + 1))


@pytest.mark.parametrize("operation", [push_strings, push_weights, minimize])
def test_empty_lattices_are_accepted_and_cycles_are_rejected(operation):
    assert operation(Lattice()).num_states == 0
    with pytest.raises(CycleError):
        operation(parse_lattice("0 1 1; 1 0 2; 1"))
