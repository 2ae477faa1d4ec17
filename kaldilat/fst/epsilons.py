"""Removes the epsilons that can go without adding an arc or a state.

An arc is joined to the arcs after it if its destination has no other way in, or only one way out. Two arcs
can be joined if they have at most one input and one output label between them.
"""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_STATE, FstArc
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.core.large_vectors import fill_zeros, reserve_extra
from cython.cimports.kaldilat.fst.semiring import add_costs
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import KaldilatError
from kaldilat.fst.connect import connect
from kaldilat.runtime.reporter import format_parameter


def remove_local_epsilons(fst: Fst, *, use_log: bool = False, stochastic_in_log: bool = True) -> None:
    """Rewrites and trims `fst` in place.

    `use_log` selects the semiring in which it stays equivalent, and `stochastic_in_log` the one in which the
    arcs that remain at a state keep their sum.
    """
    if use_log and not stochastic_in_log:
        raise KaldilatError(
            f"{format_parameter('use_log', True)} needs {format_parameter('stochastic_in_log', True)}"
        )
    connect(fst)
    if fst.num_states:
        _Remover(fst, use_log, stochastic_in_log).rewrite_states()
        fst.is_connected = False
        connect(fst, is_coaccessible=True)


@cython.final
@cython.cclass
class _Remover:
    """The arcs of the states so far are in `arcs`, and the others in the FST. Deleted arcs go to NO_STATE.

    Being the start counts as a way in, and being final as a way out.
    """

    fst: Fst
    use_log: cython.bint
    stochastic_in_log: cython.bint
    arcs: vector[FstArc]
    num_incoming: vector[cython.int]
    num_outgoing: vector[cython.int]
    has_input_epsilon: vector[cython.uchar]

    def __init__(self, fst: Fst, use_log: cython.bint, stochastic_in_log: cython.bint) -> None:
        self.fst, self.use_log, self.stochastic_in_log = fst, use_log, stochastic_in_log
        with cython.nogil:
            fill_zeros(cython.address(self.num_incoming), fst.num_states)
            fill_zeros(cython.address(self.num_outgoing), fst.num_states)
            self.has_input_epsilon.resize(fst.num_states)
            self.num_incoming[fst.start] = 1
            for state in range(fst.num_states):
                begin, end = fst.first_arc[state], fst.first_arc[state + 1]
                self.num_outgoing[state] = end - begin + (fst.finals[state] != INFINITY)
                for index in range(begin, end):
                    self.num_incoming[fst.arcs[index].dest] += 1
                    self.has_input_epsilon[state] |= fst.arcs[index].ilabel == EPSILON

    def rewrite_states(self) -> None:
        first_arc = self.fst.first_arc.data()
        with cython.nogil:
            reserve_extra(cython.address(self.arcs), cython.cast(cython.size_t, 1.25 * self.fst.num_arcs))
            for state in range(self.fst.num_states):
                begin, end = first_arc[state], first_arc[state + 1]
                index: cython.size_t = self.arcs.size()
                first_arc[state] = index
                for position in range(begin, end):
                    if self.fst.arcs[position].dest != NO_STATE:
                        self.arcs.push_back(self.fst.arcs[position])
                while index < self.arcs.size():
                    arc = self.arcs[index]
                    if (
                        (arc.ilabel == EPSILON or self.has_input_epsilon[arc.dest])
                        and (self.num_incoming[arc.dest] == 1 or self.num_outgoing[arc.dest] == 1)
                        and arc.dest != state
                    ):
                        self.join_arcs(state, index)
                    index += 1
            first_arc[self.fst.num_states] = self.arcs.size()
            self.fst.arcs.swap(self.arcs)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def join_arcs(self, state: cython.int, index: cython.size_t) -> cython.int:
        """Appends each join of `arcs[index]` with a next arc, and deletes what no path needs any more."""
        arc = self.arcs[index]
        begin, end = self.fst.first_arc[arc.dest], self.fst.first_arc[arc.dest + 1]
        reserve_extra(cython.address(self.arcs), end - begin)
        next_arcs = self.arcs.data() if arc.dest < state else self.fst.arcs.data()
        is_only_way_in: cython.bint = self.num_incoming[arc.dest] == 1
        num_kept = self.num_outgoing[arc.dest]
        num_joined: cython.int = 0
        joined_cost: cython.float = INFINITY
        for position in range(begin, end):
            joined = next_arcs[position]
            if joined.dest == NO_STATE or (arc.ilabel and joined.ilabel) or (arc.olabel and joined.olabel):
                continue
            num_joined += 1
            joined_cost = add_costs(joined_cost, joined.cost, self.stochastic_in_log)
            joined.ilabel += arc.ilabel
            joined.olabel += arc.olabel
            joined.cost += arc.cost
            self.arcs.push_back(joined)
            self.num_outgoing[state] += 1
            if is_only_way_in:
                next_arcs[position].dest = NO_STATE
            else:
                self.num_incoming[joined.dest] += 1
        finals = self.fst.finals.data()
        if finals[arc.dest] != INFINITY and arc.ilabel == EPSILON and arc.olabel == EPSILON:
            num_joined += 1
            joined_cost = add_costs(joined_cost, finals[arc.dest], self.stochastic_in_log)
            self.num_outgoing[state] += finals[state] == INFINITY
            finals[state] = add_costs(finals[state], arc.cost + finals[arc.dest], self.use_log)
            if is_only_way_in:
                finals[arc.dest] = INFINITY
        num_kept -= num_joined
        if is_only_way_in:
            self.num_outgoing[arc.dest] = num_kept
        if num_kept == 0:
            self.arcs[index].dest = NO_STATE
            self.num_outgoing[state] -= 1
            self.num_incoming[arc.dest] -= 1
        elif num_joined:
            self.arcs[index].cost = arc.cost + self.restore_sum(arc.dest, next_arcs, joined_cost)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def restore_sum(
        self, state: cython.int, arcs: cython.pointer[FstArc], removed_cost: cython.float
    ) -> cython.float:
        """Lowers the costs out of `state` to make up for `removed_cost`, and returns by how much."""
        begin, end = self.fst.first_arc[state], self.fst.first_arc[state + 1]
        kept_cost = self.fst.finals[state]
        for index in range(begin, end):
            if arcs[index].dest != NO_STATE:
                kept_cost = add_costs(kept_cost, arcs[index].cost, self.stochastic_in_log)
        if kept_cost == INFINITY:
            return 0
        shift: cython.float = kept_cost - add_costs(kept_cost, removed_cost, self.stochastic_in_log)
        self.fst.finals[state] = self.fst.finals[state] - shift
        for index in range(begin, end):
            arcs[index].cost = arcs[index].cost - shift
        return shift
