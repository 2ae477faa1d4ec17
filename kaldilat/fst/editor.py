"""Adds states and arcs to an FST in any order, and then rebuilds its flat arrays once."""

import cython
from cython.cimports.kaldilat.core.arc import NO_STATE, FstArc
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.core.large_vectors import append_arc, fill_zeros, free_items, reserve_extra
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError

# An input label, an output label, a cost and a destination.
ArcTuple = tuple[int, int, float, int]


@cython.final
@cython.cclass
class FstEditor:
    """Edits `fst` in place, or else a new FST. It is invalid from the first edit until `apply_edits`.

    The `append_` methods are for kernels, and do not check their arguments.
    """

    fst: Fst
    sources: vector[cython.int]
    arcs: vector[FstArc]

    def __init__(self, fst: Fst | None = None, expected_arcs: cython.size_t = 0) -> None:
        self.fst = fst if fst is not None and fst.num_states else Fst()
        reserve_extra(cython.address(self.sources), expected_arcs)
        reserve_extra(cython.address(self.arcs), expected_arcs)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def append_state(self, final: cython.float) -> cython.int:
        reserve_extra(cython.address(self.fst.finals), 1)
        self.fst.finals.push_back(final)
        return self.fst.finals.size() - 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def append_arc(
        self, source: cython.int, ilabel: cython.int, olabel: cython.int, cost: cython.float, dest: cython.int
    ) -> cython.int:
        self.sources.push_back(source)
        return append_arc(cython.address(self.arcs), ilabel, olabel, cost, dest)

    def add_state(self, final: cython.float = INFINITY) -> int:
        return self.append_state(final)

    def add_arc(
        self, source: cython.int, ilabel: cython.int, olabel: cython.int, cost: cython.float, dest: cython.int
    ) -> None:
        self._check_state(source, self.fst.finals.size())
        self.append_arc(source, ilabel, olabel, cost, dest)

    def get_final(self, state: cython.int) -> float:
        self._check_state(state, self.fst.finals.size())
        return self.fst.finals[state]

    def set_final(self, state: cython.int, cost: cython.float) -> None:
        self._check_state(state, self.fst.finals.size())
        self.fst.finals[state] = cost

    def pop_arcs(self, state: cython.int) -> list[ArcTuple]:
        """Deletes and returns the arcs that `state` had before the edits."""
        self._check_state(state, self.fst.num_states)
        arcs = []
        for index in range(self.fst.first_arc[state], self.fst.first_arc[state + 1]):
            arc = self.fst.arcs[index]
            arcs.append((arc.ilabel, arc.olabel, arc.cost, arc.dest))
            self.fst.arcs[index].dest = NO_STATE
        return arcs

    def apply_edits(self, start: cython.int) -> Fst:
        """Returns the FST, in which each state's new arcs follow its old ones."""
        fst: Fst = self.fst
        num_states: cython.int = fst.finals.size()
        num_arcs: cython.size_t = fst.num_arcs + self.arcs.size()
        if num_arcs >= INT_MAX:
            raise LatticeError(f"the FST has {num_arcs} arcs, expected fewer than 2^31")
        old_arcs = vector[FstArc]()
        old_arcs.swap(fst.arcs)
        fst.reserve_arcs(num_arcs)
        cursors = vector[cython.int]()
        position: cython.int = 0
        with cython.nogil:
            fst.arcs.resize(num_arcs)
            reserve_extra(cython.address(fst.first_arc), num_states + 1 - fst.first_arc.size())
            fst.first_arc.resize(num_states + 1, fst.num_arcs)
            fill_zeros(cython.address(cursors), num_states)
            for source in self.sources:
                cursors[source] += 1
            for state in range(num_states):
                begin, end = fst.first_arc[state], fst.first_arc[state + 1]
                fst.first_arc[state] = position
                for index in range(begin, end):
                    if old_arcs[index].dest != NO_STATE:
                        fst.arcs[position] = old_arcs[index]
                        position += 1
                cursors[state], position = position, position + cursors[state]
            fst.first_arc[num_states] = position
            for index in range(cython.cast(cython.int, self.arcs.size())):
                fst.arcs[cursors[self.sources[index]]] = self.arcs[index]
                cursors[self.sources[index]] += 1
            fst.arcs.resize(position)
            free_items(cython.address(self.sources))
            free_items(cython.address(self.arcs))
        fst.finalize(start)
        return fst

    @cython.cfunc
    @cython.exceptval(-1)
    def _check_state(self, state: cython.int, count: cython.size_t) -> cython.int:
        if cython.cast(cython.size_t, state) >= count:
            raise IndexError(f"state {state} is out of range, expected fewer than {count}")
        return 0
