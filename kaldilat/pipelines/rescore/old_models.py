"""Identifies the language models to subtract from a directory's lattices: by digest, and by their costs."""

import functools
import os
from collections.abc import Iterable, Iterator

from kaldilat.algorithms.rescoring.cost_fit import CostFit
from kaldilat.core.errors import KaldilatError
from kaldilat.pipelines.rescore import validation
from kaldilat.pipelines.rescore.applied_models import (
    AppliedModel,
    compute_digest_if_file,
    is_regular_file,
    predates_settings,
    read_applied_models,
)
from kaldilat.pipelines.rescore.model_fitting import Candidate, ModelFitter, OldModel
from kaldilat.recipe.decode_dir.ctc_metadata import LM_UNIT_KEY
from kaldilat.recipe.decode_dir.directory import DecodeDir
from kaldilat.recipe.decode_dir.metadata import GRAMMAR_KEY
from kaldilat.recipe.job_logs import JobLog
from kaldilat.recipe.lang_dir import GRAMMAR_NAMES, list_language_models
from kaldilat.runtime.reporter import format_parameter, note, warn

NO_MODEL = "none"
MAX_LISTED_CANDIDATES = 5


def has_old_models(directory: DecodeDir, name: str) -> bool:
    """Only a CTC directory may have been decoded without a language model, or with one of tokens."""
    if name != NO_MODEL and GRAMMAR_KEY in directory.settings:
        raise KaldilatError(
            f"{directory.path!r} was decoded with a grammar, and a language model would replace its phrases "
            "with the unknown word; decode without the grammar, and rescore that directory"
        )
    if name != NO_MODEL and directory.settings.get(LM_UNIT_KEY) == "token":
        raise KaldilatError(
            f"{directory.path!r} was decoded with a language model of tokens, whose costs cannot be "
            "subtracted word by word; decode with a word model or with none, and rescore that directory"
        )
    return name != NO_MODEL and bool(name or not directory.is_ctc or directory.settings.get("lm"))


def find_old_models(
    directory: DecodeDir, name: str, words_path: str, acoustic_scale: float, *, check_costs: bool
) -> list[OldModel]:
    """Returns the model `name`, or if that is empty those that `directory` records or that are near it.

    With `check_costs`, it raises an error unless they explain the graph costs. `words_path` is the table of
    the first model's ids.
    """
    if not (check_costs or name):
        raise KaldilatError(
            f"{format_parameter('check_old_lm', False)} requires {format_parameter('old_lm')}, "
            "since candidates are selected by that check"
        )
    if not has_old_models(directory, name):
        return []
    finder = _OldModelFinder(directory, words_path, acoustic_scale, check_costs=check_costs)
    if not (models := finder.find_named_models(name) if name else finder.discover_models()):
        raise finder.make_mismatch_error()
    for record, _ in models:
        note(f"Subtracting the costs of {record.name}{f' at {record.share:g}' * (record.share != 1)}.")
    return [OldModel(old._replace(digest=finder.get_digest(old.name)), words) for old, words in models]


