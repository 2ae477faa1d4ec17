"""The quoting of words in SLF. HTK quotes and escapes its strings; many other writers do not."""

import re

from kaldilat.core.errors import FormatError
from kaldilat.core.symbols import SymbolTable
from kaldilat.core.text import to_bytes, to_text

NULL_WORD = b"!NULL"

# Kaldi's lattices have no arcs for sentence boundaries, and scoring would count them as words.
_EPSILON_WORDS = {"!NULL", "<eps>", "<s>", "</s>", "!SENT_START", "!SENT_END", "!ENTER", "!EXIT"}
# Pauses in SRILM and the Sphinxes, which are words only if the symbol table has them or may grow.
_PAUSES = {"-pau-", "<sil>"}
_SPECIAL = re.compile(rb"""\\|^["']""")
_SPACE_OR_CONTROL = re.compile(rb"[\x00-\x20\x7f]")
# HTK writes a byte as three octal digits. SRILM puts a zero in front, and may extend the sign.
_ESCAPE = re.compile(rb"\\(037777777[67][0-7]{2}|0[23][0-7]{2}|[0-3][0-7]{2}|.)")


def escape_word(text: str) -> bytes:
    if text.isalnum():
        return text.encode()
    escaped = _SPECIAL.sub(rb"\\\g<0>", to_bytes(text))
    return _SPACE_OR_CONTROL.sub(lambda match: b"\\%03o" % match[0][0], escaped)


def unescape_word(value: bytes) -> str:
    if len(value) > 2 and value[0] == value[-1] and value[0] in b"'\"":
        value = value[1:-1]
    return to_text(_ESCAPE.sub(_decode_escape, value))


def _decode_escape(match: re.Match[bytes]) -> bytes:
    return bytes([int(match[1], 8) & 255]) if len(match[1]) > 1 else match[1]


def encode_word(word: int, symbols: SymbolTable | None) -> bytes:
    if word == 0:
        return NULL_WORD
    if symbols is None:
        return b"%d" % word
    # The method is slower, but raises an error for a missing id.
    return escape_word(symbols.symbols.get(word) or symbols.get_symbols([word])[0])


class WordIdMapper:
    """Maps a word as written in a file to its id. Without `symbols`, words must be ids.

    A word that the table lacks is added to it if `grow` is set, or else is mapped to `unknown`, if set.
    """

    def __init__(self, symbols: SymbolTable | None, *, unknown: str = "", grow: bool = False) -> None:
        self._symbols = symbols
        self._grow = grow
        self._next_id = max(symbols.symbols, default=0) + 1 if symbols is not None else 1
        self._unknown = symbols.ids.get(unknown) if symbols is not None else None
        if unknown and self._unknown is None:
            raise FormatError(f"the OOV word {unknown!r} is not in the symbol table")

    def __call__(self, value: bytes) -> int:
        word = unescape_word(value)
        if word in _EPSILON_WORDS:
            return 0
        if self._symbols is None:
            if not (value.isdigit() and len(value) < 11 and int(value) < 2**31):
                raise FormatError(f"{word[:80]!r} is not a word id, so a symbol table is needed")
            return int(value)
        # A value that HTK would have escaped, such as 'n', most likely comes from a writer without quoting.
        for candidate in (word,) if escape_word(word) == value else (to_text(value), word):
            if candidate in self._symbols.ids:
                return self._symbols.ids[candidate]
        return self._map_oov_word(word, to_text(value), self._symbols)

    def _map_oov_word(self, word: str, literal: str, symbols: SymbolTable) -> int:
        if literal in symbols.ids and not self._grow:
            return symbols.ids[literal]
        if word in _PAUSES and not self._grow:
            return 0
        if self._unknown is not None:
            return self._unknown
        if not self._grow:
            raise FormatError(f"the word {word[:80]!r} is not in the symbol table")
        if _SPACE_OR_CONTROL.search(to_bytes(word)) or self._next_id >= 2**31:
            raise FormatError(f"the word {word[:80]!r} cannot be added to a symbol table")
        symbols.ids[word] = self._next_id
        symbols.symbols[self._next_id] = word
        self._next_id += 1
        return symbols.ids[word]
