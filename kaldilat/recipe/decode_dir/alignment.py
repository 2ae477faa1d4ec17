"""Selects the word aligner for a decode directory's lattices."""

import os
from functools import cached_property

from kaldilat.core.convert import to_compact
from kaldilat.core.errors import KaldilatError
from kaldilat.core.symbols import SymbolTable
from kaldilat.formats.word_boundaries import read_word_boundaries
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.hmm.word_boundaries import WordBoundaries
from kaldilat.recipe.decode_dir.context import DiscoveryContext
from kaldilat.recipe.decode_dir.model import ModelFile
from kaldilat.recipe.decode_dir.validation import fits_model, is_word_aligned
from kaldilat.recipe.decode_dir.word_table import WordTable
from kaldilat.recipe.lang_dir import Aligner, IdMap, LangDir
from kaldilat.recipe.phone_table import find_phone_table, find_table_mismatch, try_read_phone_table
from kaldilat.recipe.settings import SETTINGS_FILE, read_settings
from kaldilat.runtime.reporter import format_parameter, note, warn
from kaldilat.runtime.result import LatticeResult
from kaldilat.tables.inputs import read_file
lazy from kaldilat.recipe.decode_dir.ctc_realignment import CtcRealigner

# Determinized lattices grow a few times when aligned. Others can grow until memory runs out.
MAX_EXPAND = 25


class WordAlignment:
    def __init__(self, context: DiscoveryContext, model: ModelFile, words: WordTable) -> None:
        self._context, self._model, self._words = context, model, words

    @cached_property
    def lang(self) -> LangDir:
        overrides = self._context.overrides
        lang = LangDir(self._words.path, word_boundary=overrides.word_boundary, lexicon=overrides.lexicon)
        self._context.files += filter(None, [*lang.alignment_files, lang.find_file("align_lexicon.int")])
        return lang

    @cached_property
    def is_aligned(self) -> bool:
        """Whether the lattices are known to be word-aligned, so that no model is needed."""
        context = self._context
        if context.overrides.aligned or context.is_converted:
            return True
        return context.find_common_value(
            "models",
            lambda log: read_settings(log.directory).get("aligned") == "true",
            format_parameter("aligned", True),
        ) or (not self._model.path and is_word_aligned(context.archives.sample_lattices()))

    @cached_property
    def phone_model(self) -> TransitionModel | None:
        """The model that gives the phones of the lattices' frames. Word-aligned lattices may lack one."""
        if self._context.is_ctc or self._context.is_converted:
            return None
        if not self.is_aligned:
            return self._model.transitions
        model = self._model.try_read_transitions()
        # No word alignment will test a model that is merely nearby, and a wrong one gives plausible phones.
        if model and not self._context.settings:
            sample = self._context.archives.sample_lattices()
            if not any(fits_model(lattice, model) for lattice in sample):
                warn(f"the words have no phones, because {self._model.path!r} does not fit the lattices")
                return None
        return model

    @cached_property
    def phone_table(self) -> SymbolTable | None:
        """Is None, with a warning, if the table that is found belongs to another model."""
        if not (model := self.phone_model):
            return None
        path = find_phone_table(self.lang, self._model.path)
        self._context.files += filter(None, [path])
        table = try_read_phone_table(path)
        if table and (cause := find_table_mismatch(table, model.topology, self.boundaries)):
            warn(f"phones are named by their ids: {path!r} does not fit {self._model.path!r}: {cause}")
            return None
        return table

    @cached_property
    def boundaries(self) -> WordBoundaries | None:
        path = self.lang.word_boundary
        return read_file(path, read_word_boundaries) if path else None

    def can_align(self) -> bool:
        return bool(self._model.transitions and self.lang.alignment_files)

    def find_id_maps(self) -> list[IdMap]:
        """Returns the id map of the lexicon, for `LangDir.create_aligner`. An override needs none."""
        if self._context.overrides.lexicon:
            return [{}]
        return [self._words.validator.find_id_map(self._context.archives.sample_lattices())]

    def create_aligner(self, *, max_expand: float = 0) -> Aligner:
        """Returns a word aligner that keeps a lattice, with a warning, if it cannot align it.

        For a CTC lattice that is an error instead, since its times could be seconds off.
        """
        context = self._context
        if context.is_ctc and not (context.overrides.aligned or context.is_forced):
            symbols, sample = self._words.symbols, context.archives.sample_lattices()
            try:
                return CtcRealigner(context.settings, symbols, sample).align
            except KaldilatError as error:
                raise error.with_context(repr(os.path.join(context.path, SETTINGS_FILE))) from None
        if self.is_aligned:
            return lambda lattice: LatticeResult(to_compact(lattice))
        if self._model.transitions is None:
            raise KaldilatError(
                f"word times need a model, and there is no final.mdl in {context.path!r} or its parent; "
                f"name it with {format_parameter('model')}, or give {format_parameter('aligned', True)} if "
                "the lattices are word-aligned already"
            )
        if not self.lang.alignment_files:
            raise KaldilatError(
                "word times need phones/word_boundary.int or phones/align_lexicon.int, and the directory of "
                f"{self._words.path!r} has neither; name the lang directory with {format_parameter('lang')}"
            )
        note(f"Aligning words by {self._model.path} and {self.lang.alignment_files[0]}.")
        return self.lang.create_aligner(self._model.transitions, self.find_id_maps, max_expand)
