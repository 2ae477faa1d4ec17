"""One determinization attempt, which builds output arcs best first until the beam or a limit is reached."""

import cython
from cython.cimports.kaldilat.algorithms.determinize.closure import EpsilonClosure
from cython.cimports.kaldilat.algorithms.determinize.element import Element
from cython.cimports.kaldilat.algorithms.determinize.subsets import ResidualStrings, SubsetTable
from cython.cimports.kaldilat.algorithms.distance import BackwardCosts
from cython.cimports.kaldilat.core.arc import (
    EPSILON,
    NO_STATE,
    Arc,
    compare_costs,
    get_total_cost,
    is_final,
    make_final_weight,
)
from cython.cimports.kaldilat.core.containers import Heap, IndexMap
from cython.cimports.kaldilat.core.entries import ABSENT, EMPTY_STRING, TrieNode
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.algorithm import sort
from cython.cimports.libcpp.vector import vector

from kaldilat.core.stdlib import Any

# An output arc waiting to be built, and the cost of the best complete path through it.
Task = cython.struct(source=cython.int, word=cython.int, last_arc=cython.int, cost=cython.double)
# An input arc of a task, leaving the source subset's element at `offset`. These form a linked list.
TaskArc = cython.struct(offset=cython.int, arc=cython.int, previous=cython.int)


