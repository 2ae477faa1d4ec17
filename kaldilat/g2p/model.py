"""A joint-sequence model (Bisani and Ney, 2008): n-grams of graphones, trained on a lexicon.

The n-gram model reads words from right to left, which is slightly more accurate for English.
"""

import itertools
import math
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from kaldilat.core.errors import KaldilatError
from kaldilat.core.orthography import is_marker
from kaldilat.g2p.graphones import Aligner, search_graphones
from kaldilat.lm.kneser_ney import estimate_ngrams
from kaldilat.lm.ngram_trie import NgramTrie

# These were tuned on a tenth of CMUdict's training words.
NUM_ITERATIONS = 5
ENTRIES_PER_LETTER = 2000
ORDER = 8
DISCOUNT_SCALE = 1.1
BEAM = 12.0
MAX_ACTIVE = 40
# In letters or phones. Aligning an entry takes time in proportion to the product of the two.
MAX_LENGTH = 100
BEGIN, END, FIRST_GRAPHONE = 1, 2, 3
MAX_PRONUNCIATIONS = 3
# A pronunciation is likely if it has this share of the best one's posterior.
MIN_POSTERIOR_RATIO = 0.1

type Phones = tuple[int, ...]


class UnknownLetterError(KaldilatError):
    """A word has a letter that no training word has."""


class Pronunciation(NamedTuple):
    phones: Phones
    posterior: float


class G2pModel:
    """`graphones` are sorted, and have the ids from FIRST_GRAPHONE on in `ngrams`."""

    def __init__(self, graphones: list[tuple[str, Phones]], ngrams: NgramTrie) -> None:
        self._ngrams = ngrams
        self._phones_by_id: dict[int, Phones] = {}
        self._ids_by_letter: dict[str, range] = {}
        for graphone_id, (letter, phones) in enumerate(graphones, FIRST_GRAPHONE):
            self._phones_by_id[graphone_id] = phones
            first_id = self._ids_by_letter[letter].start if letter in self._ids_by_letter else graphone_id
            self._ids_by_letter[letter] = range(first_id, graphone_id + 1)

    def predict(self, word: str, count: int = 1) -> list[Pronunciation]:
        """Returns 1 to `count` pronunciations, best first, with posteriors over the final beam."""
        if count < 1:
            raise KaldilatError(f"the pronunciation count is {count}, expected at least 1")
        candidates = [self._ids_by_letter[letter] for letter in reversed(self._split_letters(word))]
        sequences = search_graphones(self._ngrams, candidates, BEGIN, END, BEAM, max(MAX_ACTIVE, 2 * count))
        best_cost = sequences[0][0]
        weights: dict[Phones, float] = {}
        for cost, ids in sequences:
            if phones := tuple(phone for id_ in reversed(ids) for phone in self._phones_by_id[id_]):
                weights[phones] = weights.get(phones, 0) + math.exp(best_cost - cost)
        if not weights:
            raise KaldilatError(f"cannot predict a pronunciation of {word!r}: all its letters are silent")
        total = sum(weights.values())
        ranked = sorted(weights, key=weights.__getitem__, reverse=True)
        return [Pronunciation(phones, weights[phones] / total) for phones in ranked[:count]]

    def predict_likely_phones(self, word: str, count: int = MAX_PRONUNCIATIONS) -> list[Phones]:
        """Like `predict`, without the pronunciations that are much less likely than the best."""
        candidates = self.predict(word, count)
        min_posterior = MIN_POSTERIOR_RATIO * candidates[0].posterior
        return [phones for phones, posterior in candidates if posterior >= min_posterior]

    def _split_letters(self, word: str) -> str:
        letters = decompose_word(word)
        if not 0 < len(letters) <= MAX_LENGTH:
            raise KaldilatError(f"the word {word!r} has {len(letters)} letters, expected 1 to {MAX_LENGTH}")
        if unknown := set(letters) - self._ids_by_letter.keys():
            # The letter is named as it is written: with its accents, or as a whole Hangul syllable.
            written = unicodedata.normalize("NFC", word)
            letter = next(
                (letter for letter in written if unknown & set(decompose_word(letter))), min(unknown)
            )
            raise UnknownLetterError(
                f"cannot predict a pronunciation of {word!r}: the lexicon has no word with the letter "
                f"{letter!r}; respell it, or adapt the model with a word list that says what it sounds like"
            )
        return letters


def train_g2p(entries: Iterable[tuple[str, Phones]]) -> G2pModel:
    """Trains on pairs of a word and its phone ids, which must not depend on the position in the word.

    Letter case is ignored. Non-speech markers, repeated entries, and entries that are empty or longer than
    MAX_LENGTH are left out.
    """
    unique = dict.fromkeys((decompose_word(word), phones) for word, phones in entries if not is_marker(word))
    lexicon = [(word, phones) for word, phones in unique if 0 < len(word) <= MAX_LENGTH >= len(phones) > 0]
    if not lexicon:
        raise KaldilatError("the lexicon has 0 words with a pronunciation to learn from, expected at least 1")
    # Two phones for a letter suffice in an alphabet, but not where a character is a syllable.
    ratios = [len(phones) / len(word) for word, phones in lexicon]
    aligner = Aligner(lexicon, max_phones=max(2, math.ceil(np.quantile(ratios, 0.99))))
    aligner.estimate_probabilities(NUM_ITERATIONS, ENTRIES_PER_LETTER)
    aligned, offsets = aligner.align_entries()
    # The search needs the graphones of each letter to have consecutive ids.
    used = sorted(np.flatnonzero(np.bincount(aligned)).tolist(), key=aligner.get_graphone)
    new_ids = np.zeros(max(used) + 1, np.int32)
    new_ids[used] = np.arange(len(used)) + FIRST_GRAPHONE
    ids = memoryview(new_ids[np.asarray(aligned)])
    sentences = (ids[start:end][::-1] for start, end in itertools.pairwise(offsets))
    ngrams = estimate_ngrams(sentences, ORDER, begin=BEGIN, end=END, discount_scale=DISCOUNT_SCALE)
    return G2pModel([aligner.get_graphone(graphone) for graphone in used], ngrams)


def decompose_word(word: str) -> str:
    """Separates accents from letters, and splits Hangul syllables into jamo."""
    return unicodedata.normalize("NFD", word.lower())
