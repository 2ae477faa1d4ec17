"""Symbol tables in OpenFst's text form, such as words.txt.

Compiled, since each process of a scoring run reads the whole vocabulary.
"""

import cython
from cython.cimports.kaldilat.formats.source import Source
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.string import memchr, memcmp

from kaldilat.core.errors import FormatError
from kaldilat.core.symbols import SymbolTable
from kaldilat.core.text import to_bytes, to_text
from kaldilat.formats.source import BYTE_ORDER_MARK


def read_symbol_table(source: Source) -> SymbolTable:
    """Reads a table. As in OpenFst, only spaces and tabs separate fields, so a word may hold a CR.

    For a duplicate symbol or id, a lookup returns the first entry.
    """
    bom: bytes = BYTE_ORDER_MARK
    ids: dict[str, int] = {}
    symbols: dict[int, str] = {}
    line_number: cython.Py_ssize_t = 0
    while length := source.buffer_line():
        line_number += 1
        line = source.take(length)
        end = line + length
        if length >= 3 and memcmp(line, cython.cast(cython.p_char, bom), 3) == 0:
            line += 3
        while end > line and (_is_blank(end[-1]) or end[-1] == ord("\n") or end[-1] == ord("\r")):
            end -= 1
        if end == line:
            continue
        word = _skip_blanks(line)
        word_end = word
        while word_end < end and word_end[0] and not _is_blank(word_end[0]):
            word_end += 1
        symbol_id: int = _parse_id(_skip_blanks(word_end), end)
        if symbol_id < 0:
            raise FormatError(f"line {line_number} {_describe_error(line, end - line)}")
        symbol = cython.cast(bytes, word[: word_end - word]).decode("utf-8", "surrogateescape")
        symbols.setdefault(symbol_id, symbol)
        ids.setdefault(symbol, symbol_id)
    return SymbolTable(ids, symbols)


def encode_symbol_table(table: SymbolTable) -> bytes:
    duplicates = [(symbol, key) for key, symbol in table.symbols.items() if table.ids[symbol] != key]
    return to_bytes("".join([f"{symbol} {key}\n" for symbol, key in [*table.ids.items(), *duplicates]]))


@cython.cfunc
@cython.exceptval(check=False)
def _parse_id(text: cython.p_char, end: cython.p_char) -> cython.int:
    """Returns the id from `text` to `end`, or -1 unless it is all digits."""
    symbol_id: cython.longlong = 0 if text < end else -1
    while text < end:
        symbol_id = 10 * symbol_id + (text[0] - ord("0"))
        if not ord("0") <= text[0] <= ord("9") or symbol_id > INT_MAX:
            return -1
        text += 1
    return symbol_id


@cython.cfunc
def _describe_error(line: cython.p_char, length: cython.Py_ssize_t) -> str:
    if memchr(line, 0, length):
        return "has zero bytes; the file is binary or UTF-16, not text"
    if memchr(line, ord("\r"), length):
        return "has a carriage return; lines must end in a line feed"
    return f"should be a symbol and its id: {to_text(cython.cast(bytes, line[: min(length, 80)]))!r}"


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _skip_blanks(text: cython.p_char) -> cython.p_char:
    while _is_blank(text[0]):
        text += 1
    return text


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_blank(byte: cython.char) -> cython.bint:
    return byte == ord(" ") or byte == ord("\t")
