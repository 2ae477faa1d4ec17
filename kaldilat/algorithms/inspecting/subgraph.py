"""Selects the most probable arcs of an acyclic lattice for drawing, in O(n log n) time for n arcs."""

import cython
from cython.cimports.kaldilat.algorithms.distance import BackwardCosts, ForwardCosts
from cython.cimports.kaldilat.algorithms.probabilities.forward_backward import ForwardBackward
from cython.cimports.kaldilat.core.arc import EPSILON, NO_ARC, NO_STATE, get_total_cost, make_final_weight
from cython.cimports.kaldilat.core.bits import pack_pair, unpack_high, unpack_low
from cython.cimports.kaldilat.core.containers import Heap, IndexMap
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.kaldilat.core.log_math import log_add
from cython.cimports.kaldilat.core.times import StateTimes
from cython.cimports.libc.math import INFINITY, exp
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libcpp.algorithm import lower_bound, sort, unique
from cython.cimports.libcpp.vector import vector

from kaldilat.core.convert import to_compact
from kaldilat.core.stdlib import NamedTuple
from kaldilat.core.super_final import add_super_final
from kaldilat.core.times import find_state_times
from kaldilat.core.topology import top_sort, trim


class SubgraphArc(NamedTuple):
    """An arc, or several merged arcs, with the posterior in the full lattice."""

    source: int
    dest: int
    word: int
    posterior: float
    on_best_path: bool


class Subgraph(NamedTuple):
    """Topologically sorted, from state 0 to one final state. `frames` is empty if times are unknown.

    `num_word_arcs` counts the non-epsilon arcs before selection. `coverage` is the total probability of the
    lattice's paths that the subgraph contains.
    """

    arcs: list[SubgraphArc]
    frames: dict[int, int]
    num_word_arcs: int
    coverage: float


def select_subgraph(
    lattice: Lattice, max_arcs: cython.int, min_posterior: cython.double = 0, merge: cython.bint = True
) -> Subgraph:
    """Returns the best path and up to `max_arcs` more arcs by posterior, each with its best connection.

    With `merge`, states with the same time are merged, as are the arcs between them with the same word. Final
    weights become arcs. Scale the lattice first.
    """
    lattice = add_super_final(top_sort(trim(to_compact(lattice))))
    if lattice.num_arcs == 0:
        return Subgraph([], {}, 0, lattice.num_states)
    merged = _MergedLattice(lattice, merge)
    selector = _ArcSelector(merged)
    selector.select_arcs(max_arcs, min_posterior)
    arcs = selector.list_arcs()
    states = {state for kept in arcs for state in kept[:2]} if merged.times is not None else set()
    num_word_arcs = 0
    for arc in merged.lattice.arcs:
        num_word_arcs += arc.word != EPSILON
    frames = {state: merged.frames[state] for state in states}
    return Subgraph(arcs, frames, num_word_arcs, selector.compute_coverage())


@cython.final
@cython.cclass
class _MergedLattice:
    """The `lattice` to select from; `state_map` and `arc_map` map states and arcs of `original` into it.

    Its costs are those of a Markov chain that takes each arc with the summed posterior of its originals.
    """

    original: Lattice
    times: StateTimes | None
    totals: ForwardBackward
    lattice: Lattice
    state_map: vector[cython.int]
    arc_map: vector[cython.int]  # NO_ARC for an arc within one merged state
    frames: vector[cython.int]
    log_posteriors: vector[cython.double]

    def __init__(self, original: Lattice, merge: cython.bint) -> None:
        self.original = original
        self.times = find_state_times(original)
        self.totals = ForwardBackward(original)
        for state in range(original.num_states):
            self.state_map.push_back(state)
        if self.times is not None:
            self.frames = self.times.times
            if merge:
                self._merge_states(self.times)
        self._merge_arcs(merge)

    @cython.cfunc
    @cython.exceptval(-1)
    def _merge_states(self, times: StateTimes) -> cython.int:
        """Merges the states with equal keys: the frame, then the number of zero-length words before them."""
        keys = vector[int64_t]()
        for time in times.times:
            keys.push_back(pack_pair(time, 0))
        for state in range(self.original.num_states):
            for index in range(self.original.first_arc[state], self.original.first_arc[state + 1]):
                arc = self.original.arcs[index]
                min_key: int64_t = keys[state] + (arc.word != EPSILON)
                if min_key > keys[arc.dest]:
                    keys[arc.dest] = min_key
        ordered: vector[int64_t] = keys
        sort(ordered.begin(), ordered.end())
        ordered.erase(unique(ordered.begin(), ordered.end()), ordered.end())
        for state in range(self.original.num_states):
            self.state_map[state] = lower_bound(ordered.begin(), ordered.end(), keys[state]) - ordered.begin()
        self.frames.clear()
        for key in ordered:
            self.frames.push_back(unpack_high(key))
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _merge_arcs(self, merge: cython.bint) -> cython.int:
        """Visits the merged states in order, so that the builder keeps the arc indices."""
        members = vector[int64_t]()
        for state in range(self.original.num_states):
            members.push_back(pack_pair(self.state_map[state], state))
        sort(members.begin(), members.end())
        end = self.state_map.back()
        builder = LatticeBuilder()
        builder.add_states(end + 1)
        builder.set_final(end, make_final_weight(graph=0, acoustic=0))
        self.arc_map.resize(self.original.num_arcs, NO_ARC)
        arc_by_key = IndexMap()
        for member in members:
            source, state = unpack_high(member), unpack_low(member)
            if builder.sources.empty() or builder.sources.back() != source:
                arc_by_key.clear()
            for index in range(self.original.first_arc[state], self.original.first_arc[state + 1]):
                arc = self.original.arcs[index]
                log_posterior = self.totals.get_log_posterior(state, arc)
                arc.dest, arc.num_ids = self.state_map[arc.dest], 0
                if arc.dest == source:
                    continue
                new_index: cython.int = builder.arcs.size()
                arc_index = (
                    arc_by_key.setdefault(pack_pair(arc.dest, arc.word), new_index) if merge else new_index
                )
                if arc_index == new_index:
                    builder.add_arc(source, arc)
                    self.log_posteriors.push_back(-INFINITY)
                self.log_posteriors[arc_index] = log_add(self.log_posteriors[arc_index], log_posterior)
                self.arc_map[index] = arc_index
        self._set_costs(builder)
        self.lattice = builder.to_lattice(0, compact=True, ids_of=self.original)
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _set_costs(self, builder: LatticeBuilder) -> cython.int:
        log_outgoing = vector[cython.double]()
        log_outgoing.resize(builder.finals.size(), -INFINITY)
        for index in range(builder.arcs.size()):
            source = builder.sources[index]
            log_outgoing[source] = log_add(log_outgoing[source], self.log_posteriors[index])
        for index in range(builder.arcs.size()):
            cost: cython.double = log_outgoing[builder.sources[index]] - self.log_posteriors[index]
            builder.arcs[index].graph = min(cost, 1e30)
            builder.arcs[index].acoustic = 0
        return 0


