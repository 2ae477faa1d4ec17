"""Merges n-gram models: static interpolation of two, and the addition of words and phrases to one."""

from collections.abc import Mapping

import cython
from cython.cimports.kaldilat.lm.ngram import Ngram
from cython.cimports.kaldilat.lm.ngram_trie import NgramTrie
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.math import INFINITY, exp, log
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import KaldilatError
from kaldilat.lm.const_arpa import MAX_ORDER
from kaldilat.lm.ngram_trie import BEGIN_LOG_PROB

# A smaller difference of two probability masses is rounding error.
MIN_MASS = cython.declare(cython.double, 1e-12)
# So is a smaller backoff weight of a history without children.
MAX_ROUNDING = cython.declare(cython.double, 1e-4)


def interpolate_ngrams(base: NgramTrie, added: NgramTrie, weight: float, *, begin: int) -> NgramTrie:
    """Returns a model in which each n-gram of either has (1 - weight) * p_base + weight * p_added.

    The models share word ids, and a word has probability 0 in a model that lacks it. `begin` is the id of
    <s>. Backoff weights give each history the same mixture of the two models' total probabilities. That is
    1 if both are normalized; a model that is not, as after `add_phrases`, is not distorted.
    """
    if not 0 <= weight <= 1:
        raise KaldilatError(f"the interpolation weight is {weight}, expected 0 to 1")
    if weight in (0, 1):
        return added if weight else base
    return _Mixer(_Component(base, 1 - weight, begin), _Component(added, weight, begin), begin).build_trie()


def add_phrases(model: NgramTrie, cost_by_phrase: Mapping[tuple[int, ...], float]) -> NgramTrie:
    """Returns a copy of `model` in which each phrase costs at most its cost, from the empty history.

    A phrase keeps the costs of its words until they reach that total, so a rare word after a common one is
    boosted, and not the common one. A path that leaves the phrase by backoff pays the boost back. An unknown
    word also gets the phrase's cost as a unigram. Nothing is renormalized, so other costs are unchanged.
    """
    limits: dict[tuple[int, ...], float] = {}
    for phrase, cost in cost_by_phrase.items():
        if not 0 < len(phrase) <= MAX_ORDER or min(phrase) <= 0:
            raise KaldilatError(f"a phrase has the word ids {phrase}, expected 1 to {MAX_ORDER} ids above 0")
        if not 0 <= cost < INFINITY:
            raise KaldilatError(f"a phrase has the cost {cost}, expected a finite cost of at least 0")
        unknown_words = [(word,) for word in phrase if model.compute_costs([word])[0] == INFINITY]
        for words in [phrase[: index + 1] for index in range(len(phrase))] + unknown_words:
            limits[words] = min(cost, limits.get(words, cost))
    totals: dict[tuple[int, ...], float] = {(): 0.0}
    costs: dict[tuple[int, ...], float] = {}
    boosts: dict[tuple[int, ...], float] = {(): 0.0}
    for words in sorted(limits, key=len):
        prefix, old_cost = words[: len(words) - 1], model.compute_costs(words).pop()
        costs[words] = min(old_cost, limits[words] - totals[prefix])
        totals[words] = totals[prefix] + costs[words]
        is_complete = words in cost_by_phrase or old_cost == INFINITY
        boosts[words] = 0 if is_complete else boosts[prefix] + old_cost - costs[words]
    return _copy_with_costs(model, costs, boosts)


