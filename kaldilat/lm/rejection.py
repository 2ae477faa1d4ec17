"""Builds the G of a grammar: its phrases, in competition with a filler model that writes the unknown word.

The filler is a loop of words. It would fall out of the beam during the matching start of a phrase, and the
rest of that phrase would then be forced. So a copy of the grammar, which also writes the unknown word,
follows each phrase at a constant extra cost, and can enter the loop after any word.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kaldilat.core.fst import Fst
from kaldilat.fst.editor import FstEditor
from kaldilat.lm.rules import WordAcceptor

# For each phrase or run of filler words that follows another in one segment.
CONTINUATION_COST = 2.0


class Filler(NamedTuple):
    """`words` has the id and cost of each word of the loop. A run of them costs `entry_cost` more."""

    words: Sequence[tuple[int, float]]
    entry_cost: float
    unknown_word: int


def build_rejecting_fst(
    acceptor: WordAcceptor,
    word_ids: Mapping[str, int],
    filler: Filler,
    *,
    is_repeatable: bool = True,
    backoff_label: int = 0,
    filler_offset: int = 0,
) -> Fst:
    """Returns G over `word_ids`. An infinite `entry_cost` omits the filler.

    If `is_repeatable`, a path may have several phrases and runs of filler words. Each state has at most one
    arc that reads `backoff_label`, and those form no cycle. `filler_offset` is added to every input for which
    the unknown word is written, which makes G functional.
    """
    editor = FstEditor()
    start = editor.add_state(0)
    labels = {word: (word_ids[word], word_ids[word]) for word in acceptor.words}
    states = [editor.add_state(cost) for cost in acceptor.final_costs]
    _add_word_arcs(editor, acceptor, labels, start, states)
    for state, cost in zip(states, acceptor.final_costs, strict=True):
        if is_repeatable and cost < math.inf:
            editor.add_arc(state, backoff_label, 0, cost + CONTINUATION_COST, start)
    if filler.entry_cost < math.inf:
        loop_entry, loop_state, copy_start = editor.add_state(0), editor.add_state(0), editor.add_state()
        copies = [editor.add_state() for _ in states]
        unknown_labels = {
            word: (word_ids[word] + filler_offset, filler.unknown_word) for word in acceptor.words
        }
        _add_word_arcs(editor, acceptor, unknown_labels, copy_start, copies)
        editor.add_arc(start, backoff_label, 0, filler.entry_cost, copy_start)
        for state in (copy_start, *copies):
            editor.add_arc(state, backoff_label, 0, 0, loop_entry)
        for state in (loop_entry, loop_state):
            for label, cost in filler.words:
                editor.add_arc(state, label + filler_offset, filler.unknown_word, cost, loop_state)
        if is_repeatable:
            editor.add_arc(loop_state, backoff_label, 0, CONTINUATION_COST, start)
    return editor.apply_edits(start)


def _add_word_arcs(
    editor: FstEditor,
    acceptor: WordAcceptor,
    labels: Mapping[str, tuple[int, int]],
    start: int,
    states: Sequence[int],
) -> None:
    """`start` gets the arcs of the acceptor's start state, which may itself be on a cycle."""
    for source, arcs in [(start, acceptor.arcs[acceptor.start]), *zip(states, acceptor.arcs, strict=True)]:
        for word, (cost, dest) in arcs.items():
            editor.add_arc(source, *labels[word], cost, states[dest])
