"""Estimates an n-gram model with interpolated modified Kneser-Ney smoothing (Chen and Goodman, 1998).

Each order takes one counting sort of the token positions, so time is linear in the tokens times the order.
"""

from collections.abc import Iterable

import cython
from cython.cimports.kaldilat.core.int_arrays import append_ints
from cython.cimports.kaldilat.lm.ngram import NO_NGRAM, Ngram
from cython.cimports.kaldilat.lm.ngram_trie import NgramTrie
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.math import log
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import KaldilatError
from kaldilat.lm.const_arpa import MAX_ORDER
from kaldilat.lm.ngram_trie import BEGIN_LOG_PROB, check_boundaries

GAP = 0
FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)

# `suffix` is the n-gram of the previous order that ends at `position`.
Occurrence = cython.struct(position=cython.int, word=cython.int, suffix=cython.int)


def estimate_ngrams(
    sentences: Iterable[Iterable[int]], order: int, *, begin: int, end: int, discount_scale: float = 1.0
) -> NgramTrie:
    """Returns a model over the words of `sentences`, in which every history's distribution sums to one.

    `begin` and `end` are the ids of <s> and </s>, which are added here. The id `GAP` stands for a token that
    is left out: no n-gram spans it. The order is lower than `order` if no sentence is long enough.
    `discount_scale` above 1 smooths more than the counts of counts suggest.
    """
    if not 1 <= order <= MAX_ORDER:
        raise KaldilatError(f"the n-gram order is {order}, expected 1 to {MAX_ORDER}")
    check_boundaries(begin, end)
    estimator = _Estimator(begin, end)
    for sentence in sentences:
        estimator.add_sentence(sentence)
    return estimator.estimate_model(order, discount_scale)


def _compute_discounts(num_ngrams_by_count: list[int], scale: float) -> list[float]:
    """Returns the discounts of the counts 0, 1, 2, and 3 or more."""
    discounts = list(FALLBACK_DISCOUNTS)
    if all(num_ngrams_by_count[1:4]):
        ratio = num_ngrams_by_count[1] / (num_ngrams_by_count[1] + 2 * num_ngrams_by_count[2])
        estimates = [
            count - (count + 1) * ratio * num_ngrams_by_count[count + 1] / num_ngrams_by_count[count]
            for count in (1, 2, 3)
        ]
        if min(estimates) > 0:
            discounts = estimates
    return [0.0] + [min(scale * discount, count) for count, discount in enumerate(discounts, 1)]


