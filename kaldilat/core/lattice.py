"""The lattice: immutable flat arrays, and the builder that kernels fill.

One class represents Kaldi's CompactLattice and Lattice, so each algorithm is written once. In a non-compact
lattice, arcs have at most one transition-id and final weights have none.
"""

import cython
from cython.cimports.kaldilat.core.arc import NO_STATE, Arc, is_final, make_non_final
from cython.cimports.kaldilat.core.pages import prefer_huge_pages
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.math import INFINITY, fabsf
from cython.cimports.libc.string import memcpy
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError

# State ids may have gaps, but not so wide that one typo allocates gigabytes.
MAX_UNUSED_STATES = 1_000_000


@cython.final
@cython.cclass
class IdPool:
    """Transition-ids, shared by every lattice derived without changing them."""

    ids: vector[cython.int]


@cython.final
@cython.cclass
class Lattice:
    """States 0 to `num_states - 1`; the arcs of a state are `arcs[first_arc[state]:first_arc[state + 1]]`.

    Kernels may rely on these without checking: destinations are states, costs are finite (but for the
    weight of a state that is not final), words and ids are not negative, and `start` is a state unless
    there are none. `top_sorted` says that every arc leads to a higher state; the start need not be 0.
    """

    start: cython.int
    num_states: cython.int
    num_arcs: cython.int
    compact: cython.bint
    top_sorted: cython.bint
    first_arc: vector[cython.int]
    arcs: vector[Arc]
    finals: vector[Arc]
    ids: cython.p_int
    pool: IdPool

    def __cinit__(self) -> None:
        self.start = NO_STATE
        self.compact = True
        self.top_sorted = True
        self.first_arc.reserve(6)  # the capacity of the smallest allocation
        self.first_arc.push_back(0)

    def __repr__(self) -> str:
        kind = "compact" if self.compact else "non-compact"
        return f"<{kind} lattice: {self.num_states} states, {self.num_arcs} arcs>"


@cython.final
@cython.cclass
class LatticeBuilder:
    """Collects states and arcs in any order. The arcs of one state keep their insertion order."""

    sources: vector[cython.int]
    arcs: vector[Arc]
    finals: vector[Arc]
    ids: vector[cython.int]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def reserve(self, num_states: cython.size_t, num_arcs: cython.size_t) -> cython.int:
        self.finals.reserve(num_states)
        self.sources.reserve(num_arcs)
        self.arcs.reserve(num_arcs)
        prefer_huge_pages(self.finals.data(), num_states * cython.sizeof(Arc))
        prefer_huge_pages(self.arcs.data(), num_arcs * cython.sizeof(Arc))
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_state(self) -> cython.int:
        self.finals.push_back(make_non_final())
        return self.finals.size() - 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_states(self, count: cython.size_t) -> cython.int:
        """Adds `count` states and returns the first."""
        first = self.finals.size()
        self.finals.resize(first + count, make_non_final())
        return first

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_arc(self, source: cython.int, arc: Arc) -> cython.int:
        self.sources.push_back(source)
        self.arcs.push_back(arc)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def set_final(self, state: cython.int, weight: Arc) -> cython.void:
        self.finals[state] = weight

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_ids(self, ids: cython.p_void, count: cython.int) -> cython.int:
        """Appends `count` transition-ids from `ids`, and returns their `first_id`."""
        first = self.ids.size()
        if first + count > INT_MAX:
            raise LatticeError("the lattice would hold more than 2^31 transition-ids")
        if count > 0:
            self.ids.resize(first + count)
            memcpy(self.ids.data() + first, ids, count * cython.sizeof(cython.int))
        return first

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def copy_structure(self, lattice: Lattice) -> cython.int:
        """Copies the states and arcs of `lattice` under the same indices, for editing in place."""
        self.finals = lattice.finals
        self.arcs = lattice.arcs
        self.sources.assign(cython.cast(cython.size_t, lattice.num_arcs + 1), 0)
        for state in range(lattice.num_states):
            self.sources[lattice.first_arc[state]] = state
        self.sources.pop_back()
        _accumulate_maximum(self.sources.data(), lattice.num_arcs)
        return 0

    @cython.cfunc
    def to_lattice(self, start: cython.int, compact: cython.bint, ids_of: Lattice | None) -> Lattice:
        """Moves the contents into a lattice, with the ids of `ids_of` or, if that is None, the builder's."""
        lattice: Lattice = Lattice.__new__(Lattice)
        lattice.compact = compact
        if start == NO_STATE or self.finals.empty():
            return lattice
        if max(self.finals.size(), self.arcs.size(), self.ids.size()) >= INT_MAX:
            raise LatticeError("the lattice would hold more than 2^31 states, arcs or transition-ids")
        if ids_of is None:
            lattice.pool = IdPool.__new__(IdPool)
            lattice.pool.ids.swap(self.ids)
            # Even an empty range may not be compared or copied from a null pointer.
            lattice.pool.ids.reserve(1)
        else:
            lattice.pool = ids_of.pool
        lattice.ids = lattice.pool.ids.data()
        lattice.start = start
        lattice.num_states = self.finals.size()
        lattice.num_arcs = self.arcs.size()
        lattice.finals.swap(self.finals)
        is_valid = _check_invariants(lattice, self.arcs.data(), self.sources.data())
        self._index_arcs(lattice)
        if not is_valid:
            _raise_invariant_error(lattice)
        return lattice

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _index_arcs(self, lattice: Lattice) -> cython.int:
        lattice.first_arc.assign(cython.cast(cython.size_t, lattice.num_states + 1), 0)
        first_arc, sources = lattice.first_arc.data(), self.sources.data()
        num_arcs: cython.int = self.sources.size()
        is_unsorted: cython.int = 0
        for index in range(1, num_arcs):
            is_unsorted |= sources[index] < sources[index - 1]
        if not is_unsorted:
            for index in range(num_arcs):
                first_arc[sources[index] + 1] = index + 1
            _accumulate_maximum(first_arc, lattice.num_states + 1)
            lattice.arcs.swap(self.arcs)
        else:
            for index in range(num_arcs):
                first_arc[sources[index] + 1] += 1
            for state in range(lattice.num_states):
                first_arc[state + 1] += first_arc[state]
            next_slot: vector[cython.int] = lattice.first_arc
            lattice.arcs.resize(lattice.num_arcs)
            for index in range(lattice.num_arcs):
                lattice.arcs[next_slot[self.sources[index]]] = self.arcs[index]
                next_slot[self.sources[index]] += 1
        self.sources.clear()
        self.sources.shrink_to_fit()
        self.arcs.clear()
        self.arcs.shrink_to_fit()
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _accumulate_maximum(values: cython.p_int, count: cython.int) -> cython.void:
    """Replaces `values` with their prefix maxima. A loop over each state's few arcs would be mispredicted."""
    maximum: cython.int = 0
    for index in range(count):
        maximum = max(maximum, values[index])
        values[index] = maximum


