"""Open-vocabulary language models, which score every word id of a lattice, and weighted sums of them."""

import cython
from cython.cimports.kaldilat.core.arc import NO_STATE
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.kaldilat.lm.language_model import LanguageModel, WordScorer
from cython.cimports.kaldilat.lm.ngram import END_OF_SENTENCE
from cython.cimports.libcpp.vector import vector

from kaldilat.core.stdlib import Mapping, NamedTuple, Sequence
from kaldilat.lm.language_model import ContextScorer, DifferenceScorer


class UnknownWords(NamedTuple):
    """A word that a model lacks has the cost of `word`, capped at `max_cost`, plus `extra_cost`.

    A model that lacks that word too charges `max_cost`, and keeps its history.
    """

    word: int
    max_cost: float
    extra_cost: float = 0


@cython.final
@cython.cclass
class OpenVocabulary:
    """`ids` maps a lattice's word id to the model's ids for it, such as its letter-case variants.

    The variant with the lowest cost after the current history is used. A word with no ids costs nothing.
    """

    model = cython.declare(LanguageModel, visibility="readonly")
    first_variant: IndexMap  # by lattice word id, an index into `variants`
    variants: vector[cython.int]  # runs of model ids, each terminated by ABSENT
    unknown: cython.int
    max_cost: cython.float
    extra_cost: cython.float

    def __init__(self, model: LanguageModel, ids: Mapping[int, Sequence[int]], unknown: UnknownWords) -> None:
        self.model = model
        self.unknown, self.max_cost, self.extra_cost = unknown
        self.first_variant = IndexMap()
        for word, model_ids in ids.items():
            self.first_variant.put(word, self.variants.size())
            for model_id in model_ids:
                self.variants.push_back(model_id)
            self.variants.push_back(ABSENT)


@cython.final
@cython.cclass
class Interpolation(LanguageModel):
    """The sum of each model's cost times its weight, which may be negative. With no terms, it is 0."""

    terms: list[tuple[OpenVocabulary, float]]

    def __init__(self, terms: Sequence[tuple[OpenVocabulary, float]]) -> None:
        self.terms = list(terms)

    def create_scorer(self) -> WordScorer:
        if not self.terms:
            return ContextScorer(order=1)
        scorer: WordScorer = _OpenVocabularyScorer(*self.terms[0])
        for model, weight in self.terms[1:]:
            scorer = DifferenceScorer(_OpenVocabularyScorer(model, -weight), scorer, scale=1)
        return scorer

    def get_buffers(self) -> list[memoryview]:
        return [view for vocabulary, _ in self.terms for view in vocabulary.model.get_buffers()]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def can_score_word(self, word: cython.int) -> cython.bint:
        return True


@cython.final
@cython.cclass
class _OpenVocabularyScorer(WordScorer):
    vocabulary: OpenVocabulary
    scorer: WordScorer
    weight: cython.float

    def __init__(self, vocabulary: OpenVocabulary, weight: cython.float) -> None:
        self.vocabulary = vocabulary
        self.scorer = vocabulary.model.create_scorer()
        self.start = self.scorer.start
        self.weight = weight

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-2, check=True)
    def score_word(self, history: cython.int, word: cython.int) -> cython.int:
        if word == END_OF_SENTENCE:
            next_history: cython.int = self.scorer.score_word(history, word)
            self.cost = self.weight * self.scorer.cost
            return next_history
        index: cython.int = self.vocabulary.first_variant.get(word)
        if index != ABSENT:
            return self.score_best_variant(history, index)
        next_history, cost = NO_STATE, self.vocabulary.max_cost
        if self.vocabulary.unknown > 0:
            next_history = self.scorer.score_word(history, self.vocabulary.unknown)
        if next_history != NO_STATE:
            cost = min(self.scorer.cost, cost)
        self.cost = self.weight * (cost + self.vocabulary.extra_cost)
        return history if next_history == NO_STATE else next_history

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-2, check=True)
    def score_best_variant(self, history: cython.int, index: cython.int) -> cython.int:
        best_history: cython.int = history if self.vocabulary.variants[index] == ABSENT else NO_STATE
        best_cost: cython.float = 0
        while self.vocabulary.variants[index] != ABSENT:
            next_history = self.scorer.score_word(history, self.vocabulary.variants[index])
            if next_history != NO_STATE and (best_history == NO_STATE or self.scorer.cost < best_cost):
                best_history, best_cost = next_history, self.scorer.cost
            index += 1
        self.cost = self.weight * best_cost
        return best_history


@cython.final
@cython.cclass
class FallbackModel(LanguageModel):
    """Where `model` rejects a word, this charges `fallback_cost` and keeps the history."""

    model: LanguageModel
    fallback_cost: cython.float

    def __init__(self, model: LanguageModel, fallback_cost: float) -> None:
        self.model, self.fallback_cost = model, fallback_cost

    def create_scorer(self) -> WordScorer:
        return _FallbackScorer(self.model.create_scorer(), self.fallback_cost)

    def get_buffers(self) -> list[memoryview]:
        return self.model.get_buffers()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def can_score_word(self, word: cython.int) -> cython.bint:
        """False for a word that always gets `fallback_cost`, so that `find_missing_words` lists it."""
        return self.model.can_score_word(word)


@cython.final
@cython.cclass
class _FallbackScorer(WordScorer):
    scorer: WordScorer
    fallback_cost: cython.float

    def __init__(self, scorer: WordScorer, fallback_cost: cython.float) -> None:
        self.scorer, self.start, self.fallback_cost = scorer, scorer.start, fallback_cost

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-2, check=True)
    def score_word(self, history: cython.int, word: cython.int) -> cython.int:
        next_history = self.scorer.score_word(history, word)
        self.cost = self.fallback_cost if next_history == NO_STATE else self.scorer.cost
        return history if next_history == NO_STATE else next_history
