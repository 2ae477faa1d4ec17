"""Composition of a lattice's words with the input labels of an FST or of another lattice.

Compact arcs are not expanded. Time and memory are proportional to the number of accessible state pairs,
and cycles are allowed on either side.
"""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_ARC, Arc, FstArc, is_final
from cython.cimports.kaldilat.core.bits import pack_pair, unpack_high, unpack_low
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libcpp.algorithm import sort
from cython.cimports.libcpp.vector import vector

from kaldilat.core.convert import to_non_compact
from kaldilat.core.errors import KaldilatError, LatticeError
from kaldilat.core.topology import trim

NO_LABEL = -1

# `blocked` is the state of the sequence filter: no left epsilon may follow a right one (redundant paths).
StatePair = cython.struct(left=cython.int, right=cython.int, blocked=cython.bint)
Costs = cython.struct(graph=cython.float, acoustic=cython.float)


def compose(lattice: Lattice, right: RightOperand) -> Lattice:
    """Returns the trimmed composition, with the transition-ids of `lattice` and output labels of `right`."""
    if lattice.num_states == 0 or right.fst.num_states == 0:
        return Lattice()
    composer = _Composer(lattice, right)
    with cython.nogil:
        composer.expand_all()
    return trim(composer.builder.to_lattice(start=0, compact=lattice.compact, ids_of=lattice))


@cython.final
@cython.cclass
class RightOperand:
    """An FST, whose costs add to the graph cost, or a lattice, prepared once for many compositions.

    A phi arc consumes nothing and applies only where no arc matches; it also supplies final costs.
    A rho arc consumes any word that no other arc matches. An FST's arcs are sorted in place.
    """

    fst: Fst
    arc_acoustics: vector[cython.float]  # both empty for an FST
    final_acoustics: vector[cython.float]
    phi_label: cython.int
    rho_label: cython.int

    def __init__(
        self, operand: Fst | Lattice, phi_label: cython.int = NO_LABEL, rho_label: cython.int = NO_LABEL
    ) -> None:
        if 0 in (phi_label, rho_label):
            raise KaldilatError("the phi or rho label is 0 (epsilon), expected a positive label")
        if phi_label > 0 and rho_label > 0:
            raise KaldilatError(f"set a phi label ({phi_label}) or a rho label ({rho_label}), not both")
        self.phi_label = phi_label
        self.rho_label = rho_label
        if isinstance(operand, Fst):
            self.fst = operand
            self.fst.sort_by_ilabel()
        else:
            self.fst = Fst()
            self.load_lattice(to_non_compact(operand))

    @cython.cfunc
    @cython.exceptval(-1)
    def load_lattice(self, lattice: Lattice) -> cython.int:
        order = vector[int64_t]()
        for state in range(lattice.num_states):
            order.clear()
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                arc = lattice.arcs[index]
                order.push_back(pack_pair(lattice.ids[arc.first_id] if arc.num_ids else EPSILON, index))
            sort(order.begin(), order.end())
            for key in order:
                arc = lattice.arcs[unpack_low(key)]
                fst_arc = FstArc(ilabel=unpack_high(key), olabel=arc.word, cost=arc.graph, dest=arc.dest)
                self.fst.arcs.push_back(fst_arc)
                self.arc_acoustics.push_back(arc.acoustic)
            self.fst.first_arc.push_back(self.fst.arcs.size())
            self.fst.finals.push_back(lattice.finals[state].graph)
            self.final_acoustics.push_back(lattice.finals[state].acoustic)
        return self.fst.finalize(lattice.start)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def find_match(self, state: cython.int, label: cython.int) -> cython.int:
        index = self.fst.find_ilabel(state, label)
        return index if self.is_match(state, index, label) else NO_ARC

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def is_match(self, state: cython.int, index: cython.int, label: cython.int) -> cython.bint:
        return index < self.fst.first_arc[state + 1] and self.fst.arcs[index].ilabel == label

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def add_arc_costs(self, costs: Costs, index: cython.int) -> Costs:
        costs.graph += self.fst.arcs[index].cost
        if not self.arc_acoustics.empty():
            costs.acoustic += self.arc_acoustics[index]
        return costs

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-2)
    def find_phi_arc(self, state: cython.int, num_backoffs: cython.int) -> cython.int:
        """Returns the phi arc of `state`, or NO_ARC. `num_backoffs` counts the phi arcs taken before it."""
        index = self.find_match(state, self.phi_label) if self.phi_label > 0 else NO_ARC
        if index != NO_ARC and self.is_match(state, index + 1, self.phi_label):
            raise LatticeError(f"state {state} of the second operand has more than one phi arc")
        if num_backoffs > self.fst.num_states:
            raise LatticeError("the phi arcs of the second operand form a cycle")
        return index


