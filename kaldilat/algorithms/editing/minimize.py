"""Merges equivalent states in reverse topological order (Revuz's algorithm for acyclic automata).

The result is minimal if the lattice is deterministic and pushed. Near-linear time.
"""

import cython
from cython.cimports.kaldilat.algorithms.cost_buckets import CostBuckets
from cython.cimports.kaldilat.core.arc import Arc, is_final
from cython.cimports.kaldilat.core.bits import mix_hash, pack_pair
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.libc.math import fabsf
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memcmp
from cython.cimports.libcpp.algorithm import sort
from cython.cimports.libcpp.vector import vector

from kaldilat.algorithms.editing.push import push
from kaldilat.core import rounding
from kaldilat.core.convert import to_compact
from kaldilat.core.topology import top_sort, trim

DELTA = cython.declare(cython.float, rounding.DELTA)


def push_and_minimize(lattice: Lattice) -> Lattice:
    """Pushes strings and weights and then minimizes, as Kaldi's `--minimize` does."""
    return minimize(push(lattice))


def minimize(lattice: Lattice) -> Lattice:
    """Merges equivalent states. As in Kaldi, costs are equal if their totals differ by at most `DELTA`."""
    lattice = top_sort(to_compact(lattice))
    classes = _EquivalentStates(lattice)
    builder = LatticeBuilder()
    with cython.nogil:
        for state in range(lattice.num_states - 1, -1, -1):
            classes.assign_class(state)
        builder.copy_structure(lattice)
        for index in range(lattice.num_arcs):
            builder.arcs[index].dest = classes.class_of[lattice.arcs[index].dest]
    if classes.num_merged == 0:
        return lattice
    return trim(builder.to_lattice(classes.class_of[lattice.start], compact=True, ids_of=lattice))


@cython.final
@cython.cclass
class _EquivalentStates:
    """`class_of` maps each state to its representative, the highest state of its equivalence class."""

    lattice: Lattice
    class_of: vector[cython.int]
    arcs: vector[Arc]  # redirected to representatives, in the same order for all states of a class
    buckets: CostBuckets
    num_merged: cython.int

    def __init__(self, lattice: Lattice) -> None:
        self.lattice = lattice
        self.arcs = lattice.arcs
        self.class_of.resize(lattice.num_states)
        self.buckets = CostBuckets()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def assign_class(self, state: cython.int) -> cython.int:
        first = self.lattice.first_arc[state]
        end = self.lattice.first_arc[state + 1]
        weight = self.lattice.finals[state]
        arcs_hash = self.hash_arc(weight)
        max_cost: cython.float = fabsf(weight.graph + weight.acoustic) if is_final(weight) else 0
        for index in range(first, end):
            self.arcs[index].dest = self.class_of[self.arcs[index].dest]
            arcs_hash += self.hash_arc(self.arcs[index])
            max_cost = max(max_cost, fabsf(self.arcs[index].graph + self.arcs[index].acoustic))
        sort(self.arcs.data() + first, self.arcs.data() + end, _is_less)
        representative = self.buckets.find_first(arcs_hash, max_cost)
        while representative != ABSENT and not self.are_equivalent(state, representative):
            representative = self.buckets.find_next()
        if representative == ABSENT:
            representative = state
            self.buckets.add_item(arcs_hash, max_cost, state)
        self.class_of[state] = representative
        self.num_merged += representative != state
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def hash_arc(self, arc: Arc) -> uint64_t:
        result = mix_hash(mix_hash(0, pack_pair(arc.word, arc.dest)), arc.num_ids)
        # Hashing every eighth id distinguishes most strings.
        offset: cython.int = arc.num_ids - 1
        while offset >= 0:
            result = mix_hash(result, self.lattice.ids[arc.first_id + offset])
            offset -= 8
        return result

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def are_equivalent(self, state: cython.int, other: cython.int) -> cython.bint:
        first = self.lattice.first_arc[state]
        other_first = self.lattice.first_arc[other]
        count: cython.int = self.lattice.first_arc[state + 1] - first
        if count != self.lattice.first_arc[other + 1] - other_first:
            return False
        for offset in range(count):
            if not self.are_equal(self.arcs[first + offset], self.arcs[other_first + offset]):
                return False
        return self.are_equal(self.lattice.finals[state], self.lattice.finals[other])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def are_equal(self, arc: Arc, other: Arc) -> cython.bint:
        total: cython.float = arc.graph + arc.acoustic
        other_total: cython.float = other.graph + other.acoustic
        size: cython.size_t = arc.num_ids * cython.sizeof(cython.int)
        return (
            arc.word == other.word
            and arc.dest == other.dest
            and arc.num_ids == other.num_ids
            and (total == other_total or fabsf(total - other_total) <= DELTA)
            and memcmp(self.lattice.ids + arc.first_id, self.lattice.ids + other.first_id, size) == 0
        )


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _is_less(first: Arc, second: Arc) -> cython.bint:
    return first.word < second.word or (first.word == second.word and first.dest < second.dest)
