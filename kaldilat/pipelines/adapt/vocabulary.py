"""Extends a model's word table, and collects the pronunciations of the words that are added."""

import functools
from collections.abc import Sequence

from kaldilat.core.errors import KaldilatError
from kaldilat.core.orthography import fold_case, is_marker
from kaldilat.core.symbols import SymbolTable
from kaldilat.formats.word_list import ListEntry
from kaldilat.g2p.model import Phones
from kaldilat.lm.const_arpa import MAX_ORDER
from kaldilat.pipelines.adapt.pronouncing import Pronouncer
from kaldilat.pipelines.sentences import TextNormalizer
from kaldilat.recipe.model_dir.parts import SPECIAL_SYMBOLS, ModelParts


class Vocabulary:
    """`added` has the model's phones of each added pronunciation, by the word's id in `words`."""

    def __init__(self, parts: ModelParts) -> None:
        self._parts, self._pronouncer = parts, Pronouncer(parts)
        self.words = SymbolTable(dict(parts.words.ids), dict(parts.words.symbols))
        self.added: dict[int, list[Phones]] = {}
        self._next_id = max(self.words.symbols) + 1
        # The words that were given a pronunciation, by their case-folded spelling in the list.
        self._given_words: dict[str, str] = {}

    @functools.cached_property
    def normalizer(self) -> TextNormalizer:
        return TextNormalizer(self.words.ids)

    def find_or_add_word(self, word: str) -> int:
        """Returns the id of `word`, and predicts its pronunciations if it has none."""
        word_id = self.words.ids.get(word, 0)
        if word_id in self.added or word_id in self._parts.find_pronunciations():
            return word_id
        return self._add_pronunciations(word, self._pronouncer.predict_pronunciations(word))

    def find_marker(self, spellings: Sequence[str]) -> int:
        """Returns the id of the first of `spellings` that has a pronunciation, or else 0."""
        word_ids = (self.words.ids.get(spelling, 0) for spelling in spellings)
        return next(filter(self._parts.find_pronunciations().__contains__, word_ids), 0)

    def add_entries(self, entries: Sequence[ListEntry]) -> list[tuple[int, ...]]:
        """Returns the distinct words and phrases of `entries`. Any line may pronounce a word of another."""
        phrases: dict[tuple[int, ...], None] = {}
        self.normalizer.add_names(entry.text for entry in entries)
        for entry in sorted(entries, key=lambda entry: not (entry.phones or entry.sounds_like)):
            try:
                if entry.phones or entry.sounds_like:
                    self._add_given_pronunciation(entry)
                words = self._split_words(entry.text)
                if len(words) > MAX_ORDER:
                    raise KaldilatError(f"the phrase has {len(words)} words, expected at most {MAX_ORDER}")
                phrases[tuple(map(self.find_or_add_word, words))] = None
            except KaldilatError as error:
                raise error.with_context(f"line {entry.line_number}") from None
        self.normalizer.add_words(self._given_words.values())
        return list(phrases)

    def list_entries(self, phrases: Sequence[tuple[int, ...]]) -> list[ListEntry]:
        """Returns a word list with the added pronunciations, and then the rest of `phrases`."""
        phone_set, symbols = self._parts.phone_set, self.words.symbols
        entries = [
            ListEntry(
                symbols[word], tuple(phone_set.names[phone] for phone in phone_set.remove_positions(phones))
            )
            for word, pronunciations in self.added.items()
            for phones in pronunciations
        ]
        others = [phrase for phrase in phrases if len(phrase) > 1 or phrase[0] not in self.added]
        return entries + [ListEntry(" ".join(self.words.get_symbols(phrase))) for phrase in others]

    def _split_words(self, text: str) -> list[str]:
        words = []
        for token in text.split():
            given = self._given_words.get(fold_case(token))
            for word in [given] if given else self.normalizer.split_words(token):
                if word is None:
                    raise KaldilatError(
                        f"{token!r} has characters that are not letters; "
                        "write it as it is spoken, or give it a pronunciation after '='"
                    )
                words.append(word)
        if not words:
            raise KaldilatError(f"{text!r} has no word")
        return words

    def _add_given_pronunciation(self, entry: ListEntry) -> None:
        if entry.text in ("<eps>", *SPECIAL_SYMBOLS):
            raise KaldilatError(f"{entry.text!r} is reserved, and cannot have a pronunciation")
        phone_set = self._parts.phone_set
        if entry.phones:
            pronunciations = [tuple(map(phone_set.find_phone, entry.phones))]
        else:
            pronunciations = self._pronouncer.join_words(self._split_sounds(entry.sounds_like))
        spelling = entry.text if is_marker(entry.text) else self.normalizer.spell_word(entry.text)
        word = self._given_words.setdefault(fold_case(entry.text), spelling)
        self._add_pronunciations(word, list(map(phone_set.add_positions, pronunciations)))

    def _split_sounds(self, text: str) -> list[str]:
        tokens, names = text.split(), self._parts.phone_set.ids
        if len(tokens) > 2 and all(
            token in names or (token.isupper() and len(token) < 4) for token in tokens
        ):
            raise KaldilatError(
                f"{text!r} may be phones; put them between slashes, or else join the letters by '-'"
            )
        words = self.normalizer.split_words(text)
        if not (words and all(words)):
            raise KaldilatError(f"{text!r} is neither words of letters nor phones between slashes")
        return list(filter(None, words))

    def _add_pronunciations(self, word: str, pronunciations: list[Phones]) -> int:
        if word not in self.words.ids:
            self.words.ids[word], self.words.symbols[self._next_id] = self._next_id, word
            self._next_id += 1
        word_id = self.words.ids[word]
        self.added[word_id] = list(dict.fromkeys([*self.added.get(word_id, ()), *pronunciations]))
        return word_id
