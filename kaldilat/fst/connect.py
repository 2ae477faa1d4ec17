"""Finds the states that are on no successful path, and cycles. The time is linear in the arcs."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_ARC, NO_STATE
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.core.large_vectors import fill_zeros, reserve_extra
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

ACCESSIBLE = cython.declare(cython.uchar, 1)
CONNECTED = cython.declare(cython.uchar, 2)
# An entry of the linked list of a state's incoming arcs.
Predecessor = cython.struct(source=cython.int, next=cython.int)


def connect(fst: Fst, *, is_coaccessible: cython.bint = False) -> None:
    """Trims `fst` in place, keeping the order of its states. Arcs to NO_STATE are deleted too.

    With `is_coaccessible`, the caller guarantees that every accessible state can reach a final state.
    """
    if fst.num_states == 0 or fst.is_connected:
        return
    marks = vector[cython.uchar]()
    new_ids = vector[cython.int]()
    count: cython.int = 0
    num_deleted_arcs: cython.int = 0
    with cython.nogil:
        marks.resize(fst.num_states)
        num_deleted_arcs = _mark_accessible(fst, marks.data(), CONNECTED if is_coaccessible else ACCESSIBLE)
        if not is_coaccessible:
            _mark_connected(fst, marks.data())
        for mark in marks:
            count += mark == CONNECTED
    if count < fst.num_states or num_deleted_arcs:
        fill_zeros(cython.address(new_ids), fst.num_states)
        count = 0
        for state in range(fst.num_states):
            new_ids[state] = count if marks[state] == CONNECTED else NO_STATE
            count += marks[state] == CONNECTED
        renumber_states(fst, cython.address(new_ids))
    fst.is_connected = True


def is_acyclic(fst: Fst, only_epsilons: cython.bint = False) -> bool:
    """`only_epsilons` ignores the arcs that have an input label."""
    num_incoming = vector[cython.int]()
    order = vector[cython.int]()
    num_incoming.resize(fst.num_states)
    for index in range(fst.num_arcs):
        num_incoming[fst.arcs[index].dest] += not only_epsilons or fst.arcs[index].ilabel == EPSILON
    for state in range(fst.num_states):
        if num_incoming[state] == 0:
            order.push_back(state)
    for position in range(fst.num_states):
        if position == cython.cast(cython.int, order.size()):
            return False
        for index in range(fst.first_arc[order[position]], fst.first_arc[order[position] + 1]):
            if only_epsilons and fst.arcs[index].ilabel != EPSILON:
                continue
            num_incoming[fst.arcs[index].dest] -= 1
            if num_incoming[fst.arcs[index].dest] == 0:
                order.push_back(fst.arcs[index].dest)
    return True


@cython.cfunc
@cython.exceptval(-1)
def renumber_states(fst: Fst, new_ids: cython.pointer[vector[cython.int]]) -> cython.int:
    """Keeps the first state with each of `new_ids`, which must first appear in ascending order.

    The id NO_STATE deletes a state and the arcs into it.
    """
    ids, arcs = new_ids[0].data(), fst.arcs.data()
    num_states: cython.int = 0
    num_arcs: cython.int = 0
    begin: cython.int = 0
    with cython.nogil:
        for state in range(fst.num_states):
            end = fst.first_arc[state + 1]
            if ids[state] == num_states:
                for index in range(begin, end):
                    arc = arcs[index]
                    if arc.dest != NO_STATE and ids[arc.dest] != NO_STATE:
                        arc.dest = ids[arc.dest]
                        arcs[num_arcs] = arc
                        num_arcs += 1
                fst.finals[num_states] = fst.finals[state]
                num_states += 1
                fst.first_arc[num_states] = num_arcs
            begin = end
    fst.arcs.resize(num_arcs)
    fst.finals.resize(num_states)
    fst.first_arc.resize(num_states + 1)
    return fst.finalize(ids[fst.start])


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _mark_accessible(fst: Fst, marks: cython.p_uchar, mark: cython.uchar) -> cython.int:
    """Returns the number of arcs to NO_STATE. It scans in order, and stacks only the states behind it."""
    stack = vector[cython.int]()
    num_deleted_arcs: cython.int = 0
    marks[fst.start] = mark
    for position in range(fst.num_states):
        state: cython.int = position
        while marks[state]:
            for index in range(fst.first_arc[state], fst.first_arc[state + 1]):
                dest = fst.arcs[index].dest
                if dest == NO_STATE:
                    num_deleted_arcs += 1
                elif not marks[dest]:
                    marks[dest] = mark
                    if dest < position:
                        stack.push_back(dest)
            if stack.empty():
                break
            state = stack.back()
            stack.pop_back()
    return num_deleted_arcs


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _mark_connected(fst: Fst, marks: cython.p_uchar) -> cython.int:
    """A few backward sweeps decide nearly every state of a graph, so that few arcs have to be reversed."""
    undecided = vector[cython.int]()
    reserve_extra(cython.address(undecided), fst.num_states)
    for state in range(fst.num_states - 1, -1, -1):
        if marks[state] and not _update_mark(fst, marks, state):
            undecided.push_back(state)
    num_slow_sweeps: cython.int = 0
    while not undecided.empty() and num_slow_sweeps < 4:
        count: cython.size_t = 0
        for state in undecided:
            if not _update_mark(fst, marks, state):
                undecided[count] = state
                count += 1
        num_slow_sweeps += 4 * count > 3 * undecided.size()
        undecided.resize(count)
    return 0 if undecided.empty() else _search_backwards(fst, marks, cython.address(undecided))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _update_mark(fst: Fst, marks: cython.p_uchar, state: cython.int) -> cython.bint:
    """Marks `state` as connected, and returns true, if it is final or has an arc to a connected state."""
    is_connected: cython.bint = fst.finals[state] != INFINITY
    index = fst.first_arc[state]
    while not is_connected and index < fst.first_arc[state + 1]:
        is_connected = fst.arcs[index].dest != NO_STATE and marks[fst.arcs[index].dest] == CONNECTED
        index += 1
    if is_connected:
        marks[state] = CONNECTED
    return is_connected


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _search_backwards(
    fst: Fst, marks: cython.p_uchar, undecided: cython.pointer[vector[cython.int]]
) -> cython.int:
    heads = vector[cython.int]()
    predecessors = vector[Predecessor]()
    stack = vector[cython.int]()
    heads.resize(fst.num_states, NO_ARC)
    for state in undecided[0]:
        if _update_mark(fst, marks, state):
            stack.push_back(state)
            continue
        for index in range(fst.first_arc[state], fst.first_arc[state + 1]):
            dest = fst.arcs[index].dest
            if dest != NO_STATE:
                predecessors.push_back(Predecessor(source=state, next=heads[dest]))
                heads[dest] = predecessors.size() - 1
    while not stack.empty():
        link: cython.int = heads[stack.back()]
        stack.pop_back()
        while link != NO_ARC:
            source: cython.int = predecessors[link].source
            if marks[source] != CONNECTED:
                marks[source] = CONNECTED
                stack.push_back(source)
            link = predecessors[link].next
    return 0
