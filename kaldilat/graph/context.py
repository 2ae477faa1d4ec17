"""Composes an FST over phones with the context transducer C, which is built as far as the FST needs."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_STATE
from cython.cimports.kaldilat.core.containers import IndexMap, Trie
from cython.cimports.kaldilat.core.entries import ABSENT, EMPTY_STRING
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.fst.builder import FstBuilder, KeyTable
from cython.cimports.kaldilat.graph.nonterminal_labels import (
    NONTERM_BEGIN,
    NONTERM_END,
    NONTERM_REENTER,
    NONTERM_USER_DEFINED,
)
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError
from kaldilat.core.stdlib import Collection, Iterable, Sequence
from kaldilat.hmm.tree import check_context

# The symbol that follows the last phone, until that phone has its right context.
END_OF_PHONES = cython.declare(cython.int, -2)
UNKNOWN = cython.declare(cython.int, -2)
# An arc of C. `context` is its destination: NO_STATE if there is no such arc, UNKNOWN until it is computed.
ContextArc = cython.struct(ilabel=cython.int, context=cython.int)


def compose_context(
    fst: Fst,
    disambiguation: Collection[int],
    context_width: int,
    central_position: int,
    nonterminal_offset: int = -1,
) -> tuple[Fst, PhoneWindows]:
    """Returns C composed with `fst`, and the meaning of its input labels.

    Every input of `fst` is a phone unless it is in `disambiguation`, or is a nonterminal.
    """
    check_context(context_width, central_position)
    if EPSILON in disambiguation:
        raise LatticeError("the disambiguation symbols include 0, which is epsilon")
    if nonterminal_offset >= 0:
        if (context_width, central_position) != (2, 1):
            raise LatticeError(
                f"the context width is {context_width} and the central position {central_position}; "
                "grammar nonterminals need left biphones, which have 2 and 1"
            )
        reserved = range(nonterminal_offset, nonterminal_offset + NONTERM_USER_DEFINED)
        if not 0 < nonterminal_offset < INT_MAX // 2 or any(label in reserved for label in disambiguation):
            raise LatticeError(f"the nonterminal offset {nonterminal_offset} is not the id of #nonterm_bos")
    context = _ContextFst(disambiguation, context_width, central_position, nonterminal_offset)
    builder = FstBuilder(KeyTable(0, fst.num_states, 2), 3 * cython.cast(cython.size_t, fst.num_arcs))
    with cython.nogil:
        if fst.num_states:
            builder.find_or_add_pair(context.start, fst.start)
        while builder.start_next_state():
            _expand_state(builder, context, fst)
    return builder.to_fst(), context.windows


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1)
def _expand_state(builder: FstBuilder, transducer: _ContextFst, fst: Fst) -> cython.int:
    """The state after the last one of `fst` reads END_OF_PHONES."""
    context, state = builder.key[0], builder.key[1]
    final: cython.float = 0
    if state < fst.num_states:
        final = fst.finals[state]
        for index in range(fst.first_arc[state], fst.first_arc[state + 1]):
            arc = fst.arcs[index]
            step = ContextArc(ilabel=EPSILON, context=context)
            if arc.ilabel != EPSILON:
                transducer.find_arc(context, arc.ilabel, cython.address(step))
            if step.context != NO_STATE:
                dest = builder.find_or_add_pair(step.context, arc.dest)
                builder.add_arc(step.ilabel, arc.olabel, arc.cost, dest)
    if final != INFINITY:
        if transducer.is_final(context):
            builder.set_final(final)
        elif transducer.nonterminal_offset < 0:
            transducer.find_arc(context, END_OF_PHONES, cython.address(step))
            builder.add_arc(
                step.ilabel, EPSILON, final, builder.find_or_add_pair(step.context, fst.num_states)
            )
    return 0


@cython.final
@cython.cclass
class PhoneWindows:
    """The meaning of each input label of CLG, which Kaldi calls `ilabels`.

    It is empty for epsilon, a phone in its context, minus a disambiguation symbol, 0 alone for the
    disambiguation symbol that delays the first phone, or minus a nonterminal and its left context.
    """

    values: vector[cython.int]
    first_value: vector[cython.int]

    def __init__(self, windows: Iterable[Sequence[int]] = ()) -> None:
        self.first_value.push_back(0)
        for window in windows:
            for value in window:
                self.values.push_back(value)
            self.first_value.push_back(self.values.size())

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_window(self, values: cython.p_int, count: cython.int) -> cython.int:
        """Returns the new label."""
        if self.values.size() + count >= INT_MAX:
            raise LatticeError("the phone windows have more than the limit of 2^31 phones in all")
        for index in range(count):
            self.values.push_back(values[index])
        self.first_value.push_back(self.values.size())
        return self.first_value.size() - 2

    def __len__(self) -> int:
        return self.first_value.size() - 1

    def __getitem__(self, label: cython.int) -> tuple[int, ...]:
        if not 0 <= label < len(self):
            raise IndexError(label)
        return tuple(
            [self.values[index] for index in range(self.first_value[label], self.first_value[label + 1])]
        )

    def list_disambiguation_labels(self) -> list[int]:
        return [
            label
            for label in range(cython.cast(cython.int, len(self)))
            if self.first_value[label + 1] - self.first_value[label] == 1
            and self.values[self.first_value[label]] <= 0
        ]


@cython.final
@cython.cclass
class _ContextFst:
    """A state is the node in `trie` of the last `width - 1` symbols, and an arc is a child of that node."""

    width: cython.int
    position: cython.int
    nonterminal_offset: cython.int
    start: cython.int
    delay_label: cython.int  # the input that is read until the first phone has its right context
    trie: Trie
    arcs: vector[ContextArc]
    disambiguation: IndexMap  # the label of each symbol, or epsilon until it is used
    windows: PhoneWindows
    window: vector[cython.int]

    def __init__(
        self,
        disambiguation: Collection[int],
        width: cython.int,
        position: cython.int,
        nonterminal_offset: cython.int,
    ) -> None:
        self.width, self.position, self.nonterminal_offset = width, position, nonterminal_offset
        self.trie, self.disambiguation = Trie(), IndexMap()
        for symbol in disambiguation:
            self.disambiguation.put(symbol, EPSILON)
        # Disambiguation symbols overtake the delayed phones, so the delay needs one too.
        has_delay_label = position < width - 1 and len(disambiguation) > 0
        self.windows = PhoneWindows([(), (0,)] if has_delay_label else [()])
        self.delay_label = len(self.windows) - 1
        self.window.resize(width)
        self.start = self.trie.extend_string(EMPTY_STRING, self.window.data(), width - 1)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def find_arc(
        self, context: cython.int, symbol: cython.int, arc: cython.pointer[ContextArc]
    ) -> cython.int:
        node: cython.size_t = self.trie.find_or_add_child(context, symbol)
        while self.arcs.size() <= node:
            self.arcs.push_back(ContextArc(ilabel=EPSILON, context=UNKNOWN))
        if self.arcs[node].context == UNKNOWN:
            self.window.clear()
            self.trie.append_labels(node, cython.address(self.window))
            self.compute_arc(context, self.arcs.data() + node)
        arc[0] = self.arcs[node]
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def compute_arc(self, context: cython.int, arc: cython.pointer[ContextArc]) -> cython.int:
        """Computes the arc from `context` that reads the last symbol of `window`."""
        window = self.window.data()
        symbol = window[self.width - 1]
        label: cython.int = self.disambiguation.get(symbol)
        if 0 <= self.nonterminal_offset <= max(window[0], symbol if label == ABSENT else 0):
            return self.compute_nonterminal_arc(window[0], symbol, arc)
        if label != ABSENT:
            if label == EPSILON:
                window[0] = -symbol
                label = self.disambiguation.put(symbol, self.windows.add_window(window, 1))
            arc[0] = ContextArc(ilabel=label, context=context)
            return 0
        arc[0].context = self.trie.extend_string(EMPTY_STRING, window + 1, self.width - 1)
        for index in range(self.width):
            window[index] = max(window[index], 0)
        arc[0].ilabel = (
            self.windows.add_window(window, self.width) if window[self.position] else self.delay_label
        )
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def compute_nonterminal_arc(
        self, previous: cython.int, symbol: cython.int, arc: cython.pointer[ContextArc]
    ) -> cython.int:
        """A sub-graph is entered and left by a label that pairs a nonterminal with the left-context phone."""
        offset = self.nonterminal_offset
        window = self.window.data()
        following: cython.int
        arc[0].context = NO_STATE
        if previous < offset:
            following = min(symbol, offset + NONTERM_USER_DEFINED)
            if symbol == offset + NONTERM_END or following == offset + NONTERM_USER_DEFINED:
                window[0], window[1] = -symbol, previous if previous else offset
                arc[0].ilabel = self.windows.add_window(window, 2)
            elif symbol != offset + NONTERM_BEGIN or previous != 0:
                return 0
        elif (
            previous != offset + NONTERM_END
            and symbol <= offset
            and self.disambiguation.get(symbol) == ABSENT
        ):
            following = symbol if symbol < offset else 0
            window[0] = -(previous if previous == offset + NONTERM_BEGIN else offset + NONTERM_REENTER)
            arc[0].ilabel = self.windows.add_window(window, 2)
        else:
            return 0
        arc[0].context = self.trie.find_or_add_child(EMPTY_STRING, following)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def is_final(self, context: cython.int) -> cython.bint:
        """Returns whether every phone of `context` has been written."""
        if self.nonterminal_offset >= 0:
            last = self.trie.nodes[context].label
            return last < self.nonterminal_offset or last == self.nonterminal_offset + NONTERM_END
        if self.position == self.width - 1:
            return True
        for _ in range(self.width - 2 - self.position):
            context = self.trie.nodes[context].parent
        return self.trie.nodes[context].label == END_OF_PHONES
