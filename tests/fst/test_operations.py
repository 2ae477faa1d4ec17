"""Each operation on FSTs: small cases checked by eye, and cyclic random ones against brute force."""

import itertools
import math
import random

import pytest

from kaldilat import KaldilatError, KaldilatWarning, LatticeError
from tests.support.fsts import (
    INPUTS,
    Relation,
    assert_equivalent,
    format_fst,
    make_fst,
    make_random_fst,
    sum_paths,
)

SEEDS = range(150)


def count_classes(relation):
    """Counts the classes of equivalent states, with Moore's algorithm."""
    states = {*relation.arcs, *relation.finals}
    classes = dict.fromkeys(states, 0)
    for _ in states:
        signatures = {
            state: (
                relation.finals.get(state),
                *sorted((*arc[:3], classes[arc[3]]) for arc in relation.arcs[state]),
            )
            for state in states
        }
        ids = {signature: index for index, signature in enumerate(set(signatures.values()))}
        classes = {state: ids[signatures[state]] for state in states}
    return len(set(classes.values()))


def unfold_states(fst, num_copies, seed):
    """Returns an equivalent FST in which each arc leads to a random copy of its destination."""
    rng, relation = random.Random(seed), Relation(fst)
    lines = []
    for state, copy in itertools.product(list(relation.arcs), range(num_copies)):
        for ilabel, olabel, cost, dest in relation.arcs[state]:
            dest_copy = dest * num_copies + rng.randrange(num_copies)
            lines.append(f"{state * num_copies + copy} {dest_copy} {ilabel} {olabel} {cost}")
    lines += [
        f"{state * num_copies + copy} {cost}"
        for state, cost in relation.finals.items()
        for copy in range(num_copies)
    ]
    return make_fst("; ".join(lines))


def test_composition_takes_left_epsilons_first_and_only_once():
    left, right = make_fst("0 1 1 0 0.5; 1 2 2 5; 2"), make_fst("0 1 0 7; 1 2 5 8 1; 2 2")
    assert format_fst(left.compose(right)) == "0 1 1 0 0.5; 1 2 0 7; 2 3 2 8 1; 3 2"


def test_composition_keeps_dead_ends_only_on_request():
    left, right = make_fst("0 1 1 1; 1 2 2 2; 2"), make_fst("0 1 1 1; 1 2 3 3; 2")
    assert left.compose(right).num_states == 0
    assert left.compose(right, connect=False).num_states == 2


def test_composition_has_one_path_for_each_pair_of_paths():
    for seed in SEEDS:
        left, right = make_random_fst(seed), make_random_fst(seed + 1000)
        first, second, composed = map(Relation, (left, right, left.compose(right)))
        for inputs in INPUTS[:15]:
            expected = [
                (outputs, cost + next_cost)
                for middle, cost in first.list_paths(inputs)
                for outputs, next_cost in second.list_paths(middle)
            ]
            assert sorted(composed.list_paths(inputs)) == sorted(expected), seed


def test_composition_finds_labels_in_the_table_of_a_state_with_many_arcs():
    rng = random.Random(0)
    labels = [rng.randrange(80) for _ in range(100)]
    left = make_fst("; ".join([*(f"0 1 {index + 1} {label}" for index, label in enumerate(labels)), "1"]))
    for label in range(1, 90):
        arcs = Relation(left.compose(make_fst(f"0 1 {label} 7; 1"))).arcs[0]
        assert [arc[0] for arc in arcs] == [index + 1 for index, other in enumerate(labels) if other == label]


@pytest.mark.parametrize(
    ("text", "use_log", "expected"),
    [
        ("0 1 1 1 1; 0 2 1 1 3; 1 3 2 2; 2 3 3 3; 3", False, "0 1 1 1 1; 1 2 2 2; 1 2 3 3 2; 2"),
        ("0 1 1 1 1; 0 1 1 1 1; 1", True, "0 1 1 1 0.306853; 1"),
        ("0 1 1 5; 0 2 1 6; 1 3 2 7; 2 3 3 0; 3", False, "0 1 1 0; 1 3 2 5; 1 2 3 6; 2; 3 2 0 7"),
        ("0 1 1 5; 0 2 1 6; 2 3 2 0; 1 0.5; 3", False, "0 1 1 0; 1 2 0 5 0.5; 1 3 2 6; 2; 3"),
        ("0 0 0 0 0.693147; 0 1 1 1; 1", False, "0 1 1 1; 1"),
    ],
    ids=["residual cost", "log sum", "delayed outputs", "delayed final output", "epsilon loop"],
)
def test_determinization_by_eye(text, use_log, expected):
    assert format_fst(make_fst(text).determinize(use_log=use_log)) == expected


