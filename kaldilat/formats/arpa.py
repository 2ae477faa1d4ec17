"""ARPA language models in text, with words or integer word ids.

Toolkits differ in what they write, so every unambiguous variant is accepted. An n-gram whose history is
missing is skipped, as in SRILM and Kaldi's arpa2fst.
"""

import cython
from cython.cimports.kaldilat.core.characters import is_space
from cython.cimports.kaldilat.formats.digits import scan_float, scan_int, skip_blanks, skip_field
from cython.cimports.kaldilat.formats.source import Source
from cython.cimports.kaldilat.formats.word_ids import WordIds
from cython.cimports.kaldilat.lm.ngram import NO_NGRAM, Ngram
from cython.cimports.kaldilat.lm.ngram_trie import NgramTrie
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.string import memcmp, memcpy
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import FormatError
from kaldilat.core.symbols import SymbolTable
from kaldilat.core.text import to_text
from kaldilat.formats.arpa_words import MAX_WORD_ID, UnigramWords
from kaldilat.formats.codec import BINARY_MARK, FST_MAGIC
from kaldilat.formats.source import BYTE_ORDER_MARK
from kaldilat.lm.const_arpa import MAX_ORDER, ConstArpa, SpecialWords
from kaldilat.runtime.reporter import format_parameter, warn

MAX_WORD = cython.declare(cython.int, MAX_WORD_ID)
LN_10 = cython.declare(cython.double, 2.302585092994046)

# The magic strings of other LM formats. IRSTLM's continue like ARPA files, with other semantics.
COMPILE_LM = "one of IRSTLM's own formats; its `compile-lm --text=yes` writes ARPA"
OTHER_FORMATS = {
    b"iARPA": COMPILE_LM,
    b"qARPA": COMPILE_LM,
    b"blmt": COMPILE_LM,
    b"Qblmt": COMPILE_LM,
    b"mmap lm ": "a KenLM binary; give the ARPA file that it was built from",
    b"SRILM_BINARY_NGRAM": "an SRILM binary; its `ngram -write-lm` writes ARPA",
    b"Trie Language Model": "a Sphinx binary; `sphinx_lm_convert` writes ARPA",
    b"\x1f\x8b": "compressed with gzip; pipe it through `gunzip -c`",
}


def is_arpa(source: Source) -> bool:
    """Returns whether `source` is neither a binary FST nor a const-ARPA model, without consuming it."""
    return not source.peek(len(FST_MAGIC)).startswith((FST_MAGIC, BINARY_MARK))


def read_arpa(source: Source) -> NgramTrie:
    """Reads a file whose words are ids, as utils/map_arpa_lm.pl writes it."""
    return _Parser(source, words=None).read()


def read_arpa_with_words(source: Source, symbols: SymbolTable | None = None) -> tuple[ConstArpa, SymbolTable]:
    """Returns the model of `read_ngrams_with_words` as const-ARPA, and its symbol table."""
    trie, table, special_words = read_ngrams_with_words(source, symbols)
    return trie.to_const_arpa(special_words), table


def read_ngrams_with_words(
    source: Source, symbols: SymbolTable | None = None
) -> tuple[NgramTrie, SymbolTable, SpecialWords]:
    """Reads n-grams, skipping words that `symbols` lacks. Without `symbols`, ids follow the unigram order."""
    words = UnigramWords(symbols)
    return _Parser(source, words).read(), words.make_table(), words.get_special_words()


def read_ngrams(source: Source, words: UnigramWords) -> NgramTrie:
    """Reads an ARPA file, and raises for a model in another format."""
    if not is_arpa(source):
        raise FormatError("this is a compiled FST or const-ARPA model, expected an ARPA file")
    return _Parser(source, words).read()


