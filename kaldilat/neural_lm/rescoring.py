"""Searches a stream of lattices under a left-to-right model, many at a time so that its batches are large."""

import bisect
import collections
import functools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from kaldilat.algorithms.rescoring.model_costs import create_subtracted_model, describe_missing_old_words
from kaldilat.algorithms.rescoring.searched_lattice import SearchedLattice, split_by_lm_state
from kaldilat.algorithms.rescoring.token_search import PredictionCache, TokenSearch
from kaldilat.algorithms.rescoring.token_tree import TokenIds, Tokenizer
from kaldilat.algorithms.scales import Scales
from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.core.symbols import SymbolTable
from kaldilat.lm.language_model import LanguageModel
from kaldilat.neural_lm.options import MAX_TOKENS, NeuralSearchOptions
from kaldilat.neural_lm.protocol import LeftToRightModel
from kaldilat.neural_lm.text import TextStyle
from kaldilat.runtime.mapped_files import check_mapped_files
from kaldilat.runtime.result import NO_PATH, LatticeResult

# Larger batches are no faster for each token.
BATCH_PREFIXES = 240
MAX_READ_AHEAD = 128


class UtteranceSearch:
    """The search of one lattice. Once it has ended, results at any weight need no further model calls."""

    def __init__(
        self, lattice: Lattice, old_lm: LanguageModel, tokenize: Tokenizer, options: NeuralSearchOptions
    ) -> None:
        self.search: TokenSearch | None = None
        self._searched: SearchedLattice | None = None
        self._error: KaldilatError | None = None
        self._scales = Scales(options.acoustic_scale, word_penalty=options.word_penalty)
        try:
            self._lattice, self._old_costs = split_by_lm_state(lattice, old_lm)
            check_mapped_files(old_lm.get_buffers())
            self._warning = (
                describe_missing_old_words(lattice, old_lm) if self._lattice.num_states else NO_PATH
            )
            if self._lattice.num_states:
                scaled = self._scales.scale_lattice(self._lattice)
                self.search = TokenSearch(
                    scaled, self._old_costs, tokenize, options.lm_scale, options.beam, options.max_hypotheses
                )
                self._finalize_if_done(self.search)
        except KaldilatError as error:
            self._error = error

    def compute_lattice(self, weight: float) -> LatticeResult:
        """Returns the lattice at `weight`. Its best path at the search's scale and penalty has an exact cost.

        Raises the utterance's deferred error, since only the caller knows the utterance's key.
        """
        if self._error:
            raise self._error
        if self._searched is None:
            return LatticeResult(self._lattice, self._warning)
        lattice = self._searched.interpolate(weight, self._scales.acoustic, self._scales.word_penalty)
        return LatticeResult(lattice, self._warning)

    def compute_exact_paths(self, weight: float) -> Lattice:
        """Returns the paths whose costs are exact, which alone may be compared at other scales."""
        if self._error:
            raise self._error
        return self._lattice if self._searched is None else self._searched.interpolate_exact_paths(weight)

    def advance(self, search: TokenSearch, costs: Sequence[Sequence[float]]) -> None:
        try:
            search.advance(costs)
            self._finalize_if_done(search)
        except KaldilatError as error:
            self._error, self.search = error, None

    def _finalize_if_done(self, search: TokenSearch) -> None:
        if not search.prefixes:
            self._searched = SearchedLattice(self._lattice, self._old_costs, search)
            self.search = None
            del self._lattice, self._old_costs


def rescore_stream[Key](
    entries: Iterable[tuple[Key, Lattice]],
    old_lm: LanguageModel,
    spellings: Mapping[int, str],
    model: LeftToRightModel,
    options: NeuralSearchOptions,
) -> Iterator[tuple[Key, UtteranceSearch]]:
    """Yields the utterances in order. The lattices are unscaled, and hold the costs of `old_lm`."""
    return search_stream(((key, lattice, options) for key, lattice in entries), old_lm, spellings, model)


