"""Expands typed search terms into every sequence of vocabulary words that spells them."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from kaldilat.core.errors import KaldilatError
from kaldilat.core.orthography import PUNCTUATION, SENTENCE_PUNCTUATION, UNSPACED
from kaldilat.core.symbols import SymbolTable
from kaldilat.kws.spotting import Terms

MAX_TERM_LETTERS = 1000
MAX_WORD_UNITS = 60

# A word of the vocabulary can begin or end only between units: a letter of a script without spaces, or a run
# of other characters.
_UNIT = re.compile(f"[{UNSPACED}]|[^{UNSPACED} ]+| ")
_REDUNDANT_SPACE = re.compile(f"(?<=[{UNSPACED}]) | (?=[{UNSPACED}])")
# In Kaldi's vocabularies, `a.` is the name of a letter, and `!SIL` and `,COMMA` are markers.
_KALDI_CONVENTION = re.compile(r"[A-Za-z]\.|\W.*\w")

# The units where a spelling's word starts and ends, and the word's id.
type Step = tuple[int, int, int]


class Vocabulary:
    """Looks a word up as it was typed, and failing that in any letter case, with any adjacent punctuation.

    With `is_ctc`, the words are running text, so a word also matches with an initial capital.
    `punctuation_ids` are the words that consist of punctuation.
    """

    def __init__(self, symbols: SymbolTable, *, is_ctc: bool = False) -> None:
        self.ids = symbols.ids
        self._is_ctc = is_ctc
        self._punctuation = PUNCTUATION if is_ctc else SENTENCE_PUNCTUATION
        self._folded: dict[str, list[int]] = {}
        self._punctuated: dict[str, list[int]] = {}
        # The first test saves the loop for most vocabularies.
        all_words = "".join(self.ids)
        for word, word_id in self.ids.items() if any(mark in all_words for mark in self._punctuation) else ():
            stem = word.strip(self._punctuation)
            if stem != word and word_id and (is_ctc or not _KALDI_CONVENTION.fullmatch(word)):
                self._punctuated.setdefault(stem, []).append(word_id)
        self.punctuation_ids = self._punctuated.pop("", [])

    def find_word_ids(self, word: str) -> list[int]:
        stem = word.strip(self._punctuation)
        has_stem = self._is_ctc and stem not in ("", word)
        return self._find_forms(word) or (self._find_forms(stem) if has_stem else [])

    def _find_forms(self, word: str) -> list[int]:
        forms = dict.fromkeys([word, word[:1].upper() + word[1:]] if self._is_ctc else [word])
        word_ids = [i for form in forms for i in (self.ids.get(form), *self._punctuated.get(form, ())) if i]
        if word_ids:
            return word_ids
        if not self._folded:
            for symbol, word_id in self.ids.items():
                self._folded.setdefault(_fold_word(symbol), []).append(word_id)
            for stem, word_ids in self._punctuated.items():
                self._folded.setdefault(_fold_word(stem), []).extend(word_ids)
        return list(filter(None, self._folded.get(_fold_word(word), ())))

    def contains_word(self, word: str) -> bool:
        return bool(self.find_word_ids(word))


class Query:
    """`texts[hit.term]` is a hit's term, and `term_indexes` maps a typed term to its index in `texts`.

    Repeated and empty terms are dropped. `unknown` maps an unsearchable term to its out-of-vocabulary parts.
    """

    def __init__(self, terms: Iterable[str], vocabulary: Vocabulary) -> None:
        self.terms = Terms()
        self.texts: list[str] = []
        self.term_indexes: dict[str, int] = {}
        self.unknown: dict[str, list[str]] = {}
        self._vocabulary = vocabulary
        self._prefixes = {"": 0}
        self._words: set[tuple[int, int, int]] = set()
        self._term_of_prefix: dict[int, int] = {}
        self._after_punctuation: dict[int, int] = {}
        for term in terms:
            if len(term) > MAX_TERM_LETTERS:
                raise KaldilatError(f"the term {term[:40]!r}... is over {MAX_TERM_LETTERS:,} letters long")
            # A space that is not ASCII can be part of a word.
            parts = re.findall(r"[^ \t-\r]+", term)
            words = (word for part in parts for word in ([part] if part in vocabulary.ids else part.split()))
            if text := " ".join(words):
                self._add_term(term, text)

    def _add_term(self, raw_term: str, text: str) -> None:
        units = _UNIT.findall(_REDUNDANT_SPACE.sub("", text))
        if not (steps := self._find_spellings(units)):
            missing = [word for word in text.split(" ") if not self._find_spellings(_UNIT.findall(word))]
            self.unknown[text] = list(dict.fromkeys(missing)) or [text]
            return
        for start, end, word in steps:
            source, dest = self._find_or_add_prefix(units[:start]), self._find_or_add_prefix(units[:end])
            self._add_word(source, word, dest)
            if start and self._vocabulary.punctuation_ids and word not in self._vocabulary.punctuation_ids:
                self._add_word(self._skip_punctuation(source), word, dest)
        prefix = self._find_or_add_prefix(units)
        index = self.term_indexes[raw_term] = self._term_of_prefix.setdefault(prefix, len(self.texts))
        if index == len(self.texts):
            self.texts.append(text)
            self.terms.end_term(prefix, index, overlaps_itself=_has_self_overlap(units))

    def _add_word(self, source: int, word: int, dest: int) -> None:
        if (source, word, dest) not in self._words:
            self._words.add((source, word, dest))
            self.terms.add_word(source, word, dest)

    def _skip_punctuation(self, prefix: int) -> int:
        """Returns the state after `prefix` and one word of punctuation."""
        if prefix not in self._after_punctuation:
            state = self._after_punctuation[prefix] = self.terms.add_prefix()
            for word in self._vocabulary.punctuation_ids:
                self.terms.add_word(prefix, word, state)
        return self._after_punctuation[prefix]

    def _find_or_add_prefix(self, units: list[str]) -> int:
        """Returns the state of `units`. Spellings of one text share it, so that they form one hit."""
        if (text := "".join(units).rstrip(" ")) not in self._prefixes:
            self._prefixes[text] = self.terms.add_prefix()
        return self._prefixes[text]

    def _find_spellings(self, units: list[str]) -> list[Step]:
        """Returns the steps that lie on a path from the first of `units` to the last."""
        reached, steps = {0}, []
        for start in range(len(units)):
            if start in reached:
                matches = list(self._list_steps(units, start))
                reached.update(end for _, end, _ in matches)
                steps += matches
        leads_to_end = {len(units)}
        for start, end, _ in reversed(steps):
            if end in leads_to_end:
                leads_to_end.add(start)
        return [step for step in steps if step[1] in leads_to_end]

    def _list_steps(self, units: list[str], start: int) -> Iterator[Step]:
        first = start + (units[start] == " ")
        for last in range(first, min(len(units), first + MAX_WORD_UNITS)):
            if units[last] == " ":
                return
            for word in self._vocabulary.find_word_ids("".join(units[first : last + 1])):
                yield start, last + 1, word


def _fold_word(word: str) -> str:
    """Normalizes letter case, Unicode forms and curly apostrophes."""
    if word.isascii():
        return word.lower()
    # Upper case first, and no dot above an i, make the Turkish pairs agree.
    folded = unicodedata.normalize("NFKC", word).upper().casefold()
    return folded.replace("i\u0307", "i").replace("\u2019", "'")


def _has_self_overlap(units: list[str]) -> bool:
    folded = [_fold_word(unit) for unit in units if unit != " "]
    shifts = [index for index in range(1, len(folded)) if folded[index] == folded[0]]
    return any(folded[index:] == folded[: len(folded) - index] for index in shifts)
