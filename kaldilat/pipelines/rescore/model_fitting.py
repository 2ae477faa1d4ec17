"""Finds the word table and backoff semantics with which candidate models best explain a directory's costs."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kaldilat.algorithms.rescoring.cost_fit import CostFit, CostSample
from kaldilat.core.errors import KaldilatError
from kaldilat.lm.interpolation import Interpolation, OpenVocabulary
from kaldilat.lm.shortest_path import ShortestPathModel
from kaldilat.pipelines.rescore import validation
from kaldilat.pipelines.rescore.applied_models import AppliedModel, is_regular_file
from kaldilat.pipelines.rescore.ngrams import NgramModel
from kaldilat.pipelines.rescore.rescorers import Terms
from kaldilat.recipe.decode_dir.directory import DecodeDir
from kaldilat.runtime.mapped_files import check_mapped_files
from kaldilat.runtime.reporter import format_parameter


class OldModel(NamedTuple):
    record: AppliedModel
    vocabulary: OpenVocabulary


class Candidate(NamedTuple):
    """A sum of models that the lattices may hold. `mismatch` is the evidence against it, or empty."""

    models: list[OldModel]
    fit: CostFit
    mismatch: str


class ModelFitter:
    def __init__(self, directory: DecodeDir, acoustic_scale: float, *, is_rescored: bool) -> None:
        self._directory, self._acoustic_scale, self._is_rescored = directory, acoustic_scale, is_rescored

    def fit_records(self, records: list[AppliedModel], earlier_paths: Iterable[str]) -> Candidate:
        """Returns the best fit of the sum of `records`. Each file is read once, since it may be a pipe.

        An earlier model leaves a remainder if it was added with one backoff semantics and subtracted with the
        other, as by `lattice-lmrescore-pruned`. After a mismatch, that of each of `earlier_paths` is tried.
        """
        vocabularies = [itertools.tee(self._list_vocabularies(record), 1)[0] for record in records]

        def fit_with_remainder(remainder: Terms) -> Candidate:
            iterators = [itertools.tee(iterator, 1)[0] for iterator in vocabularies]
            return self._select_vocabularies(records, iterators, remainder)

        candidate = fit_with_remainder([])
        if not candidate.mismatch or self._directory.is_ctc:
            return candidate
        retried = (
            fit_with_remainder(terms) for path in earlier_paths for terms in self._list_remainders(path)
        )
        return next((retry for retry in retried if not retry.mismatch), candidate)

    @functools.cached_property
    def sample(self) -> CostSample:
        return validation.sample_costs(self._directory, self._acoustic_scale)

    def _list_vocabularies(self, record: AppliedModel) -> Iterator[OpenVocabulary]:
        model = NgramModel(self._directory, record.name, record.words_path, format_parameter("old_lm_words"))
        return model.list_old_vocabularies(matches_by_word=record.matches_by_word)

    def _list_remainders(self, path: str) -> list[Terms]:
        """Returns the difference between the two backoff semantics of a model, with either sign."""
        if not is_regular_file(path):
            return []
        try:
            first, second = itertools.islice(self._list_vocabularies(AppliedModel(path)), 2)
        except KaldilatError, ValueError:  # a large const-ARPA model has only one
            return []
        return [[(first, sign), (second, -sign)] for sign in (1, -1)]

    def _select_vocabularies(
        self, records: list[AppliedModel], vocabularies: list[Iterator[OpenVocabulary]], remainder: Terms
    ) -> Candidate:
        """Selects the vocabulary of each model in turn."""
        best = self._fit_models(list(map(OldModel, records, map(next, vocabularies), strict=True)), remainder)
        for index, alternatives in enumerate(vocabularies):
            while not (best.fit.is_exact or validation.is_conclusive(best.fit)):
                if (vocabulary := next(alternatives, None)) is None:
                    break
                models = best.models.copy()
                models[index] = OldModel(records[index], vocabulary)
                candidate = self._fit_models(models, remainder)
                if validation.is_better_fit(candidate.fit, best.fit):
                    best = candidate
        return best

    def _fit_models(self, models: list[OldModel], remainder: Terms) -> Candidate:
        total = Interpolation([*((vocabulary, record.share) for record, vocabulary in models), *remainder])
        fit = self.sample.fit_model(total)
        check_mapped_files(total.get_buffers())
        is_graph_model = not self._is_rescored and isinstance(models[0].vocabulary.model, ShortestPathModel)
        mismatch = validation.find_mismatch(self.sample, fit, is_graph_model=is_graph_model)
        return Candidate(models, fit, mismatch)