@cython.final
@cython.cclass
class _Parser:
    source: Source
    words: UnigramWords | None
    word_ids: WordIds | None
    trie: NgramTrie
    line_number: cython.longlong
    directive: bytes  # the line that ended the last section; empty at the end of the file
    order: cython.int
    is_highest: cython.bint
    num_orphans: cython.longlong
    first_orphan_line: cython.longlong
    # The last line's history as text, as ids and as the n-grams of its prefixes: adjacent lines share most.
    history_text: vector[cython.char]
    history: vector[cython.int]
    prefixes: vector[cython.int]
    history_is_known: cython.bint

    def __init__(self, source: Source, words: UnigramWords | None) -> None:
        self.source = source
        self.words = words
        self.word_ids = None if words is None else WordIds(words.add_word)
        self.trie = NgramTrie()

    def read(self) -> NgramTrie:
        try:
            counts = self.read_header()
            self.trie.ngrams.reserve(self.source.clamp_count(min(sum(counts), INT_MAX), 4) + 3)
            actual_counts = []
            for order, count in enumerate(counts, 1):
                self.order, self.is_highest = order, order == len(counts)
                actual_counts.append(self.read_order(count))
            # A file with all the n-grams that its header declares is complete, even without \end\.
            if self.directive or actual_counts != counts:
                self.expect_directive(b"\\end\\")
        except FormatError as error:
            raise (error.with_context(f"line {self.line_number}") if self.line_number else error) from None
        return self.trie

    def read_header(self) -> list[int]:
        for magic, description in OTHER_FORMATS.items():
            if self.source.peek(len(magic)) == magic:
                raise FormatError(f"the file is {description}")
        while (line := self.read_nonblank_line()).lower() != b"\\data\\":
            if b"\\data\\\r" in line:
                raise FormatError("lines must end in a line feed")
            if not line or b"\0" in line:
                self.line_number = 0
                raise FormatError("there is no \\data\\ line; is this an ARPA file in plain text?")
        counts: dict[int, int] = {}
        while (line := self.read_nonblank_line()) and not line.startswith(b"\\"):
            order, _, count = b"".join(line.lower().partition(b"#")[0].split()).partition(b"=")
            order = order.removeprefix(b"ngram")
            if not (order.isdigit() and count.isdigit() and len(order) < 10 and len(count) < 19):
                warn(f"line {self.line_number} of the header is {line[:40]!r}, expected 'ngram ORDER=COUNT'")
            elif not 0 < int(order) <= MAX_ORDER:
                raise FormatError(f"the order {int(order)} is out of range, expected 1 to {MAX_ORDER}")
            else:
                counts[int(order)] = int(count)
        if not counts:
            raise FormatError("the \\data\\ section has 0 'ngram ORDER=COUNT' lines, expected at least 1")
        self.directive = line
        return [counts.get(length, 0) for length in range(1, max(counts) + 1)]

    def read_order(self, expected_count: int) -> int:
        """Reads the section of the current order, and returns its number of entries."""
        num_entries = 0
        heading = b"\\%d-grams:" % self.order
        if expected_count == 0:
            warn(f"the header declares no {self.order}-grams")
        if expected_count > 0 or self.order == 1 or _is_directive(self.directive, heading):
            self.expect_directive(heading)
            num_entries = self.read_section()
        if num_entries > expected_count:
            warn(f"there are {num_entries} {self.order}-grams, but the header declares {expected_count}")
        if self.num_orphans:
            warn(
                f"{self.num_orphans} of the {self.order}-grams, the first on line {self.first_orphan_line}, "
                "are skipped because their history or one of their words has no entry"
            )
        if self.order == 1 and self.words is not None:
            self.add_missing_boundaries(self.words)
        # Kaldi's const-ARPA files hold repeated n-grams of the highest order; the last counts there too.
        if duplicate := self.trie.finalize_order(keep_duplicates=self.is_highest and self.order > 1):
            text = duplicate if self.words is None else self.words.format_ngram(duplicate)
            warn(f"the {self.order}-gram {text} appears twice; the later entry counts")
        return num_entries

    def add_missing_boundaries(self, words: UnigramWords) -> None:
        for boundary in words.list_missing_boundaries():
            # A sentence boundary with cost 0 does not change the ranking of sentences.
            warn(f"the model has no unigram for {boundary}")
            self.trie.ngrams.push_back(
                Ngram(parent=0, word=words.add_word(boundary.encode()), log_prob=0, backoff=0)
            )
        self.word_ids = WordIds(words.find_word)

    def read_nonblank_line(self) -> bytes:
        while line := self.source.read_line():
            self.line_number += 1
            if line := line.removeprefix(BYTE_ORDER_MARK).strip():
                break
        return line

    def expect_directive(self, directive: bytes) -> None:
        if not self.directive:
            raise FormatError(f"the file ends before {to_text(directive)}; is it truncated?")
        if not _is_directive(self.directive, directive):
            raise FormatError(f"found '{to_text(self.directive[:40])}', expected {to_text(directive)}")

    @cython.cfunc
    @cython.exceptval(-1)
    def read_section(self) -> cython.longlong:
        self.history_text.clear()
        self.history.assign(cython.cast(cython.size_t, self.order), 0)
        self.prefixes.assign(cython.cast(cython.size_t, self.order), 0)
        self.history_is_known = True
        self.num_orphans = 0
        self.directive = b""
        num_entries: cython.longlong = 0
        while length := self.source.buffer_line():
            line = self.source.data + self.source.position
            text = skip_blanks(line)
            if text[0] == ord("\\"):
                self.directive = self.read_nonblank_line()
                break
            self.line_number += 1
            self.source.position += length
            if text[0] != ord("\n") and text[0] != ord("#"):
                num_entries += 1
                self.read_ngram(text, line + length)
        return num_entries

    @cython.cfunc
    @cython.exceptval(-1)
    def read_ngram(self, text: cython.p_char, line_end: cython.p_char) -> cython.int:
        ngram = Ngram(parent=0, word=0, log_prob=0, backoff=0)
        text = _read_log_prob(text, cython.address(ngram.log_prob))
        if self.order > 1:
            text = self.read_history(text, line_end)
            ngram.parent = self.prefixes[self.order - 1]
        text = self.read_word(text, cython.address(ngram.word))
        if text[0] != ord("\n"):
            text = _read_log_prob(text, cython.address(ngram.backoff))
        if text[0] != ord("\n"):
            raise _make_field_error(text, f"the end of the {self.order}-gram's line")
        if self.is_highest:
            ngram.backoff = 0  # the highest order is never a history
        if ngram.parent != NO_NGRAM and ngram.word > 0:
            if self.trie.ngrams.size() >= INT_MAX - 3:
                raise FormatError("there are more than 2^31 n-grams")
            self.trie.ngrams.push_back(ngram)
        elif ngram.word != 0 and self.history_is_known:
            if self.num_orphans == 0:
                self.first_orphan_line = self.line_number
            self.num_orphans += 1
        return 0

    @cython.cfunc
    def read_history(self, text: cython.p_char, line_end: cython.p_char) -> cython.p_char:
        """Sets `prefixes[n]` to the n-gram of the first n words, and returns the last word's position."""
        length: cython.Py_ssize_t = self.history_text.size()
        if 0 < length < line_end - text and memcmp(text, self.history_text.data(), length) == 0:
            return skip_blanks(text + length)
        start = text
        word: cython.int = 0
        is_same_prefix: cython.bint = length > 0
        self.history_is_known = True
        for index in range(self.order - 1):
            text = self.read_word(text, cython.address(word))
            self.history_is_known &= word != 0
            is_same_prefix &= word == self.history[index]
            if not is_same_prefix:
                self.history[index] = word
                parent = self.prefixes[index]
                self.prefixes[index + 1] = (
                    NO_NGRAM if parent == NO_NGRAM else self.trie.find_child(parent, word)
                )
        self.history_text.resize(text - start)
        memcpy(self.history_text.data(), start, text - start)
        return text

    @cython.cfunc
    def read_word(self, text: cython.p_char, word: cython.p_int) -> cython.p_char:
        """Stores in `word` the id that `UnigramWords.find_word` returns, and returns the next field."""
        if self.word_ids is None:
            return _read_id(text, word)
        end = text
        # Other control characters belong to words, as they do in KenLM.
        while end[0] & 255 > ord(" ") or end[0] not in b" \t\r\n":
            end += 1
        if end == text:
            raise _make_field_error(text, "a word")
        word[0] = self.word_ids.find_id(text, end - text)
        return skip_blanks(end)


