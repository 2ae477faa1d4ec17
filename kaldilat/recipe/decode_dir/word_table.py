"""Finds the words.txt of a decode directory. Another graph's gives wrong words, so ambiguity is an error."""

import filecmp
from collections.abc import Iterator, Sequence
from functools import cached_property

from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.core.symbols import SymbolTable
from kaldilat.recipe import discovery
from kaldilat.recipe.decode_dir.context import DiscoveryContext
from kaldilat.recipe.decode_dir.model import ModelFile
from kaldilat.recipe.decode_dir.validation import WordTableValidator
from kaldilat.recipe.job_logs import JobLog
from kaldilat.recipe.lang_dir import LangDir
from kaldilat.runtime.reporter import format_parameter, note, warn


class WordTable:
    def __init__(self, context: DiscoveryContext, model: ModelFile) -> None:
        self._context, self._model = context, model
        self._is_validating = False

    @cached_property
    def validator(self) -> WordTableValidator:
        if location := self._context.overrides.words:
            validator = self._create_validator(location, self._context.logs[0])
        else:
            validator = _require_equal_tables(list(map(self._find_table, self._context.logs)))
            note(f"Using the words of {validator.path}.")
        self._context.files.append(validator.path)
        self._is_validating = True
        return validator

    @property
    def path(self) -> str:
        return self.validator.path

    @property
    def symbols(self) -> SymbolTable:
        return self.validator.symbols

    def try_read_symbols(self) -> SymbolTable | None:
        """Returns None, with a warning, if discovery fails. It is for tools that can show word ids."""
        self._context.archives.read_sample()
        try:
            return self.symbols
        except KaldilatError as error:
            if self._context.overrides.words:
                raise
            warn(f"words stay ids: {error}")
            return None

    def spell_ids(self, ids: Sequence[int]) -> list[str]:
        try:
            return self.validator.symbols.get_symbols(ids)
        except KaldilatError as error:
            raise error.with_context(repr(self.path)) from None

    def check_lattice(self, archive: str, key: str, lattice: Lattice) -> None:
        """Validates a loaded table against `lattice`. For an override, a mismatch is a single warning."""
        if self._is_validating and (mismatch := self.validator.find_mismatch(archive, key, lattice)):
            if not self._context.overrides.words:
                raise _make_mismatch_error(mismatch)
            warn(mismatch)
            self._is_validating = False

    def _create_validator(self, location: str, log: JobLog) -> WordTableValidator:
        return WordTableValidator(LangDir(location), log, self._model.try_read_transitions)

    def _find_table(self, log: JobLog) -> WordTableValidator:
        mismatches: list[str] = []

        def filter_matching(paths: list[str]) -> Iterator[WordTableValidator]:
            for validator in (self._create_validator(path, log) for path in paths):
                causes = (validator.find_mismatch(*entry) for entry in self._context.archives.read_sample())
                if mismatch := next(filter(None, causes), ""):
                    mismatches.append(mismatch)
                else:
                    yield validator

        if recorded := next(filter_matching(discovery.list_recorded_word_tables(log)), None):
            return recorded
        if siblings := list(filter_matching(discovery.list_sibling_word_tables(log.directory))):
            return _require_equal_tables(siblings)
        if mismatches:
            raise _make_mismatch_error(mismatches[0])
        raise KaldilatError(
            f"found no words.txt in {log.directory!r}, its log or a graph directory beside it; "
            f"name the lang or graph directory with {format_parameter('lang')}"
        )


def _make_mismatch_error(mismatch: str) -> KaldilatError:
    return KaldilatError(
        f"{mismatch}; was the graph rebuilt? Name the right lang directory with {format_parameter('lang')}"
    )


def _require_equal_tables(validators: list[WordTableValidator]) -> WordTableValidator:
    first, *others = validators
    for other in others:
        if not filecmp.cmp(first.path, other.path, shallow=False):
            raise KaldilatError(
                f"found several different word tables, {first.path!r} and {other.path!r}; "
                f"choose one with {format_parameter('lang')}"
            )
    return first
