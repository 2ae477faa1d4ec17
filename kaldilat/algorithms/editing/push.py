"""Pushes transition-ids and weights towards the start state, preserving every path.

Linear time; the lattice must be acyclic. The results are compact and sorted.
"""

import cython
from cython.cimports.kaldilat.core.arc import NO_STATE, Arc, compare_costs, is_final
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.libcpp.vector import vector

from kaldilat.core.convert import to_compact
from kaldilat.core.topology import top_sort


def push(lattice: Lattice, strings: bool = True, weights: bool = True) -> Lattice:
    lattice = push_strings(lattice) if strings else lattice
    return push_weights(lattice) if weights else lattice


def push_strings(lattice: Lattice) -> Lattice:
    """Moves the common prefix of the ids of each non-start state's paths onto its incoming arcs."""
    lattice = top_sort(to_compact(lattice))
    pusher = _StringPusher(lattice)
    with cython.nogil:
        for state in range(lattice.num_states - 1, lattice.start, -1):
            pusher.find_prefix(state)
        pusher.rewrite_arcs()
    return pusher.builder.to_lattice(lattice.start, compact=True, ids_of=None)


def push_weights(lattice: Lattice) -> Lattice:
    """Reweights so that the best path from each non-start state costs 0. Dead ends keep their costs."""
    lattice = top_sort(to_compact(lattice))
    builder = LatticeBuilder()
    backward: vector[Arc] = lattice.finals
    with cython.nogil:
        builder.copy_structure(lattice)
        _compute_backward_weights(lattice, backward.data())
        for state in range(lattice.num_states):
            source_weight = backward[state]
            if is_final(builder.finals[state]):
                builder.finals[state].graph -= source_weight.graph
                builder.finals[state].acoustic -= source_weight.acoustic
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                dest_weight = backward[lattice.arcs[index].dest]
                if is_final(source_weight) and is_final(dest_weight):
                    builder.arcs[index].graph += dest_weight.graph - source_weight.graph
                    builder.arcs[index].acoustic += dest_weight.acoustic - source_weight.acoustic
    return builder.to_lattice(lattice.start, compact=True, ids_of=lattice)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _compute_backward_weights(lattice: Lattice, backward: cython.pointer[Arc]) -> cython.void:
    """Sums in float32, as Kaldi does: the rounding decides which states minimization can merge."""
    for state in range(lattice.num_states - 1, -1, -1):
        for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
            path = lattice.arcs[index]
            path.graph += backward[path.dest].graph
            path.acoustic += backward[path.dest].acoustic
            if compare_costs(path.graph, path.acoustic, backward[state].graph, backward[state].acoustic) < 0:
                backward[state] = path
        if state == lattice.start:
            backward[state].graph = backward[state].acoustic = 0


@cython.final
@cython.cclass
class _StringPusher:
    """Prefixes are never materialized, which would take quadratic space on a long path.

    An `Arc` serves as a cursor: it reads its own ids and then continues with `prefixes[dest]`.
    """

    lattice: Lattice
    builder: LatticeBuilder
    prefix_lengths: vector[cython.int]
    prefixes: vector[Arc]  # a cursor at the start of each state's prefix

    def __init__(self, lattice: Lattice) -> None:
        self.lattice = lattice
        self.builder = LatticeBuilder()
        self.prefix_lengths.resize(lattice.num_states)
        self.prefixes.resize(lattice.num_states)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find_prefix(self, state: cython.int) -> cython.void:
        first = self.lattice.first_arc[state]
        end = self.lattice.first_arc[state + 1]
        prefix = self.lattice.finals[state]
        if first < end and not is_final(prefix):
            prefix = self.lattice.arcs[first]
            first += 1
        length = self.get_length(prefix)
        for index in range(first, end):
            arc = self.lattice.arcs[index]
            length = self.count_common_ids(prefix, arc, min(length, self.get_length(arc)))
        self.prefix_lengths[state] = length
        self.prefixes[state] = self.refill_cursor(prefix) if length else prefix

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def get_length(self, arc: Arc) -> cython.int:
        """Returns the number of ids of `arc` plus the prefix length of its destination."""
        return arc.num_ids + (0 if arc.dest == NO_STATE else self.prefix_lengths[arc.dest])

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def refill_cursor(self, cursor: Arc) -> Arc:
        return cursor if cursor.num_ids else self.prefixes[cursor.dest]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def count_common_ids(self, cursor: Arc, other: Arc, limit: cython.int) -> cython.int:
        count: cython.int = 0
        while count < limit:
            if cursor.num_ids == 0 and other.num_ids == 0 and cursor.dest == other.dest:
                return limit
            cursor = self.refill_cursor(cursor)
            other = self.refill_cursor(other)
            run_length: cython.int = min(cursor.num_ids, other.num_ids, limit - count)
            for offset in range(run_length):
                if self.lattice.ids[cursor.first_id + offset] != self.lattice.ids[other.first_id + offset]:
                    return count + offset
            count += run_length
            cursor = _advance_cursor(cursor, run_length)
            other = _advance_cursor(other, run_length)
        return count

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def rewrite_arcs(self) -> cython.int:
        self.builder.copy_structure(self.lattice)
        self.builder.ids.reserve(self.count_ids())
        for state in range(self.lattice.num_states):
            num_pushed = self.prefix_lengths[state]
            self.shift_ids(self.builder.finals.data() + state, num_pushed)
            for index in range(self.lattice.first_arc[state], self.lattice.first_arc[state + 1]):
                self.shift_ids(self.builder.arcs.data() + index, num_pushed)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def count_ids(self) -> cython.size_t:
        count: cython.size_t = 0
        for state in range(self.lattice.num_states):
            count += max(self.lattice.finals[state].num_ids - self.prefix_lengths[state], 0)
            for index in range(self.lattice.first_arc[state], self.lattice.first_arc[state + 1]):
                count += self.get_length(self.lattice.arcs[index]) - self.prefix_lengths[state]
        return count

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def shift_ids(self, arc: cython.pointer[Arc], num_pushed: cython.int) -> cython.int:
        """Drops the first `num_pushed` ids of `arc`, and appends the prefix of its destination."""
        cursor = arc[0]
        remaining: cython.int = max(self.get_length(cursor) - num_pushed, 0)
        arc[0].first_id = self.builder.ids.size()
        arc[0].num_ids = remaining
        while remaining:
            cursor = self.refill_cursor(cursor)
            num_skipped: cython.int = min(num_pushed, cursor.num_ids)
            num_copied: cython.int = min(remaining, cursor.num_ids - num_skipped)
            self.builder.add_ids(self.lattice.ids + cursor.first_id + num_skipped, num_copied)
            cursor = _advance_cursor(cursor, num_skipped + num_copied)
            num_pushed -= num_skipped
            remaining -= num_copied
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _advance_cursor(cursor: Arc, count: cython.int) -> Arc:
    cursor.first_id += count
    cursor.num_ids -= count
    return cursor
