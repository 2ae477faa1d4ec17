"""The states of the lexicon FST between words: word marks, and punctuation that no language model scores.

Each token sequence has one segmentation into words and punctuation, so that equal paths do not tie.
"""

import enum
import itertools
from typing import NamedTuple

from kaldilat.core.orthography import (
    FULL_WIDTH_PUNCTUATION,
    PUNCTUATION,
    SENTENCE_PUNCTUATION,
    contains_ideograph,
)
from kaldilat.core.text import to_text
from kaldilat.ctc.prefix_tree import LexiconBuilder
from kaldilat.ctc.segments import UnknownLabels
from kaldilat.ctc.tokens import Subword, Tokens

# One of these may follow an inner word of a hotword phrase. All punctuation would need too many states.
PHRASE_PUNCTUATION = ",.;:!?，。、"  # noqa: RUF001


class Attachment(enum.Enum):
    """The word to which a punctuation token without a start mark belongs."""

    NEXT_WORD = enum.auto()  # or to none, if a word mark follows
    PREVIOUS_WORD = enum.auto()
    FORBIDDEN = enum.auto()  # a run of punctuation has just ended


class Boundary(NamedTuple):
    """With `is_open`, the next word needs no start mark."""

    is_open: bool
    attachment: Attachment


AFTER_MARK = Boundary(is_open=True, attachment=Attachment.NEXT_WORD)
AFTER_SPACED_WORD = Boundary(is_open=False, attachment=Attachment.PREVIOUS_WORD)
AFTER_UNSPACED_WORD = Boundary(is_open=True, attachment=Attachment.PREVIOUS_WORD)


class WordStart(NamedTuple):
    """A state where a word can begin. The flags are those of `LexiconBuilder.connect_root`."""

    state: int
    marked: bool = True
    unmarked: bool = True
    separated: bool = True


class WordEnds(NamedTuple):
    """The destination states of words that share a root. `after_mark` is also that root."""

    after_mark: int
    after_spaced_word: int
    after_unspaced_word: int


def find_punctuation(tokens: Tokens) -> str:
    """Returns the characters that are punctuation in this vocabulary.

    There are none if the tokens are phones, or have only apostrophes and hyphens, which are then letters.
    """
    text = to_text(b" ".join(token.text for token in tokens.subwords))
    is_text = tokens.marks_words or contains_ideograph(text)
    return PUNCTUATION if is_text and not set(text).isdisjoint(SENTENCE_PUNCTUATION) else ""


def is_full_width(token: Subword) -> bool:
    return to_text(token.text)[-1] in FULL_WIDTH_PUNCTUATION