@cython.final
@cython.cclass
class _Composer:
    left: Lattice
    right: RightOperand
    builder: LatticeBuilder
    pairs: vector[StatePair]
    state_by_pair: IndexMap
    source: cython.int

    def __init__(self, left: Lattice, right: RightOperand) -> None:
        self.left = left
        self.right = right
        self.builder = LatticeBuilder()
        self.state_by_pair = IndexMap()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def expand_all(self) -> cython.int:
        self.find_or_add_state(self.left.start, self.right.fst.start, blocked=False)
        while self.source < cython.cast(cython.int, self.pairs.size()):
            pair = self.pairs[self.source]
            if is_final(self.left.finals[pair.left]):
                self.set_final(self.left.finals[pair.left], pair.right)
            self.expand_state(pair)
            self.source += 1
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def expand_state(self, pair: StatePair) -> cython.int:
        has_epsilon: cython.bint = False
        has_word_or_final: cython.bint = is_final(self.left.finals[pair.left])
        for index in range(self.left.first_arc[pair.left], self.left.first_arc[pair.left + 1]):
            arc = self.left.arcs[index]
            if arc.word != EPSILON:
                has_word_or_final = True
                self.match_word(arc, pair.right)
            else:
                has_epsilon = True
                if not pair.blocked:
                    arc.dest = self.find_or_add_state(arc.dest, pair.right, blocked=False)
                    self.builder.add_arc(self.source, arc)
        first = self.right.fst.first_arc[pair.right]
        if has_word_or_final and self.right.is_match(pair.right, first, EPSILON):
            self_loop = Arc(word=EPSILON, dest=pair.left, graph=0, acoustic=0, first_id=0, num_ids=0)
            self.add_matches(self_loop, pair.right, first, Costs(graph=0, acoustic=0), has_epsilon)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def match_word(self, arc: Arc, state: cython.int) -> cython.int:
        if arc.word == self.right.phi_label or arc.word == self.right.rho_label:
            raise LatticeError(f"the lattice has the phi or rho label {arc.word} as a word")
        backoff = Costs(graph=0, acoustic=0)
        num_backoffs: cython.int = 0
        index = self.right.find_match(state, arc.word)
        if index == NO_ARC and self.right.rho_label > 0:
            index = self.right.find_match(state, self.right.rho_label)
        while index == NO_ARC:
            phi = self.right.find_phi_arc(state, num_backoffs)
            if phi == NO_ARC:
                return 0
            backoff = self.right.add_arc_costs(backoff, phi)
            state = self.right.fst.arcs[phi].dest
            num_backoffs += 1
            index = self.right.find_match(state, arc.word)
        return self.add_matches(arc, state, index, backoff, blocked=False)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_matches(
        self, arc: Arc, state: cython.int, index: cython.int, backoff: Costs, blocked: cython.bint
    ) -> cython.int:
        """Pairs `arc` with arc `index` of `state` and the following arcs that have the same input label."""
        label = self.right.fst.arcs[index].ilabel
        while self.right.is_match(state, index, label):
            match = self.right.fst.arcs[index]
            costs = self.right.add_arc_costs(backoff, index)
            index += 1
            if costs.graph != INFINITY:
                composed = arc
                # A rho arc outputs the word that it matched.
                composed.word = arc.word if match.olabel == label else match.olabel
                composed.graph += costs.graph
                composed.acoustic += costs.acoustic
                composed.dest = self.find_or_add_state(arc.dest, match.dest, blocked)
                self.builder.add_arc(self.source, composed)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def set_final(self, weight: Arc, state: cython.int) -> cython.int:
        costs = Costs(graph=0, acoustic=0)
        num_backoffs: cython.int = 0
        while self.right.fst.finals[state] == INFINITY:
            phi = self.right.find_phi_arc(state, num_backoffs)
            if phi == NO_ARC:
                return 0
            costs = self.right.add_arc_costs(costs, phi)
            state = self.right.fst.arcs[phi].dest
            num_backoffs += 1
        if not self.right.final_acoustics.empty():
            costs.acoustic += self.right.final_acoustics[state]
        weight.graph += costs.graph + self.right.fst.finals[state]
        weight.acoustic += costs.acoustic
        if is_final(weight):
            self.builder.set_final(self.source, weight)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def find_or_add_state(self, left: cython.int, right: cython.int, blocked: cython.bint) -> cython.int:
        new_state: cython.int = self.pairs.size()
        state = self.state_by_pair.setdefault(pack_pair(~left if blocked else left, right), new_state)
        if state == new_state:
            self.pairs.push_back(StatePair(left=left, right=right, blocked=blocked))
            self.builder.add_state()
        return state
