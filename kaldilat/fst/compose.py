"""Composition of FSTs, on demand or in full.

Between two matched labels, the left operand takes all its output epsilons before the right one takes its
input epsilons (the sequence filter of Allauzen, Riley and Schalkwyk, 2010). Each pair of paths thus gives one
path, which matters in the log semiring.
"""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_STATE, FstArc
from cython.cimports.kaldilat.core.bits import pack_pair, unpack_high, unpack_low
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.fst.builder import FstBuilder, KeyTable
from cython.cimports.kaldilat.fst.semiring import WideArc
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libcpp.vector import vector

from kaldilat.fst.connect import connect

BUCKET_SIZE = 8
MIN_TABLE_ARCS = cython.declare(cython.int, 32)
MAX_TABLE_CELLS_PER_ARC = cython.declare(cython.int, 4)


def compose(left: Fst | LeftOperand, right: Fst, *, trim: bool = True) -> Fst:
    """Matches the outputs of `left` with the inputs of `right`, whose arcs it sorts in place."""
    composition = Composition(left, right)
    builder = FstBuilder(KeyTable(0, right.num_states, BUCKET_SIZE), composition.expected_arcs)
    with cython.nogil:
        if composition.start != NO_STATE:
            _find_or_add_state(builder, composition.start)
        while builder.start_next_state():
            composition.expand_state(pack_pair(builder.key[0], builder.key[1]))
            builder.set_final(composition.final)
            for index in range(composition.arcs.size()):
                arc = composition.arcs.data() + index
                builder.add_arc(
                    arc[0].ilabel, arc[0].olabel, arc[0].cost, _find_or_add_state(builder, arc[0].dest)
                )
    result = builder.to_fst()
    if trim:
        connect(result)
    return result


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1)
def _find_or_add_state(builder: FstBuilder, state: int64_t) -> cython.int:
    return builder.find_or_add_pair(unpack_high(state), unpack_low(state))


@cython.final
@cython.cclass
class LeftOperand:
    """An FST that is indexed by output label once, for any number of compositions.

    A state with many dense labels, such as the loop state of H or L, has a table from label to first arc.
    """

    inverse: Fst
    table_by_state: vector[cython.int]  # offsets into `tables`, or ABSENT
    tables: vector[cython.int]

    def __init__(self, fst: Fst) -> None:
        self.inverse = inverse = fst.copy()
        inverse.swap_labels()
        inverse.sort_by_ilabel()
        self.table_by_state.resize(fst.num_states, ABSENT)
        for state in range(fst.num_states):
            index, end = self.inverse.first_arc[state], self.inverse.first_arc[state + 1]
            if end - index >= MIN_TABLE_ARCS and self.tables.size() < 1 << 28:
                max_label = self.inverse.arcs[end - 1].ilabel
                if max_label // MAX_TABLE_CELLS_PER_ARC < end - index:
                    self.table_by_state[state] = self.tables.size()
                    self.tables.push_back(max_label)
                    for label in range(1, max_label + 1):
                        while self.inverse.arcs[index].ilabel < label:
                            index += 1
                        self.tables.push_back(index)

    def has_output(self, label: cython.int) -> bool:
        """Scans all arcs, so it suits only error messages."""
        for index in range(self.inverse.num_arcs):
            if self.inverse.arcs[index].ilabel == label:
                return True
        return False

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find_output(self, state: cython.int, label: cython.int) -> cython.int:
        """Returns the first arc of `state` whose output is at least `label`, which is not epsilon."""
        table = self.table_by_state[state]
        if table == ABSENT:
            return self.inverse.find_ilabel(state, label)
        if label > self.tables[table]:
            return self.inverse.first_arc[state + 1]
        return self.tables[table + label]


@cython.final
@cython.cclass
class Composition:
    """Computes any state's `arcs` and `final` cost, and stores nothing.

    A state packs the left state, a bit that blocks its epsilons, and the right state.
    """

    operand: LeftOperand
    left: Fst  # with its labels swapped
    right: Fst
    start: int64_t
    expected_arcs: cython.size_t
    arcs: vector[WideArc]
    final: cython.float

    def __init__(self, left: Fst | LeftOperand, right: Fst) -> None:
        self.operand = left if isinstance(left, LeftOperand) else LeftOperand(left)
        self.left, self.right = self.operand.inverse, right
        right.sort_by_ilabel()
        self.start = NO_STATE
        if self.left.num_states and right.num_states:
            self.start = _pack_state(self.left.start, False, right.start)
        # A lexicon or H expands each arc into a few. A left operand that is not a loop selects few arcs.
        self.expected_arcs = (
            4 * cython.cast(cython.size_t, right.num_arcs) if self.operand.tables.size() else 0
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def expand_state(self, state: int64_t) -> cython.int:
        left_state: cython.int = cython.cast(cython.uint, unpack_high(state)) >> 1
        right_state = unpack_low(state)
        left_arcs, right_arcs = self.left.arcs.data(), self.right.arcs.data()
        left_begin, left_end = self.left.first_arc[left_state], self.left.first_arc[left_state + 1]
        self.arcs.clear()
        left_index = left_begin
        while left_index < left_end and left_arcs[left_index].ilabel == EPSILON:
            if not unpack_high(state) & 1:
                self._add_arc(left_arcs[left_index], _make_loop(right_state), False)
            left_index += 1
        self.final = self.left.finals[left_state]
        if left_index == left_end and self.final == INFINITY:
            return 0
        self.final += self.right.finals[right_state]
        right_index, right_end = self.right.first_arc[right_state], self.right.first_arc[right_state + 1]
        while right_index < right_end and right_arcs[right_index].ilabel == EPSILON:
            self._add_arc(_make_loop(left_state), right_arcs[right_index], left_index > left_begin)
            right_index += 1
        if right_end - right_index <= left_end - left_index:
            for index in range(right_index, right_end):
                match = self.operand.find_output(left_state, right_arcs[index].ilabel)
                while match < left_end and left_arcs[match].ilabel == right_arcs[index].ilabel:
                    self._add_arc(left_arcs[match], right_arcs[index], False)
                    match += 1
        else:
            for index in range(left_index, left_end):
                match = self.right.find_ilabel(right_state, left_arcs[index].ilabel)
                while match < right_end and right_arcs[match].ilabel == left_arcs[index].ilabel:
                    self._add_arc(left_arcs[index], right_arcs[match], False)
                    match += 1
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _add_arc(self, left_arc: FstArc, right_arc: FstArc, is_blocked: cython.bint) -> cython.int:
        arc = cython.address(self.arcs.emplace_back())
        arc[0].dest = _pack_state(left_arc.dest, is_blocked, right_arc.dest)
        arc[0].ilabel, arc[0].olabel = left_arc.olabel, right_arc.olabel
        arc[0].cost = left_arc.cost + right_arc.cost
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _pack_state(left: cython.int, is_blocked: cython.bint, right: cython.int) -> int64_t:
    return pack_pair(cython.cast(cython.uint, left) << 1 | is_blocked, right)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _make_loop(state: cython.int) -> FstArc:
    """Returns the implicit arc of the operand that stays in `state` while the other takes an epsilon."""
    return FstArc(ilabel=EPSILON, olabel=EPSILON, cost=0, dest=state)
