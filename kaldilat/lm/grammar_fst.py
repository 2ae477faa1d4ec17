"""Makes the G.fst of a decoding graph from an n-gram model, as `arpa2fst` does."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.fst.editor import FstEditor
from cython.cimports.libc.math import INFINITY

from kaldilat.fst.connect import connect
from kaldilat.fst.epsilons import remove_local_epsilons
from kaldilat.lm.ngram_fst import build_ngram_fst
from kaldilat.lm.ngram_trie import NgramTrie


def build_grammar_fst(trie: NgramTrie, *, begin: int, end: int, backoff_label: cython.int) -> Fst:
    """Returns an FST whose backoff arcs read `backoff_label`, with `begin` and `end` as its start and finals.

    If `backoff_label` is epsilon, the two sentence boundaries are words instead. The arcs are sorted.
    """
    fst: Fst = build_ngram_fst(trie, begin=begin, end=end)
    if backoff_label == EPSILON:
        _add_boundary_words(fst, begin, end)
        connect(fst)
    else:
        # A history that can only back off keeps its epsilon, and so is bypassed.
        for state in range(1, fst.num_states):
            if fst.first_arc[state + 1] - fst.first_arc[state] > 1 or fst.finals[state] != INFINITY:
                fst.arcs[fst.first_arc[state]].ilabel = backoff_label
        fst.finalize(fst.start)
        remove_local_epsilons(fst)
    fst.sort_by_ilabel()
    return fst


def _add_boundary_words(fst: Fst, begin: cython.int, end: cython.int) -> None:
    editor = FstEditor(fst)
    start_state, end_state = editor.append_state(INFINITY), editor.append_state(0)
    editor.append_arc(start_state, begin, begin, 0, fst.start)
    for state in range(fst.num_states):
        if fst.finals[state] != INFINITY:
            editor.append_arc(state, end, end, fst.finals[state], end_state)
            fst.finals[state] = INFINITY
    editor.apply_edits(start_state)