class WordBoundaries:
    """Adds the states to `graph`. `punctuation_tokens` has, by label, the tokens that are all `punctuation`.

    `sentence` holds the states outside hotword phrases, and `word_starts` those that begin words there.
    """

    def __init__(self, graph: LexiconBuilder, tokens: Tokens, punctuation: str) -> None:
        self.graph, self._tokens = graph, tokens
        self.punctuation_tokens = {
            label: token
            for label, token in enumerate(tokens.subwords, 1)
            if token.text and not to_text(token.text).strip(punctuation)
        }
        self._phrase_tokens = {
            label: token
            for label, token in self.punctuation_tokens.items()
            if len(text := to_text(token.text)) == 1 and text in PHRASE_PUNCTUATION and not token.starts_word
        }
        # For each state within punctuation: whether it is a suffix, and the state that follows it.
        self._run_ends: dict[int, tuple[bool, int]] = {}
        self.word_starts: list[WordStart] = []
        self.sentence = self._add_sentence_states()

    def add_phrase_states(self) -> WordEnds:
        """Returns the states between two words of one hotword phrase."""
        states = self._add_states(is_final=False, has_punctuation=bool(self._phrase_tokens))
        for source in (AFTER_SPACED_WORD, AFTER_UNSPACED_WORD):
            runs: dict[Boundary, int] = {}
            for label, token in self._phrase_tokens.items():
                if (boundary := self._get_next_boundary(source.is_open, token)) not in runs:
                    runs[boundary] = self._add_run(is_suffix=True, dest=states[boundary])
                self.graph.add_token_arc(states[source], label, runs[boundary])
        return WordEnds(states[AFTER_MARK], states[AFTER_SPACED_WORD], states[AFTER_UNSPACED_WORD])

    def add_end_labels(self, labels: UnknownLabels) -> None:
        """Ends each run of punctuation. Call this once all words have their labels."""
        for state, (is_suffix, dest) in self._run_ends.items():
            self.graph.add_word(state, (), labels.suffix if is_suffix else labels.last, 0, dest, dest)

    def _add_sentence_states(self) -> WordEnds:
        states = self._add_states(is_final=True, has_punctuation=bool(self.punctuation_tokens))
        is_open_by_state = {state: boundary.is_open for boundary, state in states.items()}
        self.word_starts += [WordStart(state, unmarked=flag) for state, flag in is_open_by_state.items()]
        if self.punctuation_tokens:
            self._add_punctuation(states)
        return WordEnds(states[AFTER_MARK], states[AFTER_SPACED_WORD], states[AFTER_UNSPACED_WORD])

    def _add_states(self, *, is_final: bool, has_punctuation: bool) -> dict[Boundary, int]:
        """Adds a state per boundary. Without punctuation, those that differ only in attachment share one."""
        graph = self.graph
        boundaries = [AFTER_MARK, AFTER_SPACED_WORD]
        if has_punctuation:
            forbidden = [Boundary(is_open, Attachment.FORBIDDEN) for is_open in (True, False)]
            boundaries += [AFTER_UNSPACED_WORD, *forbidden]
        states = {boundary: graph.add_state(is_final=is_final) for boundary in boundaries}
        root = states[AFTER_MARK]
        for boundary, state in states.items():
            graph.connect_root(state, root, marked=True, unmarked=boundary.is_open, separated=True)
            for column in sorted(self._tokens.delimiters):
                graph.add_token_arc(state, column + 1, root)
        return {AFTER_UNSPACED_WORD: root} | states

    def _add_punctuation(self, states: dict[Boundary, int]) -> None:
        """Adds runs of punctuation, each a suffix of the previous word, a prefix of the next, or a word."""
        graph = self.graph
        successors = [boundary for boundary in states if boundary.attachment != Attachment.PREVIOUS_WORD]
        runs = {
            (is_suffix, boundary): self._add_run(is_suffix=is_suffix, dest=states[boundary])
            for is_suffix, boundary in itertools.product((False, True), successors)
        }
        for label, token in self.punctuation_tokens.items():
            next_boundary = {is_open: self._get_next_boundary(is_open, token) for is_open in (False, True)}
            for boundary, state in states.items():
                if token.starts_word or boundary.attachment == Attachment.NEXT_WORD:
                    graph.add_token_arc(state, label, runs[False, next_boundary[False]])
                elif boundary.attachment == Attachment.PREVIOUS_WORD:
                    graph.add_token_arc(state, label, runs[True, next_boundary[boundary.is_open]])
            for (is_suffix, boundary), state in runs.items():
                if boundary != AFTER_MARK and not token.starts_word:
                    graph.add_token_arc(state, label, runs[is_suffix, next_boundary[boundary.is_open]])
        prefix = runs[False, Boundary(is_open=False, attachment=Attachment.FORBIDDEN)]
        graph.connect_root(prefix, states[AFTER_MARK], marked=False, unmarked=True, separated=False)
        self.word_starts.append(WordStart(prefix, marked=False, unmarked=True, separated=False))

    def _add_run(self, *, is_suffix: bool, dest: int) -> int:
        state = self.graph.add_state()
        self._run_ends[state] = is_suffix, dest
        return state

    def _get_next_boundary(self, was_open: bool, token: Subword) -> Boundary:
        """Returns the boundary that follows a run of punctuation whose last token is `token`."""
        if token.ends_word:
            return AFTER_MARK
        is_open = was_open or is_full_width(token) or not self._tokens.marks_words
        return Boundary(is_open, Attachment.FORBIDDEN)