@cython.final
@cython.cclass
class Determinizer:
    """Requires a sorted, trimmed, non-empty lattice whose final weights have no transition-ids.

    `limits` is a `DeterminizeLimits`. The best path is built first, regardless of it.
    """

    lattice: Lattice
    backward: BackwardCosts
    beam: cython.double
    cutoff: cython.double
    max_bytes: cython.longlong
    max_states: cython.longlong
    max_arcs: cython.longlong
    residuals: ResidualStrings
    closure: EpsilonClosure
    # Kernels are subsets before epsilon closure. Each has an arc with its closure's divisor and its state.
    kernels: SubsetTable
    kernel_arcs: vector[Arc]
    states: SubsetTable
    forward_costs: vector[cython.double]
    builder: LatticeBuilder
    tasks: vector[Task]
    task_arcs: vector[TaskArc]
    queue: Heap
    subset: vector[Element]
    candidates: vector[Task]
    pending_arcs: vector[TaskArc]
    word_candidates: IndexMap
    on_best_path: cython.bint
    next_best_task: cython.int

    def __init__(self, lattice: Lattice, beam: cython.double, limits: Any) -> None:
        self.lattice = lattice
        self.backward = BackwardCosts(lattice)
        self.beam = beam
        self.cutoff = self.backward.costs[lattice.start] + beam
        self.max_bytes = limits.max_mem
        self.max_states = limits.max_states
        self.max_arcs = limits.max_arcs
        self.residuals = ResidualStrings()
        self.closure = EpsilonClosure(lattice, self.residuals.scratch)
        self.kernels = SubsetTable(limits.delta)
        self.states = SubsetTable(limits.delta)
        self.builder = LatticeBuilder()
        self.queue = Heap()
        self.word_candidates = IndexMap()

    def run(self) -> tuple[Lattice, float]:
        """Returns the untrimmed output and the effective beam, which a limit may have reduced."""
        with cython.nogil:
            self.build_best_path()
            while not self.queue.entries.empty() and not self.is_over_limit():
                self.build_arc(self.tasks[self.queue.pop().item])
        beam = self.beam
        if not self.queue.entries.empty():
            beam = min(beam, max(self.queue.entries[0].cost - self.backward.costs[self.lattice.start], 0))
        return self.builder.to_lattice(start=0, compact=True, ids_of=None), beam

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def build_best_path(self) -> cython.int:
        self.subset.push_back(Element(state=self.lattice.start, string=EMPTY_STRING, graph=0, acoustic=0))
        self.closure.expand_subset(cython.address(self.subset))
        # No arc enters the start state to carry a common divisor, so its subset is not normalized.
        self.residuals.store_strings(cython.address(self.subset), EMPTY_STRING)
        self.on_best_path = True
        self.next_best_task = ABSENT
        self.find_or_add_state(0)
        while self.next_best_task != ABSENT:
            task = self.tasks[self.next_best_task]
            self.next_best_task = ABSENT
            self.build_arc(task)
        self.on_best_path = False
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def is_over_limit(self) -> cython.bint:
        num_states: cython.longlong = self.builder.finals.size()
        num_arcs: cython.longlong = self.builder.arcs.size()
        num_bytes: cython.longlong = (
            self.residuals.stored.nodes.size() * cython.sizeof(TrieNode)
            + (self.kernels.elements.size() + self.states.elements.size()) * cython.sizeof(Element)
            + num_arcs * cython.sizeof(Arc)
        )
        return (
            0 < self.max_states < num_states or 0 < self.max_arcs < num_arcs or 0 < self.max_bytes < num_bytes
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def build_arc(self, task: Task) -> cython.int:
        arc = make_final_weight(graph=0, acoustic=0)
        self.gather_subset(task)
        self.residuals.extract_divisor(
            cython.address(self.subset), cython.address(arc), cython.address(self.builder.ids)
        )
        kernel_id: cython.size_t = self.kernels.find_or_add_subset(cython.address(self.subset))
        if kernel_id == self.kernel_arcs.size():
            self.add_kernel(self.forward_costs[task.source] + get_total_cost(arc))
        suffix = self.kernel_arcs[kernel_id]
        if arc.num_ids == 0:
            arc.first_id = suffix.first_id
        elif suffix.first_id != arc.first_id + arc.num_ids:
            for index in range(suffix.first_id, suffix.first_id + suffix.num_ids):
                self.builder.ids.push_back(self.builder.ids[index])
        arc.num_ids += suffix.num_ids
        arc.graph += suffix.graph
        arc.acoustic += suffix.acoustic
        arc.word = task.word
        arc.dest = suffix.dest
        return self.builder.add_arc(task.source, arc)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def gather_subset(self, task: Task) -> cython.int:
        """Fills `subset` with the best element for each state that the word of `task` leads to."""
        self.subset.clear()
        link = task.last_arc
        while link != ABSENT:
            task_arc = self.task_arcs[link]
            element = self.states.elements[self.states.first_element[task.source] + task_arc.offset]
            arc = self.lattice.arcs[task_arc.arc]
            # Until duplicate states are removed, `string` holds the index in `task_arcs`.
            self.subset.push_back(
                Element(
                    state=arc.dest,
                    string=link,
                    graph=element.graph + arc.graph,
                    acoustic=element.acoustic + arc.acoustic,
                )
            )
            link = task_arc.previous
        sort(self.subset.begin(), self.subset.end(), _is_ordered)
        count: cython.size_t = 0
        for element in self.subset:
            if count == 0 or self.subset[count - 1].state != element.state:
                element.string = self.build_string(task.source, self.task_arcs[element.string])
                self.subset[count] = element
                count += 1
            elif not _is_ordered(self.subset[count - 1], element):
                string = self.build_string(task.source, self.task_arcs[element.string])
                if self.residuals.scratch.compare_strings(string, self.subset[count - 1].string) < 0:
                    self.subset[count - 1].string = string
        self.subset.resize(count)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def build_string(self, source: cython.int, task_arc: TaskArc) -> cython.int:
        residual = self.states.elements[self.states.first_element[source] + task_arc.offset].string
        arc = self.lattice.arcs[task_arc.arc]
        return self.residuals.scratch.extend_string(
            self.residuals.copy_to_scratch(residual), self.lattice.ids + arc.first_id, arc.num_ids
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_kernel(self, forward_cost: cython.double) -> cython.int:
        """Finds the output state for the epsilon closure of the new kernel in `subset`."""
        for index in range(self.subset.size()):
            self.subset[index].string = self.residuals.copy_to_scratch(self.subset[index].string)
        self.closure.expand_subset(cython.address(self.subset))
        suffix = make_final_weight(graph=0, acoustic=0)
        self.residuals.extract_divisor(
            cython.address(self.subset), cython.address(suffix), cython.address(self.builder.ids)
        )
        suffix.dest = self.find_or_add_state(forward_cost + get_total_cost(suffix))
        self.kernel_arcs.push_back(suffix)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_or_add_state(self, forward_cost: cython.double) -> cython.int:
        """Returns the state of `subset`. Tasks run best first, so its first `forward_cost` is its best."""
        state = self.states.find_or_add_subset(cython.address(self.subset))
        if state == cython.cast(cython.int, self.forward_costs.size()):
            self.forward_costs.push_back(forward_cost)
            self.builder.add_state()
            self.collect_candidates(state)
            self.enqueue_candidates(state)
        return state

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def collect_candidates(self, state: cython.int) -> cython.int:
        """Groups the word arcs that leave `subset` by word."""
        self.candidates.clear()
        self.pending_arcs.clear()
        self.word_candidates.clear()
        first_arc = self.lattice.first_arc.data()
        for offset in range(self.subset.size()):
            element = self.subset[offset]
            for index in range(first_arc[element.state], first_arc[element.state + 1]):
                arc = self.lattice.arcs[index]
                if arc.word == EPSILON:
                    continue
                candidate: cython.size_t = self.word_candidates.setdefault(arc.word, self.candidates.size())
                if candidate == self.candidates.size():
                    self.candidates.push_back(
                        Task(source=state, word=arc.word, last_arc=ABSENT, cost=INFINITY)
                    )
                arc.graph += element.graph
                arc.acoustic += element.acoustic
                cost: cython.double = (
                    get_total_cost(arc) + self.backward.costs[arc.dest] + self.forward_costs[state]
                )
                self.candidates[candidate].cost = min(self.candidates[candidate].cost, cost)
                self.pending_arcs.push_back(
                    TaskArc(offset=offset, arc=index, previous=self.candidates[candidate].last_arc)
                )
                self.candidates[candidate].last_arc = self.pending_arcs.size() - 1
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def enqueue_candidates(self, state: cython.int) -> cython.int:
        """Keeps the arcs and final weight of `state` within the beam, and always continues the best path."""
        final = self.find_best_final()
        final_cost: cython.double = self.forward_costs[state] + final.graph + final.acoustic
        best_cost: cython.double = final_cost if self.on_best_path else -INFINITY
        for candidate in self.candidates:
            best_cost = min(best_cost, candidate.cost)
        needs_best: cython.bint = self.on_best_path and best_cost < final_cost
        if final.state != NO_STATE and final_cost <= max(self.cutoff, best_cost):
            weight = make_final_weight(final.graph, final.acoustic)
            weight.first_id = self.builder.ids.size()
            weight.num_ids = self.residuals.stored.append_labels(
                final.string, cython.address(self.builder.ids)
            )
            self.builder.set_final(state, weight)
        for candidate in self.candidates:
            if needs_best and candidate.cost == best_cost:
                needs_best = False
                self.next_best_task = self.add_task(candidate)
            elif candidate.cost <= self.cutoff:
                self.queue.push(candidate.cost, self.add_task(candidate))
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find_best_final(self) -> Element:
        best = Element(state=NO_STATE, string=EMPTY_STRING, graph=INFINITY, acoustic=INFINITY)
        for element in self.subset:
            weight = self.lattice.finals[element.state]
            if is_final(weight):
                element.graph += weight.graph
                element.acoustic += weight.acoustic
                order = compare_costs(element.graph, element.acoustic, best.graph, best.acoustic)
                if order < 0 or (
                    order == 0 and self.residuals.stored.compare_strings(element.string, best.string) < 0
                ):
                    best = element
        return best

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_task(self, candidate: Task) -> cython.int:
        link = candidate.last_arc
        candidate.last_arc = ABSENT
        while link != ABSENT:
            task_arc = self.pending_arcs[link]
            link = task_arc.previous
            task_arc.previous = candidate.last_arc
            candidate.last_arc = self.task_arcs.size()
            self.task_arcs.push_back(task_arc)
        self.tasks.push_back(candidate)
        return self.tasks.size() - 1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _is_ordered(first: Element, second: Element) -> cython.bint:
    if first.state != second.state:
        return first.state < second.state
    return compare_costs(first.graph, first.acoustic, second.graph, second.acoustic) < 0
