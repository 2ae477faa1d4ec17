"""Text lattices whose labels are words, as utils/int2sym.pl and TheanoLM write them.

An entry is rewritten with ids, so that the one parser of text lattices reads it.
"""

import io

import cython
from cython.cimports.kaldilat.formats.digits import put_int, scan_float, scan_int, skip_blanks, skip_field
from cython.cimports.kaldilat.formats.source import Source
from cython.cimports.kaldilat.formats.word_ids import WordIds
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import FormatError
from kaldilat.core.lattice import Lattice
from kaldilat.core.stdlib import Callable
from kaldilat.core.symbols import SymbolTable
from kaldilat.core.text import to_text
from kaldilat.formats.codec import Codec
from kaldilat.formats.lattice import LATTICE


def make_word_lattice_codec(load_symbols: Callable[[], SymbolTable]) -> Codec[Lattice]:
    """Returns a codec like `LATTICE` that also reads text with words, for which it calls `load_symbols`.

    Numeric labels are ids until a non-numeric label has been read; from then on 1984 is a word too.
    """
    return Codec("lattice", _Reader(load_symbols).read, LATTICE.encode)


@cython.final
@cython.cclass
class _Reader:
    load_symbols: Callable[[], SymbolTable]
    word_ids: WordIds
    has_words: cython.bint
    entry: vector[cython.char]
    word_starts: vector[cython.size_t]

    def __init__(self, load_symbols: Callable[[], SymbolTable]) -> None:
        self.load_symbols = load_symbols
        self.word_ids = WordIds(self.find_word_id)

    def find_word_id(self, spelling: bytes) -> int:
        word, ids = to_text(spelling), self.load_symbols().ids
        if word in ids or word == "<eps>":
            return ids.get(word, 0)
        raise FormatError(f"the word {word[:80]!r} is not in the symbol table")

    def read(self, source: Source) -> Lattice:
        if not source.peek(1).isspace():
            return LATTICE.read(source)
        self.read_entry(source)
        if self.has_words:
            text = self.map_words_to_ids()
        else:
            text = cython.cast(bytes, self.entry.data()[: self.entry.size()])
        return LATTICE.read(Source(io.BytesIO(text), len(text)))

    @cython.cfunc
    @cython.exceptval(-1)
    def read_entry(self, source: Source) -> cython.int:
        """Reads the entry up to its blank line, and records the offsets of its output labels."""
        self.entry.clear()
        self.word_starts.clear()
        label_id: cython.int = 0
        while length := source.buffer_line():
            line = source.take(length)
            start = self.entry.size()
            self.entry.insert(self.entry.end(), line, line + length)
            if start > 0 and skip_blanks(line)[0] == ord("\n"):
                break
            label = _find_output_label(skip_blanks(line))
            if label:
                self.word_starts.push_back(start + (label - line))
                self.has_words |= scan_int(label, cython.address(label_id)) != skip_field(label)
        return 0

    @cython.cfunc
    def map_words_to_ids(self) -> bytes:
        size = self.entry.size()
        self.entry.push_back(ord("\n"))
        text = vector[cython.char]()
        digits = vector[cython.char]()
        digits.resize(16)
        copied: cython.p_char = self.entry.data()
        for start in self.word_starts:
            word = self.entry.data() + start
            text.insert(text.end(), copied, word)
            copied = skip_field(word)
            word_id = self.word_ids.find_id(word, copied - word)
            text.insert(text.end(), digits.data(), put_int(digits.data(), word_id))
        text.insert(text.end(), copied, self.entry.data() + size)
        return cython.cast(bytes, text.data()[: text.size()])


@cython.cfunc
@cython.exceptval(check=False)
def _find_output_label(line: cython.p_char) -> cython.p_char:
    """Returns a compact arc's third field, a non-compact arc's fourth, or NULL for a final state."""
    third = skip_blanks(skip_field(skip_blanks(skip_field(line))))
    fourth = skip_blanks(skip_field(third))
    if third[0] == ord("\n"):
        return cython.NULL
    return third if fourth[0] == ord("\n") or _is_compact_weight(fourth) else fourth


@cython.cfunc
@cython.exceptval(check=False)
def _is_compact_weight(text: cython.p_char) -> cython.bint:
    cost: cython.float = 0
    for _ in range(2):
        text = scan_float(text, cython.address(cost))
        if not text or text[0] != ord(","):
            return False
        text += 1
    return True