class _OldModelFinder:
    """Its searches return an empty list if they reject every candidate."""

    def __init__(
        self, directory: DecodeDir, words_path: str, acoustic_scale: float, *, check_costs: bool
    ) -> None:
        self._directory, self._words_path, self._check_costs = directory, words_path, check_costs
        self._records = read_applied_models(directory)
        self._is_rescored = bool(self._records) and "lm-share" in directory.settings
        self._fitter = ModelFitter(directory, acoustic_scale, is_rescored=self._is_rescored)
        self.get_digest = functools.cache(compute_digest_if_file)
        self._rejections: list[str] = []
        self._has_cost_mismatch = False
        self._named_paths: list[str] = []  # by the user, a log or a record

    def find_named_models(self, name: str) -> list[OldModel]:
        """`name` may be a lang, graph or Vosk model directory, each of whose models is a candidate."""
        paths = list_language_models(os.path.join(name, child) for child in ("", "graph", "rescore"))
        self._named_paths = paths or [name]
        return self._select_models(map(self._substitute_named, self._named_paths))

    def discover_models(self) -> list[OldModel]:
        directory, records = self._directory, self._records
        if records and self._words_path:
            records = [records[0]._replace(words_path=self._words_path, words_digest=""), *records[1:]]
        if self._is_rescored or directory.is_ctc:
            return self._select_models([list(map(self._require_files, records))])
        log = JobLog(directory.path)
        is_logged = log.is_rescoring and not directory.settings
        recorded_paths = filter(None, map(self._locate_file, records))
        self._named_paths = paths = log.find_language_models() if is_logged else list(recorded_paths)
        if is_logged and not paths:
            return []
        # A record without a digest may be a guess, so it competes with the other candidates.
        is_identified = is_logged or any(record.digest for record in records)
        if is_identified and (models := self._select_models(self._list_alternatives(paths))):
            return models
        excluded = [*paths * is_identified, *(record.name for record in records if self._has_changed(record))]
        alternatives = self._list_alternatives([*paths, *self._nearby_paths], excluded)
        if models := self._select_models(alternatives):
            return models
        for record in records:
            self._require_files(record)
        return []

    @functools.cached_property
    def _nearby_paths(self) -> list[str]:
        """The models beside the directory's files and recorded models, and those of their recipes."""
        directory = self._directory
        locations = [os.path.dirname(directory.words.path), directory.path, directory.settings.get("graph")]
        locations += [os.path.dirname(record.name) for record in self._records if os.path.isabs(record.name)]
        directories = [location for location in locations if location is not None]
        return list_language_models(directories, recipe_words=directory.words.path)

    def _has_changed(self, record: AppliedModel) -> bool:
        return bool(record.digest) and self.get_digest(record.name) != record.digest

    def _locate_file(self, record: AppliedModel) -> str:
        """Returns the recorded file if it is unchanged, or a nearby one with its digest, or else empty."""
        if not self._has_changed(record):
            return record.name if is_regular_file(record.name) else ""
        paths = [os.path.join(self._directory.path, os.path.basename(record.name)), *self._nearby_paths]
        return next((path for path in paths if self.get_digest(path) == record.digest), "")

    def _require_files(self, record: AppliedModel) -> AppliedModel:
        prefix = f"the lattices of {self._directory.path!r} were made with"
        old_lm = format_parameter("old_lm")
        if not (path := self._locate_file(record)):
            if is_regular_file(record.name):
                raise KaldilatError(
                    f"{prefix} {record.name!r}, which has changed since (its SHA-256 was {record.digest}); "
                    f"name the original file with {old_lm}"
                )
            raise KaldilatError(
                f"{prefix} {record.name!r}, which is not a file; if it has moved, name it with {old_lm}, "
                "and if it is a neural model, rescore the directory that this one came from"
            )
        is_named = record.words_path == self._words_path
        if not (is_named or not record.words_path or self._is_table_intact(record)):
            raise KaldilatError(
                f"{prefix} {record.words_path!r}, which is not a file or has changed since; "
                f"name that model's words.txt with {format_parameter('old_lm_words')}"
            )
        return record._replace(name=path)

    def _is_table_intact(self, record: AppliedModel) -> bool:
        return is_regular_file(record.words_path) and (
            not record.words_digest or self.get_digest(record.words_path) == record.words_digest
        )

    def _substitute_named(self, path: str) -> list[AppliedModel]:
        """Returns the records, with `path` replacing the model with its digest or else the first missing one.

        If there is no such record, the lattices are taken to hold `path` alone.
        """
        records, digest = self._records, self.get_digest(path)
        replaced = [old for old in records if digest and digest == (old.digest or self.get_digest(old.name))]
        replaced = replaced or [old for old in records if len(records) == 1 or not self._locate_file(old)][:1]

        def substitute_record(record: AppliedModel) -> AppliedModel:
            if record not in replaced:
                return self._require_files(record)
            is_same_model = record.digest in ("", digest)
            keeps_table = is_same_model and not self._words_path and self._is_table_intact(record)
            words_path = record.words_path if keeps_table else self._words_path
            return record._replace(name=path, words_path=words_path, words_digest="")

        if not replaced:
            return [AppliedModel(path, words_path=self._words_path)]
        return list(map(substitute_record, records))

    def _list_alternatives(self, paths: list[str], excluded: Iterable[str] = ()) -> list[list[AppliedModel]]:
        seen = set(map(os.path.realpath, excluded))
        alternatives = []
        for path in paths:
            if (real_path := os.path.realpath(path)) not in seen:
                seen.add(real_path)
                alternatives.append([AppliedModel(path, words_path=self._words_path)])
        return alternatives

    def _select_models(self, alternatives: Iterable[list[AppliedModel]]) -> list[OldModel]:
        """Returns the alternative that explains the graph costs best; empty if all are rejected."""
        best: Candidate | None = None
        competing_fits: list[tuple[str, CostFit]] = []
        for records in alternatives:
            name = " and ".join(repr(record.name) for record in records)
            try:
                candidate = self._fitter.fit_records(records, self._list_earlier_paths(records))
            except KaldilatError as error:
                self._rejections.append(str(error))
                continue
            if candidate.mismatch and self._check_costs and not self._is_as_recorded(candidate):
                self._rejections.append(f"the graph costs do not match {name} ({candidate.mismatch})")
                self._has_cost_mismatch = True
                continue
            if best is None or validation.is_better_fit(candidate.fit, best.fit):
                best = candidate
            # Graphs are compiled from FSTs, so a tie with a const-ARPA file is no ambiguity.
            if candidate is best or not records[0].name.endswith(".carpa"):
                competing_fits.append((name, candidate.fit))
            if validation.is_conclusive(candidate.fit):
                return candidate.models
        if best is None:
            return []
        best_name = next(name for name, fit in competing_fits if fit is best.fit)
        for name, fit in competing_fits:
            if not (validation.have_equal_costs(best.fit, fit) or validation.is_better_fit(best.fit, fit)):
                raise KaldilatError(
                    f"the lattices of {self._directory.path!r} fit {best_name} and {name} equally well; "
                    f"name the model of their graph with {format_parameter('old_lm')}"
                )
        if best.mismatch:
            warn(f"the graph costs have terms that {best_name} cannot explain, which stay ({best.mismatch})")
        return best.models

    def _list_earlier_paths(self, records: list[AppliedModel]) -> Iterator[str]:
        """Yields the models that an earlier rescoring may have subtracted when it added `records`.

        There are none for a candidate that is only nearby, which bounds the number of fits.
        """
        if records[0].name in self._named_paths or self._is_rescored:
            yield from (record.name for record in records[1:])
            yield from (path for path in self._nearby_paths if os.path.basename(path) in GRAMMAR_NAMES)

    def _is_as_recorded(self, candidate: Candidate) -> bool:
        """Whether kaldilat itself added exactly these files to these lattices.

        A mismatch is then due to other terms, such as hotwords or the remainder of an earlier model.
        """

        def get_identity(record: AppliedModel, digest: str) -> tuple[str, str]:
            return digest or os.path.abspath(record.name), record.words_path

        records = [record for record, _ in candidate.models]
        if not (self._is_rescored or self._directory.is_ctc) or len(records) != len(self._records):
            return False
        for actual, recorded in zip(records, self._records, strict=True):
            digest = recorded.digest and self.get_digest(actual.name)
            if get_identity(actual, digest) != get_identity(recorded, recorded.digest):
                return False
        paths_without_digest = [record.name for record in self._records if not record.digest]
        return predates_settings(self._directory, paths_without_digest) and (
            not paths_without_digest or validation.explains_most_costs(self._fitter.sample, candidate.fit)
        )

    def make_mismatch_error(self) -> KaldilatError:
        causes = "; ".join(self._rejections[:MAX_LISTED_CANDIDATES])
        advice = ""
        if self._has_cost_mismatch:
            if not (self._directory.is_ctc or self._directory.model.path):
                advice = f", and their final.mdl with {format_parameter('model')}, which makes the test exact"
            advice += f"; {format_parameter('check_old_lm', False)} accepts it despite a mismatch"
        return KaldilatError(
            f"found no language model whose costs the lattices of {self._directory.path!r} hold"
            f"{f': {causes}' * bool(causes)}; name the model that they were made with, "
            f"such as the G.fst or Gr.fst of their graph, with {format_parameter('old_lm')}{advice}"
        )
