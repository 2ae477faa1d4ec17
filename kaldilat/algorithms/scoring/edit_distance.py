"""Levenshtein alignment of two word sequences, with ties broken as Kaldi breaks them.

The distance table is filled 64 cells at a time, by the bit vectors of Myers (1999). Only one chunk of its
columns is stored at a time, so a whole recording can be one sentence.
"""

import cython
from cython.cimports.kaldilat.algorithms.scoring.edits import (
    DELETION,
    INSERTION,
    MATCH,
    SUBSTITUTION,
    CellBits,
)
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libcpp.algorithm import reverse
from cython.cimports.libcpp.vector import vector

from kaldilat.core.stdlib import Hashable, NamedTuple, Sequence, TypeVar

Word = TypeVar("Word", bound=Hashable)

CHUNK_SIZE = cython.declare(cython.int, 256)


class EditCounts(NamedTuple):
    insertions: int
    deletions: int
    substitutions: int


def count_edits(reference: Sequence[Hashable], hypothesis: Sequence[Hashable]) -> EditCounts:
    """Counts the errors by type, as `compute-wer` does."""
    edits = _compute_edits(reference, hypothesis, gaps_first=True)
    return EditCounts(edits.count(INSERTION), edits.count(DELETION), edits.count(SUBSTITUTION))


def align_word_sequences(
    reference: Sequence[Word], hypothesis: Sequence[Word], *, gaps_first: bool = False
) -> list[tuple[Word | None, Word | None]]:
    """Returns the word pairs of `align-text`, with None opposite an inserted or deleted word.

    With `gaps_first`, ties are broken as in `compute-wer`, so the pairs agree with `count_edits`.
    """
    ref_words, hyp_words = iter(reference), iter(hypothesis)
    return [
        (None if edit == INSERTION else next(ref_words), None if edit == DELETION else next(hyp_words))
        for edit in _compute_edits(reference, hypothesis, gaps_first=gaps_first)
    ]


def _compute_edits(
    reference: Sequence[Hashable], hypothesis: Sequence[Hashable], gaps_first: bool
) -> list[int]:
    word_ids: dict[Hashable, int] = {}
    ref_words = vector[cython.int]()
    hyp_words = vector[cython.int]()
    for word in reference:
        ref_words.push_back(word_ids.setdefault(word, len(word_ids)))
    for word in hypothesis:
        hyp_words.push_back(word_ids.get(word, len(word_ids)))
    aligner = EditAligner(gaps_first)
    with cython.nogil:
        aligner.align_pair(ref_words.data(), ref_words.size(), hyp_words.data(), hyp_words.size())
    return [aligner.edits[index] for index in range(aligner.edits.size())]


