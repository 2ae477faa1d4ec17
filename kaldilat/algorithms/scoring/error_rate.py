"""Error rates and word alignments over a test set."""

import cython
from cython.cimports.kaldilat.algorithms.scoring.edit_distance import EditAligner
from cython.cimports.kaldilat.algorithms.scoring.edits import DELETION, INSERTION, SUBSTITUTION
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.kaldilat.core.transcripts import Transcripts, Vocabulary
from cython.cimports.libc.string import memcpy
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import KaldilatError
from kaldilat.core.rounding import to_float32
from kaldilat.core.stdlib import Iterable


class ErrorRate:
    """Scores the `lines` of `references`. All words of a line without a hypothesis count as deletions."""

    def __init__(self, references: Transcripts, hypotheses: Transcripts, lines: Iterable[int]) -> None:
        self.sentence_lengths: list[int] = []
        self.sentence_errors: list[int] = []
        aligner = EditAligner(gaps_first=True)
        totals = vector[cython.longlong]()
        totals.resize(4)
        for line in lines:
            errors: cython.int = 0
            length = _align_line(aligner, references, hypotheses, line)
            for edit in aligner.edits:
                totals[edit] += 1
                errors += edit >= SUBSTITUTION
            self.sentence_lengths.append(length)
            self.sentence_errors.append(errors)
        self.insertions: int = totals[INSERTION]
        self.deletions: int = totals[DELETION]
        self.substitutions: int = totals[SUBSTITUTION]
        self.num_errors = sum(self.sentence_errors)
        self.num_words = sum(self.sentence_lengths)
        self.num_sentences = len(self.sentence_lengths)
        self.num_wrong_sentences = self.num_sentences - self.sentence_errors.count(0)
        self.num_missing = len(references.find_missing_lines(hypotheses))

    def format_report(self) -> str:
        """Returns the three lines of `compute-wer`, which scripts parse."""
        word_rate = _format_percent(self.num_errors, self.num_words)
        sentence_rate = _format_percent(self.num_wrong_sentences, self.num_sentences)
        return (
            f"%WER {word_rate} [ {self.num_errors} / {self.num_words}, {self.insertions} ins, "
            f"{self.deletions} del, {self.substitutions} sub ]{' [PARTIAL]' if self.num_missing else ''}\n"
            f"%SER {sentence_rate} [ {self.num_wrong_sentences} / {self.num_sentences} ]\n"
            f"Scored {self.num_sentences} sentences, {self.num_missing} not present in hyp.\n"
        )


def _format_percent(count: int, total: int) -> str:
    """Formats the percentage with two decimals, rounding the float32 value as Kaldi does."""
    if total == 0:
        return "inf" if count else "-nan"
    return f"{to_float32(100 * count / total):.2f}"


@cython.final
@cython.cclass
class AlignmentFormatter:
    """Writes alignments as `a a ; b <eps> ; c d`, where `gap` is `<eps>` and `separator` is `;`."""

    references: Transcripts
    hypotheses: Transcripts
    aligner: EditAligner
    gap: cython.int
    separator: cython.int
    tokens: vector[cython.int]
    text: vector[cython.char]

    def __init__(
        self, references: Transcripts, hypotheses: Transcripts, gap: bytes, separator: bytes
    ) -> None:
        self.references = references
        self.hypotheses = hypotheses
        self.aligner = EditAligner(gaps_first=False)
        vocabulary = references.vocabulary
        self.gap = vocabulary.find_or_add_word(cython.cast(cython.p_char, gap), len(gap))
        self.separator = vocabulary.find_or_add_word(cython.cast(cython.p_char, separator), len(separator))

    def format_line(self, line: cython.int) -> bytes:
        """Returns the alignment of `line` of the references, with a space after each token."""
        _align_line(self.aligner, self.references, self.hypotheses, line)
        ref_words, hyp_words = self.aligner.reference, self.aligner.hypothesis
        self.tokens.clear()
        for edit in self.aligner.edits:
            if not self.tokens.empty():
                self.tokens.push_back(self.separator)
            ref_words += self.add_word(ref_words, edit != INSERTION, "first")
            hyp_words += self.add_word(hyp_words, edit != DELETION, "second")
        return self.join_tokens(self.references.vocabulary)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def add_word(self, words: cython.p_int, present: cython.bint, side: str) -> cython.int:
        if present and words[0] == self.gap:
            raise KaldilatError(f"the {side} text holds the special symbol as a word; choose another symbol")
        self.tokens.push_back(words[0] if present else self.gap)
        return present

    @cython.cfunc
    def join_tokens(self, vocabulary: Vocabulary) -> bytes:
        size: cython.size_t = 0
        for token in self.tokens:
            offset: cython.size_t = vocabulary.offsets[token]
            length: cython.size_t = vocabulary.offsets[token + 1] - offset
            if self.text.size() <= size + length:
                self.text.resize(2 * (size + length + 1))
            memcpy(self.text.data() + size, vocabulary.chars.data() + offset, length)
            self.text[size + length] = ord(" ")
            size += length + 1
        return cython.cast(bytes, self.text.data()[:size]) if size else b""


@cython.cfunc
@cython.exceptval(-1)
def _align_line(
    aligner: EditAligner, references: Transcripts, hypotheses: Transcripts, line: cython.int
) -> cython.int:
    """Returns the length of the reference."""
    hyp_line = hypotheses.find_line(references, line)
    ref_words = references.words.data() + references.first_word[line]
    ref_size: cython.int = references.first_word[line + 1] - references.first_word[line]
    hyp_words = hypotheses.words.data()
    hyp_size: cython.int = 0
    if hyp_line != ABSENT:
        hyp_words += hypotheses.first_word[hyp_line]
        hyp_size = hypotheses.first_word[hyp_line + 1] - hypotheses.first_word[hyp_line]
    aligner.align_pair(ref_words, ref_size, hyp_words, hyp_size)
    return ref_size