def search_stream[Key](
    entries: Iterable[tuple[Key, Lattice, NeuralSearchOptions]],
    old_lm: LanguageModel,
    spellings: Mapping[int, str],
    model: LeftToRightModel,
) -> Iterator[tuple[Key, UtteranceSearch]]:
    """Like `rescore_stream`, with options for each entry."""
    old_lm = create_subtracted_model(old_lm, len(spellings))
    tokenize = _create_word_tokenizer(spellings, model)
    remaining = iter(entries)
    pending: collections.deque[tuple[Key, UtteranceSearch]] = collections.deque()
    read_error = None
    while True:
        batch = _Batch(model)
        for _, utterance in pending:
            batch.add_search(utterance)
        try:
            while not batch.is_full and len(pending) < MAX_READ_AHEAD and (entry := next(remaining, None)):
                pending.append((entry[0], UtteranceSearch(entry[1], old_lm, tokenize, entry[2])))
                batch.add_search(pending[-1][1])
        except KaldilatError as error:
            # The utterances before a corrupt one are still yielded.
            read_error, remaining = error, iter(())
        if not pending:
            break
        batch.advance_searches()
        while pending and pending[0][1].search is None:
            yield pending.popleft()
    if read_error:
        raise read_error


def _create_word_tokenizer(spellings: Mapping[int, str], model: LeftToRightModel) -> Tokenizer:
    """Returns a cached map from word ids to tokens. A negative id is the end of the sentence."""
    style = TextStyle(spellings.values())
    table = SymbolTable({}, dict(spellings))

    @functools.cache
    def tokenize(word: int, is_first: bool) -> TokenIds:
        text = style.full_stop if word < 0 else style.format_word(table.get_symbols([word])[0], is_first)
        return tuple(model.tokenize(text, is_first)) if text else ()

    return tokenize


class _Batch:
    """The searches that share one model call, oldest first, up to the model's `max_tokens`."""

    def __init__(self, model: LeftToRightModel) -> None:
        self.is_full = False
        self._model = model
        self._capacity = getattr(model, "max_tokens", MAX_TOKENS)
        self._searches: list[tuple[UtteranceSearch, TokenSearch]] = []
        self._prefixes: list[TokenIds] = []
        self._candidates: list[list[int]] = []

    def add_search(self, utterance: UtteranceSearch) -> None:
        search = utterance.search
        if search is None or self.is_full:
            return
        num_common = _get_common_prefix_length(search.prefixes)
        self._capacity -= num_common + sum(len(prefix) - num_common + 1 for prefix in search.prefixes)
        if self._capacity >= 0 or not self._searches:
            self._searches.append((utterance, search))
            self._prefixes += search.prefixes
            self._candidates += search.candidates
        self.is_full = self._capacity <= 0 or len(self._prefixes) >= BATCH_PREFIXES

    def advance_searches(self) -> None:
        if not self._searches:
            return
        scores = _predict_checked(self._model, self._prefixes, self._candidates)
        rows = ([-score for score in row] for row in scores)
        for utterance, search in self._searches:
            utterance.advance(search, [next(rows) for _ in search.prefixes])


class MemoizedModel:
    """Caches the predictions of `model`, so that repeated searches compute each only once."""

    def __init__(self, model: LeftToRightModel) -> None:
        self.max_tokens = getattr(model, "max_tokens", MAX_TOKENS)
        self._model, self.tokenize = model, model.tokenize
        self._cache = PredictionCache()

    def predict(self, prefixes: Sequence[TokenIds], candidates: Sequence[Sequence[int]]) -> list[Any]:
        missing: dict[TokenIds, dict[int, None]] = {}
        for prefix, tokens in zip(prefixes, candidates, strict=True):
            for token, score in zip(tokens, self._cache.get_scores(prefix, tokens), strict=True):
                if score is None:
                    missing.setdefault(prefix, {})[token] = None
        if missing:
            missing_tokens = list(map(list, missing.values()))
            rows = _predict_checked(self._model, list(missing), missing_tokens)
            for prefix, tokens, scores in zip(missing, missing_tokens, rows, strict=True):
                self._cache.put_scores(prefix, tokens, scores)
        return list(map(self._cache.get_scores, prefixes, candidates, strict=True))


def _predict_checked(
    model: LeftToRightModel, prefixes: Sequence[TokenIds], candidates: Sequence[Sequence[int]]
) -> list[list[float]]:
    scores = [list(map(float, row)) for row in model.predict(prefixes, candidates)]
    if list(map(len, scores)) != list(map(len, candidates)):
        raise KaldilatError("the language model did not return one log-probability for each candidate")
    if not math.isfinite(sum(map(sum, scores))):
        raise KaldilatError("the language model returned a log-probability that is not finite")
    return scores


def _get_common_prefix_length(prefixes: list[TokenIds]) -> int:
    low, high = min(prefixes), max(prefixes)
    return bisect.bisect(range(1, len(low) + 1), False, key=lambda end: low[:end] != high[:end])
