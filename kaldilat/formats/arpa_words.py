"""Assigns ids to the words of an ARPA file, and identifies <s>, </s> and <unk>."""

lazy from collections.abc import Iterable

from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.core.symbols import SymbolTable
from kaldilat.core.text import to_text
from kaldilat.lm.const_arpa import SpecialWords
from kaldilat.runtime.reporter import warn
lazy from kaldilat.core.orthography import is_marker

# The model holds a table with an entry for every id up to the highest.
MAX_WORD_ID = 1 << 26
MIN_SHARED_FRACTION = 0.02
BEGIN, END, UNKNOWN = "<s>", "</s>", "<unk>"
# In lower case. Those with exclamation marks are HTK's.
ROLES = {BEGIN: BEGIN, END: END, UNKNOWN: UNKNOWN, "!enter": BEGIN, "!exit": END, "!!unk": UNKNOWN}


class UnigramWords:
    """Takes word ids from `symbols` or, without it, assigns them from 1."""

    def __init__(self, symbols: SymbolTable | None) -> None:
        self._skipped: set[bytes] = set()
        self._symbols = symbols
        self._ids: dict[str, int] = {}
        self._special: dict[str, int] = {}
        self._last_id = 0 if symbols is None else max(symbols.symbols, default=0)

    def add_word(self, spelling: bytes) -> int:
        """Returns the id of a new unigram, or 0 if its n-grams are to be skipped."""
        word = to_text(spelling)
        role = ROLES.get(word.lower())
        if self._symbols is not None and (word in self._symbols.ids or role is None):
            word_id = self._symbols.ids.get(word, 0)
        elif word == "<eps>":
            word_id = 0
        else:
            word_id = self._last_id = self._last_id + 1
        if word_id > MAX_WORD_ID:
            raise FormatError(f"the id of {word!r}, {word_id}, is above the limit of {MAX_WORD_ID}")
        if word_id and role and (word == role or role not in self._special):
            self._special[role] = word_id
        if word_id:
            self._ids[word] = word_id
        else:
            self._skipped.add(spelling)
        return word_id

    def find_word(self, spelling: bytes) -> int:
        """Returns the id that `add_word` assigned, or -1 for a word that is not a unigram."""
        return self._ids.get(to_text(spelling), 0 if spelling in self._skipped else -1)

    def list_missing_boundaries(self) -> list[str]:
        return [boundary for boundary in (BEGIN, END) if boundary not in self._special]

    def get_special_words(self) -> SpecialWords:
        if missing := self.list_missing_boundaries():
            raise FormatError(f"the symbol table gives {missing[0]} the id 0, which is reserved for epsilon")
        return SpecialWords(self._special[BEGIN], self._special[END], self._special.get(UNKNOWN, -1))

    def format_ngram(self, word_ids: list[int]) -> str:
        return repr(" ".join(SymbolTable(self._ids).get_symbols(word_ids)))

    def make_table(self) -> SymbolTable:
        """Returns the symbol table. A mismatched one would silently have all its words scored as <unk>."""
        if self._symbols is None:
            return SymbolTable({"<eps>": 0} | self._ids)
        words = [word for word in self._symbols.ids if word[:1] not in "<#![" and word.lower() not in ROLES]
        missing = [word for word in words if word not in self._ids]
        if missing and len(missing) == len(words):
            raise FormatError(
                f"the model has none of the symbol table's words, such as {missing[len(missing) // 2]!r}; "
                "do the two differ in letter case or encoding?"
            )
        if 2 * len(missing) > len(words):
            warn(f"the model lacks {len(missing)} of the symbol table's {len(words)} words")
        return self._symbols


def check_shared_words(shared: Iterable[str], num_candidates: int, example: str, vocabulary: str) -> None:
    """Raises if a language model and `vocabulary` share hardly any words. It lacks `example`."""
    if sum(not is_marker(word) for word in shared) < MIN_SHARED_FRACTION * num_candidates:
        raise FormatError(
            f"{vocabulary} has hardly any of the language model's words, such as {example!r}; "
            "do the two differ in letter case or encoding?"
        )


class GrammarWords(UnigramWords):
    """The words of a G.fst: those of `symbols` and the two sentence boundaries, and no others.

    With `is_open`, the model's other words are appended to the table. `reserved` must not be a unigram.
    """

    def __init__(self, symbols: SymbolTable, begin: str, end: str, reserved: str, *, is_open: bool) -> None:
        table = SymbolTable(dict(symbols.ids), dict(symbols.symbols))
        super().__init__(table)
        self.table = table
        self._boundaries = {BEGIN: begin, END: end}
        self._reserved, self._is_open = reserved, is_open
        self.begin, self.end = self._find_or_add_symbol(begin), self._find_or_add_symbol(end)
        if self.begin == self.end or 0 in (self.begin, self.end) or reserved in (begin, end):
            raise KaldilatError(f"the sentence boundaries {begin!r} and {end!r} need ids of their own")

    def add_word(self, spelling: bytes) -> int:
        word = symbol = to_text(spelling)
        if word == self._reserved or self.table.ids.get(word) == 0:
            raise FormatError(f"{word!r} is a unigram, but is reserved for epsilon or backoff arcs")
        if word not in self.table.ids and not self._is_open:
            symbol = self._boundaries.get(ROLES.get(word.lower(), ""), word)
            if symbol not in self.table.ids:
                self._skipped.add(spelling)
                return 0
        word_id = self._ids[word] = self._find_or_add_symbol(symbol)
        if word_id > MAX_WORD_ID:
            raise FormatError(f"the id of {word!r}, {word_id}, is above the limit of {MAX_WORD_ID}")
        return word_id

    def list_missing_boundaries(self) -> list[str]:
        word_ids = set(self._ids.values())
        if self.begin not in word_ids:
            raise FormatError(
                f"the model has no unigram for {self._boundaries[BEGIN]!r}, the start of a sentence"
            )
        return [] if self.end in word_ids else [self._boundaries[END]]

    def check_coverage(self) -> None:
        """Reports the skipped words, and raises if they are nearly all."""
        if self._skipped:
            example = to_text(sorted(self._skipped)[len(self._skipped) // 2])
            shared = self._ids.keys() - self._boundaries.values()
            check_shared_words(shared, min(len(self._skipped), len(self.table)), example, "the word table")
            warn(
                f"{len(self._skipped)} of the model's {len(self._skipped) + len(self._ids)} words, such as "
                f"{example!r}, are not in the word table; their n-grams are skipped"
            )

    def _find_or_add_symbol(self, symbol: str) -> int:
        if symbol not in self.table.ids:
            self._last_id += 1
            self.table.ids[symbol], self.table.symbols[self._last_id] = self._last_id, symbol
        return self.table.ids[symbol]
