"""Splits plain text into sentences, in the spelling and letter case of a vocabulary."""

import itertools
import re
import statistics
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kaldilat.core.orthography import (
    PUNCTUATION,
    SENTENCE_PUNCTUATION,
    UNSPACED,
    contains_unspaced_script,
    fold_case,
    is_marker,
)

# None stands for a token that cannot be a word, such as a number or a URL.
type Token = str | None

SENTENCE_ENDS = ".!?…。．！？｡؟۔।॥։።፧"  # noqa: RUF001
MIN_WRAP_WIDTH = 30
# A paragraph with less than one sentence end in this many characters is a list.
MAX_SENTENCE_LENGTH = 1000
MAX_UNSPACED_WORD_LENGTH = 20
MIN_NAME_SHARE = 0.005

# Removes byte order marks, soft hyphens and direction marks, and unifies variants of other characters.
_TRANSLATION = str.maketrans(
    dict.fromkeys("\ufeff\xad\u200e\u200f\u2060", "")
    | {"\u200b": " ", "\u2019": "'", "\u2010": "-", "\u2011": "-"}
    | {chr(code): unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
)
_SEPARATORS = re.escape(SENTENCE_PUNCTUATION.replace(".", "") + "[]{}<>/|*`―•་།")
# A separator between digits is part of a number.
_SEPARATOR = re.compile(rf"(\.{{2,}}|--+|(?<!\d)[{_SEPARATORS}]|[{_SEPARATORS}](?!\d))")
_ADDRESS = re.compile(r"(?:https?://|ftp://|www\.|(?<![\w.+-])[\w.+-]+@(?=\w))[!-~]*[\w/]", re.ASCII)
_UNSPACED_RUN = re.compile(f"([{UNSPACED}]+)")
# Besides letters and marks: the apostrophe, Catalan's middle dot, and the joiners of Persian and Indic text.
_WORD_CHARACTERS = "'·\u200c\u200d"


class Corpus(NamedTuple):
    sentences: list[list[Token]]
    new_words: list[str]  # those that the vocabulary lacks, in order of first occurrence
    num_skipped: int  # the number of None tokens, including those of sentences with no words


class TextNormalizer:
    """A word that `vocabulary` lacks is spelled in the letter case that most of its words have."""

    def __init__(self, vocabulary: Iterable[str]) -> None:
        self._words = dict.fromkeys(word for word in vocabulary if not is_marker(word))
        self._is_upper = sum(map(str.isupper, self._words)) > sum(map(str.islower, self._words))
        # It may omit a word that is its own key, as nearly all of an English vocabulary are.
        self._word_by_key: dict[str, str] = {}
        self.add_words([word for word in self._words if not (word.isascii() and word.islower())])

    def add_words(self, words: Iterable[str]) -> None:
        for word in words:
            self._words[word] = None
            if word == self._apply_case(word) or _make_key(word) not in self._word_by_key:
                self._word_by_key[_make_key(word)] = word

    def add_names(self, phrases: Iterable[str]) -> None:
        """Keeps the letter case of the unknown words of `phrases`, if the vocabulary capitalizes names."""
        if not self._is_upper and sum(map(str.istitle, self._words)) > MIN_NAME_SHARE * len(self._words):
            for word in _normalize_characters(" ".join(phrases)).split():
                if word.isalpha() and not self._find_word(word):
                    self.add_words([word])

    def spell_word(self, spelling: str) -> str:
        """Returns the vocabulary's word for `spelling`, or else `spelling` in its letter case."""
        spelling = _normalize_characters(spelling)
        return self._find_word(spelling) or self._apply_case(spelling)

    def split_sentences(self, text: str) -> Corpus:
        """Sentences end at their punctuation, and at every line break outside a hard-wrapped paragraph."""
        sentences = [sentence for line in _unwrap_lines(text) for sentence in self._split_line(line)]
        tokens = list(itertools.chain.from_iterable(sentences))
        new_words = [word for word in dict.fromkeys(tokens) if word and word not in self._words]
        return Corpus([sentence for sentence in sentences if any(sentence)], new_words, tokens.count(None))

    def split_words(self, phrase: str) -> list[Token]:
        """Splits a word or phrase of a list, whose first capital letter is kept if the vocabulary has it."""
        return [token for tokens in self._split_line(phrase, is_prose=False) for token in tokens]

    def _split_line(self, line: str, *, is_prose: bool = True) -> Iterator[list[Token]]:
        sentence: list[Token] = []
        for part in _split_parts(_normalize_characters(line)):
            stem = part.rstrip(SENTENCE_ENDS)
            # A capital at the start of a sentence does not make a name.
            is_capitalized = is_prose and not sentence and part.istitle() and stem.lower() in self._words
            sentence += self._match_token(part.lower() if is_capitalized else part)
            if stem != part and not (part == f"{stem}." and self._is_abbreviation(stem)):
                yield sentence
                sentence = []
        yield sentence

    def _is_abbreviation(self, stem: str) -> bool:
        """Matches U.S., e.g., initials, titles without a vowel such as Mr., and the vocabulary's own."""
        pattern = r"(?:\w\.)+[^\W\d]|[A-HJ-Z]|[B-DF-HJ-NP-TV-Z][b-df-hj-np-tv-xz]{1,3}"
        return bool(stem and (re.fullmatch(pattern, stem) or self._find_word(f"{stem}.")))

    def _match_token(self, token: str) -> list[Token]:
        stem = token.strip(f"{SENTENCE_ENDS}-_'")
        if not stem:
            return []
        for spelling in (stem, token.rstrip(SENTENCE_ENDS), token, stem.replace("-", "")):
            if word := self._find_word(spelling):
                return [word]
        if re.fullmatch(r"(?:[^\W\d]\.)+[^\W\d]", stem):
            parts = stem.split(".")
        elif not contains_unspaced_script(stem):
            parts = re.split("[-_]", stem)
        elif len(parts := [part for part in _UNSPACED_RUN.split(stem) if part]) == 1:
            return list(self._segment_run(stem))
        if len(parts) > 1:
            return [word for part in parts for word in self._match_token(part)]
        return [self._spell_new_word(stem)]

    def _segment_run(self, run: str) -> Iterator[Token]:
        """Takes the longest known word at each position. Characters between known words form a new one."""
        start = position = 0
        while position < len(run):
            ends = range(min(len(run), position + MAX_UNSPACED_WORD_LENGTH), position, -1)
            if end := next((end for end in ends if run[position:end] in self._word_by_key), 0):
                if start < position:
                    yield self._spell_new_word(run[start:position])
                yield self._word_by_key[run[position:end]]
                start = end
            position = max(end, position + 1)
        if start < position:
            yield self._spell_new_word(run[start:])

    def _find_word(self, spelling: str) -> str | None:
        for word in (spelling, spelling.lower()):
            if word in self._words:
                return word
        key = _make_key(spelling)
        return key if key in self._words else self._word_by_key.get(key)

    def _spell_new_word(self, spelling: str) -> Token:
        categories = {
            unicodedata.category(letter)[0] for letter in spelling if letter not in _WORD_CHARACTERS
        }
        return self._apply_case(spelling) if categories in ({"L"}, {"L", "M"}) else None

    def _apply_case(self, word: str) -> str:
        return word.upper() if self._is_upper else word.replace("İ", "I").lower()


def _normalize_characters(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", text.translate(_TRANSLATION))


def _make_key(word: str) -> str:
    """Ignores letter case, which in Turkish pairs I with a dotless letter and i with a dotted one."""
    return fold_case(_normalize_characters(word).replace("İ", "i").replace("\u0131", "i"))


def _split_parts(line: str) -> Iterator[str]:
    """Yields tokens with their periods, and other sentence ends alone. NUL replaces an address or marker."""
    for chunk in _ADDRESS.sub(" <address> ", line).split():
        if chunk.isalpha():
            yield chunk
        elif is_marker(stem := chunk.rstrip(f"{SENTENCE_ENDS},;:")):
            yield from ("\0", chunk[len(stem) :].strip(",;:"))
        else:
            for index, part in enumerate(_SEPARATOR.split(chunk)):
                if part and (index % 2 == 0 or part[0] in SENTENCE_ENDS):
                    # A straight closing quote may follow the period.
                    yield re.sub(r"\.['_]+$", ".", part)


def _unwrap_lines(text: str) -> Iterator[str]:
    """Yields the lines of `text`, joining those of a hard-wrapped paragraph."""
    for has_text, group in itertools.groupby(map(str.strip, text.splitlines()), key=bool):
        if has_text:
            lines = list(group)
            joined = [lines[0]]
            for (previous, line), is_wrapped in zip(
                itertools.pairwise(lines), _find_wraps(lines), strict=True
            ):
                if not is_wrapped:
                    yield "".join(joined)
                    joined = []
                elif not (re.search(r"\w[-\xad]$", previous) or contains_unspaced_script(previous[-1])):
                    joined.append(" ")
                joined.append(line)
            yield "".join(joined)


def _find_wraps(lines: list[str]) -> list[bool]:
    """Returns for each line break of a paragraph whether it only wraps a line that is too long.

    In prose, that is so after a full line if most lines are filled to one width. It is also so before a
    lower-case letter, if sentences start with capitals.
    """
    text = " ".join(lines)
    is_punctuated = text[-1] in PUNCTUATION
    first_letters = (
        re.findall(rf"[{SENTENCE_ENDS}][^\w{SENTENCE_ENDS}]*(\w)", text) + [text[0]] * is_punctuated
    )
    has_capitals = 2 * sum(map(str.isupper, first_letters)) > len(first_letters)
    is_prose = (is_punctuated or has_capitals) and len(text) <= MAX_SENTENCE_LENGTH * len(first_letters)
    if not is_prose or len(lines) == 1:
        return [False] * (len(lines) - 1)
    widths = [len(line) + len(re.findall(f"[{UNSPACED}]", line)) for line in lines[:-1]]
    median = statistics.median_high(widths)
    next_words = [line.split()[0] for line in lines[1:]]
    is_full = [
        0.85 * median - len(word) <= width <= 1.25 * median
        for width, word in zip(widths, next_words, strict=True)
    ]
    is_filled = sum(is_full) >= 0.75 * len(is_full)
    return [
        width + len(word) >= MIN_WRAP_WIDTH and ((full and is_filled) or (has_capitals and word[0].islower()))
        for width, word, full in zip(widths, next_words, is_full, strict=True)
    ]
