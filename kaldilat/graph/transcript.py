"""Builds the phone-level FST of a transcript, with optional silence and, on request, with edits.

An edit replaces any number of tokens, or none, by the filler phone. It stands for speech that the transcript
omits, for text that was not spoken, or for both.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from kaldilat.core.fst import Fst
from kaldilat.fst.editor import FstEditor

NO_TOKEN = -1


class SilenceChoice(NamedTuple):
    """The costs of a word boundary without and with an optional silence."""

    absent: float = 0
    present: float = 0

    @classmethod
    def from_probability(cls, probability: float) -> SilenceChoice:
        probability = min(max(probability, 1e-4), 1 - 1e-4)
        return cls(-math.log1p(-probability), -math.log(probability))


class WordPath(NamedTuple):
    """A pronunciation. Its own cost is part of both costs of the boundary `before` it."""

    phones: tuple[int, ...]
    before: SilenceChoice
    after: SilenceChoice


class GraphPhones(NamedTuple):
    """`num_fillers` phones in a row erase the phonetic context, so that an edit can end at any token."""

    silence: int
    filler: int
    num_fillers: int
    initial: SilenceChoice
    final: SilenceChoice


class GraphToken(NamedTuple):
    """`words` has the pronunciations of each of the token's words, of which there is at least one."""

    words: Sequence[Sequence[WordPath]]
    skip_cost: float
    edit_cost: float  # of starting an edit before the token, and again of ending one there


class Unit(NamedTuple):
    """The meaning of an output label. Silences and the phones of edits have NO_TOKEN."""

    token_index: int
    num_phones: int = 1
    is_edit: bool = False


SILENCE_LABEL, EDIT_LABEL = 1, 2


class TranscriptFst(NamedTuple):
    fst: Fst
    units: list[Unit]  # by output label


def make_transcript_fst(
    tokens: Sequence[GraphToken], phones: GraphPhones, min_tokens: int, final_edit_cost: float | None
) -> TranscriptFst:
    """A path may end after `min_tokens` or more. With a `final_edit_cost` of None there are no edits."""
    builder = _Builder(phones)
    start = builder.editor.add_state()
    boundaries = [builder.add_boundary() for _ in range(len(tokens) + 1)]
    builder.add_word_end(start, 0, 0, 0, phones.initial, boundaries[0])
    for index, token in enumerate(tokens):
        source = boundaries[index]
        for word_number, paths in enumerate(token.words, 1):
            dest = boundaries[index + 1] if word_number == len(token.words) else builder.add_boundary()
            for path in paths:
                builder.add_word(index, path, source, dest)
            source = dest
    for boundary in boundaries[min_tokens:]:
        builder.set_final(boundary)
    if final_edit_cost is not None:
        builder.add_edits(tokens, boundaries, min_tokens, final_edit_cost)
    return TranscriptFst(builder.editor.apply_edits(start), builder.units)


class _Boundary(NamedTuple):
    after_word: int
    before_silence: int
    after_silence: int


class _Builder:
    def __init__(self, phones: GraphPhones) -> None:
        self.editor, self._phones = FstEditor(), phones
        self.units = [Unit(NO_TOKEN, 0), Unit(NO_TOKEN), Unit(NO_TOKEN, is_edit=True)]

    def add_boundary(self) -> _Boundary:
        add_state = self.editor.add_state
        boundary = _Boundary(add_state(), add_state(), add_state())
        self.editor.add_arc(
            boundary.before_silence, self._phones.silence, SILENCE_LABEL, 0, boundary.after_silence
        )
        return boundary

    def set_final(self, boundary: _Boundary) -> None:
        self.editor.set_final(boundary.after_word, self._phones.final.absent)
        self.editor.set_final(boundary.after_silence, self._phones.final.present)

    def add_word(self, token_index: int, path: WordPath, source: _Boundary, dest: _Boundary) -> None:
        editor, label = self.editor, len(self.units)
        self.units.append(Unit(token_index, len(path.phones)))
        entries = [(source.after_word, path.before.absent), (source.after_silence, path.before.present)]
        for phone in path.phones[:-1]:
            next_state = editor.add_state()
            for state, cost in entries:
                editor.add_arc(state, phone, label, cost, next_state)
            entries, label = [(next_state, 0)], 0
        for state, cost in entries:
            self.add_word_end(state, path.phones[-1], label, cost, path.after, dest)

    def add_word_end(
        self, state: int, phone: int, label: int, cost: float, after: SilenceChoice, dest: _Boundary
    ) -> None:
        self.editor.add_arc(state, phone, label, cost + after.absent, dest.after_word)
        self.editor.add_arc(state, phone, label, cost + after.present, dest.before_silence)

    def add_edits(
        self, tokens: Sequence[GraphToken], boundaries: list[_Boundary], min_tokens: int, final_cost: float
    ) -> None:
        """An edit reads its fillers and pauses where it starts, and then skips tokens on epsilon arcs."""
        editor, (silence, filler, num_fillers, *_) = self.editor, self._phones
        skip_states = [editor.add_state() for _ in boundaries]
        remaining_cost = sum(token.skip_cost for token in tokens[:min_tokens])
        for index, (boundary, skip_state) in enumerate(zip(boundaries, skip_states, strict=True)):
            cost = tokens[index].edit_cost if index < len(tokens) else final_cost
            chain = [editor.add_state() for _ in range(num_fillers)]
            editor.add_arc(boundary.after_word, filler, EDIT_LABEL, cost, chain[0])
            editor.add_arc(boundary.after_silence, filler, EDIT_LABEL, cost, chain[0])
            for state, next_state in itertools.pairwise(chain):
                editor.add_arc(state, filler, EDIT_LABEL, 0, next_state)
            pause_state = editor.add_state()
            editor.add_arc(chain[-1], silence, SILENCE_LABEL, 0, pause_state)
            editor.add_arc(pause_state, filler, EDIT_LABEL, 0, chain[0])
            editor.add_arc(chain[-1], 0, 0, 0, skip_state)
            editor.add_arc(skip_state, 0, 0, cost, boundary.after_word)
            editor.add_arc(skip_state, 0, 0, cost, boundary.before_silence)
            if index < len(tokens):
                editor.add_arc(skip_state, 0, 0, tokens[index].skip_cost, skip_states[index + 1])
            # The beam may prune a long chain of skips, so the search needs a way to end without it.
            if index < min_tokens:
                editor.set_final(skip_state, remaining_cost + 2 * final_cost)
                remaining_cost -= tokens[index].skip_cost
