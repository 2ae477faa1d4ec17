"""Predicts the word in progress in a search that composes on the fly, for partial results.

The left graph outputs a word only once its pronunciation is unique, which is often after its end. Before
that, the best token can reach few words, and the language model may already favour one of them.
"""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON
from cython.cimports.kaldilat.decoder.composer import ComposedGraph
from cython.cimports.kaldilat.decoder.search_state import SearchState
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.algorithm import lower_bound

# With a larger share of the vocabulary within reach, the word may not have begun.
MAX_REACHABLE_FRACTION = cython.declare(cython.double, 0.002)
# A predicted word has at least half of the probability of the reachable words.
MAX_RELATIVE_COST = cython.declare(cython.float, 0.693)


def predict_word(graph: ComposedGraph, state: SearchState) -> int:
    """Returns the word that the best token of the suspended `state` probably outputs next, or 0."""
    if state.tokens.empty() or graph.scored_as.count:
        return EPSILON
    context = state.contexts[state.best_token]
    intervals, num_intervals = cython.address(context.words), 1
    if context.words.begin < 0:
        intervals = graph.reachable.pool.data() + ~context.words.begin
        num_intervals = context.words.end - ~context.words.begin
    history, words = graph.grammar.histories[context.history], graph.grammar.words.data()
    best_cost: cython.float = INFINITY
    best_word: cython.int = EPSILON
    num_reachable: cython.longlong = 0
    for interval in intervals[:num_intervals]:
        num_reachable += interval.end - interval.begin
        if num_reachable > MAX_REACHABLE_FRACTION * graph.reachable.end_word:
            return EPSILON
        index: cython.int = (
            lower_bound(words + history.first_arc, words + history.end_arc, interval.begin) - words
        )
        while index < history.end_arc and words[index] < interval.end:
            arc = graph.grammar.fst.arcs[index]
            if arc.cost < best_cost:
                best_cost, best_word = arc.cost, arc.olabel
            index += 1
    return best_word if best_cost - context.lookahead_cost <= MAX_RELATIVE_COST else EPSILON
