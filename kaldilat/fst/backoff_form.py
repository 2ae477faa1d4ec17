"""Converts any FST to backoff form: sorted by input, with at most one epsilon arc from each state."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, FstArc
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.fst.reachability import ReachableWords
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import CycleError, LatticeError

MAX_EXTRA_STEPS = cython.declare(cython.longlong, 50_000_000)
# A state of an epsilon closure, and its shortest distance.
Element = cython.struct(state=cython.int, cost=cython.float)


def to_backoff_form(fst: Fst, reachable: ReachableWords) -> Fst:
    """Returns an equivalent FST over the word indexes of `reachable`. It may be `fst`, sorted in place."""
    max_epsilons: cython.int = 0
    for state in range(fst.num_states):
        max_epsilons = max(max_epsilons, _count_epsilons(fst, state))
    if max_epsilons > 1 or reachable.index_by_word is not None:
        fst = _Rewriter(fst, reachable).rewrite_fst()
    fst.sort_by_ilabel()
    _check_backoff_chains(fst)
    return fst


@cython.cfunc
@cython.exceptval(-1)
def _count_epsilons(fst: Fst, state: cython.int) -> cython.int:
    """Returns the number of arcs from `state` with an epsilon input, which must have no output."""
    count: cython.int = 0
    for arc in fst.arcs.data()[fst.first_arc[state] : fst.first_arc[state + 1]]:
        if arc.ilabel == EPSILON and arc.olabel != EPSILON:
            raise LatticeError(
                f"an arc of the grammar writes the word {arc.olabel} without reading one; "
                "give it a disambiguation symbol as its input"
            )
        count += arc.ilabel == EPSILON
    return count


@cython.cfunc
@cython.exceptval(-1)
def _check_backoff_chains(fst: Fst) -> cython.int:
    root_by_state = vector[cython.int]()
    root_by_state.resize(fst.num_states, ABSENT)
    for root in range(fst.num_states):
        state: cython.int = root
        while root_by_state[state] == ABSENT:
            root_by_state[state] = root
            first = fst.first_arc[state]
            if first < fst.first_arc[state + 1] and fst.arcs[first].ilabel == EPSILON:
                state = fst.arcs[first].dest
                if root_by_state[state] == root:
                    raise CycleError("the grammar has a cycle of epsilon arcs; fstrmepsilon removes it")
    return 0


@cython.final
@cython.cclass
class _Rewriter:
    """Relabels the words, and replaces several epsilon arcs from a state by the arcs of their closure."""

    fst: Fst
    reachable: ReachableWords
    result: Fst
    closure: vector[Element]
    index_by_state: IndexMap
    queue: vector[cython.int]
    num_steps: cython.longlong

    def __init__(self, fst: Fst, reachable: ReachableWords) -> None:
        self.fst = fst
        self.reachable = reachable
        self.result = Fst()
        self.index_by_state = IndexMap()

    def rewrite_fst(self) -> Fst:
        self.result.arcs.reserve(self.fst.num_arcs)
        self.result.finals.resize(self.fst.num_states, INFINITY)
        for state in range(self.fst.num_states):
            if _count_epsilons(self.fst, state) <= 1:
                self.copy_arcs(state, Element(state=state, cost=0), with_epsilon=True)
            else:
                self.compute_closure(state)
                for element in self.closure:
                    self.copy_arcs(state, element, with_epsilon=False)
            self.result.first_arc.push_back(self.result.arcs.size())
        self.result.finalize(self.fst.start)
        return self.result

    @cython.cfunc
    @cython.exceptval(-1)
    def copy_arcs(self, state: cython.int, element: Element, with_epsilon: cython.bint) -> cython.int:
        final: cython.float = element.cost + self.fst.finals[element.state]
        self.result.finals[state] = min(self.result.finals[state], final)
        for index in range(self.fst.first_arc[element.state], self.fst.first_arc[element.state + 1]):
            arc: FstArc = self.fst.arcs[index]
            arc.cost += element.cost
            if arc.ilabel != EPSILON:
                arc.ilabel = self.reachable.get_word_index(arc.ilabel)
            if arc.ilabel != ABSENT and (with_epsilon or arc.ilabel != EPSILON):
                self.result.arcs.push_back(arc)
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def compute_closure(self, state: cython.int) -> cython.int:
        self.closure.clear()
        self.index_by_state.clear()
        self.queue.clear()
        self.relax(state, 0)
        head: cython.size_t = 0
        while head < self.queue.size():
            element = self.closure[self.queue[head]]
            head += 1
            first, end = self.fst.first_arc[element.state], self.fst.first_arc[element.state + 1]
            self.num_steps += end - first
            if self.num_steps > self.fst.num_arcs + MAX_EXTRA_STEPS:
                raise LatticeError(
                    "the grammar has too many epsilon paths, or a cycle of them with a negative cost"
                )
            for arc in self.fst.arcs.data()[first:end]:
                if arc.ilabel == EPSILON:
                    self.relax(arc.dest, element.cost + arc.cost)
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def relax(self, state: cython.int, cost: cython.float) -> cython.int:
        index: cython.size_t = self.index_by_state.setdefault(state, self.closure.size())
        if index == self.closure.size():
            self.closure.push_back(Element(state=state, cost=INFINITY))
        if cost < self.closure[index].cost:
            self.closure[index].cost = cost
            self.queue.push_back(index)
        return 0
