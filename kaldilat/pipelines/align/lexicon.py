"""The pronunciations of a transcript's words: from a dictionary, a lang directory or a model's graph."""

import functools
import math
from collections.abc import Collection, Iterable, Mapping, Sequence

from kaldilat.core.errors import KaldilatError
from kaldilat.core.symbols import SymbolTable
from kaldilat.graph.lexicon import DEFAULT_SILENCE_PROBABILITY
from kaldilat.graph.transcript import SilenceChoice, WordPath
from kaldilat.pipelines.sentences import TextNormalizer
from kaldilat.recipe.model_dir.phone_set import PhoneSet
lazy from kaldilat.formats.dictionary import Dictionary, DictionaryEntry
lazy from kaldilat.g2p.model import Phones, train_g2p
lazy from kaldilat.g2p.neighbors import NeighborIndex
lazy from kaldilat.recipe.model_dir.parts import ModelParts

# As in the Montreal Forced Aligner, a rarer pronunciation gets this probability.
MIN_PROBABILITY = 0.01
# One traversal of a graph for all its words costs as much as this many for single words.
MAX_SINGLE_LOOKUPS = 12


class WordSource:
    """A lexicon, whose words are spelled as in `vocabulary`."""

    default_silence = SilenceChoice.from_probability(DEFAULT_SILENCE_PROBABILITY)

    def __init__(self, vocabulary: Collection[str], phone_set: PhoneSet) -> None:
        self._vocabulary, self._phone_set = vocabulary, phone_set
        self._predicted_paths: dict[str, list[WordPath]] = {}

    @functools.cached_property
    def normalizer(self) -> TextNormalizer:
        return TextNormalizer(self._vocabulary)

    def contains_word(self, word: str) -> bool:
        return word in self._vocabulary

    def find_paths(self, word: str) -> list[WordPath]:
        """Returns the listed pronunciations of `word`, which may be none."""
        raise NotImplementedError

    def predict_paths(self, word: str) -> list[WordPath]:
        """Returns pronunciations from the spelling; none if `word` has a letter that no listed word has."""
        if word not in self._predicted_paths:
            try:
                g2p = train_g2p(self._list_base_phones(self._neighbor_index.find_neighbors(word)))
                pronunciations = list(map(self._phone_set.add_positions, g2p.predict_likely_phones(word)))
            except KaldilatError:
                pronunciations = []
            self._predicted_paths[word] = list(map(self.make_path, pronunciations))
        return self._predicted_paths[word]

    def is_predicted(self, word: str) -> bool:
        return bool(self._predicted_paths.get(word))

    def make_path(self, phones: Iterable[int]) -> WordPath:
        return WordPath(tuple(phones), SilenceChoice(), self.default_silence)

    def _list_base_phones(self, words: Sequence[str]) -> Iterable[tuple[str, Phones]]:
        """Returns pairs of one of `words` and a pronunciation without word positions."""
        remove_positions = self._phone_set.remove_positions
        return ((word, remove_positions(path.phones)) for word in words for path in self.find_paths(word))

    @functools.cached_property
    def _neighbor_index(self) -> NeighborIndex:
        return NeighborIndex(self._vocabulary)


class DictionaryWords(WordSource):
    """`dictionary` has the base phones of `phone_set`."""

    def __init__(self, dictionary: Dictionary, phone_set: PhoneSet, silence_probability: float) -> None:
        super().__init__(dictionary.words, phone_set)
        self._dictionary = dictionary
        self.default_silence = SilenceChoice.from_probability(silence_probability)

    def find_paths(self, word: str) -> list[WordPath]:
        return list(map(self._convert_entry, self._dictionary.find_entries(word)))

    def _list_base_phones(self, words: Sequence[str]) -> Iterable[tuple[str, Phones]]:
        return ((word, entry.phones) for word in words for entry in self._dictionary.find_entries(word))

    def _convert_entry(self, entry: DictionaryEntry) -> WordPath:
        cost = -math.log(max(entry.probability or 1, MIN_PROBABILITY))
        before = SilenceChoice(
            cost - math.log(entry.non_silence_before_correction or 1),
            cost - math.log(entry.silence_before_correction or 1),
        )
        probability = entry.silence_after_probability
        after = SilenceChoice.from_probability(probability) if probability else self.default_silence
        return WordPath(self._phone_set.add_positions(entry.phones), before, after)


class ListedWords(WordSource):
    """`rows` are those of align_lexicon.int: a word id of `symbols` twice, and then its phones."""

    def __init__(self, rows: Iterable[list[int]], symbols: SymbolTable, phone_set: PhoneSet) -> None:
        self._pronunciations: dict[str, list[tuple[int, ...]]] = {}
        for _, word_id, *phones in rows:
            if word_id and (word := symbols.symbols.get(word_id)):
                self._pronunciations.setdefault(word, []).append(tuple(phones))
        super().__init__(self._pronunciations, phone_set)

    def find_paths(self, word: str) -> list[WordPath]:
        return list(map(self.make_path, self._pronunciations.get(word, ())))


class GraphWords(WordSource):
    """The lexicon that is recovered from a decoding graph, with its costs."""

    def __init__(self, parts: ModelParts) -> None:
        self._parts, self._num_lookups = parts, 0
        self._ids: Mapping[str, int] = parts.words.ids
        super().__init__(self._ids, parts.phone_set)
        self.default_silence = SilenceChoice.from_probability(parts.silence.probability)

    def find_paths(self, word: str) -> list[WordPath]:
        if word not in self._ids:
            return []
        self._num_lookups += 1
        if self._num_lookups == MAX_SINGLE_LOOKUPS:
            self._parts.find_pronunciations()
        entries, silence_costs = self._parts.recover_lexicon([self._ids[word]])
        base_cost = self._parts.silence.cost
        return [
            WordPath(phones, SilenceChoice(cost, cost + before - base_cost), SilenceChoice(0, after))
            for (_, phones, cost), (before, after) in zip(entries, silence_costs, strict=True)
        ]

    def _list_base_phones(self, words: Sequence[str]) -> Iterable[tuple[str, Phones]]:
        """One traversal of the graph finds them all."""
        known = self._parts.find_pronunciations([self._ids[word] for word in words])
        symbols, remove_positions = self._parts.words.symbols, self._phone_set.remove_positions
        return ((symbols[word], remove_positions(phones)) for word in known for phones in known[word])
