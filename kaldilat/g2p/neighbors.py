"""Finds the words of a vocabulary that share the most context with each letter of a new word.

They hold most of the n-grams that its prediction uses, so a model that is trained on them alone takes
milliseconds instead of seconds. It gets about 1% fewer phones right than one of the whole lexicon.
"""

import bisect
import itertools
from collections.abc import Iterable

from kaldilat.g2p.model import MAX_LENGTH, ORDER, decompose_word

WORDS_PER_SUBSTRING = 40


class NeighborIndex:
    def __init__(self, vocabulary: Iterable[str]) -> None:
        self._words = list(vocabulary)
        self._text = decompose_word("\n".join(["", *self._words, ""]))
        lengths = (len(spelling) + 1 for spelling in self._text.split("\n")[1:-1])
        # The index in `_text` of the line feed before each word.
        self._starts = list(itertools.accumulate(lengths, initial=0))

    def find_neighbors(self, word: str) -> list[str]:
        """Returns some words with each substring of `word`, in which its two ends count as letters."""
        pattern = f"\n{decompose_word(word)[:MAX_LENGTH]}\n"
        indexes: set[int] = set()
        for first in range(len(pattern) - 1):
            for end in range(first + 1 + (first == 0), min(first + ORDER, len(pattern)) + 1):
                if not (found := self._find_substring(pattern[first:end])):
                    break
                indexes.update(found)
        return [self._words[index] for index in sorted(indexes)]

    def _find_substring(self, substring: str) -> list[int]:
        """Returns the indexes of the first words that have `substring`."""
        text, position = self._text, 0
        found: list[int] = []
        while len(found) < WORDS_PER_SUBSTRING and (position := text.find(substring, position)) >= 0:
            found.append(index := bisect.bisect(self._starts, position) - 1)
            position = self._starts[index + 1]
        return found
