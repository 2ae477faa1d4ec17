"""A weighted transducer over the tropical semiring: a decoding graph, lexicon or language model."""

import cython
from cython.cimports.kaldilat.core.arc import NO_STATE, FstArc
from cython.cimports.kaldilat.core.bits import prefetch
from cython.cimports.kaldilat.core.pages import prefer_huge_pages
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.algorithm import stable_sort
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError

NUM_PADDING_ARCS = cython.declare(cython.size_t, 16)
MAX_INSERTION_SORT_ARCS = cython.declare(cython.int, 48)


@cython.final
@cython.cclass
class Fst:
    """The arcs of a state are `arcs[first_arc[state]:first_arc[state + 1]]`.

    To build one, append state by state to `finals`, `arcs` and then `first_arc`, and call `finalize`. An
    infinite cost is the semiring's zero: the state is not final, or the arc cannot be taken.
    """

    start: cython.int
    num_states: cython.int
    num_arcs: cython.int
    max_ilabel: cython.int
    input_sorted: cython.bint
    is_connected: cython.bint  # false if that is unknown
    first_arc: vector[cython.int]
    arcs: vector[FstArc]
    finals: vector[cython.float]

    def __cinit__(self) -> None:
        self.start = NO_STATE
        self.input_sorted = True
        self.first_arc.push_back(0)

    @cython.cfunc
    @cython.exceptval(-1)
    def finalize(self, start: cython.int) -> cython.int:
        """Validates the arrays, so that kernels can run unchecked. Call it again after editing them."""
        self.start, self.num_states, self.num_arcs, self.max_ilabel = NO_STATE, 0, 0, 0
        self.input_sorted, self.is_connected = True, False
        if start == NO_STATE or self.finals.empty():
            return 0
        num_states: cython.int = self.finals.size()
        if not 0 <= start < num_states:
            raise LatticeError(f"the start state is {start}, expected 0 to {num_states - 1}")
        # These loops have no branches. The arcs are sorted if each descent is at the start of a state.
        arcs, first_arc = self.arcs.data(), self.first_arc.data()
        num_arcs: cython.int = first_arc[num_states]
        is_invalid: cython.int = 0
        max_ilabel: cython.int = 0
        previous_ilabel: cython.int = 0
        num_descents: cython.int = 0
        for index in range(num_arcs):
            is_invalid |= _is_invalid(arcs[index], num_states)
            num_descents += arcs[index].ilabel < previous_ilabel
            previous_ilabel = arcs[index].ilabel
            max_ilabel = max(max_ilabel, previous_ilabel)
        for state in range(num_states):
            is_invalid |= not self.finals[state] > -INFINITY
            first = first_arc[state]
            if 0 < first < first_arc[state + 1]:
                num_descents -= arcs[first].ilabel < arcs[first - 1].ilabel
        if is_invalid:
            self._raise_invalid()
        self.start, self.num_states, self.num_arcs = start, num_states, num_arcs
        self.max_ilabel, self.input_sorted = max_ilabel, num_descents == 0
        return 0

    def _raise_invalid(self) -> None:
        num_states: cython.int = self.finals.size()
        for state in range(num_states):
            if not self.finals[state] > -INFINITY:
                raise LatticeError(f"state {state} has the final cost {self.finals[state]}, expected > -inf")
            for index in range(self.first_arc[state], self.first_arc[state + 1]):
                arc = self.arcs[index]
                if not 0 <= arc.dest < num_states:
                    raise LatticeError(
                        f"state {state} has an arc to {arc.dest}, expected 0 to {num_states - 1}"
                    )
                if not arc.cost > -INFINITY:
                    raise LatticeError(f"an arc of state {state} has the cost {arc.cost}, expected > -inf")
                if _is_invalid(arc, num_states):
                    raise LatticeError(f"state {state} has a negative label in {arc.ilabel}:{arc.olabel}")

    def reserve_arcs(self, count: cython.size_t) -> None:
        """Reserves capacity for `count` arcs, plus the padding that the decoder adds."""
        self.arcs.reserve(count + NUM_PADDING_ARCS)
        prefer_huge_pages(self.arcs.data(), count * cython.sizeof(FstArc))

    def copy(self) -> Fst:
        result = Fst()
        result.reserve_arcs(self.num_arcs)
        result.arcs.assign(self.arcs.data(), self.arcs.data() + self.num_arcs)
        result.first_arc = self.first_arc
        result.finals = self.finals
        result.finalize(self.start)
        return result

    def clear(self) -> None:
        """Frees the states and arcs, whoever else refers to the FST."""
        empty = Fst()
        self.arcs.swap(empty.arcs)
        self.first_arc.swap(empty.first_arc)
        self.finals.swap(empty.finals)
        self.finalize(NO_STATE)

    def swap_labels(self) -> None:
        """Inverts the FST in place."""
        for index in range(self.num_arcs):
            arc = self.arcs.data() + index
            arc[0].ilabel, arc[0].olabel = arc[0].olabel, arc[0].ilabel
        self.finalize(self.start)

    def sort_by_ilabel(self) -> None:
        """Sorts each state's arcs by input label, in place because graphs are large."""
        if not self.input_sorted:
            arcs = self.arcs.data()
            for state in range(self.num_states):
                _sort_stably(arcs + self.first_arc[state], self.first_arc[state + 1] - self.first_arc[state])
            self.input_sorted = True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find_ilabel(self, state: cython.int, ilabel: cython.int) -> cython.int:
        """Returns the first arc of `state` whose input label is at least `ilabel`. Requires sorted arcs."""
        low = self.first_arc[state]
        count: cython.int = self.first_arc[state + 1] - low
        while count > 1:
            half: cython.int = count >> 1
            # Prefetching both possible next probes hides much of the memory latency of a large model.
            prefetch(self.arcs.data() + low + (half >> 1))
            prefetch(self.arcs.data() + low + half + (half >> 1))
            low += half if self.arcs[low + half - 1].ilabel < ilabel else 0
            count -= half
        return low + (count == 1 and self.arcs[low].ilabel < ilabel)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_invalid(arc: FstArc, num_states: cython.uint) -> cython.int:
    has_valid_cost: cython.int = arc.cost > -INFINITY
    has_valid_dest: cython.int = cython.cast(cython.uint, arc.dest) < num_states
    has_valid_labels: cython.int = (arc.ilabel | arc.olabel) >= 0
    return 1 ^ (has_valid_cost & has_valid_dest & has_valid_labels)


@cython.cfunc
@cython.inline
@cython.exceptval(-1)
def _sort_stably(arcs: cython.pointer[FstArc], count: cython.int) -> cython.int:
    """Sorts a short list by insertion, since `stable_sort` allocates at each call."""
    for index in range(1, count):
        arc = arcs[index]
        if arc.ilabel < arcs[index - 1].ilabel:
            if count > MAX_INSERTION_SORT_ARCS:
                stable_sort(arcs, arcs + count, _is_less)
                break
            position = index
            while position > 0 and arc.ilabel < arcs[position - 1].ilabel:
                arcs[position] = arcs[position - 1]
                position -= 1
            arcs[position] = arc
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _is_less(first: FstArc, second: FstArc) -> cython.bint:
    return first.ilabel < second.ilabel