@cython.final
@cython.cclass
class _ArcSelector:
    """Selects arcs of `merged.lattice`, starting with the best path of the original lattice."""

    merged: _MergedLattice
    lattice: Lattice
    forward: ForwardCosts
    backward: BackwardCosts
    sources: vector[cython.int]
    kept_states: vector[cython.char]
    kept_arcs: vector[cython.char]
    best_arcs: vector[cython.char]
    sidetrack: vector[cython.int]

    def __init__(self, merged: _MergedLattice) -> None:
        self.merged = merged
        self.lattice = merged.lattice
        self.forward = ForwardCosts(self.lattice)
        self.backward = BackwardCosts(self.lattice)
        self.kept_states.resize(self.lattice.num_states)
        self.kept_arcs.resize(self.lattice.num_arcs)
        for state in range(self.lattice.num_states):
            self.sources.resize(self.lattice.first_arc[state + 1], state)
        best = ForwardCosts(merged.original)
        state = best.best_final
        while state != NO_STATE:
            self.kept_states[merged.state_map[state]] = True
            if best.best_arc[state] != NO_ARC and merged.arc_map[best.best_arc[state]] != NO_ARC:
                self.kept_arcs[merged.arc_map[best.best_arc[state]]] = True
            state = best.best_source[state]
        self.best_arcs = self.kept_arcs

    def select_arcs(self, budget: cython.int, min_posterior: cython.double) -> None:
        candidates = Heap()
        for index in range(self.lattice.num_arcs):
            if exp(self.merged.log_posteriors[index]) >= min_posterior:
                candidates.push(-self.merged.log_posteriors[index], index)
        while budget > 0 and not candidates.entries.empty():
            index = candidates.pop().item
            if not self.kept_arcs[index] and self._find_sidetrack(index, budget):
                budget -= self.sidetrack.size()
                for arc_index in self.sidetrack:
                    self.kept_arcs[arc_index] = self.kept_states[self.sources[arc_index]] = True

    @cython.cfunc
    @cython.exceptval(-1)
    def _find_sidetrack(self, index: cython.int, budget: cython.size_t) -> cython.int:
        """Extends arc `index` both ways to kept states, and returns whether that fits in `budget` arcs."""
        self.sidetrack.clear()
        self.sidetrack.push_back(index)
        state = self.sources[index]
        while not self.kept_states[state] and self.sidetrack.size() <= budget:
            self.sidetrack.push_back(self.forward.best_arc[state])
            state = self.forward.best_source[state]
        state = self.lattice.arcs[index].dest
        while not self.kept_states[state] and self.sidetrack.size() <= budget:
            self.sidetrack.push_back(self.backward.best_arc[state])
            state = self.lattice.arcs[self.sidetrack.back()].dest
        return self.sidetrack.size() <= budget

    def list_arcs(self) -> list[SubgraphArc]:
        arcs = []
        for index in range(self.lattice.num_arcs):
            if self.kept_arcs[index]:
                arc, is_best = self.lattice.arcs[index], bool(self.best_arcs[index])
                posterior = min(exp(self.merged.log_posteriors[index]), 1)
                arcs.append(SubgraphArc(self.sources[index], arc.dest, arc.word, posterior, is_best))
        return arcs

    def compute_coverage(self) -> float:
        """Returns the probability of the original's paths that use only kept arcs, by a forward pass."""
        original, betas = self.merged.original, self.merged.totals.betas.data()
        mass = vector[cython.double]()
        mass.resize(original.num_states)
        mass[original.start] = 1
        for state in range(original.num_states):
            for index in range(original.first_arc[state], original.first_arc[state + 1]):
                if self.merged.arc_map[index] == NO_ARC or self.kept_arcs[self.merged.arc_map[index]]:
                    arc = original.arcs[index]
                    log_prob: cython.double = betas[arc.dest] - get_total_cost(arc) - betas[state]
                    mass[arc.dest] += mass[state] * exp(min(log_prob, 0))
        return min(mass.back(), 1)
