"""Traverses a decoding graph to list the phone contexts and the pronunciations that it was built from.

Inputs above the model's transition-ids are disambiguation symbols, and count as epsilons.
"""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON
from cython.cimports.kaldilat.core.bits import pack_pair, unpack_high, unpack_low
from cython.cimports.kaldilat.core.containers import IndexMap, Trie
from cython.cimports.kaldilat.core.entries import ABSENT, EMPTY_STRING
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.fst.builder import KeyTable
from cython.cimports.kaldilat.hmm.transition_model import TransitionModel
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError
from kaldilat.core.stdlib import Iterable
from kaldilat.hmm.word_boundaries import POSITIONS, WordBoundaries

MAX_PRONUNCIATION_LENGTH = cython.declare(cython.int, 1000)
NONWORD = cython.declare(cython.int, POSITIONS.index("nonword") + 1)
END = cython.declare(cython.int, POSITIONS.index("end") + 1)
SINGLETON = cython.declare(cython.int, POSITIONS.index("singleton") + 1)
NO_PHONE = cython.declare(cython.int, -1)

# `complete` and `prefix` are phone strings: a word that has no label yet, and the start of the following one.
# `word` and `next_word` are labels whose phones have not ended yet.
WordItem = cython.struct(
    state=cython.int, complete=cython.int, prefix=cython.int, word=cython.int, next_word=cython.int
)
# `tracked` is a transition-state that follows the phone `left`. With `has_ended`, its phone is over.
ContextItem = cython.struct(state=cython.int, left=cython.int, tracked=cython.int, has_ended=cython.int)


def find_self_loop_scale(graph: Fst, model: TransitionModel) -> float | None:
    """Returns the scale that `graph` was built with, or None if it has no self-loop."""
    for arc in graph.arcs.data()[: graph.num_arcs]:
        if EPSILON < arc.ilabel <= model.num_transition_ids:
            transition = model.transitions[arc.ilabel]
            if transition.is_self_loop and transition.log_prob < -0.01:
                return round(arc.cost / -transition.log_prob, 4)
    return None


def list_contexts(graph: Fst, model: TransitionModel, *, with_right: bool) -> list[tuple[int, int, int]]:
    """Returns each left phone, transition-state and right phone that occur together.

    The phone 0 is the start or end of the utterance. Without `with_right`, every right phone is 0.
    """
    finder = _ContextFinder(graph, model)
    if graph.num_states:
        finder.find_left_contexts(with_right)
    return finder.contexts


@cython.final
@cython.cclass
class _ContextFinder:
    graph: Fst
    model: TransitionModel
    contexts: list[tuple[int, int, int]]
    seen_contexts: IndexMap
    seen_items: KeyTable
    items: vector[ContextItem]

    def __init__(self, graph: Fst, model: TransitionModel) -> None:
        self.graph, self.model, self.contexts = graph, model, []
        self.seen_contexts, self.seen_items = IndexMap(), KeyTable()

    def find_left_contexts(self, with_right: cython.bint) -> None:
        """Visits each pair of a state and the last phone that has ended before it."""
        graph, transitions = self.graph, self.model.transitions.data()
        # Most states follow one phone, which spares them the hash table.
        first_lefts, other_lefts = vector[cython.int](), IndexMap()
        first_lefts.resize(graph.num_states, NO_PHONE)
        stack = vector[int64_t]()
        stack.push_back(pack_pair(graph.start, 0))
        while not stack.empty():
            state: cython.int = unpack_high(stack.back())
            left: cython.int = unpack_low(stack.back())
            stack.pop_back()
            for index in range(graph.first_arc[state], graph.first_arc[state + 1]):
                arc = graph.arcs[index]
                next_left: cython.int = left
                if EPSILON < arc.ilabel <= self.model.num_transition_ids:
                    transition = transitions[arc.ilabel]
                    if transition.is_self_loop:
                        continue
                    if with_right:
                        self.find_right_contexts(
                            arc.dest, left, transition.transition_state, transition.ends_phone
                        )
                    else:
                        self.add_context(left, transition.transition_state, 0)
                    next_left = transition.phone if transition.ends_phone else left
                if first_lefts[arc.dest] == NO_PHONE:
                    first_lefts[arc.dest] = next_left
                elif first_lefts[arc.dest] == next_left or not _add_key(
                    other_lefts, pack_pair(arc.dest, next_left)
                ):
                    continue
                stack.push_back(pack_pair(arc.dest, next_left))

    @cython.cfunc
    @cython.exceptval(-1)
    def find_right_contexts(
        self, state: cython.int, left: cython.int, tracked: cython.int, has_ended: cython.int
    ) -> cython.int:
        graph = self.graph
        self.push_item(ContextItem(state=state, left=left, tracked=tracked, has_ended=has_ended))
        while not self.items.empty():
            item = self.items.back()
            self.items.pop_back()
            if item.has_ended and graph.finals[item.state] != INFINITY:
                self.add_context(left, tracked, 0)
            for index in range(graph.first_arc[item.state], graph.first_arc[item.state + 1]):
                arc = graph.arcs[index]
                successor = item
                successor.state = arc.dest
                if EPSILON < arc.ilabel <= self.model.num_transition_ids:
                    transition = self.model.transitions[arc.ilabel]
                    if transition.is_self_loop:
                        continue
                    if item.has_ended:
                        self.add_context(left, tracked, transition.phone)
                        continue
                    successor.has_ended = transition.ends_phone
                self.push_item(successor)
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def push_item(self, item: ContextItem) -> cython.int:
        count = self.seen_items.count
        if self.seen_items.find_or_add_key(cython.cast(cython.p_int, cython.address(item)), 4, 0) == count:
            self.items.push_back(item)
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def add_context(self, left: cython.int, transition_state: cython.int, right: cython.int) -> cython.int:
        if _add_key(self.seen_contexts, pack_pair(transition_state, (left << 15) ^ right)):
            self.contexts.append((left, transition_state, right))
        return 0


