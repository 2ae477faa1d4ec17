"""The fit of a language model to graph costs, on lattices whose costs are known by construction."""

import itertools
import random

import pytest

from kaldilat.algorithms.cost_transforms import scale
from kaldilat.algorithms.rescoring.cost_fit import CostSample
from kaldilat.algorithms.rescoring.exact import apply_scorer
from kaldilat.algorithms.rescoring.path_pairs import PathPairs
from kaldilat.algorithms.rescoring.word_costs import compute_word_costs
from kaldilat.core.errors import KaldilatError
from kaldilat.formats.const_arpa import encode_const_arpa, parse_const_arpa
from kaldilat.lm.language_model import FstModel
from kaldilat.lm.ngram_fst import build_ngram_fst
from kaldilat.lm.ngram_trie import create_trie
from kaldilat.lm.shortest_path import ShortestPathModel
from kaldilat.pipelines.rescore.validation import find_mismatch, is_better_fit
from tests.support.language_models import BEGIN, END, RandomModel, compile_const_arpa
from tests.support.lattices import make_random_lattice, parse_lattice

SILENCE_ID = 99


def create_model(order, first_seed=0):
    return next(model for model in map(RandomModel, itertools.count(first_seed)) if model.order == order)


def create_lexicon_lattice(rng, model, lexicon_costs):
    """Random sentences with two pronunciations for each word, and costs that depend on adjacent silences."""
    lines, num_states = [], 1
    for _ in range(30):
        words = rng.choices((1, 2, 3), k=rng.randint(1, 4))
        pauses = [rng.random() < 0.3 for _ in range(len(words) + 1)]
        arcs, cost = [(0, SILENCE_ID)] * pauses[0], model.cost(words)
        for word, (before, after) in zip(words, itertools.pairwise(pauses), strict=True):
            pronunciation = 10 * word + rng.randrange(2)
            for key in ((pronunciation, "left", before), (pronunciation, "right", after)):
                cost += lexicon_costs.setdefault(key, rng.uniform(0, 1.5))
            arcs += [(word, pronunciation), *[(0, SILENCE_ID)] * after]
        source = 0
        for word, transition_id in arcs:
            lines.append(f"{source} {num_states} {word} 0,1,{transition_id}")
            source, num_states = num_states, num_states + 1
        lines.append(f"{source} {cost},0,")
    return parse_lattice("; ".join(lines))


@pytest.mark.parametrize("seed", range(40))
def test_cost_differences_equal_those_of_the_graph_costs(seed):
    model = compile_const_arpa(RandomModel(seed).arpa())
    rescored = apply_scorer(scale(make_random_lattice(seed), 0, 1), model.create_scorer(), 1)
    pairs = PathPairs(rescored, 0.5, max_pairs=1000)
    expected = [
        sum(arc.graph_cost for arc in alternative) - sum(arc.graph_cost for arc in best)
        for alternative, best in pairs.list_pairs(None)
    ]
    assert pairs.compute_cost_differences(model.create_scorer()) == pytest.approx(expected, abs=1e-3)


def test_a_pair_is_a_sidetrack_and_the_best_path_with_context():
    pairs = PathPairs(parse_lattice("0 1 1 0,0,; 1 2 2 1,0,; 1 2 3 4,0,; 2 3 1 0,0,; 3"), 1, max_pairs=9)
    [paths] = pairs.list_pairs(None)
    assert [[arc.word for arc in path] for path in paths] == [[1, 3, 1, -1], [1, 2, 1, -1]]


@pytest.mark.parametrize("seed", range(10))
def test_pronunciation_and_silence_probabilities_cancel(seed):
    rng, lexicon_costs, applied = random.Random(seed), {}, create_model(3, 20 * seed)
    sample = CostSample(1, None, is_aligned=True, is_ctc=False)
    for _ in range(10):
        sample.add_lattice(create_lexicon_lattice(rng, applied, lexicon_costs), is_aligned=True)
    fit = sample.fit_model(compile_const_arpa(applied.arpa()))
    assert not fit.is_exact and fit.num_contrasts > 50 and fit.contrast_residual < 1e-3
    assert find_mismatch(sample, fit, is_graph_model=True) == ""

    applied.order, applied.ngrams = (
        2,
        {ngram: costs for ngram, costs in applied.ngrams.items() if not ngram[2:]},
    )
    bigram_fit = sample.fit_model(compile_const_arpa(applied.arpa()))
    assert "mean residual" in find_mismatch(sample, bigram_fit, is_graph_model=True)
    assert is_better_fit(fit, bigram_fit) and not is_better_fit(bigram_fit, fit)


@pytest.mark.parametrize("seed", range(30))
def test_a_const_arpa_model_converts_to_the_fst_of_its_ngrams(seed):
    model = RandomModel(seed)
    fst = build_ngram_fst(create_trie(compile_const_arpa(model.arpa())), begin=BEGIN, end=END)
    for words in itertools.product((1, 2, 3), repeat=3):
        assert sum(compute_word_costs(FstModel(fst), words)) == pytest.approx(model.cost(words), abs=1e-3)
        actual = sum(compute_word_costs(ShortestPathModel(FstModel(fst)), words))
        assert actual == pytest.approx(model.compute_shortest_path_cost(words), abs=1e-2)


def test_a_corrupt_const_arpa_model_converts_or_raises():
    data, rng, num_errors = (
        b"".join(encode_const_arpa(compile_const_arpa(create_model(4).arpa()))),
        random.Random(0),
        0,
    )
    for _ in range(3000):
        corrupt = bytearray(data)
        corrupt[rng.randrange(len(data))] = rng.choice([0, 1, 2, 3, 9, 255, rng.randrange(256)])
        try:
            build_ngram_fst(create_trie(parse_const_arpa(memoryview(corrupt))), begin=BEGIN, end=END)
        except KaldilatError:
            num_errors += 1
    assert 0 < num_errors < 3000