def _is_directive(line: bytes, directive: bytes) -> bool:
    return line.lower().rstrip(b": \t").startswith(directive.rstrip(b":"))


@cython.cfunc
def _read_log_prob(text: cython.p_char, value: cython.p_float) -> cython.p_char:
    """Reads a base-10 logarithm into `value` as a natural one, and returns the next field."""
    end = scan_float(text, value)
    value[0] = value[0] * LN_10
    if not (_is_field_end(end) and value[0] < INFINITY):
        raise _make_field_error(text, "a log-probability")
    return skip_blanks(end)


@cython.cfunc
def _read_id(text: cython.p_char, word: cython.p_int) -> cython.p_char:
    end = scan_int(text, word)
    if not _is_field_end(end):
        option = format_parameter("word_symbol_table")
        raise _make_field_error(text, f"a word id ({option} or utils/map_arpa_lm.pl maps words to ids)")
    if not 0 < word[0] <= MAX_WORD:
        raise FormatError(f"the word id {word[0]} is out of range, expected 1 to {MAX_WORD}")
    return skip_blanks(end)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_field_end(end: cython.p_char) -> cython.bint:
    return end != cython.NULL and is_space(end[0])


@cython.cfunc
def _make_field_error(text: cython.p_char, expected: str) -> FormatError:
    length = min(skip_field(text) - text, 40)
    actual = repr(to_text(cython.cast(bytes, text[:length]))) if length else "the end of the line"
    return FormatError(f"found {actual}, expected {expected}")
