"""Word alignment for the lattices of a static CTC graph, whose word labels may be far from their frames."""

lazy from collections.abc import Iterable, Iterator
lazy from typing import Any

from kaldilat.algorithms.align.tokens import align_tokens, encode_role
from kaldilat.algorithms.distance import keeps_best_path
from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.core.orthography import contains_unspaced_script
from kaldilat.core.symbols import SymbolTable
from kaldilat.core.text import to_text
from kaldilat.ctc.columns import check_blank, check_shape
from kaldilat.ctc.tokens import Tokens
from kaldilat.ctc.validation import count_argmax_frames
from kaldilat.decoder.scores import MatrixScores
from kaldilat.hmm.lexicon import Lexicon
from kaldilat.hmm.pronunciation import Pronunciation
from kaldilat.runtime.reporter import format_parameter
from kaldilat.runtime.result import LatticeResult
lazy from kaldilat.ctc.spelling_aligner import create_text_aligner


class CtcWordAligner:
    """Tokens without word-boundary markers require `symbols`, and phone tokens also `lexicon`.

    Markers are optional in scripts without spaces, so those are aligned by spelling if `symbols` is set.
    """

    def __init__(
        self, tokens: Tokens, lexicon: list[Pronunciation] | None, symbols: SymbolTable | None
    ) -> None:
        self._tokens = tokens
        self._textless = [column for column, token in enumerate(tokens.subwords) if not any(token)]
        self._symbols = symbols
        self._lexicon = self._spelling_aligner = None
        self._hint = "are these the graph's tokens and lexicon?"
        if tokens.marks_words and not lexicon:
            self._roles = bytes([0, *map(self._get_marker_role, range(len(tokens)))])
            is_unspaced = contains_unspaced_script(
                to_text(b" ".join(token.text for token in tokens.subwords))
            )
            if is_unspaced and symbols is not None:
                self._spelling_aligner = create_text_aligner(tokens, set(self._textless) - {tokens.blank})
            missing = "symbols" if is_unspaced and symbols is None else "lexicon"
            self._hint = f"give the graph's {format_parameter(missing)}"
            return
        lexicon_name, symbols_name = format_parameter("lexicon"), format_parameter("symbols")
        if symbols is None:
            unmarked = "the tokens do not mark where words end, so finding their times"
            raise KaldilatError(f"{f'a {lexicon_name}' if lexicon else unmarked} needs the {symbols_name}")
        spellings: Iterable[tuple[int, list[int]]] = _list_spellings(tokens, symbols)
        if lexicon:
            spellings = (
                (symbols.ids.get(word, 0), [column for column in columns if column not in tokens.delimiters])
                for word, columns, _ in lexicon
            )
        entries = [[word, word, *(column + 1 for column in row)] for word, row in spellings if word and row]
        if not entries:
            cause = f"{lexicon!r} has" if lexicon else f"without a {lexicon_name}, the tokens spell"
            raise KaldilatError(f"{cause} none of the words in the {symbols_name}")
        self._lexicon = Lexicon(entries)
        used_labels = {label for entry in entries for label in entry[2:]}
        self._roles = bytes(encode_role(has_text=label in used_labels) for label in range(len(tokens) + 1))

    def make_checked_scores(self, matrix: Any) -> MatrixScores:
        scores = MatrixScores(matrix)
        if scores.num_frames:
            check_shape(scores.num_frames, scores.num_columns, self._tokens)
            if check_blank(count_argmax_frames(matrix), self._tokens, self._textless):
                raise KaldilatError(
                    "no token is named as the blank, which is the first column; give "
                    f"{format_parameter('blank', 'first')}"
                )
        return scores

    def align_lattice(self, lattice: Lattice) -> LatticeResult:
        """Returns the word-aligned `lattice`, or `lattice` itself if alignment would lose the best path."""
        aligner = self._spelling_aligner
        if aligner and self._symbols and (aligned := aligner.align_words(lattice, self._symbols)):
            return LatticeResult(aligned)
        aligned, cause = align_tokens(lattice, self._roles, self._lexicon)
        if aligned.num_states == 0 or not keeps_best_path(lattice, aligned):
            warning = f"its words do not fit its tokens, so it has no word times; {self._hint}"
            return LatticeResult(lattice, warning)
        return LatticeResult(aligned, cause and f"some word times are wrong, since {cause}; {self._hint}")

    def _get_marker_role(self, column: int) -> int:
        text, starts_word, ends_word = self._tokens.subwords[column]
        # A graph reads a special token, such as <unk>, only as a whole word.
        if column in self._textless and column != self._tokens.blank:
            return encode_role(has_text=True, starts_word=True, ends_word=True)
        return encode_role(has_text=bool(text), starts_word=starts_word, ends_word=ends_word)


def _list_spellings(tokens: Tokens, symbols: SymbolTable) -> Iterator[tuple[int, list[int]]]:
    """Yields each word id with its columns: one token, or one token per character."""
    columns = {to_text(token.text): column for column, token in enumerate(tokens.subwords) if token.text}
    columns |= {name: column for column, name in enumerate(tokens.names) if column != tokens.blank}
    for word, word_id in symbols.ids.items():
        for units in {(word,), tuple(word)}:
            if all(unit in columns for unit in units):
                yield word_id, [columns[unit] for unit in units]
