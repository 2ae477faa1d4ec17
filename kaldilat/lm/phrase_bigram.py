"""Builds the G of a phrase list with Vosk's meaning: a back-off bigram, which allows any word order."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from kaldilat.core.fst import Fst
from kaldilat.fst.editor import FstEditor

# The share of each state's probability that its own counts get. The back-off arc has the rest.
DISCOUNT = 0.5
_BOUNDARY = 0


def build_phrase_bigram(phrases: Iterable[Sequence[int]]) -> Fst:
    """Returns an acceptor of the word ids in `phrases`, which must have at least one phrase.

    The start state is the unigram state, so a phrase's first word has no context. Back-off arcs are epsilons.
    """
    counts: defaultdict[int, Counter[int]] = defaultdict(Counter)
    for phrase in phrases:
        counts[_BOUNDARY].update([*phrase, _BOUNDARY])
        for previous, word in itertools.pairwise([*phrase, _BOUNDARY]):
            counts[previous][word] += 1
    editor = FstEditor()
    state_by_history = {history: index for index, history in enumerate(counts)}
    unigram_state = state_by_history[_BOUNDARY]
    for history, successors in counts.items():
        total = successors.total()
        costs = {word: math.log(total / (DISCOUNT * count)) for word, count in sorted(successors.items())}
        state = editor.add_state(costs.pop(_BOUNDARY, math.inf))
        if history != _BOUNDARY:
            editor.add_arc(state, 0, 0, -math.log(1 - DISCOUNT), unigram_state)
        for word, cost in costs.items():
            editor.add_arc(state, word, word, cost, state_by_history[word])
    return editor.apply_edits(unigram_state)
