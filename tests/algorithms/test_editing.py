import math
import random

import pytest

from kaldilat.algorithms.combining.equivalence import Counterexample, find_counterexample
from kaldilat.algorithms.determinize.unpruned import RetryOptions, determinize_unpruned
from kaldilat.algorithms.editing.push import push
from kaldilat.algorithms.editing.relabel import project_on_ids, project_on_words, remove_alignments
from kaldilat.algorithms.editing.reverse import reverse
from kaldilat.algorithms.editing.word_fst import to_word_fst
from kaldilat.algorithms.paths.linear import Path, make_linear_lattice
from kaldilat.core.convert import fst_to_lattice, to_non_compact
from kaldilat.core.errors import LatticeError
from kaldilat.core.lattice import Lattice
from tests.support.lattices import (
    SEEDS,
    format_lattice,
    list_all_paths,
    list_arcs,
    list_best_paths,
    make_exponential_lattice,
    make_random_lattice,
    parse_lattice,
)


@pytest.mark.parametrize(
    ("operation", "transform"),
    [
        (remove_alignments, lambda path: path._replace(ids=())),
        (project_on_words, lambda path: path._replace(ids=path.words)),
        (project_on_ids, lambda path: path._replace(words=path.ids)),
        (reverse, lambda path: path._replace(words=path.words[::-1], ids=path.ids[::-1])),
    ],
)
def test_each_path_is_transformed(operation, transform):
    assert list_all_paths(operation(Lattice())) == []
    for original in map(make_random_lattice, SEEDS):
        expected = sorted(map(transform, list_all_paths(original)))
        assert (
            list_all_paths(operation(original))
            == list_all_paths(operation(to_non_compact(original)))
            == expected
        )


def compute_best_costs(lattice, max_words):
    """Returns the best cost of each sequence of up to `max_words` words. Cycles must not be negative."""
    arcs, best, costs = list_arcs(lattice), {}, {}
    stack = [(lattice.start, (), 0)] if lattice.num_states else []
    while stack:
        state, words, cost = stack.pop()
        if len(words) <= max_words and cost < best.get((state, words), math.inf):
            best[state, words] = cost
            if state is None:
                costs[words] = cost
            else:
                stack += [(dest, words + arc.words, cost + arc.cost) for dest, arc in arcs[state]]
    return costs


def make_cyclic_lattice(seed):
    rng = random.Random(seed)
    arcs = [
        f"{rng.randrange(6)} {rng.randrange(6)} {rng.choice([0, 0, 1, 2])} {rng.randrange(4)},1,"
        for _ in range(8)
    ]
    return parse_lattice("\n".join([*arcs, "4 1,0,", "5"]))


@pytest.mark.parametrize("make_lattice", [make_random_lattice, make_cyclic_lattice])
def test_removing_epsilons_keeps_the_best_costs_and_adds_no_arcs(make_lattice):
    num_removed = 0
    for original in map(make_lattice, SEEDS):
        acceptor = to_word_fst(original, 1, 1)
        assert compute_best_costs(fst_to_lattice(acceptor), 6) == compute_best_costs(original, 6)
        assert acceptor.num_arcs <= original.num_arcs
        num_removed += to_word_fst(original, remove_epsilons=False).num_arcs - acceptor.num_arcs
    assert num_removed > len(SEEDS)


def test_equivalent_lattices_have_no_counterexample():
    for original in map(make_random_lattice, SEEDS):
        assert find_counterexample(original, to_non_compact(push(original)), delta=0) is None
    cyclic = parse_lattice("0 0 7 1,0,1; 0 0 0 1,0,; 0")
    assert find_counterexample(cyclic, parse_lattice("0 1 7 0,1,; 1 0 0 0,0,1; 0")) is None


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ("0 1 7 1,2.5,3_4; 1", Counterexample([7], [3, 4], 3, 3.5)),
        ("0 1 7 1,2,3_5; 1", Counterexample([7], [3, 4], 3, math.inf)),
        ("0 1 8 1,2,3_4; 1", Counterexample([7], [3, 4], 3, math.inf)),
        ("0 1 7 1,2,3_4; 0 1 8; 1", Counterexample([8], [], math.inf, 0)),
        ("", Counterexample([7], [3, 4], 3, math.inf)),
        ("0 1 7 2,1.05,3_4; 0 1 7 9,9,3_4; 1", None),
    ],
)
def test_unequal_lattices_have_a_counterexample(other, expected):
    assert find_counterexample(parse_lattice("0 1 7 1,2,3_4; 1"), parse_lattice(other)) == expected


@pytest.mark.parametrize(("words", "alignment"), [([7, 8], [1, 2, 3]), ([7, 8, 9], [1]), ([], [1]), ([], [])])
def test_a_linear_lattice_preserves_words_alignment_and_costs(words, alignment):
    path = Path(make_linear_lattice(words, alignment, 1.5, -2))
    assert (path.words, path.alignment, path.graph_cost, path.acoustic_cost) == (words, alignment, 1.5, -2)


@pytest.mark.parametrize(
    "arguments", [([-1], [1]), ([1], [-1]), ([1], [1], math.nan), ([1], [1], 0, -math.inf)]
)
def test_a_linear_lattice_rejects_invalid_labels_and_costs(arguments):
    with pytest.raises(LatticeError):
        make_linear_lattice(*arguments)


def test_unpruned_determinization_ignores_the_beam_without_prune_output():
    for original in map(make_random_lattice, SEEDS):
        costs = {path.words: path.cost for path in list_best_paths(original)}
        assert compute_best_costs(determinize_unpruned(original, 0).lattice, 9) == costs
        pruned = compute_best_costs(determinize_unpruned(original, 0, prune_output=True).lattice, 9)
        assert pruned == {words: cost for words, cost in costs.items() if cost == min(costs.values())}


@pytest.mark.parametrize("prune_output", [False, True])
def test_running_out_of_memory_narrows_the_beam_or_fails(prune_output):
    retries = RetryOptions(max_mem=20_000, beam_ratio=0.5)
    result = determinize_unpruned(make_exponential_lattice(20), 1, prune_output, retries=retries)
    assert result.beam < 0.01
    assert format_lattice(result.lattice).count(";") == 80
    assert (
        determinize_unpruned(
            make_exponential_lattice(20), 1, prune_output, retries=retries._replace(num_loops=2)
        )
        is None
    )
