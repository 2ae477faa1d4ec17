"""Gives the words of a transcript their phones, with names and times."""

from collections.abc import Sequence

from kaldilat.algorithms.paths.word_phones import find_word_phones
from kaldilat.core.lattice import Lattice
from kaldilat.core.symbols import SymbolTable
from kaldilat.formats.timed_text import UNTRANSCRIBED, TimedPhone, TimedWord
from kaldilat.formats.word_boundaries import infer_word_boundaries
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.hmm.word_boundaries import WordBoundaries
from kaldilat.recipe.decode_dir.directory import DecodeDir
from kaldilat.recipe.model_dir.phone_set import PhoneSet


class PhoneFinder:
    """Names are those of `table` without word positions, or else the base phones' ids. It is thread-safe."""

    def __init__(
        self, model: TransitionModel, boundaries: WordBoundaries | None, table: SymbolTable | None
    ) -> None:
        self._model = model
        phones = list(model.topology)
        phone_set = PhoneSet(
            phones, boundaries or (table and infer_word_boundaries(table, phones)) or None, table
        )
        bases = phone_set.remove_positions(phones)
        self._names = {phone: phone_set.names[base] for phone, base in zip(phones, bases, strict=True)}

    def find_phones(
        self,
        lattice: Lattice,
        word_ids: Sequence[int],
        frames: Sequence[tuple[float, float]],
        words: Sequence[TimedWord],
    ) -> list[list[TimedPhone]]:
        """Returns the phones of each of `words`, which have `word_ids` and `frames` in the aligned `lattice`.

        A word's times are an average over paths, so its phones are stretched to fill them exactly.
        """
        word_spans = find_word_phones(lattice, self._model, word_ids, frames)
        return [
            [] if word == UNTRANSCRIBED else self._fit_phones(spans, start, end)
            for spans, (word, start, end, _) in zip(word_spans, words, strict=True)
        ]

    def _fit_phones(self, spans: list[tuple[int, int, int]], start: float, end: float) -> list[TimedPhone]:
        num_frames = sum(length for *_, length in spans)
        times = [*(start + (end - start) * first / num_frames for _, first, _ in spans), end]
        return [(self._names[span[0]], times[index], times[index + 1]) for index, span in enumerate(spans)]


def create_phone_finder(directory: DecodeDir) -> PhoneFinder | None:
    """Returns None if the lattices have no transition-ids of a known model."""
    alignment = directory.alignment
    if not (model := alignment.phone_model):
        return None
    return PhoneFinder(model, alignment.boundaries, alignment.phone_table)
