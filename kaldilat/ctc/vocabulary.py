"""The words of an open vocabulary, and how they are matched with the letters of a model's tokens."""

import re
import threading
import unicodedata
from collections.abc import Callable, Iterable
from typing import Literal

from kaldilat.core.orthography import is_marker, split_punctuation
from kaldilat.core.symbols import SymbolTable
from kaldilat.core.text import to_bytes, to_text

FINAL_SIGMA, SIGMA, CURLY_APOSTROPHE = "\u03c2", "\u03c3", "\u2019"

type NormalForm = Literal["NFC", "NFD"]


class Vocabulary:
    """Starts with a language model's words, and only ever grows. Ids run from 0, for epsilon, without gaps.

    `units` are the tokens' texts or the lexicon's words. Letter case is ignored unless both they and the
    model's words distinguish upper from lower case, and an accent may be one character or two on either side.
    """

    def __init__(self, symbols: SymbolTable, units: Iterable[str]) -> None:
        self.symbols = symbols
        self._lock = threading.Lock()
        units = list(units)
        lm_case, units_case = _detect_case(symbols.ids), _detect_case(units)
        self._ignores_case = not (lm_case is str and units_case is str)
        self._recase = lm_case or units_case or str
        # Lower case is the neutral form where the model has both, and the tokens cannot choose.
        self._recase_decoded = str.lower if lm_case is str and self._ignores_case else self._recase
        self._form = select_normal_form(units)
        self._lm_word_count = len(symbols)
        self._ids_by_spelling: dict[bytes, list[int]] = {}
        words = [word for word in symbols.ids if not is_marker(word)]
        for word, letters in zip(words, self.normalize_text("\n".join(words)).split(b"\n"), strict=False):
            self._ids_by_spelling.setdefault(letters, []).append(symbols.ids[word])

    def normalize_text(self, text: str) -> bytes:
        """Returns `text` in the form in which words and tokens are compared."""
        return normalize_letters(text, self._form, ignore_case=self._ignores_case)

    def get_ids_by_spelling(self) -> dict[bytes, list[int]]:
        """Returns the ids of the words with each spelling. Markers such as `<unk>` have none."""
        return self._ids_by_spelling

    def find_or_add_word(self, word: str) -> list[int]:
        """Returns the ids for a word that a lexicon or a list of hotwords names.

        A marker such as `!SIL` or `[noise]` is a word only if the language model has it.
        """
        if is_marker(word):
            return [self.symbols.ids[word]] if self.symbols.ids.get(word) else []
        letters = self.normalize_text(word)
        if letters not in self._ids_by_spelling:
            self._ids_by_spelling[letters] = [self.find_or_add_id(self._recase(word))]
        return self._ids_by_spelling[letters]

    def find_or_add_case_forms(self, word: str) -> dict[int, str]:
        """Like `find_or_add_word`, and maps each id to its form of `word`.

        Where letter case matters, a hotword also matches with an initial capital. If the language model
        lacks it as typed, it also matches in lower case, capitalized and in upper case.
        """
        forms = [word]
        if not self._ignores_case:
            forms.append(word[:1].upper() + word[1:])
            if not 0 < self._find_known_id(word) < self._lm_word_count:
                forms += word.lower(), word.capitalize(), word.upper()
        return {word_id: form for form in forms for word_id in self.find_or_add_word(form)}

    def find_decoded_word(self, text: bytes, punctuation: str) -> int | str:
        """Returns the id of the word that the token bytes `text` spell or, if new, the word. Thread-safe.

        A known word between characters of `punctuation` keeps its known spelling.
        """
        word = unicodedata.normalize("NFC", self._recase_decoded(text.decode(errors="replace")))
        if (word_id := self._find_known_id(word)) or not punctuation:
            return word_id or word
        prefix, stem, suffix = split_punctuation(word, punctuation)
        stem_id = self._find_known_id(stem) if stem != word else 0
        return prefix + self.symbols.symbols[stem_id] + suffix if stem_id else word

    def find_punctuated_word(self, word_id: int, text: bytes, punctuation: str) -> int | str:
        """Like `find_decoded_word`, for `word_id` with the punctuation that surrounds it in `text`."""
        word = self.symbols.symbols[word_id]
        if self.normalize_text(to_text(text)) == self.normalize_text(word):
            return word_id
        prefix, _, suffix = split_punctuation(to_text(text), punctuation)
        return self.find_exact_word(prefix + word.strip(punctuation) + suffix)

    def find_exact_word(self, word: str) -> int | str:
        """Returns the id of `word` if the language model or a list has it, and otherwise `word`."""
        word_id = self.symbols.ids.get(word, 0)
        return word_id if word_id in self._ids_by_spelling.get(self.normalize_text(word), ()) else word

    def _find_known_id(self, word: str) -> int:
        """Returns 0 for an unknown word."""
        if not self._ids_by_spelling or not (
            known_ids := self._ids_by_spelling.get(self.normalize_text(word))
        ):
            return 0
        return self.symbols.ids[word] if self.symbols.ids.get(word) in known_ids else known_ids[0]

    def find_or_add_id(self, word: str) -> int:
        """Returns the id of `word`, adding it if it is new."""
        with self._lock:
            word_id = self.symbols.ids.setdefault(word, len(self.symbols.symbols))
            self.symbols.symbols[word_id] = word
        return word_id


def select_normal_form(units: Iterable[str]) -> NormalForm:
    """Tokens that are single bytes spell characters as they are stored, which is in composed form."""
    return "NFC" if re.search("[\udc80-\udcff]", "".join(units)) else "NFD"


def normalize_letters(text: str, form: NormalForm, *, ignore_case: bool) -> bytes:
    if text.isascii():
        return (text.lower() if ignore_case else text).encode()
    folded = text.lower().replace(FINAL_SIGMA, SIGMA) if ignore_case else text
    return to_bytes(unicodedata.normalize(form, folded.replace(CURLY_APOSTROPHE, "'")))


def _detect_case(words: Iterable[str]) -> Callable[[str], str] | None:
    """Returns `str.lower` or `str.upper` if 99% of `words` are so, `str` if mixed, and None if uncased."""
    cased = [word for word in words if word.lower() != word.upper() and not is_marker(word)]
    if not cased:
        return None
    for recase in (str.lower, str.upper):
        if sum(recase(word) == word for word in cased) >= 0.99 * len(cased):
            return recase
    return str
