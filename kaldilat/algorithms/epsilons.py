"""Epsilon removal. The weight of an epsilon arc moves to the next word arc or to the final weight.

The lattice must be acyclic. Time is the total size of the epsilon closures of the states that remain.
"""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_STATE, Arc, compare_costs, is_final
from cython.cimports.kaldilat.core.bits import pack_pair
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.string import memcpy
from cython.cimports.libcpp.algorithm import sort
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError
from kaldilat.core.topology import sort_depth_first, top_sort, trim

# An epsilon path to `source`, followed by the arc `last`. The costs and `num_ids` include `last`.
EpsilonPath = cython.struct(
    graph=cython.float, acoustic=cython.float, num_ids=cython.int, source=cython.int, last=Arc
)


def remove_epsilons(lattice: Lattice) -> Lattice:
    """Returns a trimmed, sorted, compact lattice, keeping the best of parallel arcs with the same word."""
    lattice = top_sort(lattice)
    if lattice.num_states == 0:
        return Lattice()
    remover = _EpsilonRemover(lattice)
    with cython.nogil:
        remover.find_or_add_state(lattice.start)
        for state in range(lattice.num_states):
            if remover.new_states[state] != NO_STATE:
                remover.find_closure(state)
                remover.find_best_paths()
                remover.write_arcs(remover.new_states[state])
    return sort_depth_first(trim(remover.builder.to_lattice(0, compact=True, ids_of=None)))


@cython.final
@cython.cclass
class _EpsilonRemover:
    lattice: Lattice
    builder: LatticeBuilder
    new_states: vector[cython.int]
    origins: vector[cython.int]  # of the closure that last held each state
    closure: vector[cython.int]  # in OpenFst's order, which decides the order of arcs
    scratch: vector[cython.int]
    paths: vector[EpsilonPath]
    out_arcs: vector[EpsilonPath]
    out_arc_indexes: IndexMap
    tied_ids: vector[cython.int]

    def __init__(self, lattice: Lattice) -> None:
        self.lattice = lattice
        self.builder = LatticeBuilder()
        self.builder.ids.reserve(lattice.pool.ids.size())
        self.new_states.resize(lattice.num_states, NO_STATE)
        self.origins.resize(lattice.num_states, NO_STATE)
        self.paths.resize(lattice.num_states)
        self.out_arc_indexes = IndexMap()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_or_add_state(self, state: cython.int) -> cython.int:
        if self.new_states[state] == NO_STATE:
            self.new_states[state] = self.builder.add_state()
        return self.new_states[state]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_closure(self, origin: cython.int) -> cython.int:
        self.closure.clear()
        self.scratch.clear()
        self.scratch.push_back(origin)
        while not self.scratch.empty():
            state = self.scratch.back()
            self.scratch.pop_back()
            if self.origins[state] != origin:
                self.origins[state] = origin
                self.closure.push_back(state)
                self.paths[state].graph = self.paths[state].acoustic = INFINITY
                for index in range(self.lattice.first_arc[state], self.lattice.first_arc[state + 1]):
                    if self.lattice.arcs[index].word == EPSILON:
                        self.scratch.push_back(self.lattice.arcs[index].dest)
        self.paths[origin].graph = self.paths[origin].acoustic = 0
        self.paths[origin].num_ids = 0
        self.paths[origin].source = NO_STATE
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_best_paths(self) -> cython.int:
        """Finds the best epsilon path to each state of `closure`."""
        self.scratch = self.closure
        sort(self.scratch.begin(), self.scratch.end())
        for state in self.scratch:
            for index in range(self.lattice.first_arc[state], self.lattice.first_arc[state + 1]):
                arc = self.lattice.arcs[index]
                if arc.word == EPSILON:
                    path = self.extend_path(state, arc)
                    if self.paths[arc.dest].graph == INFINITY or self.is_better(path, self.paths[arc.dest]):
                        self.paths[arc.dest] = path
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def write_arcs(self, new_state: cython.int) -> cython.int:
        self.out_arcs.clear()
        self.out_arc_indexes.clear()
        for state in self.closure:
            for index in range(self.lattice.first_arc[state], self.lattice.first_arc[state + 1]):
                if self.lattice.arcs[index].word != EPSILON:
                    self.relax_arc(self.extend_path(state, self.lattice.arcs[index]))
            if is_final(self.lattice.finals[state]):
                self.relax_arc(self.extend_path(state, self.lattice.finals[state]))
        while not self.out_arcs.empty():
            path = self.out_arcs.back()
            self.out_arcs.pop_back()
            arc = path.last
            arc.graph = path.graph
            arc.acoustic = path.acoustic
            arc.num_ids = path.num_ids
            arc.first_id = self.append_ids(path, cython.address(self.builder.ids))
            if arc.word == EPSILON:
                self.builder.set_final(new_state, arc)
            else:
                arc.dest = self.find_or_add_state(arc.dest)
                self.builder.add_arc(new_state, arc)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def relax_arc(self, path: EpsilonPath) -> cython.int:
        new_index: cython.int = self.out_arcs.size()
        index = self.out_arc_indexes.setdefault(pack_pair(path.last.word, path.last.dest), new_index)
        if index == new_index:
            self.out_arcs.push_back(path)
        elif self.is_better(path, self.out_arcs[index]):
            self.out_arcs[index] = path
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def extend_path(self, state: cython.int, arc: Arc) -> EpsilonPath:
        path = self.paths[state]
        path.graph += arc.graph
        path.acoustic += arc.acoustic
        path.num_ids += arc.num_ids
        path.source = state
        path.last = arc
        return path

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def is_better(self, path: EpsilonPath, other: EpsilonPath) -> cython.int:
        """Compares as Kaldi does: by cost, then the shorter transition-id string, then the larger."""
        order = compare_costs(path.graph, path.acoustic, other.graph, other.acoustic)
        if order or path.num_ids != other.num_ids:
            return order < 0 if order else path.num_ids < other.num_ids
        self.tied_ids.clear()
        self.append_ids(path, cython.address(self.tied_ids))
        second = self.append_ids(other, cython.address(self.tied_ids))
        for index in range(path.num_ids):
            if self.tied_ids[index] != self.tied_ids[second + index]:
                return self.tied_ids[index] > self.tied_ids[second + index]
        return False

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def append_ids(self, path: EpsilonPath, ids: cython.pointer[vector[cython.int]]) -> cython.int:
        """Appends the transition-ids of `path` to `ids`, and returns the index of the first."""
        first: cython.size_t = ids[0].size()
        if first + path.num_ids > INT_MAX:
            raise LatticeError("the lattice would hold more than 2^31 transition-ids")
        ids[0].resize(first + path.num_ids)
        while path.num_ids:
            last = path.last
            target = ids[0].data() + first + path.num_ids - last.num_ids
            memcpy(target, self.lattice.ids + last.first_id, last.num_ids * cython.sizeof(cython.int))
            path = self.paths[path.source]
        return first
