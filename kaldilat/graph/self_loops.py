"""Adds the self-loops of the HMM states, and the probability of leaving them, to a graph that has neither."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.core.large_vectors import fill_zeros
from cython.cimports.kaldilat.fst.builder import KeyTable
from cython.cimports.kaldilat.fst.editor import FstEditor
from cython.cimports.kaldilat.graph.nonterminal_labels import FIRST_NONTERMINAL_LABEL
from cython.cimports.kaldilat.hmm.transition_model import TransitionModel
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError
from kaldilat.core.memory import release_freed_memory
from kaldilat.core.stdlib import Iterable

# A label's class is its transition-state, which is 2 or more here, or else one of these.
UNSEEN = cython.declare(cython.int, 0)
NO_HMM_STATE = cython.declare(cython.int, 1)
MIXED = cython.declare(cython.int, -1)
MIN_LARGE_ARCS = 1 << 18
ExtraState = cython.struct(label_class=cython.int, dest=cython.int)
# What an HMM state adds. `label` is epsilon if it has no self-loop.
Loop = cython.struct(label=cython.int, cost=cython.float, leaving_cost=cython.float)


def add_self_loops(
    fst: Fst,
    model: TransitionModel,
    scale: float,
    *,
    reorder: cython.bint = True,
    disambiguation: Iterable[int] = (),
) -> None:
    """Edits `fst` in place. With `reorder`, a self-loop follows the arc that leaves its HMM state.

    `disambiguation` lists the inputs that are not transition-ids, apart from nonterminals.
    """
    SelfLoopTable(model, scale).add_to(fst, reorder, disambiguation)


@cython.final
@cython.cclass
class SelfLoopTable:
    """A model's self-loops, indexed once for any number of graphs. Threads can share it."""

    classes: vector[cython.int]  # by transition-id; MIXED for a self-loop
    loops: vector[Loop]  # by class

    def __init__(self, model: TransitionModel, scale: cython.float) -> None:
        self.classes.push_back(NO_HMM_STATE)
        self.loops.resize(model.states.size() + 2)
        for transition_id in range(1, model.num_transition_ids + 1):
            transition = model.transitions[transition_id]
            self.classes.push_back(MIXED if transition.is_self_loop else transition.transition_state + 1)
            if transition.is_self_loop:
                self.loops[transition.transition_state + 1] = Loop(
                    label=transition_id,
                    cost=-transition.log_prob * scale,
                    leaving_cost=-transition.leaving_log_prob * scale,
                )

    def add_to(self, fst: Fst, reorder: cython.bint = True, disambiguation: Iterable[int] = ()) -> None:
        """As `add_self_loops`."""
        adder = _Adder(fst, self, disambiguation)
        if fst.num_states:
            with cython.nogil:
                if reorder:
                    adder.add_after_arcs()
                else:
                    adder.add_before_arcs()
            adder.extra_states = KeyTable()
            if fst.num_arcs > MIN_LARGE_ARCS:
                release_freed_memory()
            adder.editor.apply_edits(fst.start)


