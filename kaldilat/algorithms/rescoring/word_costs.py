"""Scores word sequences, and tests whether a model's word ids are those of the sequences."""

import cython
from cython.cimports.kaldilat.core.arc import NO_STATE
from cython.cimports.kaldilat.lm.language_model import LanguageModel, WordScorer
from cython.cimports.kaldilat.lm.ngram import END_OF_SENTENCE
from cython.cimports.libc.math import INFINITY

from kaldilat.core.stdlib import Sequence

ID_OFFSETS = (-2, -1, 1, 2)
# Costs closer than this are a tie, which is no evidence.
TIE_TOLERANCE = 0.01
# With the right ids a word beats its neighbours in the table in 75% or more of comparisons, and with
# unrelated ids in about 50%. The rate counts only with at least this many distinct words.
MIN_WIN_RATE, MIN_DISTINCT_WORDS = 0.62, 25
# In a range of ids, each word that an offset improves scores 1 and each other -2. This total is significant.
MAX_RANGE_SCORE = 14


def compute_word_costs(model: LanguageModel, words: Sequence[int]) -> list[float]:
    """Returns the cost of each word and of the sentence end. A rejected word is skipped, at infinity."""
    scorer: WordScorer = model.create_scorer()
    history: cython.int = scorer.start
    costs = []
    for word in [*words, END_OF_SENTENCE]:
        next_history = scorer.score_word(history, word)
        costs.append(INFINITY if next_history == NO_STATE else scorer.cost)
        history = history if next_history == NO_STATE else next_history
    return costs


def are_ids_misassigned(model: LanguageModel, sentences: Sequence[Sequence[int]]) -> bool:
    """Whether recognized `sentences` show that the model was built with another numbering of the words.

    A model predicts real sentences better than the same sentences with an offset added to each id. That fails
    overall if its table is unrelated, and in a range of ids if a sorted table gained or lost a word or two.
    """
    base_costs = [compute_word_costs(model, words) for words in sentences]
    num_wins = num_comparisons = 0
    compared_words: set[int] = set()
    for offset in ID_OFFSETS:
        gain_by_word: dict[int, float] = {}
        for words, costs in zip(sentences, base_costs, strict=True):
            shifted = [max(word + offset, 1) for word in words]
            shifted_costs = compute_word_costs(model, shifted)
            for word, other, cost, other_cost in zip(words, shifted, costs, shifted_costs, strict=False):
                is_known = model.contains_word(word) and model.contains_word(other)
                if is_known and TIE_TOLERANCE < abs(cost - other_cost) < INFINITY:
                    gain_by_word[word] = gain_by_word.get(word, 0) + cost - other_cost
                    num_wins += cost < other_cost
                    num_comparisons += 1
        range_score = 0
        for word in sorted(gain_by_word):
            range_score = max(0, range_score + (1 if gain_by_word[word] > 0 else -2))
            if range_score > MAX_RANGE_SCORE:
                return True
        compared_words.update(gain_by_word)
    return len(compared_words) >= MIN_DISTINCT_WORDS and num_wins < MIN_WIN_RATE * num_comparisons
