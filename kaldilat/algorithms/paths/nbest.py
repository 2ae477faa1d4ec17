"""The n best paths, or n random paths, in the form of Kaldi's n-best entries.

Every path is a prefix of an earlier path, one sidetrack arc, and the best path from there (Eppstein, "Finding
the k shortest paths", 1998). Time is n times the arcs that leave a path; memory is O(n).
"""

import cython
from cython.cimports.kaldilat.algorithms.distance import BackwardCosts
from cython.cimports.kaldilat.algorithms.paths.linear import build_chain
from cython.cimports.kaldilat.core.arc import NO_ARC, Arc, get_total_cost, is_final, make_final_weight
from cython.cimports.kaldilat.core.bits import mix_hash
from cython.cimports.kaldilat.core.containers import Heap
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libcpp.vector import vector

from kaldilat.core.convert import merge_chains
from kaldilat.core.errors import CycleError
from kaldilat.core.stdlib import Iterator
from kaldilat.core.topology import sort_depth_first, trim

MAX_RANDOM_PATH_LENGTH = cython.declare(cython.size_t, 10_000_000)

# Follows the path `parent` for `position` arcs and then takes `arc`, or ends there if that is NO_ARC.
Sidetrack = cython.struct(parent=cython.int, position=cython.int, arc=cython.int)


def compute_n_best(lattice: Lattice, n: cython.int) -> Iterator[Lattice]:
    """Yields `n` distinct paths, best first. Their words are distinct only if `lattice` is deterministic."""
    lattice = lattice if lattice.top_sorted else sort_depth_first(trim(lattice))
    return _PathEnumerator(lattice, n)


def sample_paths(lattice: Lattice, n: cython.int, seed: uint64_t) -> list[Lattice]:
    """Samples `n` paths with replacement and zero costs, choosing uniformly among arcs and final weight."""
    lattice = trim(lattice)
    arcs = vector[Arc]()
    num_draws: uint64_t = 0
    paths = []
    for _ in range(n if lattice.num_states else 0):
        arcs.clear()
        state = lattice.start
        while state >= 0:
            num_draws += 1
            first = lattice.first_arc[state]
            num_arcs: cython.uint = lattice.first_arc[state + 1] - first
            num_choices: cython.uint = num_arcs + is_final(lattice.finals[state])
            choice: cython.uint = mix_hash(mix_hash(mix_hash(seed, 0), num_draws), 0) % num_choices
            step = lattice.arcs[first + choice] if choice < num_arcs else lattice.finals[state]
            step.graph = step.acoustic = 0
            arcs.push_back(step)
            state = step.dest
            if arcs.size() > MAX_RANDOM_PATH_LENGTH:
                raise CycleError("a random path is still in a cycle after 10,000,000 arcs")
        paths.append(
            merge_chains(build_chain(lattice, cython.address(arcs), make_final_weight(graph=0, acoustic=0)))
        )
    return paths


@cython.final
@cython.cclass
class _PathEnumerator:
    lattice: Lattice
    backward: BackwardCosts
    max_paths: cython.size_t
    num_found: cython.size_t
    sidetracks: vector[Sidetrack]
    queue: Heap
    # The negated costs of the `max_paths` best sidetracks so far; one of higher cost is never needed.
    best_costs: Heap
    ancestors: vector[cython.int]
    arcs: vector[Arc]
    end: cython.int

    def __init__(self, lattice: Lattice, n: cython.int) -> None:
        self.lattice = lattice
        self.backward = BackwardCosts(lattice)
        self.max_paths = max(n, 0)
        self.queue = Heap()
        self.best_costs = Heap()
        if n > 0 and lattice.num_states:
            best = Sidetrack(parent=-1, position=0, arc=self.backward.best_arc[lattice.start])
            self.add_candidate(self.backward.costs[lattice.start], best)

    def __iter__(self) -> Iterator[Lattice]:
        return self

    def __next__(self) -> Lattice:
        if self.num_found == self.max_paths or self.queue.entries.empty():
            raise StopIteration
        self.num_found += 1
        best = self.queue.pop()
        self.trace_path(best.item)
        if self.num_found < self.max_paths:
            self.add_sidetracks(best.item, best.cost)
        return self.build_entry()

    @cython.cfunc
    @cython.exceptval(-1)
    def add_candidate(self, cost: cython.double, sidetrack: Sidetrack) -> cython.int:
        is_full: cython.bint = self.best_costs.entries.size() == self.max_paths
        if cost < (-self.best_costs.entries[0].cost if is_full else INFINITY):
            if is_full:
                self.best_costs.pop()
            self.best_costs.push(-cost, 0)
            self.queue.push(cost, self.sidetracks.size())
            self.sidetracks.push_back(sidetrack)
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def trace_path(self, path: cython.int) -> cython.int:
        """Stores the arcs of `path` in `arcs`, and its final state in `end`."""
        while path >= 0:
            self.ancestors.push_back(path)
            path = self.sidetracks[path].parent
        self.arcs.clear()
        self.end = self.lattice.start
        while True:
            index = self.backward.best_arc[self.end]
            # Only the best path's own first arc can share its position with the next sidetrack.
            length: cython.int = self.arcs.size()
            while not self.ancestors.empty() and self.sidetracks[self.ancestors.back()].position == length:
                index = self.sidetracks[self.ancestors.back()].arc
                self.ancestors.pop_back()
            if index == NO_ARC:
                return 0
            self.arcs.push_back(self.lattice.arcs[index])
            self.end = self.lattice.arcs[index].dest

    @cython.cfunc
    @cython.exceptval(-1)
    def add_sidetracks(self, path: cython.int, cost: cython.double) -> cython.int:
        """Adds every sidetrack that leaves the traced `path` after its own last sidetrack."""
        first: cython.int = self.sidetracks[path].position + 1 if path > 0 else 0
        for position in range(first, cython.cast(cython.int, self.arcs.size()) + 1):
            state = self.arcs[position - 1].dest if position else self.lattice.start
            forward_cost: cython.double = cost - self.backward.costs[state]
            if self.backward.best_arc[state] != NO_ARC:
                final = Sidetrack(parent=path, position=position, arc=NO_ARC)
                self.add_candidate(forward_cost + get_total_cost(self.lattice.finals[state]), final)
            for index in range(self.lattice.first_arc[state], self.lattice.first_arc[state + 1]):
                if index != self.backward.best_arc[state]:
                    arc = self.lattice.arcs[index]
                    backward_cost: cython.double = get_total_cost(arc) + self.backward.costs[arc.dest]
                    self.add_candidate(
                        forward_cost + backward_cost, Sidetrack(parent=path, position=position, arc=index)
                    )
        return 0

    @cython.cfunc
    def build_entry(self) -> Lattice:
        """Returns the traced path. As in Kaldi, if n > 1 it has an initial epsilon arc and a final arc."""
        weight = self.lattice.finals[self.end]
        if self.max_paths > 1:
            self.arcs.insert(self.arcs.begin(), make_final_weight(graph=0, acoustic=0))
        if self.max_paths > 1 or weight.num_ids:
            self.arcs.push_back(weight)
            weight = make_final_weight(graph=0, acoustic=0)
        return merge_chains(build_chain(self.lattice, cython.address(self.arcs), weight))
