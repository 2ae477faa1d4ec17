import math

import pytest

from kaldilat.algorithms.rescoring.exact import expand_ngram, rescore, rescore_by_shortest_path
from kaldilat.algorithms.rescoring.neural import add_arc_scores, expand_lattice
from kaldilat.algorithms.rescoring.path_cover import PathCover
from kaldilat.algorithms.rescoring.pruned import rescore_pruned
from kaldilat.core.errors import LatticeError
from kaldilat.core.topology import top_sort, trim
from kaldilat.lm.arc_scores import ArcScores
from kaldilat.lm.language_model import FstModel
from tests.support.language_models import ARPA, RandomModel, compile_const_arpa
from tests.support.lattices import (
    SEEDS,
    format_lattice,
    list_all_paths,
    list_arcs,
    make_random_lattice,
    parse_fst,
    parse_lattice,
)


def check_rescored(result, original, compute_cost, lm_scale):
    """One path for each word sequence: the one that is best when graph costs are divided by the scale."""
    candidates = {}
    for path in list_all_paths(original):
        candidates.setdefault(path.words, []).append(path)
    paths = list_all_paths(result)
    assert [path.words for path in paths] == sorted(candidates)
    for path in paths:
        graph = round(4 * (path.graph - lm_scale * compute_cost(path.words)), 2) / 4
        assert path._replace(graph=graph) in candidates[path.words]
        best = min(other.graph / lm_scale + other.acoustic for other in candidates[path.words])
        assert graph / lm_scale + path.acoustic == best


@pytest.mark.parametrize("lm_scale", [1, -1, 0.5])
def test_rescoring_adds_the_cost_of_each_sentence(lm_scale):
    for seed in SEEDS:
        original, model = make_random_lattice(seed), RandomModel(seed)
        for compiled in (compile_const_arpa(model.arpa()), FstModel(model.fst(7), project=True)):
            check_rescored(rescore(original, compiled, lm_scale), original, model.cost, lm_scale)
        rescored = rescore_by_shortest_path(original, FstModel(model.fst()), lm_scale)
        check_rescored(rescored, original, model.compute_shortest_path_cost, lm_scale)


def test_distant_children_go_through_the_overflow_table():
    overflowed = 0
    for seed in SEEDS:
        original, model = make_random_lattice(seed), RandomModel(seed)
        compiled = compile_const_arpa(model.arpa(), max_distance=seed % 12)
        overflowed += len(compiled.parts.overflow) > 8
        check_rescored(rescore(original, compiled), original, model.cost, 1)
    assert overflowed > 20


def test_a_missing_word_is_unknown_or_loses_its_paths():
    choice = parse_lattice("0 1 1; 0 1 77; 1")
    assert [path.words for path in list_all_paths(rescore(choice, compile_const_arpa(ARPA)))] == [(1,)]
    assert compile_const_arpa(ARPA).find_missing_words(choice) == [77]
    with_unknown = compile_const_arpa(ARPA, unknown=3)
    assert with_unknown.find_missing_words(choice) == []
    assert list_all_paths(rescore(choice, with_unknown))[1].graph == pytest.approx(3.5 * math.log(10), 1e-5)


def test_a_deterministic_cycle_is_rescored():
    model = FstModel(parse_fst("0 1 1 1 2; 1 1 1 1 3; 1 4"))
    assert format_lattice(rescore(parse_lattice("0 0 1; 0"), model)) == "0 1 1 2,0,; 1 1 1 3,0,; 1 4,0,"


def test_a_transducer_rewrites_the_words():
    model = FstModel(parse_fst("0 0 1 5 1; 0 0 2 5 2; 0"))
    rescored = rescore_by_shortest_path(parse_lattice("0 1 1 3,0,4_4; 0 1 2 1,0,6_7; 1 0,0,8"), model)
    assert list_all_paths(rescored) == [((5,), (6, 7, 8), 3, 0)]


def test_backoff_arcs_that_form_a_cycle_are_refused():
    with pytest.raises(LatticeError, match="form a cycle"):
        rescore(parse_lattice("0 1 5; 1"), FstModel(parse_fst("0 1 0 0; 1 0 0 0")))


def test_pruned_rescoring_with_a_wide_beam_keeps_every_path():
    for seed in SEEDS:
        original, old, new = make_random_lattice(seed), RandomModel(seed), RandomModel(-seed - 1)
        models = compile_const_arpa(old.arpa()), FstModel(new.fst(7), project=True)
        expected = sorted(
            path._replace(graph=path.graph + (new.cost(path.words) - old.cost(path.words)) / 2)
            for path in list_all_paths(original)
        )

        def list_paths(beam, original=original, models=models):
            actual = list_all_paths(rescore_pruned(original, *models, 0.5, beam))
            return sorted(path._replace(graph=round(8 * path.graph, 2) / 8) for path in actual)

        assert list_paths(1000) == expected
        assert list_paths(math.inf) == expected
        assert set(list_paths(0.5)) <= set(expected)
        assert bool(list_paths(0)) == bool(expected)


def test_pruned_rescoring_drops_paths_outside_the_beam():
    zero_cost = FstModel(parse_fst("0 0 1 1; 0 0 2 2; 0 0 3 3; 0"))
    rescored = rescore_pruned(parse_lattice("0 1 1; 0 1 2 5,0,; 0 1 3 7,0,; 1"), zero_cost, zero_cost)
    assert [path.words for path in list_all_paths(rescored)] == [(1,), (2,)]


