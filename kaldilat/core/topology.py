"""Topological sorting, trimming (OpenFst's Connect) and incoming arcs, in linear time without recursion."""

import cython
from cython.cimports.kaldilat.core.arc import NO_STATE, is_final
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import CycleError


def top_sort(lattice: Lattice) -> Lattice:
    """Returns `lattice` in topological order, or itself if it is sorted already."""
    if lattice.top_sorted:
        return lattice
    result = sort_depth_first(lattice)
    if not result.top_sorted:
        raise CycleError("the lattice has a cycle")
    return result


def sort_depth_first(lattice: Lattice) -> Lattice:
    """Numbers the states as OpenFst's TopSort does, even if sorted. A cyclic lattice is returned as is."""
    if lattice.num_states == 0:
        return lattice
    search = _DepthFirstSearch(lattice)
    with cython.nogil:
        search.visit_from(lattice.start)
        for state in range(lattice.num_states):
            search.visit_from(state)
    if search.has_cycle:
        return lattice
    return _renumber_states(lattice, search.new_states.data(), lattice.num_states)


def trim(lattice: Lattice) -> Lattice:
    """Removes the states that are not both accessible and coaccessible. The rest keep their order."""
    if lattice.num_states == 0:
        return lattice
    accessible = vector[cython.char]()
    coaccessible = vector[cython.char]()
    new_states = vector[cython.int]()
    count: cython.int = 0
    incoming: IncomingArcs | None = None if lattice.top_sorted else IncomingArcs(lattice)
    with cython.nogil:
        accessible.resize(lattice.num_states)
        coaccessible.resize(lattice.num_states)
        new_states.resize(lattice.num_states, NO_STATE)
        if incoming is None:
            _mark_sorted(lattice, accessible.data(), coaccessible.data())
        else:
            _mark_unsorted(lattice, incoming, accessible.data(), coaccessible.data())
        for state in range(lattice.num_states):
            if accessible[state] and coaccessible[state]:
                new_states[state] = count
                count += 1
    return lattice if count == lattice.num_states else _renumber_states(lattice, new_states.data(), count)


@cython.final
@cython.cclass
class IncomingArcs:
    """The indices of the arcs into a state are `arcs[first[state]:first[state + 1]]`, in ascending order."""

    first: vector[cython.int]
    arcs: vector[cython.int]
    sources: vector[cython.int]  # by the arc's index

    def __init__(self, lattice: Lattice) -> None:
        with cython.nogil:
            # A counting sort. Counts are stored at `state + 2`, and become offsets as arcs are inserted.
            self.first.resize(lattice.num_states + 2)
            self.arcs.resize(lattice.num_arcs)
            self.sources.resize(lattice.num_arcs)
            for arc in lattice.arcs:
                self.first[arc.dest + 2] += 1
            for state in range(lattice.num_states):
                self.first[state + 2] += self.first[state + 1]
            for state in range(lattice.num_states):
                for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                    self.sources[index] = state
                    self.arcs[self.first[lattice.arcs[index].dest + 1]] = index
                    self.first[lattice.arcs[index].dest + 1] += 1


@cython.final
@cython.cclass
class _DepthFirstSearch:
    """Numbers the states in reverse postorder."""

    lattice: Lattice
    new_states: vector[cython.int]
    next_arc: vector[cython.int]  # -1 until the state is discovered
    stack: vector[cython.int]
    num_unfinished: cython.int
    has_cycle: cython.bint

    def __init__(self, lattice: Lattice) -> None:
        self.lattice = lattice
        self.num_unfinished = lattice.num_states
        self.new_states.resize(lattice.num_states, NO_STATE)
        self.next_arc.resize(lattice.num_states, -1)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def visit_from(self, root: cython.int) -> cython.int:
        arcs, first_arc = self.lattice.arcs.data(), self.lattice.first_arc.data()
        new_states, next_arc = self.new_states.data(), self.next_arc.data()
        if next_arc[root] >= 0:
            return 0
        state = root
        index = next_arc[root] = first_arc[root]
        while True:
            if index < first_arc[state + 1]:
                dest = arcs[index].dest
                index += 1
                if next_arc[dest] < 0:
                    next_arc[state] = index
                    self.stack.push_back(state)
                    state = dest
                    index = next_arc[dest] = first_arc[dest]
                else:
                    self.has_cycle |= new_states[dest] == NO_STATE
                continue
            self.num_unfinished -= 1
            new_states[state] = self.num_unfinished
            if self.stack.empty():
                return 0
            state = self.stack.back()
            self.stack.pop_back()
            index = next_arc[state]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _mark_sorted(lattice: Lattice, accessible: cython.p_char, coaccessible: cython.p_char) -> cython.void:
    # Local pointers, or every byte that is stored would make the compiler load them again.
    arcs, first_arc = lattice.arcs.data(), lattice.first_arc.data()
    accessible[lattice.start] = True
    for state in range(lattice.num_states):
        if accessible[state]:
            for index in range(first_arc[state], first_arc[state + 1]):
                accessible[arcs[index].dest] = True
    for state in range(lattice.num_states - 1, -1, -1):
        reaches_final: cython.char = is_final(lattice.finals[state])
        index = first_arc[state]
        while not reaches_final and index < first_arc[state + 1]:
            reaches_final = coaccessible[arcs[index].dest]
            index += 1
        coaccessible[state] = reaches_final


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _mark_unsorted(
    lattice: Lattice, incoming: IncomingArcs, accessible: cython.p_char, coaccessible: cython.p_char
) -> cython.int:
    """Searches forwards from the start, and then backwards from the final states."""
    stack = vector[cython.int]()
    stack.push_back(lattice.start)
    accessible[lattice.start] = True
    while not stack.empty():
        state = stack.back()
        stack.pop_back()
        for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
            dest = lattice.arcs[index].dest
            if not accessible[dest]:
                accessible[dest] = True
                stack.push_back(dest)
    for state in range(lattice.num_states):
        if is_final(lattice.finals[state]):
            coaccessible[state] = True
            stack.push_back(state)
    while not stack.empty():
        state = stack.back()
        stack.pop_back()
        for position in range(incoming.first[state], incoming.first[state + 1]):
            source = incoming.sources[incoming.arcs[position]]
            if not coaccessible[source]:
                coaccessible[source] = True
                stack.push_back(source)
    return 0


@cython.cfunc
def _renumber_states(lattice: Lattice, new_states: cython.p_int, count: cython.int) -> Lattice:
    """Maps each state to `new_states[state]`, and removes those mapped to NO_STATE with their arcs."""
    builder = LatticeBuilder()
    old_states = vector[cython.int]()
    with cython.nogil:
        old_states.resize(count)
        for state in range(lattice.num_states):
            if new_states[state] != NO_STATE:
                old_states[new_states[state]] = state
        builder.reserve(count, lattice.num_arcs)
        for new_state in range(count):
            state = old_states[new_state]
            builder.finals.push_back(lattice.finals[state])
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                dest = new_states[lattice.arcs[index].dest]
                if dest != NO_STATE:
                    builder.sources.push_back(new_state)
                    builder.arcs.push_back(lattice.arcs[index])
                    builder.arcs[builder.arcs.size() - 1].dest = dest
    return builder.to_lattice(new_states[lattice.start], lattice.compact, lattice)