def list_pronunciations(
    graph: Fst,
    model: TransitionModel,
    boundaries: WordBoundaries,
    words: Iterable[int],
    *,
    first_word_only: bool,
) -> list[tuple[int, tuple[int, ...]]]:
    """Returns the distinct pairs of a word and its phones on the paths that have only `words`.

    With `first_word_only`, the paths end after one word. That finds all the words of a lexicon or of a
    backoff model. A word's label may come before its first phone, or after its last.
    """
    finder = _PronunciationFinder(graph, model, boundaries, words, first_word_only)
    if graph.num_states:
        finder.traverse_graph()
    return finder.entries


@cython.final
@cython.cclass
class _PronunciationFinder:
    graph: Fst
    model: TransitionModel
    positions: vector[cython.int]  # by phone
    words: IndexMap
    first_word_only: cython.bint
    strings: Trie
    seen_items: KeyTable
    seen_entries: IndexMap
    entries: list[tuple[int, tuple[int, ...]]]

    def __init__(
        self,
        graph: Fst,
        model: TransitionModel,
        boundaries: WordBoundaries,
        words: Iterable[int],
        first_word_only: bool,
    ) -> None:
        self.graph, self.model, self.first_word_only, self.entries = graph, model, first_word_only, []
        self.words, self.seen_entries = IndexMap(), IndexMap()
        self.strings, self.seen_items = Trie(), KeyTable()
        for word in words:
            self.words.put(word, 0)
        for code in boundaries.codes.ljust(max(model.topology) + 1, b"\0"):
            self.positions.push_back(code)

    def traverse_graph(self) -> None:
        graph = self.graph
        stack = vector[WordItem]()
        stack.push_back(WordItem(state=graph.start, complete=0, prefix=0, word=0, next_word=0))
        while not stack.empty():
            item = stack.back()
            stack.pop_back()
            for index in range(graph.first_arc[item.state], graph.first_arc[item.state + 1]):
                successor = item
                if self.follow_arc(cython.address(successor), index):
                    count = self.seen_items.count
                    key = cython.cast(cython.p_int, cython.address(successor))
                    if self.seen_items.find_or_add_key(key, 5, 0) == count:
                        stack.push_back(successor)

    @cython.cfunc
    @cython.exceptval(-1)
    def follow_arc(self, item: cython.pointer[WordItem], index: cython.int) -> cython.int:
        """Advances `item`, and returns whether the traversal continues from it."""
        arc = self.graph.arcs[index]
        item[0].state = arc.dest
        if arc.olabel != EPSILON:
            if self.words.get(arc.olabel) == ABSENT or item[0].next_word != EPSILON:
                return False
            if item[0].word == EPSILON:
                item[0].word = arc.olabel
            else:
                item[0].next_word = arc.olabel
        if EPSILON < arc.ilabel <= self.model.num_transition_ids:
            transition = self.model.transitions[arc.ilabel]
            if transition.is_self_loop and arc.olabel == EPSILON:
                return False
            position = self.positions[transition.phone]
            if position == NONWORD:
                if self.first_word_only and item[0].complete == EMPTY_STRING:
                    return False
            elif transition.ends_phone:
                item[0].prefix = self.strings.find_or_add_child(item[0].prefix, transition.phone)
                if self.strings.nodes[item[0].prefix].length > MAX_PRONUNCIATION_LENGTH:
                    raise LatticeError(
                        f"the graph has a word of more than {MAX_PRONUNCIATION_LENGTH} phones; "
                        "is word_boundary.int that of another model?"
                    )
                if position == END or position == SINGLETON:
                    is_waiting: cython.bint = item[0].complete != EMPTY_STRING
                    if is_waiting and (item[0].word == EPSILON or not self.add_entry(item)):
                        return False
                    item[0].complete, item[0].prefix = item[0].prefix, EMPTY_STRING
        return item[0].complete == EMPTY_STRING or item[0].word == EPSILON or self.add_entry(item)

    @cython.cfunc
    @cython.exceptval(-1)
    def add_entry(self, item: cython.pointer[WordItem]) -> cython.int:
        """Removes the finished word from `item`, and returns whether the traversal continues."""
        if _add_key(self.seen_entries, pack_pair(item[0].word, item[0].complete)):
            phones = vector[cython.int]()
            self.strings.append_labels(item[0].complete, cython.address(phones))
            self.entries.append((item[0].word, tuple(phones)))
        item[0].word, item[0].next_word, item[0].complete = item[0].next_word, EPSILON, EMPTY_STRING
        return not self.first_word_only


@cython.cfunc
@cython.inline
@cython.exceptval(-1)
def _add_key(keys: IndexMap, key: int64_t) -> cython.int:
    """Returns whether `key` is new."""
    count = keys.count
    keys.setdefault(key, 0)
    return keys.count != count
