"""Applies the CTC topology: converts an FST with one token per arc to one with one frame per arc.

A token may last several frames, blanks may occur anywhere, and two equal tokens need a blank between them.
Each alignment has one path. The size is linear in the input's, up to a log factor at high out-degrees.
"""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, FstArc
from cython.cimports.kaldilat.core.bits import pack_pair
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

# Up to this many arcs are copied into each state that needs them; more are shared through an epsilon arc.
MAX_COPIED_ARCS = cython.declare(cython.int, 48)

# An output state is a node (input state) and the last frame's token, or a range of a node's arcs.
IN_TOKEN = cython.declare(cython.int, 0)  # the token may continue
AFTER_WORD = cython.declare(cython.int, 1)  # the token has ended, and may not repeat without a blank
FREE = cython.declare(cython.int, 2)  # any token may follow
ARC_RANGE = cython.declare(cython.int, 3)

StateTuple = cython.struct(
    kind=cython.int, node=cython.int, token=cython.int, first=cython.int, end=cython.int
)


def add_ctc_topology(graph: Fst, blank: int, num_tokens: int, first_loop_state: int) -> Fst:
    """Expands `graph`, with the label `blank`. A word's epsilon arc directly follows its last frame.

    In `graph`, a state's epsilon arcs must come last, and lead to states that have none. The frames that
    lead into its states from `first_loop_state` on get labels that are `num_tokens` higher.
    """
    expansion = _Expansion(graph, blank, num_tokens, first_loop_state)
    expansion.get_free_state(graph.start)
    with cython.nogil:
        while expansion.result.finals.size() < expansion.state_tuples.size():
            expansion.add_state(expansion.state_tuples[expansion.result.finals.size()])
    expansion.result.finalize(0)
    return expansion.result


@cython.final
@cython.cclass
class _Expansion:
    graph: Fst
    blank: cython.int
    num_tokens: cython.int
    first_loop_state: cython.int
    result: Fst
    state_tuples: vector[StateTuple]
    node_states: IndexMap
    range_states: IndexMap
    word_end_states: IndexMap

    def __init__(self, graph: Fst, blank: int, num_tokens: int, first_loop_state: int) -> None:
        self.graph = graph
        self.blank = blank
        self.num_tokens = num_tokens
        self.first_loop_state = first_loop_state
        self.result = Fst()
        self.node_states = IndexMap()
        self.range_states = IndexMap()
        self.word_end_states = IndexMap()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_state(self, state_tuple: StateTuple) -> cython.int:
        final_cost: cython.float = self.graph.finals[state_tuple.node]
        first = self.graph.first_arc[state_tuple.node]
        end = self.find_token_arcs_end(state_tuple.node)
        if state_tuple.kind == ARC_RANGE:
            final_cost = INFINITY
            self.copy_arcs(state_tuple.first, state_tuple.end, excluded_label=EPSILON)
        elif state_tuple.kind == FREE:
            self.add_arc(self.blank, self.result.finals.size())
            self.copy_arcs(first, end, excluded_label=EPSILON)
        else:
            if state_tuple.kind == IN_TOKEN:
                self.add_arc(state_tuple.token, self.result.finals.size())
            if end - first > MAX_COPIED_ARCS and not self.has_ilabel(first, end, state_tuple.token):
                final_cost = INFINITY
                self.add_arc(EPSILON, self.get_free_state(state_tuple.node))
            elif end > first or final_cost != INFINITY:
                self.add_arc(self.blank, self.get_free_state(state_tuple.node))
                self.share_arcs(state_tuple.node, first, end, excluded_label=state_tuple.token)
            self.add_word_ends(end, self.graph.first_arc[state_tuple.node + 1], state_tuple.token)
        self.result.finals.push_back(final_cost)
        self.result.first_arc.push_back(self.result.arcs.size())
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_word_ends(self, first: cython.int, end: cython.int, token: cython.int) -> cython.int:
        for index in range(first, end):
            arc = self.graph.arcs[index]
            # Cached, because `has_ilabel` scans every token that can start a word.
            key = pack_pair(arc.dest, token)
            if self.word_end_states.get(key) == ABSENT:
                if self.has_ilabel(self.graph.first_arc[arc.dest], self.graph.first_arc[arc.dest + 1], token):
                    self.word_end_states.put(key, self.get_node_state(AFTER_WORD, arc.dest, token))
                else:
                    self.word_end_states.put(key, self.get_free_state(arc.dest))
            arc.dest = self.word_end_states.get(key)
            self.result.arcs.push_back(arc)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def share_arcs(
        self, node: cython.int, first: cython.int, end: cython.int, excluded_label: cython.int
    ) -> cython.int:
        """Adds the arcs that do not read `excluded_label`. Halves of the range without it are shared."""
        if end - first <= MAX_COPIED_ARCS:
            return self.copy_arcs(first, end, excluded_label)
        if not self.has_ilabel(first, end, excluded_label):
            state_tuple = StateTuple(kind=ARC_RANGE, node=node, token=EPSILON, first=first, end=end)
            return self.add_arc(
                EPSILON, self.find_or_add_state(self.range_states, pack_pair(first, end), state_tuple)
            )
        middle: cython.int = first + (end - first) // 2
        self.share_arcs(node, first, middle, excluded_label)
        return self.share_arcs(node, middle, end, excluded_label)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def copy_arcs(self, first: cython.int, end: cython.int, excluded_label: cython.int) -> cython.int:
        for index in range(first, end):
            arc = self.graph.arcs[index]
            if arc.ilabel != excluded_label:
                arc.dest = self.get_node_state(IN_TOKEN, arc.dest, arc.ilabel)
                arc.ilabel = self.get_frame_label(arc.ilabel, arc.dest)
                self.result.arcs.push_back(arc)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_arc(self, label: cython.int, dest: cython.int) -> cython.int:
        self.result.arcs.push_back(
            FstArc(ilabel=self.get_frame_label(label, dest), olabel=EPSILON, cost=0, dest=dest)
        )
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def get_frame_label(self, token: cython.int, dest: cython.int) -> cython.int:
        is_in_loop: cython.bint = token != EPSILON and self.state_tuples[dest].node >= self.first_loop_state
        return token + self.num_tokens * is_in_loop

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find_token_arcs_end(self, node: cython.int) -> cython.int:
        end = self.graph.first_arc[node + 1]
        while end > self.graph.first_arc[node] and self.graph.arcs[end - 1].ilabel == EPSILON:
            end -= 1
        return end

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def has_ilabel(self, first: cython.int, end: cython.int, token: cython.int) -> cython.bint:
        for index in range(first, end):
            if self.graph.arcs[index].ilabel == token:
                return True
        return False

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def get_free_state(self, node: cython.int) -> cython.int:
        return self.get_node_state(FREE, node, EPSILON)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def get_node_state(self, kind: cython.int, node: cython.int, token: cython.int) -> cython.int:
        state_tuple = StateTuple(kind=kind, node=node, token=token, first=0, end=0)
        return self.find_or_add_state(self.node_states, pack_pair(node, 4 * token + kind), state_tuple)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_or_add_state(
        self, states: IndexMap, key: cython.longlong, state_tuple: StateTuple
    ) -> cython.int:
        state: cython.size_t = states.setdefault(key, self.state_tuples.size())
        if state == self.state_tuples.size():
            self.state_tuples.push_back(state_tuple)
        return state
