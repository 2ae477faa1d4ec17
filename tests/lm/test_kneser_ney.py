import math
from collections import Counter

import pytest

from kaldilat.core.errors import KaldilatError
from kaldilat.lm.const_arpa import SpecialWords
from kaldilat.lm.kneser_ney import GAP, estimate_ngrams
from kaldilat.lm.ngram_trie import create_trie
from tests.support.language_models import BEGIN, END
from tests.support.ngram_tries import (
    compute_mass,
    compute_probability,
    compute_sentence_cost,
    list_histories,
    make_random_text,
)


def estimate_model(sentences, order, **options):
    return estimate_ngrams(sentences, order, begin=BEGIN, end=END, **options)


class ReferenceModel:
    """Chen and Goodman's formulas, on counters of tuples."""

    def __init__(self, sentences, order):
        padded = [(BEGIN, *sentence, END) for sentence in sentences]
        raw_counts = Counter(
            words[start : start + length]
            for words in padded
            for length in range(1, order + 1)
            for start in range(len(words) - length + 1)
        )
        continuation_counts = Counter(ngram[1:] for ngram in raw_counts)
        del raw_counts[BEGIN,]
        self.counts = {
            ngram: count if len(ngram) == order or ngram[0] == BEGIN else continuation_counts[ngram]
            for ngram, count in raw_counts.items()
        }
        self.discounts = {length: self._compute_discounts(length) for length in range(1, order + 1)}

    def _compute_discounts(self, length):
        totals = Counter(count for ngram, count in self.counts.items() if len(ngram) == length)
        if all(totals[count] for count in (1, 2, 3)):
            ratio = totals[1] / (totals[1] + 2 * totals[2])
            discounts = [
                count - (count + 1) * ratio * totals[count + 1] / totals[count] for count in (1, 2, 3)
            ]
            if min(discounts) > 0:
                return [0, *discounts]
        return [0, 0.5, 1, 1.5]

    def compute_probability(self, history, word):
        counts = {ngram[-1]: count for ngram, count in self.counts.items() if ngram[:-1] == history}
        lower = self.compute_probability(history[1:], word) if history else 1 / len(counts)
        if not counts:
            return lower
        discounts = {key: self.discounts[len(history) + 1][min(count, 3)] for key, count in counts.items()}
        kept = counts.get(word, 0) - discounts.get(word, 0)
        return (kept + sum(discounts.values()) * lower) / sum(counts.values())


def test_one_sentence_gets_the_fallback_discounts():
    model = estimate_model([[1, 2]], 2)
    assert compute_probability(model, 1) == pytest.approx(1 / 3)
    assert compute_probability(model, 1, 2) == pytest.approx(1 / 2 + 1 / 6)
    assert compute_probability(model, 1, END) == pytest.approx(1 / 6)
    assert model.compute_costs([3]) == [math.inf]


def test_the_order_is_limited_by_the_longest_sentence():
    assert estimate_model([[1], [2]], 7).order == 3


@pytest.mark.parametrize("seed", range(25))
def test_probabilities_equal_the_formulas(seed):
    sentences, order = make_random_text(seed), 1 + seed % 5
    model, expected = estimate_model(sentences, order), ReferenceModel(sentences, order)
    for sentence in sentences[:3] + make_random_text(seed + 100, num_sentences=3):
        words = (BEGIN, *(word for word in sentence if (word,) in expected.counts), END)
        for index in range(1, len(words)):
            assert compute_probability(model, *words[: index + 1]) == pytest.approx(
                expected.compute_probability(words[:index], words[index]), rel=1e-5
            )


def test_the_random_texts_reach_both_kinds_of_discount():
    discounts = [ReferenceModel(make_random_text(seed), 1 + seed % 5).discounts for seed in range(25)]
    assert {values[1] == 0.5 for by_order in discounts for values in by_order.values()} == {True, False}


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("discount_scale", [1, 1.5])
def test_every_history_sums_to_one(seed, discount_scale):
    sentences = make_random_text(seed, words=(1, 2, GAP, 3))
    model = estimate_model(sentences, 1 + seed % 5, discount_scale=discount_scale)
    for history in list_histories((1, 2, 3), 4):
        assert compute_mass(model, history, (1, 2, 3)) == pytest.approx(1, abs=1e-5)


def test_no_ngram_spans_a_gap():
    model = estimate_model([[1, GAP, 2]] * 20, 3)
    assert model.compute_costs([BEGIN, 1, 2])[-1] == model.compute_costs([2])[0]
    assert model.compute_costs([BEGIN, 1, END])[-1] == model.compute_costs([END])[0]
    assert compute_probability(model, 2, END) > 0.9


def test_the_model_converts_to_const_arpa():
    model = estimate_model(make_random_text(0, num_sentences=30), 4)
    restored = create_trie(model.to_const_arpa(SpecialWords(BEGIN, END)))
    for sentence in make_random_text(1, num_sentences=10):
        assert compute_sentence_cost(restored, sentence) == pytest.approx(
            compute_sentence_cost(model, sentence)
        )


@pytest.mark.parametrize(
    ("sentences", "order", "end", "message"),
    [
        ([], 3, END, "0 sentences"),
        ([[1]], 0, END, "order is 0"),
        ([[1, -1]], 3, END, "word id -1"),
        ([[1, END]], 3, END, "word id 9"),
        ([[1]], 3, BEGIN, "ids 8 and 8"),
    ],
)
def test_invalid_input_is_refused(sentences, order, end, message):
    with pytest.raises(KaldilatError, match=message):
        estimate_ngrams(sentences, order, begin=BEGIN, end=end)
