"""Seeded texts, and the distributions of an `NgramTrie`."""

import itertools
import math
import random

from tests.support.language_models import BEGIN, END


def make_random_text(seed, words=(1, 2, 3, 4), num_sentences=None):
    rng = random.Random(seed)
    weights = [1 / rank**2 for rank in range(1, len(words) + 1)]
    return [
        rng.choices(words, weights, k=rng.randint(1, 6))
        for _ in range(num_sentences or rng.choice([1, 3, 60]))
    ]


def list_histories(words, max_length):
    """Returns every word sequence of up to `max_length`, with and without <s> before it."""
    lengths = range(max_length + 1)
    sequences = [sequence for length in lengths for sequence in itertools.product(words, repeat=length)]
    return sequences + [(BEGIN, *sequence) for sequence in sequences]


def compute_probability(model, *words):
    """Returns the probability of the last of `words` after the others."""
    return math.exp(-model.compute_costs(words)[-1])


def compute_mass(model, history, words):
    return sum(compute_probability(model, *history, word) for word in (*words, END))


def compute_sentence_cost(model, words):
    return sum(model.compute_costs([BEGIN, *words, END])[1:])


def collect_ngrams(sentences, order):
    padded = [(BEGIN, *sentence, END) for sentence in sentences]
    return {
        words[start : start + length]
        for words in padded
        for length in range(1, order + 1)
        for start in range(len(words) - length + 1)
    } - {(BEGIN,)}
