"""Builds the phone-level FST that recognizes a long transcript's words in any order, preferring its own.

It is a bigram model. Its backoff passes through the filler phone, which erases the phonetic context, and then
through a prefix tree of the vocabulary, so the search graph is linear in the transcript.
"""

import itertools
import math
from collections import Counter
from collections.abc import Sequence

from kaldilat.core.fst import Fst
from kaldilat.fst.editor import FstEditor
from kaldilat.graph.transcript import GraphPhones

BACKOFF_COST = 4.0


def make_bigram_fst(
    words: Sequence[int],
    pronunciations: Sequence[Sequence[tuple[int, ...]]],
    phones: GraphPhones,
    weight: float,
) -> Fst:
    """`words` are indexes into `pronunciations`, and an output label is that index plus one.

    All costs are multiplied by `weight`.
    """
    editor = FstEditor()
    start, *filler_states = (editor.add_state(0) for _ in range(phones.num_fillers + 1))
    for state, next_state in itertools.pairwise([start, *filler_states]):
        editor.add_arc(state, phones.filler, 0, 0, next_state)
    root, word_starts, word_ends = filler_states[-1], [], []
    editor.add_arc(root, phones.silence, 0, 0, start)
    children: dict[tuple[int, int], int] = {}
    for label, variants in enumerate(pronunciations, 1):
        word_start, before_pause, word_end = editor.add_state(), editor.add_state(0), editor.add_state(0)
        word_starts.append(word_start)
        word_ends.append(word_end)
        editor.add_arc(before_pause, phones.silence, 0, 0, word_end)
        editor.add_arc(before_pause, 0, 0, 0, word_end)
        editor.add_arc(word_end, phones.filler, 0, weight * BACKOFF_COST, filler_states[0])
        for *prefix, last_phone in variants:
            node, state = root, word_start
            for phone in prefix:
                if (node, phone) not in children:
                    children[node, phone] = editor.add_state(0)
                    editor.add_arc(node, phone, 0, 0, children[node, phone])
                node = children[node, phone]
                editor.add_arc(state, phone, 0, 0, state := editor.add_state(0))
            editor.add_arc(node, last_phone, label, 0, before_pause)
            editor.add_arc(state, last_phone, label, 0, before_pause)
    counts = Counter(words)
    for (word, next_word), count in Counter(itertools.pairwise(words)).items():
        editor.add_arc(word_ends[word], 0, 0, weight * math.log(counts[word] / count), word_starts[next_word])
    return editor.apply_edits(start)
