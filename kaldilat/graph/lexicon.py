"""Builds L, from phones to words, with optional silence between words and with disambiguation symbols."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from kaldilat.core.fst import Fst
from kaldilat.fst.editor import FstEditor

DEFAULT_SILENCE_PROBABILITY = 0.5
MAX_SILENCE_PROBABILITY = 0.999


class LexiconEntry(NamedTuple):
    word: int
    phones: tuple[int, ...]
    cost: float = 0


def disambiguate_entries(
    entries: Sequence[LexiconEntry], first_symbol: int
) -> tuple[list[LexiconEntry], range]:
    """Returns `entries` with their disambiguation symbols, and the ids of all those symbols.

    The first, `#0`, is left for the grammar's backoff arcs, and the last for the optional silence.
    """
    numbers = number_homophones(entries)
    symbols = range(first_symbol, first_symbol + max(numbers) + 2)
    return [
        entry._replace(phones=(*entry.phones, symbols[number])) if number else entry
        for entry, number in zip(entries, numbers, strict=True)
    ], symbols


def number_homophones(entries: Sequence[LexiconEntry]) -> list[int]:
    """Returns the n of the symbol `#n` that must end each entry, or 0 if its phones identify it.

    They do not if they are also those of another entry, or the start of them.
    """
    ordered = sorted(entry.phones for entry in entries)
    ambiguous = {
        phones for phones, following in itertools.pairwise(ordered) if following[: len(phones)] == phones
    }
    counts: Counter[tuple[int, ...]] = Counter()
    numbers = []
    for entry in entries:
        if entry.phones in ambiguous:
            counts[entry.phones] += 1
        numbers.append(counts[entry.phones])
    return numbers


def make_lexicon_fst(
    entries: Sequence[LexiconEntry], silence: Sequence[int], silence_probability: float
) -> Fst:
    """The phones of `entries` and of the optional `silence` already end in their disambiguation symbols."""
    editor = FstEditor()
    start = loop_state = editor.add_state()
    # The cost and destination of each way to end a word.
    word_ends = [(0.0, loop_state)]
    if silence_probability > 0:
        loop_state, silence_state = editor.add_state(), editor.add_state()
        word_ends = [
            (-math.log1p(-silence_probability), loop_state),
            (-math.log(silence_probability), silence_state),
        ]
        _add_path(editor, start, LexiconEntry(0, (0,)), word_ends)
        _add_path(editor, silence_state, LexiconEntry(0, tuple(silence)), [(0, loop_state)])
    editor.set_final(loop_state, 0)
    for entry in entries:
        _add_path(editor, loop_state, entry, word_ends)
    return editor.apply_edits(start)


def _add_path(editor: FstEditor, state: int, entry: LexiconEntry, ends: Sequence[tuple[float, int]]) -> None:
    word, phones, cost = entry
    for phone in phones[:-1]:
        dest = editor.add_state()
        editor.add_arc(state, phone, word, cost, dest)
        state, word, cost = dest, 0, 0
    for end_cost, dest in ends:
        editor.add_arc(state, phones[-1], word, cost + end_cost, dest)