def test_pruned_rescoring_keeps_a_path_that_only_the_new_model_brings_within_the_beam():
    old, new = FstModel(parse_fst("0 0 1 1; 0 0 2 2 20; 0")), FstModel(parse_fst("0 0 1 1; 0 0 2 2 13; 0"))
    rescored = rescore_pruned(parse_lattice("0 1 1; 0 1 2 7.25,0,; 1"), old, new)
    assert [(path.words, path.graph) for path in list_all_paths(rescored)] == [((1,), 0), ((2,), 0.25)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0 1 1; 0 1 2 1,0,; 1 2 3; 2", (2, 3)),
        ("0 1 1; 0 1 2 1,0,; 1 2 3; 1 2 1 9,0,; 2", (2, 3)),
        ("0 1 7; 0 1 2 50,0,; 1 2 3; 2", (2, 3)),
    ],
    ids=["no other path", "a worse path", "an unknown word"],
)
def test_pruned_rescoring_finds_paths_when_a_grammar_rejects_the_best(text, words):
    zero_cost = FstModel(parse_fst("0 0 1 1; 0 0 2 2; 0 0 3 3; 0 0 7 7; 0"))
    grammar = FstModel(parse_fst("0 1 1 1; 0 2 2 2; 1 3 1 1; 2 3 3 3; 3"))
    assert [
        path.words for path in list_all_paths(rescore_pruned(parse_lattice(text), zero_cost, grammar))
    ] == [words]


def test_pruned_rescoring_narrows_the_beam_to_its_limit_of_arcs():
    zero_cost = FstModel(parse_fst("; ".join(f"0 0 {word} {word}" for word in range(1, 41)) + "; 0"))
    wide = parse_lattice("; ".join(f"0 1 {word} {word / 8},0," for word in range(1, 41)) + "; 1")
    for beam in (6, math.inf):
        rescored = rescore_pruned(wide, zero_cost, zero_cost, beam=beam, max_arcs=3)
        assert [path.words for path in list_all_paths(rescored)] == [(1,), (2,), (3,)]


@pytest.mark.parametrize("order", [1, 2, 3])
def test_expansion_gives_each_state_one_history(order):
    for seed in SEEDS:
        original = make_random_lattice(seed)
        expanded = expand_ngram(original, order)
        assert list_all_paths(expanded) == list_all_paths(original)
        steps, histories, queue = list_arcs(expanded), {}, [(expanded.start, ())]
        for state, words in queue:
            history = words[max(len(words) - order + 1, 0) :]
            assert histories.setdefault(state, history) == history
            queue += [(dest, words + step.words) for dest, step in steps[state] if dest is not None]


def test_expansion_by_posterior_keeps_the_paths():
    for seed in SEEDS:
        assert list_all_paths(expand_lattice(make_random_lattice(seed), 0.1)) == list_all_paths(
            make_random_lattice(seed)
        )


def test_only_likely_arcs_get_their_own_state():
    choice = parse_lattice("0 1 1; 0 1 2 9,0,; 0 1 3 9,0,; 1")
    assert format_lattice(expand_lattice(choice, 0.5)) == "0 1 1; 0 2 2 9,0,; 0 2 3 9,0,; 1; 2"


def test_the_cover_crosses_every_live_arc_and_starts_with_the_best_path():
    for seed in SEEDS:
        live = top_sort(trim(make_random_lattice(seed)))
        cover = list(PathCover(live))
        arcs = {(state, dest) for state, steps in list_arcs(live).items() for dest, _ in steps if dest}
        assert {pair for path in cover for pair in zip(path.states, path.states[1:], strict=False)} == arcs
        costs = [path.cost for path in cover]
        assert costs == sorted(costs) == [path.cost for path in PathCover(make_random_lattice(seed))]
        assert {path.words for path in list_all_paths(live)} >= {tuple(path.words) for path in cover}
        assert {path.cost for path in list_all_paths(live)} >= set(costs)
        if arcs and all(dest for dest, _ in list_arcs(live)[live.start]):
            assert costs[0] == min(path.cost for path in list_all_paths(live))


def test_scores_go_on_words_and_final_states_and_dead_ends_need_none():
    scores = ArcScores()
    for score in [(0, 1, 9), (0, 1, 2), (1, 2, 4), (2, 2, 6)]:
        scores.add(*score)
    scored = add_arc_scores(parse_lattice("0 1 5 1,1,; 0 3 6; 1 2 0; 2"), scores, 0.5)
    assert list_all_paths(scored) == [((5,), (), 5, 1)]


def test_an_fst_model_scores_words_with_very_large_ids():
    model = FstModel(
        parse_fst("0 0 1 1; 0 1 2000000000 2000000000; 1 0 7 0; 1 1 1900000000 1900000000; 0"), project=True
    )
    sentence = parse_lattice("0 1 1; 1 2 2000000000; 2 3 1900000000; 3")
    assert model.find_missing_words(sentence) == []
    assert rescore(sentence, model).num_arcs == 3
    assert model.find_missing_words(parse_lattice("0 1 7; 1 2 1800000000; 2")) == [7, 1800000000]
