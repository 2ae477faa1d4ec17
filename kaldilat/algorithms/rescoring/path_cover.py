"""The best path through each arc, for a model that scores complete sentences. Cycles are refused.

A long lattice has both more and longer paths, so their total length grows with the square of its own. Each
path is therefore copied in blocks from the best path, and only the part that differs is traced.
"""

import cython
from cython.cimports.kaldilat.algorithms.distance import BackwardCosts, ForwardCosts
from cython.cimports.kaldilat.core.arc import EPSILON, NO_ARC, NO_STATE, get_total_cost
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.algorithm import reverse, sort
from cython.cimports.libcpp.vector import vector

from kaldilat.core.stdlib import NamedTuple, Sequence
from kaldilat.core.topology import top_sort

# The best path that goes from `source` straight to `dest`.
Sidetrack = cython.struct(cost=cython.double, source=cython.int, dest=cython.int)
# A state's link to its parent. On the best path, the counts are those of the prefix up to this state.
TreeNode = cython.struct(parent=cython.int, word=cython.int, num_states=cython.int, num_words=cython.int)


class CoveringPath(NamedTuple):
    words: Sequence[int]
    states: Sequence[int]
    cost: float


@cython.final
@cython.cclass
class PathCover:
    """A sequence of the covering paths, by ascending cost, each built on access.

    As in Kaldi, a path between two states that several arcs join has the word of the best arc.
    """

    lattice: Lattice
    sidetracks: vector[Sidetrack]
    from_start: _PathTree
    to_end: _PathTree

    def __init__(self, lattice: Lattice) -> None:
        self.lattice = lattice = top_sort(lattice)
        self.from_start, self.to_end = _PathTree(), _PathTree()
        forward, backward = ForwardCosts(lattice), BackwardCosts(lattice)
        if forward.best_final == NO_STATE:
            return
        with cython.nogil:
            self.list_sidetracks(forward, backward)
            for state in range(lattice.num_states):
                self.from_start.add_node(lattice, forward.best_arc[state], forward.best_source[state])
                index = backward.best_arc[state]
                self.to_end.add_node(
                    lattice, index, NO_STATE if index == NO_ARC else lattice.arcs[index].dest
                )
            self.from_start.set_best_path(forward.best_final)
            self.to_end.set_best_path(lattice.start)

    def __len__(self) -> int:
        return self.sidetracks.size()

    def __getitem__(self, rank: cython.Py_ssize_t) -> CoveringPath:
        if not 0 <= rank < len(self):
            raise IndexError(rank)
        sidetrack = self.sidetracks[rank]
        words, states = vector[cython.int](), vector[cython.int]()
        self.from_start.append_path(sidetrack.source, cython.address(words), cython.address(states))
        if sidetrack.dest != NO_STATE:
            word = self.lattice.arcs[_find_cheapest_arc(self.lattice, sidetrack.source, sidetrack.dest)].word
            if word != EPSILON:
                words.push_back(word)
            num_words, num_states = words.size(), states.size()
            self.to_end.append_path(sidetrack.dest, cython.address(words), cython.address(states))
            reverse(words.begin() + num_words, words.end())
            reverse(states.begin() + num_states, states.end())
        return CoveringPath(
            _to_int_view(cython.address(words)), _to_int_view(cython.address(states)), sidetrack.cost
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def list_sidetracks(self, forward: ForwardCosts, backward: BackwardCosts) -> cython.int:
        for state in range(self.lattice.num_states):
            best = backward.best_arc[state]
            # The paths that enter this state cover its best outgoing arc.
            covered = (
                NO_STATE if best == NO_ARC or state == self.lattice.start else self.lattice.arcs[best].dest
            )
            for index in range(self.lattice.first_arc[state], self.lattice.first_arc[state + 1]):
                arc = self.lattice.arcs[index]
                cost: cython.double = forward.costs[state] + (get_total_cost(arc) + backward.costs[arc.dest])
                if arc.dest != covered and cost < INFINITY:
                    self.sidetracks.push_back(Sidetrack(cost=cost, source=state, dest=arc.dest))
        sort(self.sidetracks.begin(), self.sidetracks.end(), _has_lower_cost)
        if self.sidetracks.empty():
            self.sidetracks.push_back(
                Sidetrack(cost=forward.best_cost, source=self.lattice.start, dest=NO_STATE)
            )
        return 0


@cython.final
@cython.cclass
class _PathTree:
    """The shortest-path tree of the states from one end of the lattice. Most paths soon join the best one."""

    nodes: vector[TreeNode]
    best_words: vector[cython.int]
    best_states: vector[cython.int]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_node(self, lattice: Lattice, arc: cython.int, parent: cython.int) -> cython.int:
        """Adds the next state, which `arc` joins to `parent`."""
        self.nodes.push_back(TreeNode(parent=parent, word=EPSILON, num_states=0, num_words=0))
        if arc != NO_ARC:
            self.nodes[self.nodes.size() - 1].word = lattice.arcs[arc].word
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def set_best_path(self, leaf: cython.int) -> cython.int:
        self.append_path(leaf, cython.address(self.best_words), cython.address(self.best_states))
        num_words: cython.int = 0
        for index in range(self.best_states.size()):
            node = cython.address(self.nodes[self.best_states[index]])
            num_words += node[0].word != EPSILON
            node[0].num_states, node[0].num_words = index + 1, num_words
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def append_path(
        self,
        leaf: cython.int,
        words: cython.pointer[vector[cython.int]],
        states: cython.pointer[vector[cython.int]],
    ) -> cython.int:
        """Appends the path from the root to `leaf`."""
        junction = leaf
        while junction != NO_STATE and not self.nodes[junction].num_states:
            junction = self.nodes[junction].parent
        if junction != NO_STATE:
            first_word, first_state = self.best_words.data(), self.best_states.data()
            words[0].insert(words[0].end(), first_word, first_word + self.nodes[junction].num_words)
            states[0].insert(states[0].end(), first_state, first_state + self.nodes[junction].num_states)
        num_words, num_states = words[0].size(), states[0].size()
        while leaf != junction:
            states[0].push_back(leaf)
            if self.nodes[leaf].word != EPSILON:
                words[0].push_back(self.nodes[leaf].word)
            leaf = self.nodes[leaf].parent
        reverse(words[0].begin() + num_words, words[0].end())
        reverse(states[0].begin() + num_states, states[0].end())
        return 0


@cython.cfunc
def _to_int_view(values: cython.pointer[vector[cython.int]]) -> Sequence[int]:
    """Returns a view, which a table writer reads without a Python object for each integer."""
    data = cython.cast(cython.p_char, values[0].data())
    return memoryview(cython.cast(bytes, data[: 4 * values[0].size()])).cast("i")


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _has_lower_cost(first: Sidetrack, second: Sidetrack) -> cython.bint:
    return first.cost < second.cost


@cython.cfunc
@cython.exceptval(check=False)
def _find_cheapest_arc(lattice: Lattice, source: cython.int, dest: cython.int) -> cython.int:
    best: cython.int = NO_ARC
    for index in range(lattice.first_arc[source], lattice.first_arc[source + 1]):
        arc = lattice.arcs[index]
        if arc.dest == dest and (best == NO_ARC or get_total_cost(arc) < get_total_cost(lattice.arcs[best])):
            best = index
    return best
