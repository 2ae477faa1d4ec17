"""Pronounces words that a model lacks, with a G2P model that is trained on its own lexicon."""

import functools
import itertools
from collections.abc import Sequence

from kaldilat.g2p.model import MAX_PRONUNCIATIONS, G2pModel, Phones, train_g2p
from kaldilat.recipe.model_dir.parts import ModelParts

MAX_COMBINATIONS = 8


class Pronouncer:
    """The G2P model is trained on first use."""

    def __init__(self, parts: ModelParts) -> None:
        self._parts = parts

    def predict_pronunciations(self, word: str, count: int = MAX_PRONUNCIATIONS) -> list[Phones]:
        """Returns up to `count` sequences of the model's phones, best first."""
        return list(map(self._parts.phone_set.add_positions, self.predict_base_phones(word, count)))

    def predict_base_phones(self, word: str, count: int = MAX_PRONUNCIATIONS) -> list[Phones]:
        return self._g2p.predict_likely_phones(word, count)

    def join_words(self, words: Sequence[str]) -> list[Phones]:
        """Returns base phones of `words` spoken as one, from the lexicon where it has a word."""
        parts, variants = self._parts, []
        known = parts.find_pronunciations(
            [parts.words.ids[word] for word in words if word in parts.words.ids]
        )
        for word in words:
            listed = known.get(parts.words.ids.get(word, 0), [])
            variants.append(
                list(map(parts.phone_set.remove_positions, listed)) or self.predict_base_phones(word, 1)
            )
        combinations = itertools.islice(itertools.product(*variants), MAX_COMBINATIONS)
        return [tuple(itertools.chain.from_iterable(combination)) for combination in combinations]

    @functools.cached_property
    def _g2p(self) -> G2pModel:
        symbols, remove_positions = self._parts.words.symbols, self._parts.phone_set.remove_positions
        return train_g2p(
            (symbols[word], remove_positions(phones))
            for word, pronunciations in self._parts.find_pronunciations().items()
            for phones in pronunciations
        )
