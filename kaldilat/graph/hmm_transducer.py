"""Builds H without its self-loops: a loop over the HMMs of phones in context."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_STATE
from cython.cimports.kaldilat.core.bits import pack_pair, unpack_low
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.fst.editor import FstEditor
from cython.cimports.kaldilat.graph.context import PhoneWindows
from cython.cimports.kaldilat.graph.hmm_table import HmmTable
from cython.cimports.kaldilat.graph.nonterminal_labels import FIRST_NONTERMINAL_LABEL, get_encoding_multiple
from cython.cimports.kaldilat.hmm.transition_model import TransitionModel
from cython.cimports.kaldilat.hmm.tree import ContextTree
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libcpp.algorithm import sort
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError
from kaldilat.runtime.reporter import format_parameter

LOOP_STATE = cython.declare(cython.int, 0)


def make_hmm_transducer(
    windows: PhoneWindows,
    tree: ContextTree,
    model: TransitionModel,
    transition_scale: float = 1,
    nonterminal_offset: int = -1,
) -> tuple[Fst, list[int]]:
    """Returns H, and the inputs that stand for disambiguation symbols, which follow the transition-ids."""
    table = HmmTable(tree, model, transition_scale)
    if len(windows) == 0 or windows[0]:
        raise LatticeError("the first phone window is not the empty one of epsilon")
    builder = _Builder(table, len(windows))
    disambiguation: list[int] = []
    for label in range(1, cython.cast(cython.int, len(windows))):
        window = windows.values.data() + windows.first_value[label]
        size: cython.int = windows.first_value[label + 1] - windows.first_value[label]
        if size == 1 and window[0] <= 0:
            disambiguation.append(model.num_transition_ids + 1 + len(disambiguation))
            builder.add_symbol(disambiguation[len(disambiguation) - 1], label)
        elif size == 2 and window[0] < 0:
            builder.add_symbol(_encode_nonterminal(windows[label], nonterminal_offset), label)
        elif size == tree.context_width:
            builder.add_phone(window, label)
        else:
            raise LatticeError(
                f"label {label} is a window of {size} phones, expected the tree's {tree.context_width}"
            )
    return builder.editor.apply_edits(LOOP_STATE), disambiguation


def tie_labels(hmms: Fst, clg: Fst) -> None:
    """Gives one label to the windows that have the same HMM, in both FSTs. Their composition is the same.

    H then fits in the cache. The labels follow the transition-ids, so determinization has less to sort.
    """
    loop_arcs, count = hmms.arcs.data(), hmms.first_arc[LOOP_STATE + 1]
    label_by_dest, new_labels = vector[cython.int](), vector[cython.int]()
    label_by_dest.resize(hmms.num_states)
    new_labels.resize(max(count, clg.max_ilabel) + 1)
    entries = vector[int64_t]()
    for arc in loop_arcs[:count]:
        if not label_by_dest[arc.dest]:
            label_by_dest[arc.dest] = 1
            entries.push_back(pack_pair(arc.ilabel, arc.dest))
    sort(entries.begin(), entries.end())
    for index in range(cython.cast(cython.int, entries.size())):
        label_by_dest[unpack_low(entries[index])] = index + 1
    is_kept = vector[cython.uchar]()
    is_kept.resize(entries.size() + 1)
    for index in range(count):
        label = label_by_dest[loop_arcs[index].dest]
        new_labels[loop_arcs[index].olabel] = label
        loop_arcs[index].olabel = label
        if is_kept[label]:
            loop_arcs[index].dest = NO_STATE
        is_kept[label] = True
    FstEditor(hmms).apply_edits(LOOP_STATE)
    for index in range(clg.num_arcs):
        clg.arcs[index].ilabel = new_labels[clg.arcs[index].ilabel]
    clg.finalize(clg.start)


def _encode_nonterminal(window: tuple[int, ...], offset: int) -> int:
    nonterminal, left_phone = -window[0], window[1]
    if offset <= 0:
        raise LatticeError(
            f"the phone windows have nonterminals; set {format_parameter('nonterm_phones_offset')}"
        )
    label = FIRST_NONTERMINAL_LABEL + nonterminal * get_encoding_multiple(offset) + left_phone
    if not (0 < left_phone <= offset < nonterminal and label <= INT_MAX):
        raise LatticeError(
            f"the nonterminal {nonterminal} after phone {left_phone} contradicts the offset {offset}"
        )
    return label


@cython.final
@cython.cclass
class _Builder:
    table: HmmTable
    editor: FstEditor
    first_states: vector[cython.int]  # by tied HMM, which windows share

    def __init__(self, table: HmmTable, num_labels: int) -> None:
        self.table = table
        self.editor = FstEditor(None, 2 * num_labels)
        self.editor.append_state(0)

    def add_symbol(self, ilabel: cython.int, label: cython.int) -> None:
        state = self.editor.append_state(INFINITY)
        self.editor.append_arc(LOOP_STATE, ilabel, label, 0, state)
        self.editor.append_arc(state, EPSILON, EPSILON, 0, LOOP_STATE)

    @cython.cfunc
    @cython.exceptval(-1)
    def add_phone(self, window: cython.p_int, label: cython.int) -> cython.int:
        index: cython.size_t = self.table.find_or_add_hmm(window)
        hmm = self.table.tied_hmms[index]
        if index == self.first_states.size():
            first: cython.int = self.editor.fst.finals.size()
            self.first_states.push_back(first)
            for _ in range(hmm.num_states):
                self.editor.append_state(INFINITY)
            for arc in self.table.tied_arcs.data()[hmm.first_arc + 1 : hmm.end_arc]:
                self.editor.append_arc(first + arc.source, arc.ilabel, EPSILON, arc.cost, first + arc.dest)
            self.editor.append_arc(first + hmm.num_states - 1, EPSILON, EPSILON, 0, LOOP_STATE)
        entry = self.table.tied_arcs[hmm.first_arc]
        dest: cython.int = self.first_states[index] + entry.dest
        return self.editor.append_arc(LOOP_STATE, entry.ilabel, label, entry.cost, dest)
