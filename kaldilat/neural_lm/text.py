"""Writes a recognizer's words as the ordinary text that language models are trained on."""

import re
from collections.abc import Iterable

from kaldilat.core.orthography import is_marker

HAN_OR_KANA = "\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uff9f\U00020000-\U0003ffff"
# Those, and Thai, Lao, Tibetan, Burmese and Khmer.
UNSPACED = re.compile(f"[{HAN_OR_KANA}\u0e00-\u109f\u1780-\u17ff]")
ENGLISH_I = re.compile(r"i('(m|d|ll|ve))?")


class TextStyle:
    """Sentence case with a full stop. The vocabulary shows the case and the script that words come in."""

    def __init__(self, vocabulary: Iterable[str]) -> None:
        words = [word for word in vocabulary if not is_marker(word)]
        self._is_upper_case = 2 * sum(map(str.isupper, words)) > sum(
            word.lower() != word.upper() for word in words
        )
        self._is_english = "the" in words or "THE" in words
        is_han = re.compile(f"[{HAN_OR_KANA}]").match
        self.full_stop = "。" if 2 * sum(1 for word in words if is_han(word)) > len(words) else "."

    def format_word(self, word: str, is_first: bool) -> str:
        """Returns `word` with any leading space. A marker is not text, and gives the empty string."""
        if is_marker(word):
            return ""
        if self._is_upper_case:
            word = word.lower()
        if is_first or (self._is_english and ENGLISH_I.fullmatch(word)):
            word = word[:1].title() + word[1:]
        return word if is_first or UNSPACED.match(word) else f" {word}"
