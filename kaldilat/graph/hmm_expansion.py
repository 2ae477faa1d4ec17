"""Replaces each phone in context by its HMM. The result is H composed with the FST, but H is never built."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON
from cython.cimports.kaldilat.core.bits import pack_pair, unpack_high, unpack_low
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.core.large_vectors import append_arc
from cython.cimports.kaldilat.fst.builder import KeyTable
from cython.cimports.kaldilat.graph.context import PhoneWindows
from cython.cimports.kaldilat.graph.hmm_table import HmmTable
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError

# The cache of about 40 bytes for each window is cleared at this size.
MAX_CACHED_WINDOWS = cython.declare(cython.size_t, 1 << 18)


@cython.final
@cython.cclass
class HmmExpander:
    """Caches each window's HMM between FSTs. Threads can share it, because it never releases the GIL."""

    table: HmmTable
    window_ids: KeyTable
    hmm_by_window: vector[cython.int]

    def __init__(self, table: HmmTable) -> None:
        self.table, self.window_ids = table, KeyTable()

    def expand(self, clg: Fst, windows: PhoneWindows) -> tuple[Fst, list[int]]:
        """Returns the FST over transition-ids without self-loops, and its disambiguation inputs.

        `clg` and `windows` are the results of `compose_context` for the tree's context, without nonterminals.
        """
        disambiguation: list[int] = []
        # By label: an HMM, or else the complement of the new input label.
        meanings = vector[cython.int]()
        meanings.push_back(~EPSILON)
        for label in range(1, cython.cast(cython.int, len(windows))):
            window = windows.values.data() + windows.first_value[label]
            if windows.first_value[label + 1] - windows.first_value[label] == 1 and window[0] <= 0:
                symbol: cython.int = self.table.model.num_transition_ids + 1 + len(disambiguation)
                disambiguation.append(symbol)
                meanings.push_back(~symbol)
            else:
                meanings.push_back(self.find_hmm(window))
        return _splice_hmms(self.table, clg, meanings.data()), disambiguation

    @cython.cfunc
    @cython.exceptval(-1)
    def find_hmm(self, window: cython.p_int) -> cython.int:
        if self.hmm_by_window.size() >= MAX_CACHED_WINDOWS:
            self.window_ids = KeyTable()
            self.hmm_by_window.clear()
        index: cython.size_t = self.window_ids.find_or_add_key(window, self.table.tree.context_width, 0)
        if index == self.hmm_by_window.size():
            self.hmm_by_window.push_back(ABSENT)
        if self.hmm_by_window[index] == ABSENT:
            hmm = self.table.find_or_add_hmm(window)
            self.hmm_by_window[index] = hmm
        return self.hmm_by_window[index]


@cython.cfunc
def _splice_hmms(table: HmmTable, clg: Fst, meanings: cython.p_int) -> Fst:
    """The states of `clg` keep their ids. Arcs with the same HMM and destination share a copy of the HMM."""
    fst = Fst()
    fst.reserve_arcs(5 * cython.cast(cython.size_t, clg.num_arcs))
    arcs = cython.address(fst.arcs)
    first_state_by_copy = IndexMap()
    copies = vector[int64_t]()
    num_states: cython.longlong = clg.num_states
    for state in range(clg.num_states):
        for arc in clg.arcs.data()[clg.first_arc[state] : clg.first_arc[state + 1]]:
            meaning = meanings[arc.ilabel]
            if meaning < 0:
                append_arc(arcs, ~meaning, arc.olabel, arc.cost, arc.dest)
                continue
            first_state: cython.int = first_state_by_copy.setdefault(pack_pair(meaning, arc.dest), num_states)
            if first_state == num_states:
                copies.push_back(pack_pair(meaning, arc.dest))
                num_states += table.tied_hmms[meaning].num_states
                _check_size(num_states)
            entry = table.tied_arcs[table.tied_hmms[meaning].first_arc]
            append_arc(arcs, entry.ilabel, arc.olabel, entry.cost + arc.cost, first_state + entry.dest)
        fst.first_arc.push_back(fst.arcs.size())
    fst.finals.assign(clg.finals.data(), clg.finals.data() + clg.num_states)
    fst.finals.resize(num_states, INFINITY)
    for copy in copies:
        hmm = table.tied_hmms[unpack_high(copy)]
        first_state = fst.first_arc.size() - 1
        index: cython.int = hmm.first_arc + 1
        for state in range(hmm.num_states):
            while index < hmm.end_arc and table.tied_arcs[index].source == state:
                tied = table.tied_arcs[index]
                append_arc(arcs, tied.ilabel, EPSILON, tied.cost, first_state + tied.dest)
                index += 1
            if state == hmm.num_states - 1:
                append_arc(arcs, EPSILON, EPSILON, 0, unpack_low(copy))
            fst.first_arc.push_back(fst.arcs.size())
        _check_size(fst.arcs.size())
    fst.finalize(clg.start)
    return fst


@cython.cfunc
@cython.inline
@cython.exceptval(-1)
def _check_size(count: cython.longlong) -> cython.int:
    if count >= INT_MAX:
        raise LatticeError("the graph has outgrown the limit of 2^31 states or arcs")
    return 0
