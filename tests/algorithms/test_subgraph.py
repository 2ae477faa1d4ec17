import math
from collections import Counter

import pytest

from kaldilat.algorithms.inspecting.subgraph import select_subgraph
from kaldilat.algorithms.inspecting.summary import summarize_lattice
from tests.support.lattices import SEEDS, list_all_paths, make_random_lattice, parse_lattice

TIMED_LATTICES = [
    lattice for seed in SEEDS if list_all_paths(lattice := make_random_lattice(seed, timed=True))
]


def collect_word_sequences(arcs):
    """Returns the word sequence of every path through `arcs`."""
    prefixes = {0: {()}}
    for source, dest, word, *_ in arcs:
        extended = {(*words, word) if word else words for words in prefixes[source]}
        prefixes.setdefault(dest, set()).update(extended)
    return prefixes[max(prefixes)]


@pytest.mark.parametrize("merge", [True, False])
def test_posteriors_give_each_words_expected_count(merge):
    for lattice in TIMED_LATTICES:
        paths = list_all_paths(lattice)
        total = sum(math.exp(-path.cost) for path in paths)
        expected, actual = Counter(), Counter()
        for path in paths:
            for word in path.words:
                expected[word] += math.exp(-path.cost) / total
        subgraph = select_subgraph(lattice, 1000, merge=merge)
        for arc in subgraph.arcs:
            actual[arc.word] += arc.posterior
        del actual[0]
        assert actual == pytest.approx(expected)
        assert subgraph.coverage == pytest.approx(1)
        assert collect_word_sequences(subgraph.arcs) >= {path.words for path in paths}


@pytest.mark.parametrize("merge", [True, False])
@pytest.mark.parametrize("limit", [0, 1, 3])
def test_the_subgraph_is_connected_keeps_the_best_path_and_fits_max_arcs(limit, merge):
    for lattice in TIMED_LATTICES:
        paths = list_all_paths(lattice)
        arcs = select_subgraph(lattice, limit, merge=merge).arcs
        best = [arc for arc in arcs if arc.on_best_path]
        min_cost = min(path.cost for path in paths)
        assert collect_word_sequences(best) <= {path.words for path in paths if path.cost == min_cost}
        assert len(arcs) - len(best) <= limit
        sources, dests = {arc.source for arc in arcs}, {arc.dest for arc in arcs}
        assert sources - dests <= {0}
        assert len(dests - sources) <= 1


def test_merging_sums_a_word_over_its_histories():
    lattice = parse_lattice("0 1 1 0,0,1; 0 2 2 0,0,1; 1 3 5 0,0,1; 2 3 5 0.5,0,1; 3")
    assert [arc.posterior for arc in select_subgraph(lattice, 9).arcs if arc.word == 5] == [pytest.approx(1)]
    assert len([arc for arc in select_subgraph(lattice, 9, merge=False).arcs if arc.word == 5]) == 2
    assert select_subgraph(lattice, 0).coverage == pytest.approx(1 / (1 + math.exp(-0.5)))


def test_arcs_are_selected_by_posterior():
    lattice = parse_lattice("0 1 1 3,0,; 0 1 2 0,0,; 0 1 3 1,0,; 0 1 4 9,0,; 1")
    assert [arc.word for arc in select_subgraph(lattice, 1).arcs] == [2, 3]
    assert [arc.word for arc in select_subgraph(lattice, 9, 0.01).arcs] == [1, 2, 3]


def test_a_summary_counts_states_arcs_and_frames():
    summary = summarize_lattice(parse_lattice("0 2 1 0,0,1_1; 0 1 1 0,0,1; 0 3 0 0,0,1; 2 1 0; 1 0,0,1"))
    assert (summary.num_states, summary.num_arcs) == (4, 4)
    assert (summary.num_epsilon_arcs, summary.num_dead_states) == (2, 1)
    assert (summary.is_uneven, summary.top_sorted, summary.is_deterministic) == (True, False, False)
    for lattice in TIMED_LATTICES:
        assert summarize_lattice(lattice).depth.num_frames == len(list_all_paths(lattice)[0].ids)