@cython.cfunc
@cython.exceptval(check=False)
def _check_invariants(lattice: Lattice, arcs: cython.pointer[Arc], sources: cython.p_int) -> cython.bint:
    """Returns whether the invariants of `Lattice` hold, and sets `top_sorted`. Runs on every lattice."""
    num_states: cython.uint = lattice.num_states
    is_valid: cython.bint = 0 <= lattice.start < lattice.num_states
    top_sorted: cython.bint = True
    for weight in lattice.finals:
        is_valid &= _is_valid_final(weight)
    for index in range(lattice.num_arcs):
        arc = arcs[index]
        is_valid &= (cython.cast(cython.uint, arc.dest) < num_states) & _is_finite(arc) & (arc.word >= 0)
        top_sorted &= arc.dest > sources[index]
    lattice.top_sorted = top_sorted
    return is_valid


@cython.cfunc
def _raise_invariant_error(lattice: Lattice) -> cython.int:
    last_state: cython.int = lattice.num_states - 1
    if not 0 <= lattice.start <= last_state:
        raise LatticeError(f"the start state is {lattice.start}, expected 0 to {last_state}")
    for state in range(lattice.num_states):
        weight = lattice.finals[state]
        if not _is_valid_final(weight):
            raise LatticeError(f"state {state} has invalid final cost {weight.graph},{weight.acoustic}")
        for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
            arc = lattice.arcs[index]
            if not 0 <= arc.dest <= last_state:
                raise LatticeError(f"an arc of state {state} leads to {arc.dest}, expected 0 to {last_state}")
            if not _is_finite(arc):
                raise LatticeError(f"an arc of state {state} has invalid cost {arc.graph},{arc.acoustic}")
            if arc.word < 0:
                raise LatticeError(f"an arc of state {state} has the negative label {arc.word}")
    return 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_finite(arc: Arc) -> cython.bint:
    return (fabsf(arc.graph) < INFINITY) & (fabsf(arc.acoustic) < INFINITY)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_valid_final(weight: Arc) -> cython.bint:
    """Checks non-final states too: their two costs are also added, which must not give NaN."""
    return _is_finite(weight) if is_final(weight) else weight.acoustic > -INFINITY