@cython.final
@cython.cclass
class EditAligner:
    """A reusable aligner for sequences of small non-negative word ids.

    In traceback, `gaps_first` prefers an insertion, then a deletion, as `compute-wer` does. Otherwise a pair
    of words comes first, then a deletion, as in `align-text`. Rows are reference words.
    """

    edits: vector[cython.char]
    gaps_first: cython.bint
    reference: cython.p_int
    hypothesis: cython.p_int
    num_blocks: cython.size_t
    last_index: vector[cython.int]  # of each word in the reference
    previous_index: vector[cython.int]  # of the same word
    matches: vector[uint64_t]
    columns: vector[CellBits]  # the current chunk, after the column that precedes it
    checkpoints: vector[CellBits]  # the column that precedes each chunk

    def __init__(self, gaps_first: cython.bint) -> None:
        self.gaps_first = gaps_first

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def align_pair(
        self, reference: cython.p_int, ref_size: cython.int, hypothesis: cython.p_int, hyp_size: cython.int
    ) -> cython.int:
        """Aligns `reference` with `hypothesis`, and stores the result in `edits`."""
        self.reference = reference
        self.hypothesis = hypothesis
        self._index_reference(ref_size)
        self.columns.resize(max(self.columns.size(), (min(hyp_size, CHUNK_SIZE) + 1) * self.num_blocks))
        initial = CellBits(more_than_above=-1, less_than_above=0, more_than_left=0, same_as_diagonal=0)
        self.checkpoints.assign(self.num_blocks, initial)
        first: cython.int = 0
        while first + CHUNK_SIZE < hyp_size:
            self._fill_columns(first, first + CHUNK_SIZE)
            last = self.columns.data() + CHUNK_SIZE * self.num_blocks
            self.checkpoints.insert(self.checkpoints.end(), last, last + self.num_blocks)
            first += CHUNK_SIZE
        self.edits.clear()
        row: cython.int = ref_size
        column: cython.int = hyp_size
        while row > 0 or column > 0:
            self._fill_columns(first, column)
            while column > first or (first == 0 and row > 0):
                edit = self._get_last_edit(row, column)
                self.edits.push_back(edit)
                row -= edit != INSERTION
                column -= edit != DELETION
            first -= CHUNK_SIZE
        reverse(self.edits.begin(), self.edits.end())
        for position in range(ref_size):
            self.last_index[reference[position]] = ABSENT
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _index_reference(self, ref_size: cython.int) -> cython.int:
        self.num_blocks = ref_size // 64 + 1
        self.matches.resize(self.num_blocks)
        self.previous_index.resize(ref_size)
        for position in range(ref_size):
            word: cython.size_t = self.reference[position]
            if word >= self.last_index.size():
                self.last_index.resize(word + 1, ABSENT)
            self.previous_index[position] = self.last_index[word]
            self.last_index[word] = position
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _fill_columns(self, first: cython.int, end: cython.int) -> cython.void:
        """Computes the columns of the hypothesis words from `first`, which begins a chunk, to `end`."""
        column = self.columns.data()
        for block in range(self.num_blocks):
            column[block] = self.checkpoints[first // CHUNK_SIZE * self.num_blocks + block]
        for index in range(first, end):
            word: cython.size_t = self.hypothesis[index]
            position: cython.int = self.last_index[word] if word < self.last_index.size() else ABSENT
            while position != ABSENT:
                self.matches[position >> 6] |= cython.cast(uint64_t, 1) << (position & 63)
                position = self.previous_index[position]
            _compute_next_column(column, self.matches.data(), self.num_blocks)
            column += self.num_blocks

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _get_last_edit(self, row: cython.int, column: cython.int) -> cython.char:
        """Returns the last edit of the best alignment of the first `row` and `column` words."""
        if row == 0 or column == 0:
            return DELETION if row else INSERTION
        cell = self.columns[((column - 1) % CHUNK_SIZE + 1) * self.num_blocks + (row - 1) // 64]
        bit: uint64_t = cython.cast(uint64_t, 1) << ((row - 1) & 63)
        equal: cython.bint = self.reference[row - 1] == self.hypothesis[column - 1]
        if self.gaps_first:
            if cell.more_than_left & bit:
                return INSERTION
            if cell.more_than_above & bit:
                return DELETION
        elif not equal and cell.same_as_diagonal & bit:
            return DELETION if cell.more_than_above & bit else INSERTION
        return MATCH if equal else SUBSTITUTION


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _compute_next_column(
    column: cython.pointer[CellBits], matches: cython.pointer[uint64_t], num_blocks: cython.size_t
) -> cython.void:
    """Writes the next column directly after `column`, and clears `matches`."""
    more_carry: uint64_t = 1
    less_carry: uint64_t = 0
    for block in range(num_blocks):
        plus_vertical: uint64_t = column[block].more_than_above
        minus_vertical: uint64_t = column[block].less_than_above
        seeds: uint64_t = matches[block] | less_carry
        same: uint64_t = (((seeds & plus_vertical) + plus_vertical) ^ plus_vertical) | seeds | minus_vertical
        more_than_left: uint64_t = minus_vertical | ~(same | plus_vertical)
        less_than_left: uint64_t = plus_vertical & same
        more: uint64_t = more_than_left << 1 | more_carry
        less: uint64_t = less_than_left << 1 | less_carry
        column[num_blocks + block] = CellBits(
            more_than_above=less | ~(same | more),
            less_than_above=more & same,
            more_than_left=more_than_left,
            same_as_diagonal=same,
        )
        more_carry, less_carry = more_than_left >> 63, less_than_left >> 63
        matches[block] = 0
