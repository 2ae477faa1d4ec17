"""Splits a transcript into tokens, which keep their spelling, and finds the pronunciations of their words."""

import re
import threading
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from kaldilat.core.errors import KaldilatError
from kaldilat.core.orthography import PUNCTUATION, contains_unspaced_script, is_marker
from kaldilat.formats.timed_text import parse_unspoken
from kaldilat.graph.transcript import SilenceChoice, WordPath
from kaldilat.pipelines.align.lexicon import WordSource
from kaldilat.pipelines.sentences import SENTENCE_ENDS

# About 50 hours of speech.
MAX_TOKENS = 500_000
MAX_TOKEN_LENGTH = 1000
_CHUNK = re.compile(r"[^\s\0-\x1f\x7f\ufeff]+")
# The position after a dash or a slash that stands between two letters.
_WORD_BREAK = re.compile(r"(?:(?<=[^\W\d_][\u2013\u2014/])|(?<=[^\W\d_]--))(?=[^\W\d_])")
_OPENING_PUNCTUATION = tuple("([{«‹“„‘¿¡（「『《〈【")  # noqa: RUF001
_CLOSING_QUOTES = "\"')]»›”’」』"  # noqa: RUF001


class Token(NamedTuple):
    """`words` are as the lexicon spells them. The `paths` of an unpronounceable one are the filler phone."""

    text: str
    words: tuple[str, ...]
    paths: tuple[Sequence[WordPath], ...]
    starts_sentence: bool = False
    is_pronounceable: bool = True


class Tokenizer:
    """It is thread-safe, which `lexicon` is not."""

    def __init__(self, lexicon: WordSource, filler: int) -> None:
        self._lexicon = lexicon
        self._filler_paths = [WordPath((filler,), SilenceChoice(), lexicon.default_silence)]
        self._tokens_by_chunk: dict[str, list[Token]] = {}
        self._lock = threading.Lock()

    def split_tokens(self, text: str) -> list[Token]:
        """Punctuation that stands alone joins the previous token, or the next if it opens something."""
        with self._lock:
            return self._split_lines(text)

    def _split_lines(self, text: str) -> list[Token]:
        tokens: list[Token] = []
        prefix = ""
        for line in text.splitlines():
            is_line_start = True
            for chunk in _CHUNK.findall(line):
                for token in self._split_chunk(parse_unspoken(chunk) or chunk):
                    if token.words:
                        is_start = is_line_start or _ends_sentence(tokens[-1].text)
                        tokens.append(token._replace(text=prefix + token.text, starts_sentence=is_start))
                        prefix, is_line_start = "", False
                    elif is_line_start or prefix or token.text.startswith(_OPENING_PUNCTUATION):
                        prefix = (prefix + token.text)[-MAX_TOKEN_LENGTH:]
                    elif len(tokens[-1].text) < MAX_TOKEN_LENGTH:
                        tokens[-1] = tokens[-1]._replace(text=tokens[-1].text + token.text)
                if len(tokens) > MAX_TOKENS:
                    raise KaldilatError(f"the transcript has more than the limit of {MAX_TOKENS} words")
        if tokens and prefix:
            tokens[-1] = tokens[-1]._replace(text=tokens[-1].text + prefix)
        return tokens

    def _split_chunk(self, chunk: str) -> list[Token]:
        if chunk not in self._tokens_by_chunk:
            parts: Iterable[str] = [chunk]
            if contains_unspaced_script(chunk):
                parts = self._split_unspaced(chunk)
            elif not (is_marker(chunk) or self._lexicon.contains_word(chunk)):
                parts = _WORD_BREAK.split(chunk)
            self._tokens_by_chunk[chunk] = [
                self._make_token(part) for part in parts if part not in ("", "<eps>")
            ]
        return self._tokens_by_chunk[chunk]

    def _split_unspaced(self, chunk: str) -> Iterator[str]:
        position = 0
        for word in filter(None, self._lexicon.normalizer.split_words(chunk)):
            if (start := chunk.find(word, position)) >= 0:
                yield from (chunk[position:start], word)
                position = start + len(word)
        yield chunk[position:]

    def _make_token(self, text: str) -> Token:
        if len(text) > MAX_TOKEN_LENGTH:
            raise KaldilatError(
                f"the word {text[:40]!r}... has {len(text)} characters, expected at most {MAX_TOKEN_LENGTH}"
            )
        lexicon, stem = self._lexicon, text.strip(PUNCTUATION)
        words: Sequence[str | None]
        if marker := next(filter(is_marker, (text, stem)), ""):
            spellings = filter(lexicon.find_paths, (marker, marker.lower(), marker.upper()))
            paths = lexicon.find_paths(next(spellings, marker)) or self._filler_paths
            return Token(text, (marker,), (paths,))
        # A Kaldi transcript spells a word as its lexicon does, with any punctuation.
        is_listed = stem and lexicon.contains_word(text)
        words = [text] if is_listed else lexicon.normalizer.split_words(text.removesuffix("/"))
        if None in words and lexicon.find_paths(stem):
            words = [stem]
        found = [self._find_paths(word) if word else [] for word in words]
        return Token(
            text,
            tuple(word or stem for word in words),
            tuple(paths or self._filler_paths for paths in found),
            is_pronounceable=all(found),
        )

    def _find_paths(self, word: str) -> list[WordPath]:
        """A word with a letter that the lexicon lacks is tried again without its accents."""
        lexicon, letters = self._lexicon, unicodedata.normalize("NFD", word)
        for spelling in (word, "".join(letter for letter in letters if not unicodedata.combining(letter))):
            if paths := lexicon.find_paths(spelling) or lexicon.predict_paths(spelling):
                return paths
        return []


def _ends_sentence(text: str) -> bool:
    return text.rstrip(_CLOSING_QUOTES).endswith(tuple(SENTENCE_ENDS))
