"""Prepares a graph with nonterminals for Kaldi's grammar decoder, as `make-grammar-fst` does.

That decoder splices graphs together as it goes. It requires that a state which leaves the graph do nothing
else, write no word, and have a marker as its final cost; and that each left context have one entry.
"""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON
from cython.cimports.kaldilat.fst.semiring import add_costs
from cython.cimports.kaldilat.graph.nonterminal_labels import (
    FIRST_NONTERMINAL_LABEL,
    NONTERM_BEGIN,
    NONTERM_END,
    NONTERM_REENTER,
    get_encoding_multiple,
)
from cython.cimports.libc.math import INFINITY

from kaldilat.core.errors import LatticeError
from kaldilat.core.fst import Fst
from kaldilat.fst.editor import ArcTuple, FstEditor
from kaldilat.fst.label_edits import list_states_reading

EXIT_MARKER = 4096


def prepare_nonterminals(fst: Fst, offset: int) -> None:
    """Edits `fst` in place. `offset` is the id of #nonterm_bos in phones.txt."""
    editor = FstEditor(fst)
    end_state = None
    for state in list_states_reading(fst, FIRST_NONTERMINAL_LABEL):
        arcs = editor.pop_arcs(state)
        kinds = [_get_kind(arc[0], offset) for arc in arcs]
        if NONTERM_BEGIN in kinds or NONTERM_REENTER in kinds:
            is_begin = kinds[0] == NONTERM_BEGIN
            if (
                len(set(kinds)) > 1
                or editor.get_final(state) != INFINITY
                or (is_begin and state != fst.start)
            ):
                raise LatticeError("#nonterm_begin must start every path of the grammar, or none of them")
            _add_entries(editor, state, arcs, merge=is_begin)
            continue
        exits: dict[tuple[int, int, int], list[ArcTuple]] = {}
        is_shared = editor.get_final(state) != INFINITY
        for kind, (ilabel, olabel, cost, dest) in zip(kinds, arcs, strict=True):
            if kind is None:
                editor.add_arc(state, ilabel, olabel, cost, dest)
                is_shared = True
                continue
            if kind == NONTERM_END:
                if editor.get_final(dest) == INFINITY:
                    raise LatticeError("#nonterm_end must be the last word of each path that has it")
                end_state = editor.add_state(0) if end_state is None else end_state
                cost, dest = cost + editor.get_final(dest), end_state
            exits.setdefault((kind, dest, olabel), []).append((ilabel, EPSILON, cost, dest))
        for (_, _, olabel), group in exits.items():
            if is_shared or len(exits) > 1 or olabel != EPSILON:
                editor.set_final(_add_branch(editor, state, EPSILON, olabel, group), EXIT_MARKER)
            else:
                editor.set_final(state, EXIT_MARKER)
                for arc in group:
                    editor.add_arc(state, *arc)
    editor.apply_edits(fst.start)


def _get_kind(label: int, offset: int) -> int | None:
    """Returns the nonterminal that `label` encodes, minus `offset`; None for any other label."""
    if label < FIRST_NONTERMINAL_LABEL:
        return None
    return (label - FIRST_NONTERMINAL_LABEL) // get_encoding_multiple(offset) - offset


def _add_entries(editor: FstEditor, state: int, arcs: list[ArcTuple], merge: bool) -> None:
    groups: dict[int, list[ArcTuple]] = {}
    for arc in arcs:
        groups.setdefault(arc[0], []).append(arc)
    for ilabel, group in groups.items():
        if merge and len(group) > 1:
            _add_branch(editor, state, ilabel, EPSILON, [(EPSILON, *arc[1:]) for arc in group])
        else:
            for arc in group:
                editor.add_arc(state, *arc)


def _add_branch(editor: FstEditor, state: int, ilabel: int, olabel: int, arcs: list[ArcTuple]) -> int:
    """Adds and returns a state that has `arcs`. The arc to it from `state` takes their total cost."""
    total: cython.float = INFINITY
    for arc in arcs:
        total = add_costs(total, arc[2], True)
    branch = editor.add_state()
    editor.add_arc(state, ilabel, olabel, total, branch)
    for next_ilabel, next_olabel, cost, dest in arcs:
        editor.add_arc(branch, next_ilabel, next_olabel, cost - total, dest)
    return branch
