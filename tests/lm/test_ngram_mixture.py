import math
import random

import pytest

from kaldilat.core.errors import KaldilatError
from kaldilat.formats.arpa import read_arpa
from kaldilat.lm.fst_ngrams import recover_ngrams
from kaldilat.lm.kneser_ney import estimate_ngrams
from kaldilat.lm.ngram_fst import build_ngram_fst
from kaldilat.lm.ngram_mixture import add_phrases, interpolate_ngrams
from kaldilat.runtime.reporter import WarningCollector
from tests.support.language_models import BEGIN, END, RandomModel
from tests.support.lattices import make_source, parse_fst
from tests.support.ngram_tries import (
    collect_ngrams,
    compute_mass,
    compute_probability,
    compute_sentence_cost,
    list_histories,
    make_random_text,
)

WORDS = (1, 2, 3, 4, 5)


def estimate_model(sentences, order):
    return estimate_ngrams(sentences, order, begin=BEGIN, end=END)


def recover_model(fst):
    return recover_ngrams(fst, begin=BEGIN, end=END)


def test_two_sentences():
    # Each model gives its word and </s> 1/2 as unigrams, and 3/4 in the sentence's bigrams.
    model = interpolate_ngrams(estimate_model([[1]], 2), estimate_model([[2]], 2), 0.2, begin=BEGIN)
    assert [compute_probability(model, word) for word in (1, 2, END)] == pytest.approx([0.4, 0.1, 0.5])
    assert [compute_probability(model, BEGIN, word) for word in (1, 2, END)] == pytest.approx(
        [0.6, 0.15, 0.25]
    )
    assert [compute_probability(model, 1, word) for word in (1, 2, END)] == pytest.approx([0.24, 0.06, 0.7])


@pytest.mark.parametrize("seed", range(32))
def test_explicit_ngrams_are_exact_and_histories_sum_to_one(seed):
    texts = make_random_text(seed, (1, 2, 3, 4)), make_random_text(seed + 100, (5, 2, 1))
    orders, weight = (1 + seed % 4, 1 + seed // 4 % 4), random.Random(seed).uniform(0.01, 0.99)
    base, added = map(estimate_model, texts, orders, strict=True)
    model = interpolate_ngrams(base, added, weight, begin=BEGIN)
    for ngram in set.union(*map(collect_ngrams, texts, orders, strict=True)):
        expected = (1 - weight) * compute_probability(base, *ngram)
        expected += weight * compute_probability(added, *ngram)
        assert compute_probability(model, *ngram) == pytest.approx(expected, rel=1e-5)
    restored = recover_model(build_ngram_fst(model, begin=BEGIN, end=END))
    for history in list_histories(WORDS, 3):
        assert compute_mass(restored, history, WORDS) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("seed", range(30))
def test_a_model_that_is_not_normalized_keeps_its_costs(seed):
    """These random models are also not closed under suffixes, as after pruning."""
    expected = RandomModel(seed)
    added = estimate_model(make_random_text(seed, (3, 2, 1, 4)), 3)
    model = interpolate_ngrams(recover_model(expected.fst()), added, 1e-12, begin=BEGIN)
    for sentence in make_random_text(seed + 1, (1, 2, 3), 30):
        assert compute_sentence_cost(model, sentence) == pytest.approx(expected.cost(sentence), abs=1e-3)


def test_an_arpa_file_with_a_duplicate_and_a_certain_sentence_start():
    half, quarter = math.log10(0.5), math.log10(0.25)
    arpa = (
        f"\\data\\\nngram 1=3\nngram 2=2\n\\1-grams:\n0 8 {math.log10(1.5)}\n{half} 9\n{half} 1\n"
        f"\\2-grams:\n-3 8 1\n{quarter} 8 1\n\\end\\\n"
    )
    with WarningCollector():
        added = read_arpa(make_source(arpa))
    model = interpolate_ngrams(estimate_model([[2]], 2), added, 0.5, begin=BEGIN)
    assert compute_probability(model, BEGIN, 1) == pytest.approx(0.125)
    for history in list_histories((1, 2), 1):
        assert compute_mass(model, history, (1, 2)) == pytest.approx(1)


def test_the_weight_is_from_zero_to_one():
    base, added = estimate_model([[1]], 2), estimate_model([[2]], 2)
    assert [interpolate_ngrams(base, added, weight, begin=BEGIN) for weight in (0, 1)] == [base, added]
    for weight in (-0.1, 1.1, math.nan):
        with pytest.raises(KaldilatError, match=f"weight is {weight}"):
            interpolate_ngrams(base, added, weight, begin=BEGIN)


def test_words_and_phrases():
    base = recover_model(parse_fst("0 0 1 1 2; 0 0 2 2 20; 0 0 3 3 15; 0 1"))
    model = add_phrases(base, {(1,): 10, (3,): 10, (4,): 12, (1, 2): 9, (5, 6, 1): 11})
    assert [model.compute_costs([word])[0] for word in range(1, 7)] == [2, 20, 10, 12, 11, 11]
    assert model.compute_costs([1, 2, 3, END]) == [2, 7, 10, 1]
    assert model.compute_costs([5, 6, 1, 2]) == [11, 0, 0, 7]
    assert base.compute_costs([1, 2, 4]) == [2, 20, math.inf]


def test_the_start_of_a_phrase_is_not_boosted_before_other_words():
    base = recover_model(parse_fst("0 0 1 1 2; 0 0 2 2 20; 0 0 3 3 15; 0 1"))
    model = add_phrases(base, {(2, 3, 1): 7})
    totals = [sum(model.compute_costs(words)) for words in [(2, 3, 1), (2, 1), (2, 3, END)]]
    assert totals == [7, 22, 36]


@pytest.mark.parametrize("seed", range(30))
def test_phrases_cost_at_most_their_cost_and_other_words_keep_theirs(seed):
    rng = random.Random(seed)
    base = estimate_model(make_random_text(seed), 1 + seed % 3)
    costs = {tuple(rng.choices((3, 4, 5), k=rng.randint(1, 5))): rng.uniform(0, 6) for _ in range(seed % 5)}
    model = recover_model(build_ngram_fst(add_phrases(base, costs), begin=BEGIN, end=END))
    for phrase, cost in costs.items():
        assert sum(model.compute_costs(phrase)) <= cost + 1e-5
    for history in list_histories(WORDS, 2):
        for word in (1, 2, END) if {3, 4, 5}.isdisjoint(history) else ():
            assert compute_probability(model, *history, word) == pytest.approx(
                compute_probability(base, *history, word)
            )


@pytest.mark.parametrize("costs", [{(): 1}, {(0,): 1}, {(1,): -1}, {(1,): math.nan}, {(1,): math.inf}])
def test_invalid_phrases_are_refused(costs):
    with pytest.raises(KaldilatError, match="a phrase has the"):
        add_phrases(estimate_model([[1]], 2), costs)
