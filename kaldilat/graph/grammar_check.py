"""Tests whether a static graph has the costs of an n-gram model, on sentences that the model generates."""

import functools
import itertools
import math
import random
import statistics
from collections.abc import Container, Iterator, Mapping, Sequence

from kaldilat.graph.path_costs import PathScorer
from kaldilat.lm.ngram_trie import NgramTrie

NUM_SENTENCES = 60
SENTENCE_LENGTH = 4
# The lexicon's costs of a word, with those of the silence around it, rarely differ from the median by more.
MAX_LEXICON_COST = 2.0


def measure_grammar_mismatch(
    scorer: PathScorer,
    ngrams: NgramTrie,
    pronunciations: Mapping[int, Sequence[Sequence[int]]],
    pause: Sequence[int],
    boundaries: tuple[int, int],
) -> float:
    """Returns the upper quartile of the differences between the two costs of a sentence.

    The lexicon's costs cancel out once each word's cost in a sentence of one or two words is subtracted.
    """

    @functools.cache
    def compute_difference(*sentence: int) -> float:
        actual = scorer.compute_sentence_cost([(word, pronunciations[word][0]) for word in sentence], pause)
        expected = _compute_shortest_cost(ngrams, sentence, boundaries)
        return 0 if actual == expected else actual - expected

    sentences = list(_generate_sentences(ngrams, pronunciations, boundaries[0]))
    words = set(itertools.chain.from_iterable(sentences))
    if _measure_spread(list(map(compute_difference, words)), 0.5) > MAX_LEXICON_COST:
        return math.inf
    residuals = [
        compute_difference(first, *rest)
        - compute_difference(first)
        - sum(compute_difference(first, word) - compute_difference(first) for word in rest)
        for first, *rest in sentences
    ]
    return _measure_spread(residuals, 0.75)


def _generate_sentences(ngrams: NgramTrie, vocabulary: Container[int], begin: int) -> Iterator[list[int]]:
    """Each word continues the longest history that has any, so the sentences test the highest order."""
    generator = random.Random(0)

    @functools.cache
    def list_choices(history: tuple[int, ...]) -> tuple[list[int], list[float]]:
        costs = {word: cost for word, cost in ngrams.list_next_costs(history).items() if word in vocabulary}
        if history and not costs:
            return list_choices(history[1:])
        return list(costs), list(itertools.accumulate(math.exp(-min(cost, 100)) for cost in costs.values()))

    for _ in range(NUM_SENTENCES if list_choices(())[0] else 0):
        sentence = [begin]
        for _ in range(SENTENCE_LENGTH):
            words, weights = list_choices(tuple(sentence))
            sentence += generator.choices(words, cum_weights=weights)
        yield sentence[1:]


def _compute_shortest_cost(ngrams: NgramTrie, words: Sequence[int], boundaries: tuple[int, int]) -> float:
    """As in a graph, a path may back off past an n-gram, and so shorten its history."""
    begin, end = boundaries
    costs: dict[tuple[int, ...], float] = {(begin,): 0}
    for word in (*words, end):
        successors: dict[tuple[int, ...], float] = {}
        for history, cost in costs.items():
            for first in range(len(history) + 1):
                suffix = history[first:]
                if entry := ngrams.find_costs((*suffix, word)):
                    successors[*suffix, word] = min(
                        cost + entry[0], successors.get((*suffix, word), math.inf)
                    )
                cost += (ngrams.find_costs(suffix) or (0, 0))[1]
        costs = successors
    return min(costs.values(), default=math.inf)


def _measure_spread(values: list[float], quantile: float) -> float:
    """Returns a quantile of the distances from the median. A value that is not finite is infinitely far."""
    median = statistics.median([value for value in values if math.isfinite(value)] or [0])
    distances = sorted(abs(value - median) if math.isfinite(value) else math.inf for value in values)
    return distances[int(quantile * len(distances))] if distances else 0