def test_an_epsilon_cycle_sums_to_its_series_in_the_log_semiring():
    result = make_fst("0 0 0 0 0.693147; 0 1 1 1; 1").determinize(use_log=True, delta=1e-6)
    assert Relation(result).list_paths((1,)) == [((1,), pytest.approx(-math.log(2), abs=1e-4))]


@pytest.mark.parametrize("use_log", [False, True])
@pytest.mark.parametrize("is_acceptor", [False, True])
def test_determinization_is_equivalent_and_deterministic(use_log, is_acceptor):
    num_determinized = 0
    for seed in range(300):
        fst = make_random_fst(seed, num_states=4, is_acceptor=is_acceptor).connect()
        try:
            result = fst.determinize(use_log=use_log, max_states=300)
        except LatticeError as error:
            assert "max_states=300" in str(error) or (not is_acceptor and "not functional" in str(error))
            continue
        num_determinized += 1
        assert_equivalent(result, fst, use_log, tolerance=0.01)
        for arcs in Relation(result).arcs.values():
            assert len({arc[0] for arc in arcs}) == len(arcs)
            assert all(arc[0] or arc[1] for arc in arcs)
    assert num_determinized > 80


def test_a_transducer_is_rejected_as_not_functional_only_if_it_is():
    long_inputs = [inputs for length in range(8) for inputs in itertools.product((1, 2), repeat=length)]
    for seed in range(120):
        fst = make_random_fst(seed, num_states=3).connect()
        relation = Relation(fst)
        is_ambiguous = any(len(sum_paths(relation.list_paths(inputs), False)) > 1 for inputs in long_inputs)
        try:
            fst.determinize(max_states=300)
        except LatticeError as error:
            assert is_ambiguous or "not functional" not in str(error), seed
        else:
            assert not is_ambiguous, seed


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 1 1 5; 0 1 1 6; 1", "not functional: one input has both the output '5' and '6'"),
        ("0 0 0 1; 0", "not functional"),
        ("0 1 1 5; 0 2 1 6; 1 1 2 7; 2 2 2 7; 1 3 3 0; 2 3 4 0; 3", "more than 1000 outputs undecided"),
        ("0 1 1 1; 0 2 1 1; 1 1 2 2 1; 2 2 2 2 2; 1 3 3 3; 2 3 4 4; 3", "have different costs"),
        ("0 1 0 0 -1; 1 0 0 0; 0", "cycle of input epsilons"),
    ],
)
def test_what_cannot_be_determinized_is_an_error_with_its_cause(text, cause):
    with pytest.raises(LatticeError, match=cause):
        make_fst(text).determinize()


def test_an_acyclic_transducer_may_delay_any_number_of_outputs():
    length = 1200
    lines = [
        f"{2 * index + side} {2 * index + side + 2} 1 {side}" for index in range(length) for side in (1, 2)
    ]
    fst = make_fst(
        "; ".join(["0 1 1 0; 0 2 1 0", *lines, f"{2 * length + 1}; {2 * length + 2} 9999 2 0; 9999"])
    )
    assert Relation(fst.determinize()).list_paths((1,) * (length + 1)) == [((1,) * length, 0)]


def test_determinization_finds_old_subsets_after_its_table_has_grown():
    """The language of strings whose twelfth label from the end is 1 has 2^12 subsets."""
    lines = [f"{state} {state + 1} {label} {label}" for state in range(1, 12) for label in (1, 2)]
    assert make_fst("; ".join(["0 0 1 1; 0 0 2 2; 0 1 1 1", *lines, "12"])).determinize().num_states == 2**12


