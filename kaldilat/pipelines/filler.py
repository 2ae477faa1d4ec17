"""Selects the words of a Kaldi model that match speech outside a grammar."""

import heapq
import math
from collections.abc import Iterable

from kaldilat.core.errors import LatticeError
from kaldilat.core.orthography import is_marker
from kaldilat.core.symbols import SymbolTable
from kaldilat.lm.rejection import Filler
from kaldilat.lm.rules import WordAcceptor
from kaldilat.pipelines.grammar import UNKNOWN_WORDS
lazy from kaldilat.recipe.model_dir.parts import ModelParts

# The filler is the model's most probable words, at this fraction of their unigram costs.
NUM_FILLER_WORDS = 5000
FILLER_COST_SCALE = 0.75
# The unigram cost of every word if the model's grammar is not an n-gram model.
UNIFORM_WORD_COST = 7.0
# The words of a smaller grammar cost as much as if it had this many.
MIN_UNIFORM_WORDS = 10


def select_filler_words(costs: Iterable[tuple[float, int]], symbols: SymbolTable) -> list[tuple[int, float]]:
    """Returns the id and cost of each filler word. `costs` has pairs of a unigram cost and a word id."""
    candidates = heapq.nsmallest(NUM_FILLER_WORDS, costs)
    names = symbols.get_symbols(word for _, word in candidates)
    return [
        (word, FILLER_COST_SCALE * max(cost, 0))
        for (cost, word), name in zip(candidates, names, strict=True)
        if cost < math.inf and (name in UNKNOWN_WORDS or not is_marker(name))
    ]


def make_filler(
    words: Iterable[tuple[int, float]],
    acceptor: WordAcceptor,
    symbols: SymbolTable,
    unknown_word: int,
    entry_cost: float,
) -> Filler:
    """Adds the grammar's own words to `words`, at the cost of a uniform distribution over them.

    Speech that is nearest to a phrase often has those words in another combination.
    """
    costs = dict(words)
    uniform_cost = FILLER_COST_SCALE * math.log(max(len(acceptor.words), MIN_UNIFORM_WORDS))
    for word in map(symbols.ids.__getitem__, acceptor.words):
        costs[word] = min(uniform_cost, costs.get(word, math.inf))
    return Filler(list(costs.items()), entry_cost, unknown_word)


def add_unknown_word(symbols: SymbolTable, word: str) -> SymbolTable:
    """Returns `symbols`, or a copy with `word` if it lacks that."""
    if word in symbols.ids:
        return symbols
    word_id = max(symbols.symbols) + 1
    return SymbolTable(symbols.ids | {word: word_id}, symbols.symbols | {word_id: word})


def list_unigram_costs(parts: ModelParts) -> list[tuple[float, int]]:
    """Returns the unigram cost and id of each word of the model."""
    try:
        ngrams = parts.read_ngrams()
    except LatticeError:
        return [(UNIFORM_WORD_COST, word) for word in parts.find_pronunciations()]
    return [(ngrams.compute_costs([word])[0], word) for word in parts.words.symbols if word]
