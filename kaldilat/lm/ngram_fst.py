"""Converts an n-gram model to a backoff FST, as `arpa2fst` does."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, FstArc
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.lm.ngram import NO_NGRAM
from cython.cimports.kaldilat.lm.ngram_trie import NgramTrie
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector


def build_ngram_fst(
    trie: NgramTrie, *, begin: cython.int, end: cython.int, extra_unigrams: dict[int, float] | None = None
) -> Fst:
    """Returns an acceptor with a state for each n-gram below the highest order, and epsilon backoff arcs.

    `begin` and `end` are the ids of <s> and </s>; `end` becomes the final costs. A model that lacks
    it may end anywhere, at no cost. `extra_unigrams` gives words a cost in the unigram state, in place of
    any that they have.
    """
    fst = Fst()
    num_states: cython.int = trie.first_child.size() - 1
    if num_states == 0:
        return fst
    suffixes = vector[cython.int]()
    num_extra: cython.int = len(extra_unigrams or {})
    with cython.nogil:
        suffixes.resize(num_states)
        fst.arcs.reserve(num_states + trie.first_child[num_states] + num_extra)
        fst.finals.resize(num_states, 0 if trie.find_child(0, end) == NO_NGRAM else INFINITY)
        for state in range(num_states):
            if state > 0:
                cost: cython.float = -trie.ngrams[state].backoff
                fst.arcs.push_back(FstArc(ilabel=EPSILON, olabel=EPSILON, cost=cost, dest=suffixes[state]))
            for child in range(trie.first_child[state], trie.first_child[state + 1]):
                ngram = trie.ngrams[child]
                dest = _find_longest_suffix(trie, suffixes.data(), state, ngram.word)
                if child < num_states:
                    suffixes[child] = dest
                    dest = child
                if ngram.word == end:
                    fst.finals[state] = -ngram.log_prob
                elif ngram.word != begin:
                    fst.arcs.push_back(
                        FstArc(ilabel=ngram.word, olabel=ngram.word, cost=-ngram.log_prob, dest=dest)
                    )
            if state == 0:
                with cython.gil:
                    _set_unigrams(fst, dict(extra_unigrams or {}))
            fst.first_arc.push_back(fst.arcs.size())
    start = trie.find_child(0, begin)
    fst.finalize(start if 0 < start < num_states else 0)
    return fst


def _set_unigrams(fst: Fst, costs: dict[int, float]) -> None:
    """Sets `costs` in the unigram state, whose arcs must be the only ones in `fst` so far."""
    for index in range(fst.arcs.size() if costs else 0):
        fst.arcs[index].cost = costs.pop(fst.arcs[index].ilabel, fst.arcs[index].cost)
    for word, cost in costs.items():
        fst.arcs.push_back(FstArc(ilabel=word, olabel=word, cost=cost, dest=0))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _find_longest_suffix(
    trie: NgramTrie, suffixes: cython.p_int, parent: cython.int, word: cython.int
) -> cython.int:
    """Returns the longest proper suffix of the n-gram `parent` + `word` that is in `trie`."""
    while parent > 0:
        parent = suffixes[parent]
        suffix = trie.find_child(parent, word)
        if suffix != NO_NGRAM:
            return suffix
    return 0