def test_minimization_merges_cycles_and_moves_no_cost():
    assert (
        format_fst(make_fst("0 1 1 1 1; 1 2 2 2; 2 3 1 1 1.0001; 3 0 2 2; 0; 2").minimize())
        == "0 1 1 1 1; 0; 1 0 2 2"
    )
    assert make_fst("0 1 1 1 1; 0 2 2 2; 1 3 3 3; 2 3 3 3 1; 3").minimize().num_states == 4


def test_minimization_is_equivalent_and_minimal_if_no_state_repeats_an_arc():
    for seed in SEEDS:
        fst = unfold_states(make_random_fst(seed, costs=(0, 0.5)), 6, seed)
        result = fst.minimize()
        assert_equivalent(result, fst)
        relation = Relation(fst.connect())
        if all(len({arc[:3] for arc in arcs}) == len(arcs) for arcs in relation.arcs.values()):
            assert result.num_states == count_classes(relation), seed


def test_minimization_merges_the_states_that_dropping_duplicate_arcs_makes_equal():
    fst = make_fst("0 1 1 1; 0 2 2 2; 1 3 3 3; 1 4 3 3; 2 3 3 3; 3; 4")
    assert format_fst(fst.minimize()) == "0 1 1 1; 0 1 2 2; 1 2 3 3; 2"


def test_minimization_separates_states_that_differ_only_far_ahead():
    lines = [f"{state} {(state + 1) % 6000} {label} 0" for state in range(6000) for label in (1, 2)]
    assert make_fst("; ".join([*lines, "0; 3000"])).minimize().num_states == 3000


def test_trimming_keeps_exactly_the_states_of_successful_paths():
    for seed in SEEDS:
        fst = make_random_fst(seed, num_states=5 + seed % 40)
        relation = Relation(fst)
        accessible, coaccessible = {relation.start}, set(relation.finals)
        for _ in relation.arcs:
            accessible |= {arc[3] for state in accessible for arc in relation.arcs[state]}
            coaccessible |= {
                state for state, arcs in relation.arcs.items() if any(arc[3] in coaccessible for arc in arcs)
            }
        assert fst.connect().num_states == len(accessible & coaccessible)
        assert_equivalent(fst.connect(), fst)


def test_trimming_follows_a_long_path_that_runs_against_the_numbering():
    lines = [
        "0 500 1 1; 0 501 1 1; 501 501 1 1",
        *(f"{state} {state - 1} 1 1" for state in range(2, 501)),
        "1",
    ]
    assert make_fst("; ".join(lines)).connect().num_states == 501


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("0 1 1 0; 1 2 0 2 1; 2", {}, "0 1 1 2 1; 1"),
        ("0 1 0 0; 0; 1", {}, "0"),
        ("0 1 0 0; 0; 1", {"use_log": True}, "0 -0.693147"),
        (
            "0 1 1 0; 1 2 0 5; 1 2 2 0; 2",
            {},
            "0 1 1 0 0.693147; 0 2 1 5; 1 2 2 0 -0.693147; 2",
        ),
        ("0 1 0 5; 1 2 0 6; 2", {}, "0 1 0 5; 1 2 0 6; 2"),
        ("0 1 1 1; 0 2 0 0; 2 3 0 0; 3 2 0 0; 1", {}, "0 1 1 1; 1"),
    ],
    ids=["chain", "final", "final in log", "stochastic", "two outputs", "dead cycle"],
)
def test_epsilon_removal_by_eye(text, options, expected):
    assert format_fst(make_fst(text).remove_local_epsilons(**options)) == expected


@pytest.mark.parametrize(("use_log", "stochastic_in_log"), [(False, False), (False, True), (True, True)])
def test_epsilon_removal_is_equivalent_and_never_grows(use_log, stochastic_in_log):
    num_smaller = 0
    for seed in range(300):
        fst = make_random_fst(seed, num_states=6).connect()
        result = fst.remove_local_epsilons(use_log=use_log, stochastic_in_log=stochastic_in_log)
        assert_equivalent(result, fst, use_log)
        sizes = [side.num_arcs + len(Relation(side).finals) for side in (result, fst)]
        assert sizes[0] <= sizes[1] and result.num_states <= fst.num_states
        num_smaller += sizes[0] < sizes[1]
    assert num_smaller > 30


