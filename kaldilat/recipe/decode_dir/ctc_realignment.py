"""Restores the word times of CTC lattices whose frames a command such as determinization has moved.

The frames' token labels are still on every path, so each word gets back the tokens that spell it.
"""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property

from kaldilat.algorithms.align.tokens import count_pause_arcs, list_words
from kaldilat.core.arrays import get_array_views
from kaldilat.core.convert import to_compact
from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.core.symbols import SymbolTable
from kaldilat.formats.tokens import MAX_TOKENS
from kaldilat.recipe.decode_dir.ctc_metadata import LEXICON_KEY, parse_tokens
from kaldilat.runtime.reporter import WarningCollector
from kaldilat.runtime.result import LatticeResult
lazy from kaldilat.ctc.spelling_aligner import SpellingAligner, create_lexicon_aligner, create_text_aligner
lazy from kaldilat.ctc.token_inference import has_blank_frames, infer_pause_labels
lazy from kaldilat.loaders.ctc_files import read_lexicon

ADVICE = "take times from the lattices as decoded, or change their language model with `kaldilat rescore`"


class CtcRealigner:
    """`settings` are those of kaldilat.conf. If they lack the tokens, those are inferred from `sample`.

    Threads may share one.
    """

    def __init__(self, settings: Mapping[str, str], symbols: SymbolTable, sample: Sequence[Lattice]) -> None:
        self._tokens = parse_tokens(settings)
        self._lexicon_path = settings.get(LEXICON_KEY, "")
        self._symbols = symbols
        self._sample = sample
        self._pause_labels = (
            [column + 1 for column in (self._tokens.blank, *self._tokens.delimiters)] if self._tokens else []
        )

    def align(self, lattice: Lattice) -> LatticeResult:
        """Returns a lattice in which each arc is a word or a pause, or raises `KaldilatError`."""
        lattice = to_compact(lattice)
        if count_pause_arcs(lattice, self._pause_labels) or not list_words(lattice):
            return LatticeResult(lattice)
        if speller := self._speller or self._infer_speller(lattice):
            if aligned := speller.align_words(lattice, self._symbols):
                return LatticeResult(aligned)
            cause = "its tokens do not spell its words"
        else:
            cause = (
                f"its lexicon {self._lexicon_path!r} is not a file"
                if self._lexicon_path
                else "the directory does not record its tokens"
            )
        # A lattice as decoded also gets here if it has no pause, or if the utterance stops within a word.
        if count_pause_arcs(lattice, self._pause_labels, allow_partial_word=True) or self._has_no_pause(
            lattice
        ):
            return LatticeResult(lattice)
        raise KaldilatError(
            "the lattice's frames have moved between words, as they do in determinization, and its word "
            f"times cannot be restored because {cause}; {ADVICE}"
        )

    def _has_no_pause(self, lattice: Lattice) -> bool:
        """Whether the lattice lacks pause arcs because no frame between its words is a pause."""
        if self._tokens is None:
            return count_pause_arcs(lattice, ()) == 0 and not has_blank_frames(lattice)
        return count_pause_arcs(lattice, self._pause_labels) == 0

    @cached_property
    def _speller(self) -> SpellingAligner | None:
        if self._tokens is None:
            return None
        if not self._lexicon_path:
            return create_text_aligner(self._tokens)
        # A directory from elsewhere must not be able to run a command.
        if self._lexicon_path.endswith("|") or not os.path.isfile(self._lexicon_path):
            return None
        # Decoding has reported the entries that are left out.
        with WarningCollector():
            return create_lexicon_aligner(self._tokens, read_lexicon(self._lexicon_path, self._tokens))

    def _infer_speller(self, lattice: Lattice) -> SpellingAligner | None:
        """Each token outside the pauses is one character, so only the length of a word matters."""
        if self._tokens or not (inferred := infer_pause_labels([lattice, *self._sample], self._symbols)):
            return None
        pause_labels, count_letters = inferred
        num_labels = max(get_array_views(lattice)["ids"].cast("i"), default=0) + 1
        if num_labels > MAX_TOKENS + 1:
            return None
        token_letters = [() if label in pause_labels else (1,) for label in range(num_labels)]
        return SpellingAligner(token_letters, lambda word: [(1,) * count_letters(word)])