@cython.final
@cython.cclass
class _Estimator:
    begin: cython.int
    end: cython.int
    trie: NgramTrie
    tokens: vector[cython.int]  # a gap precedes each sentence
    max_word: cython.int
    positions: vector[cython.int]  # where n-grams of the last order end, sorted by word
    ngram_by_position: vector[cython.int]
    counts: vector[cython.int]  # by n-gram: continuation counts, except in the highest order
    probabilities: vector[cython.double]

    def __init__(self, begin: int, end: int) -> None:
        self.begin = begin
        self.end = end
        self.max_word = max(begin, end)
        self.trie = NgramTrie()

    def add_sentence(self, sentence: Iterable[int]) -> None:
        self.tokens.push_back(GAP)
        self.tokens.push_back(self.begin)
        first: cython.size_t = self.tokens.size()
        append_ints(cython.address(self.tokens), sentence)
        for index in range(first, self.tokens.size()):
            word: cython.int = self.tokens[index]
            if word < 0 or word == self.begin or word == self.end:
                raise KaldilatError(f"a sentence has the word id {word}, which is negative, <s> or </s>")
            self.max_word = max(self.max_word, word)
        self.tokens.push_back(self.end)

    def estimate_model(self, order: int, discount_scale: float) -> NgramTrie:
        if self.tokens.empty():
            raise KaldilatError("the text has 0 sentences, expected at least 1")
        if self.tokens.size() * order >= INT_MAX:
            raise KaldilatError(
                f"the text has {self.tokens.size()} tokens, expected under {INT_MAX // order}"
            )
        self.sort_positions()
        self.trie.link_suffixes()
        self.counts.push_back(0)
        order_starts = [0, 1]
        while self.trie.order < order and not self.positions.empty():
            self.count_next_order(is_highest=self.trie.order + 1 == order)
            order_starts.append(self.trie.num_sorted)
        # <s> is never predicted, so it takes no part in the unigram distribution.
        begin_unigram = self.trie.find_child(0, self.begin)
        self.counts[begin_unigram] = 0
        self.probabilities.resize(self.trie.num_sorted)
        self.probabilities[0] = 1.0 / (order_starts[2] - 2)
        for length in range(1, len(order_starts) - 1):
            self.smooth_order(order_starts[length - 1], order_starts[length], discount_scale)
        self.trie.ngrams[begin_unigram].log_prob = BEGIN_LOG_PROB
        return self.trie

    def sort_positions(self) -> None:
        starts = vector[cython.int]()
        starts.resize(cython.cast(cython.size_t, self.max_word) + 2)
        for word in self.tokens:
            starts[word + 1] += word != 0
        for index in range(1, starts.size()):
            starts[index] += starts[index - 1]
        self.positions.resize(starts.back())
        for position in range(self.tokens.size()):
            if self.tokens[position] != 0:
                self.positions[starts[self.tokens[position]]] = position
                starts[self.tokens[position]] += 1
        self.ngram_by_position.resize(self.tokens.size(), 0)

    def count_next_order(self, is_highest: cython.bint) -> None:
        """Appends the n-grams that are one word longer, and keeps the positions where they extend further."""
        trie = self.trie
        length: cython.int = trie.order + 1
        first_parent: cython.int = trie.first_child.size() - 1
        ends = vector[cython.int]()  # by parent: where its occurrences start, and once filled, end
        ends.resize(trie.num_sorted - first_parent + 1)
        for position in self.positions:
            ends[self.ngram_by_position[position - 1] - first_parent + 1] += 1
        for index in range(1, ends.size()):
            ends[index] += ends[index - 1]
        occurrences = vector[Occurrence]()
        occurrences.resize(self.positions.size())
        num_kept: cython.size_t = 0
        for index in range(self.positions.size()):
            position = self.positions[index]
            key: cython.int = self.ngram_by_position[position - 1] - first_parent
            occurrences[ends[key]] = Occurrence(
                position=position, word=self.tokens[position], suffix=self.ngram_by_position[position]
            )
            ends[key] += 1
            if self.tokens[position - length] != 0:
                self.positions[num_kept] = position
                num_kept += 1
        self.positions.resize(num_kept)
        first: cython.int = 0
        for parent in range(first_parent, trie.num_sorted):
            word: cython.int = NO_NGRAM
            for occurrence in occurrences.data()[first : ends[parent - first_parent]]:
                if occurrence.word != word:
                    word = occurrence.word
                    trie.ngrams.push_back(Ngram(parent=parent, word=word, log_prob=0, backoff=0))
                    trie.suffixes.push_back(occurrence.suffix)
                    self.counts[occurrence.suffix] += 1
                    self.counts.push_back(0)
                ngram: cython.int = trie.ngrams.size() - 1
                self.ngram_by_position[occurrence.position] = ngram
                # An occurrence with no word before it counts as a context of its own.
                self.counts[ngram] += is_highest or self.tokens[occurrence.position - length] == 0
            first = ends[parent - first_parent]
        trie.finalize_order(keep_duplicates=False)

    def smooth_order(self, first_parent: cython.int, end_parent: cython.int, discount_scale: float) -> None:
        """Sets the backoff weights of one order and the probabilities of the next."""
        trie = self.trie
        num_ngrams_by_count = vector[cython.int]()
        num_ngrams_by_count.resize(6)
        for child in range(trie.first_child[first_parent], trie.first_child[end_parent]):
            num_ngrams_by_count[min(self.counts[child], 5)] += 1
        discounts = vector[cython.double]()
        for discount in _compute_discounts([num_ngrams_by_count[n] for n in range(5)], discount_scale):
            discounts.push_back(discount)
        for parent in range(first_parent, end_parent):
            total: cython.double = 0
            discounted: cython.double = 0
            for child in range(trie.first_child[parent], trie.first_child[parent + 1]):
                total += self.counts[child]
                discounted += discounts[min(self.counts[child], 3)]
            if parent > 0 and total > 0:
                trie.ngrams[parent].backoff = log(discounted / total)
            for child in range(trie.first_child[parent], trie.first_child[parent + 1]):
                count: cython.int = self.counts[child]
                lower: cython.double = self.probabilities[trie.suffixes[child]]
                self.probabilities[child] = (count - discounts[min(count, 3)] + discounted * lower) / total
                trie.ngrams[child].log_prob = log(self.probabilities[child])