@cython.final
@cython.cclass
class _Adder:
    fst: Fst
    editor: FstEditor
    classes: cython.p_int
    num_labels: cython.size_t
    loops: cython.pointer[Loop]
    disambiguation: IndexMap
    extra_states: KeyTable

    def __init__(self, fst: Fst, table: SelfLoopTable, disambiguation: Iterable[int]) -> None:
        self.fst = fst
        self.classes, self.num_labels, self.loops = (
            table.classes.data(),
            table.classes.size(),
            table.loops.data(),
        )
        self.editor = FstEditor(fst, 2 * cython.cast(cython.size_t, fst.num_states))
        self.disambiguation, self.extra_states = IndexMap(), KeyTable()
        for label in disambiguation:
            self.disambiguation.put(label, 0)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(0)
    def get_class(self, label: cython.int) -> cython.int:
        if cython.cast(cython.size_t, label) < self.num_labels:
            if self.classes[label] == MIXED:
                with cython.gil:
                    raise LatticeError(
                        f"the graph has the transition-id {label}, which is a self-loop; "
                        "does it have its self-loops already, or was it built for another model?"
                    )
            return self.classes[label]
        if label < FIRST_NONTERMINAL_LABEL and self.disambiguation.get(label) == ABSENT:
            with cython.gil:
                raise LatticeError(
                    f"the graph's input label {label} is neither one of the {self.num_labels - 1} "
                    "transition-ids nor a listed disambiguation symbol; was it built for another model?"
                )
        return NO_HMM_STATE

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_after_arcs(self) -> cython.int:
        """A state gets the loop of the arcs into it. If they differ, each class gets a state in between."""
        arcs, num_states = self.fst.arcs.data(), self.fst.num_states
        incoming = vector[cython.int]()
        fill_zeros(cython.address(incoming), num_states)
        incoming[self.fst.start] = NO_HMM_STATE
        for index in range(self.fst.num_arcs):
            label_class = self.get_class(arcs[index].ilabel)
            previous = incoming[arcs[index].dest]
            incoming[arcs[index].dest] = label_class if previous in (UNSEEN, label_class) else MIXED
        for state in range(num_states):
            loop = self.loops[max(incoming[state], UNSEEN)]
            self.add_loop(state, loop)
            self.fst.finals[state] = self.fst.finals[state] + loop.leaving_cost
            for index in range(self.fst.first_arc[state], self.fst.first_arc[state + 1]):
                arcs[index].cost += loop.leaving_cost
                if incoming[arcs[index].dest] == MIXED:
                    arcs[index].dest = self.find_or_add_state(
                        self.get_class(arcs[index].ilabel), arcs[index].dest
                    )
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def find_or_add_state(self, label_class: cython.int, dest: cython.int) -> cython.int:
        """Returns the state that has the loop of `label_class` and then leads to `dest`."""
        loop = self.loops[label_class]
        if loop.label == EPSILON:
            return dest
        key = ExtraState(label_class=label_class, dest=dest)
        state = self.extra_states.find_or_add_key(cython.cast(cython.p_int, cython.address(key)), 2, 0)
        state += self.fst.num_states
        if state == cython.cast(cython.int, self.fst.finals.size()):
            self.editor.append_state(INFINITY)
            self.editor.append_arc(state, EPSILON, EPSILON, loop.leaving_cost, dest)
            self.add_loop(state, loop)
        return state

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_before_arcs(self) -> cython.int:
        """A state gets the loop of the arcs out of it. If they differ, each arc gets a state of its own."""
        arcs = self.fst.arcs.data()
        for state in range(self.fst.num_states):
            begin, end = self.fst.first_arc[state], self.fst.first_arc[state + 1]
            outgoing: cython.int = UNSEEN if self.fst.finals[state] == INFINITY else NO_HMM_STATE
            for index in range(begin, end):
                label_class = self.get_class(arcs[index].ilabel)
                outgoing = label_class if outgoing in (UNSEEN, label_class) else MIXED
            self.add_loop(state, self.loops[max(outgoing, UNSEEN)])
            for index in range(begin, end):
                loop = self.loops[self.get_class(arcs[index].ilabel)]
                if outgoing != MIXED:
                    arcs[index].cost += loop.leaving_cost
                elif loop.label != EPSILON:
                    source = self.editor.append_state(INFINITY)
                    self.editor.append_arc(
                        source, arcs[index].ilabel, EPSILON, loop.leaving_cost, arcs[index].dest
                    )
                    self.add_loop(source, loop)
                    arcs[index].ilabel, arcs[index].dest = EPSILON, source
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def add_loop(self, state: cython.int, loop: Loop) -> cython.int:
        return self.editor.append_arc(state, loop.label, EPSILON, loop.cost, state) if loop.label else 0