@pytest.mark.filterwarnings("ignore::kaldilat.KaldilatWarning")
def test_pushing_is_equivalent_and_evens_out_the_states():
    spreads = []
    for seed in SEEDS:
        fst = make_random_fst(seed).connect()
        result = fst.push()
        assert_equivalent(result, fst, use_log=True)
        lowest, highest = result.state_cost_range()
        spreads.append(highest - lowest)
    assert sorted(spreads)[-5] < 0.001


def test_pushing_warns_and_stays_equivalent_with_a_dead_end():
    fst = make_fst("0 1 1 1; 0 2 2 2 200; 1 0.5")
    with pytest.warns(KaldilatWarning, match="did not converge"):
        assert_equivalent(fst.push(), fst)


@pytest.mark.parametrize("use_log", [False, True])
def test_the_range_of_state_costs(use_log):
    for seed in SEEDS:
        relation = Relation(fst := make_random_fst(seed))
        totals = [
            sum_paths(
                [(0, cost) for cost in [*(arc[2] for arc in arcs), relation.finals.get(state, math.inf)]],
                use_log,
            )[0]
            for state, arcs in relation.arcs.items()
        ]
        assert fst.state_cost_range(use_log=use_log) == pytest.approx((min(totals), max(totals)), abs=1e-5)


@pytest.mark.parametrize("apply_to_output", [False, True])
def test_symbols_are_deleted_penalized_or_replaced_on_each_path(apply_to_output):
    for seed in range(60):
        relation = Relation(fst := make_random_fst(seed))
        deleted = Relation(fst.remove_symbols([2], apply_to_output=apply_to_output, remove_arcs=True))
        penalized = Relation(fst.remove_symbols([2], apply_to_output=apply_to_output, penalty=3))
        for inputs in INPUTS:
            paths = [
                (outputs, cost, (outputs if apply_to_output else inputs).count(2))
                for outputs, cost in relation.list_paths(inputs)
            ]
            assert sorted(deleted.list_paths(inputs)) == sorted(path[:2] for path in paths if not path[2])
            assert sorted(penalized.list_paths(inputs)) == sorted(
                (outputs, cost + 3 * count) for outputs, cost, count in paths
            )
        side = int(apply_to_output)
        replaced = Relation(fst.remove_symbols([2], apply_to_output=apply_to_output))
        for state, arcs in relation.arcs.items():
            expected = [(*arc[:side], 0 if arc[side] == 2 else arc[side], *arc[side + 1 :]) for arc in arcs]
            assert sorted(replaced.arcs[state]) == sorted(expected)


def test_symbol_loops_go_before_outputs_and_on_final_states():
    fst = make_fst("0 1 1 5; 1 2 2 0; 2")
    assert format_fst(fst.add_symbol_loops([8], [9])) == "0 1 1 5; 0 0 8 9; 1 2 2 0; 2 2 8 9; 2"
    for inputs, outputs, cause in [
        ([8], [], "1 input and 0 output"),
        ([0], [9], "not 0"),
        ([8], [5], "already has"),
    ]:
        with pytest.raises(LatticeError, match=cause):
            fst.add_symbol_loops(inputs, outputs)


def test_operations_accept_an_empty_fst_and_leave_their_input_unchanged():
    for text in ("", "0 1 2 0 1; 1 2 0 3; 2"):
        fst = make_fst(text)
        results = [
            *(fst.compose(fst), fst.determinize(), fst.minimize(), fst.push(), fst.remove_local_epsilons()),
            *(
                fst.remove_symbols([2]),
                fst.add_symbol_loops([7], [7]),
                fst.connect(),
                fst.invert(),
                fst.project(),
            ),
        ]
        assert format_fst(fst) == text
        assert text or not any(result.num_states for result in results)


def test_contradictory_options_are_errors():
    with pytest.raises(KaldilatError, match="exclude each other"):
        make_fst("0").remove_symbols([1], remove_arcs=True, penalty=1)
    with pytest.raises(KaldilatError, match="needs `stochastic_in_log=True`"):
        make_fst("0").remove_local_epsilons(use_log=True, stochastic_in_log=False)
