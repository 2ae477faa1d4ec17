import pytest

from kaldilat.core.convert import (
    merge_chains,
    move_final_ids_to_arcs,
    split_first_ids,
    to_compact,
    to_non_compact,
)
from kaldilat.core.errors import CycleError, LatticeError
from kaldilat.core.times import StateTimes
from kaldilat.core.topology import top_sort, trim
from tests.support.lattices import (
    SEEDS,
    format_lattice,
    list_all_paths,
    list_arcs,
    make_random_lattice,
    parse_lattice,
)


def test_expanding_puts_word_and_cost_on_the_first_arc():
    non_compact = to_non_compact(parse_lattice("0 1 7 1,2,3_4_5; 1 0.5,0,6"))
    assert format_lattice(non_compact) == "0 2 3 7 1,2; 1 4 6 0 0.5,0; 2 3 4 0; 3 1 5 0; 4"


def test_compacting_merges_chains_up_to_the_next_word():
    compact = to_compact(parse_lattice("0 1 3 7 1,2; 1 2 4 0 1,1; 2 3 5 8; 3 4 0 0 1,0; 4"))
    assert format_lattice(compact) == "0 1 7 2,3,3_4; 1 2 8 1,0,5; 2"


@pytest.mark.parametrize(
    "operation",
    [
        to_non_compact,
        lambda lattice: to_compact(to_non_compact(lattice)),
        split_first_ids,
        move_final_ids_to_arcs,
        merge_chains,
        trim,
        top_sort,
    ],
)
def test_paths_are_unchanged(operation):
    for seed in SEEDS:
        assert list_all_paths(operation(make_random_lattice(seed))) == list_all_paths(
            make_random_lattice(seed)
        )


def test_top_sort_orders_every_arc_by_state_id():
    for seed in SEEDS:
        arcs = list_arcs(top_sort(make_random_lattice(seed)))
        assert all(dest is None or dest > state for state in arcs for dest, _ in arcs[state])


@pytest.mark.parametrize("text", ["0 0 1; 0", "0 1 1; 1 2 1; 2 1 1; 2", "0; 1 2 1; 2 1 1"])
def test_sorting_reports_a_cycle(text):
    with pytest.raises(CycleError):
        top_sort(parse_lattice(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0 1 1; 0 2 2; 3 2 3; 2", "0 1 2; 1"),
        ("0 2 1; 2 0 2; 2 1 3; 1 1 4; 2", "0 1 1; 1 0 2; 1"),
        ("0 1 1", ""),
    ],
)
def test_trim_keeps_only_accessible_and_coaccessible_states(text, expected):
    assert format_lattice(trim(parse_lattice(text))) == expected


def test_a_long_chain_needs_no_recursion():
    length = 300_000
    chain = parse_lattice(
        "\n".join([*(f"{state + 1} {state} 5 0" for state in reversed(range(length))), "0"])
    )
    assert StateTimes(top_sort(trim(chain))).num_frames == length
    assert to_compact(chain).num_arcs == 1


def test_state_times_count_transition_ids():
    times = StateTimes(parse_lattice("0 1 1 0,0,1_2; 0 2 2 0,0,1_2_3; 1 2 0 0,0,4; 2 0,0,5"))
    assert (times.to_list(), times.num_frames, times.num_ids) == ([0, 2, 3], 4, 7)


def test_state_times_reject_paths_of_unequal_length():
    with pytest.raises(LatticeError, match="1 and 2 frames"):
        StateTimes(parse_lattice("0 1 1 0,0,1; 0 1 2 0,0,1_2; 1"))