def _copy_with_costs(
    model: NgramTrie, costs: dict[tuple[int, ...], float], backoff_costs: dict[tuple[int, ...], float]
) -> NgramTrie:
    """Inserts or replaces the n-grams of `costs`, which must also hold their prefixes.

    `backoff_costs` are added to the backoff costs of those n-grams.
    """
    result = NgramTrie()
    result.ngrams.reserve(model.ngrams.size() + len(costs))
    new_indexes = vector[cython.int]()
    new_indexes.push_back(0)
    index_by_words: dict[tuple[int, ...], int] = {(): 0}
    end: cython.int = 1
    for order in range(1, max(model.order, max(map(len, costs), default=0)) + 1):
        first: cython.int = end
        position: cython.int = result.num_sorted
        if order <= model.order:
            end = model.first_child[first]
        for index in range(first, end):
            ngram = model.ngrams[index]
            ngram.parent = new_indexes[ngram.parent]
            result.ngrams.push_back(ngram)
        parents = {words: index_by_words[words[: order - 1]] for words in costs if len(words) == order}
        for words, parent in parents.items():
            result.ngrams.push_back(Ngram(parent=parent, word=words[order - 1], log_prob=0, backoff=0))
        result.finalize_order(keep_duplicates=False)
        for index in range(first, end):
            ngram = model.ngrams[index]
            ngram.parent = new_indexes[ngram.parent]
            while (
                result.ngrams[position].parent != ngram.parent or result.ngrams[position].word != ngram.word
            ):
                position += 1
            result.ngrams[position] = ngram
            new_indexes.push_back(position)
        for words, parent in parents.items():
            index_by_words[words] = position = result.find_child(parent, words[order - 1])
            result.ngrams[position].log_prob = -costs[words]
            result.ngrams[position].backoff -= backoff_costs[words]
    return result


@cython.final
@cython.cclass
class _Component:
    """One of the two models, and its view of the mixture's n-grams."""

    trie: NgramTrie
    weight: cython.double
    masses: vector[cython.double]  # by own n-gram: the total probability of all words after it
    histories: vector[cython.int]  # by n-gram of the mixture: its longest suffix in `trie`
    is_explicit: vector[cython.char]  # by n-gram of the mixture: whether that suffix is all of it
    # The current history, and the range of its children that are not merged yet.
    history: cython.int
    child: cython.int
    end_child: cython.int

    def __init__(self, trie: NgramTrie, weight: float, begin: cython.int) -> None:
        self.trie = trie
        self.weight = weight
        self.histories.push_back(0)
        self.is_explicit.push_back(True)
        trie.link_suffixes()
        self.masses.resize(trie.num_sorted)
        num_parents: cython.int = trie.first_child.size() - 1
        for parent in range(trie.num_sorted):
            mass: cython.double = self.masses[trie.suffixes[parent]]
            if parent < num_parents:
                mass = _sum_unlisted_mass(trie, parent, mass, begin) * exp(trie.ngrams[parent].backoff)
                mass += _sum_listed_mass(trie, parent, begin)
            self.masses[parent] = mass

    @cython.cfunc
    @cython.exceptval(check=False)
    def select_history(self, ngram: cython.int) -> cython.void:
        self.history = self.histories[ngram]
        self.child = self.end_child = 0
        if self.is_explicit[ngram] and self.history + 1 < cython.cast(
            cython.int, self.trie.first_child.size()
        ):
            self.child = self.trie.first_child[self.history]
            self.end_child = self.trie.first_child[self.history + 1]

    @cython.cfunc
    @cython.exceptval(check=False)
    def peek_word(self) -> cython.int:
        return self.trie.ngrams[self.child].word if self.child < self.end_child else INT_MAX

    @cython.cfunc
    @cython.exceptval(-1)
    def take_word(self, word: cython.int) -> cython.double:
        """Records the mixture's next n-gram, and returns this model's weighted probability of it."""
        log_prob: cython.double = 0
        self.is_explicit.push_back(self.peek_word() == word)
        if not self.is_explicit.back():
            self.histories.push_back(self.trie.find_ngram(self.history, word, cython.address(log_prob)))
            return self.weight * exp(log_prob)
        # Of duplicates in the highest order of an ARPA file, the last counts.
        while self.peek_word() == word:
            self.child += 1
        self.histories.push_back(self.child - 1)
        return self.weight * exp(self.trie.ngrams[self.child - 1].log_prob)


