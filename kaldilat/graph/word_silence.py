"""Builds L with a silence probability before and after each pronunciation (Chen et al., 2015)."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kaldilat.core.fst import Fst
from kaldilat.fst.editor import FstEditor
from kaldilat.graph.lexicon import LexiconEntry


class SilenceCosts(NamedTuple):
    """What a silence adds to the cost of an utterance of one word, if it comes before or after the word."""

    before: float
    after: float


def make_word_silence_fst(
    entries: Sequence[LexiconEntry],
    silence_costs: Sequence[SilenceCosts],
    symbols: Mapping[bool, int],
    silence_only_cost: float,
    empty_cost: float,
    *,
    is_crossed: bool = False,
) -> Fst:
    """`silence_costs` is parallel to `entries`, whose phones end in their disambiguation symbols.

    `symbols` has the silence phone for True, and the disambiguation symbol of its absence for False.
    An utterance of no words has `empty_cost`, and a silence in it adds `silence_only_cost`. An entry's cost
    is what it adds without silence on either side. With `is_crossed`, a word's two costs before it are
    exchanged unless it is the first, as in the Korean Vosk model.
    """
    editor = FstEditor()
    start, after_word = editor.add_state(), editor.add_state(empty_cost)
    after_silence = editor.add_state(empty_cost)
    editor.add_arc(start, symbols[False], 0, 0, after_word)
    # A silence is paid for before it is read, or the search would favor it until the next word.
    editor.add_arc(start, symbols[True], 0, silence_only_cost, after_silence)
    for (word, phones, cost), (before, after) in zip(entries, silence_costs, strict=True):
        state = editor.add_state()
        editor.add_arc(after_word, phones[0], word, cost, state)
        editor.add_arc(after_silence, phones[0], word, cost + before - silence_only_cost, state)
        for phone in phones[1:]:
            editor.add_arc(state, phone, 0, 0, state := editor.add_state())
        editor.add_arc(state, symbols[False], 0, 0, after_silence if is_crossed else after_word)
        editor.add_arc(state, symbols[True], 0, after, after_word if is_crossed else after_silence)
    return editor.apply_edits(start)