@cython.final
@cython.cclass
class _Mixer:
    base: _Component
    added: _Component
    begin: cython.int
    trie: NgramTrie
    masses: vector[cython.double]  # by history, as the stored float32 values sum up

    def __init__(self, base: _Component, added: _Component, begin: int) -> None:
        self.base = base
        self.added = added
        self.begin = begin
        self.trie = NgramTrie()

    def build_trie(self) -> NgramTrie:
        trie = self.trie
        trie.ngrams.reserve(self.base.trie.ngrams.size() + self.added.trie.ngrams.size())
        unlisted_masses = vector[cython.double]()
        for _ in range(max(self.base.trie.order, self.added.trie.order)):
            first: cython.int = trie.first_child.size() - 1
            end: cython.int = trie.num_sorted
            for parent in range(first, end):
                unlisted_masses.push_back(self.merge_children(parent))
            trie.finalize_order(keep_duplicates=False)
            for parent in range(first, end):
                self.set_backoff(parent, unlisted_masses[parent])
            trie.link_suffixes()
        return trie

    @cython.cfunc
    @cython.exceptval(-1)
    def merge_children(self, parent: cython.int) -> cython.double:
        """Appends the children that `parent` has in either model. Returns the mass of all other words."""
        base, added = self.base, self.added
        base.select_history(parent)
        added.select_history(parent)
        mass: cython.double = (
            base.weight * base.masses[base.history] + added.weight * added.masses[added.history]
        )
        word: cython.int = min(base.peek_word(), added.peek_word())
        while word != INT_MAX:
            probability: cython.double = base.take_word(word) + added.take_word(word)
            ngram = Ngram(parent=parent, word=word, log_prob=log(probability), backoff=0)
            if word == self.begin:
                ngram.log_prob = BEGIN_LOG_PROB
            else:
                mass -= probability
            self.trie.ngrams.push_back(ngram)
            word = min(base.peek_word(), added.peek_word())
        return max(mass, 0.0)

    @cython.cfunc
    @cython.exceptval(-1)
    def set_backoff(self, parent: cython.int, unlisted_mass: cython.double) -> cython.int:
        mass: cython.double = _sum_listed_mass(self.trie, parent, self.begin)
        if parent > 0:
            lower_mass = _sum_unlisted_mass(
                self.trie, parent, self.masses[self.trie.suffixes[parent]], self.begin
            )
            backoff: cython.float = 0
            if lower_mass > MIN_MASS:
                backoff = log(max(unlisted_mass, MIN_MASS) / lower_mass)
            # With a weight of exactly 0, a history without children needs no state in an FST.
            if mass == 0 and -MAX_ROUNDING < backoff < MAX_ROUNDING:
                backoff = 0
            self.trie.ngrams[parent].backoff = backoff
            mass += lower_mass * exp(backoff)
        self.masses.push_back(mass)
        return 0


@cython.cfunc
@cython.exceptval(check=False)
def _sum_listed_mass(trie: NgramTrie, parent: cython.int, begin: cython.int) -> cython.double:
    mass: cython.double = 0
    for child in range(trie.first_child[parent], trie.first_child[parent + 1]):
        if _is_predicted(trie, child, begin):
            mass += exp(trie.ngrams[child].log_prob)
    return mass


@cython.cfunc
@cython.exceptval(check=False)
def _sum_unlisted_mass(
    trie: NgramTrie, parent: cython.int, suffix_mass: cython.double, begin: cython.int
) -> cython.double:
    """Returns the mass, after the suffix of `parent`, of the words that are not children of `parent`."""
    log_prob: cython.double = 0
    for child in range(trie.first_child[parent], trie.first_child[parent + 1] if parent > 0 else 0):
        if _is_predicted(trie, child, begin):
            trie.find_ngram(trie.suffixes[parent], trie.ngrams[child].word, cython.address(log_prob))
            suffix_mass -= exp(log_prob)
    return max(suffix_mass, 0.0)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_predicted(trie: NgramTrie, ngram: cython.int, begin: cython.int) -> cython.bint:
    """Excludes <s>, to which some toolkits give probability 1, and all duplicates but the last."""
    word = trie.ngrams[ngram].word
    is_last: cython.bint = ngram + 1 == trie.first_child[trie.ngrams[ngram].parent + 1]
    return word != begin and (is_last or trie.ngrams[ngram + 1].word != word)
