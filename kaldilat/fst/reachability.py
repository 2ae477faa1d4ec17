"""Label reachability: the words that can be output next from each state of a lexicon-like FST.

Indexing the words in depth-first order makes each subtree one interval (Allauzen, Riley and Schalkwyk,
2009). A superset of the reachable words costs time, but never changes a result.
"""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON
from cython.cimports.kaldilat.core.bits import mix_hash, pack_pair
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.fst.label_set import WordSet, is_same_set
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memcmp
from cython.cimports.libcpp.algorithm import sort
from cython.cimports.libcpp.vector import vector

from kaldilat.core.stdlib import Iterable

# A frame of the depth-first search: the state, its next arc and its preorder index.
Visit = cython.struct(state=cython.int, arc=cython.int, order=cython.int)
# Past this many pooled intervals (8 bytes each), a set is widened to one interval.
MAX_POOLED = cython.declare(cython.size_t, 1 << 24)


def find_reachable_words(fst: Fst, scored_as: IndexMap) -> ReachableWords:
    """Computes the sets. An output label in `scored_as` counts as its value, which may be epsilon."""
    finder = _Finder(fst, scored_as)
    with cython.nogil:
        finder.search_from_root(fst.start)
        for state in range(fst.num_states):
            finder.search_from_root(state)
    return finder.result


@cython.final
@cython.cclass
class _Finder:
    """Tarjan's algorithm on the arcs without a word, since the states of a cycle reach the same words."""

    fst: Fst
    scored_as: IndexMap
    result: ReachableWords
    lowlink: vector[cython.int]  # 0 until a state is reached, and INT_MAX once it has its set
    num_visited: cython.int
    path: vector[Visit]
    component_stack: vector[cython.int]
    intervals: vector[WordSet]

    def __init__(self, fst: Fst, scored_as: IndexMap) -> None:
        self.fst = fst
        self.scored_as = scored_as
        self.result = ReachableWords()
        self.result.index_by_word = IndexMap()
        self.result.end_word = 1
        self.result.by_state.resize(fst.num_states)
        self.lowlink.resize(fst.num_states)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def search_from_root(self, root: cython.int) -> cython.int:
        if self.lowlink[root] == 0:
            self.visit_state(root)
        while not self.path.empty():
            visit = self.path.back()
            if visit.arc == self.fst.first_arc[visit.state + 1]:
                self.path.pop_back()
                if self.lowlink[visit.state] == visit.order:
                    self.finish_component(visit.state)
                continue
            dest = self.fst.arcs[visit.arc].dest
            if self.find_or_add_word(visit.arc) == EPSILON:
                if self.lowlink[dest] == 0:
                    self.visit_state(dest)
                    continue
                if self.lowlink[dest] < self.lowlink[visit.state]:
                    self.lowlink[visit.state] = self.lowlink[dest]
            self.path[self.path.size() - 1].arc += 1
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def visit_state(self, state: cython.int) -> cython.int:
        self.num_visited += 1
        self.lowlink[state] = self.num_visited
        self.component_stack.push_back(state)
        self.path.push_back(Visit(state=state, arc=self.fst.first_arc[state], order=self.num_visited))
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_or_add_word(self, arc: cython.int) -> cython.int:
        """Returns the index of the word on `arc`, assigning the next if it is new; epsilon for no word."""
        word = self.fst.arcs[arc].olabel
        if word != EPSILON and self.scored_as.get(word) != ABSENT:
            word = self.scored_as.get(word)
        if word == EPSILON:
            return EPSILON
        return self.result.index_by_word.setdefault(
            word, self.result.end_word + 1 + self.result.index_by_word.count
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def finish_component(self, root: cython.int) -> cython.int:
        first: cython.size_t = self.component_stack.size() - 1
        while self.component_stack[first] != root:
            first -= 1
        self.intervals.clear()
        for index in range(first, self.component_stack.size()):
            self.collect_intervals(self.component_stack[index])
        self.merge_intervals()
        words = WordSet(begin=0, end=0)
        self.result.store_set(cython.address(self.intervals), cython.address(words))
        for index in range(first, self.component_stack.size()):
            self.result.by_state[self.component_stack[index]] = words
            self.lowlink[self.component_stack[index]] = INT_MAX
        self.component_stack.resize(first)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def collect_intervals(self, state: cython.int) -> cython.int:
        """The states of the same component have empty sets so far, which add nothing."""
        if self.fst.finals[state] != INFINITY:
            self.intervals.push_back(WordSet(begin=self.result.end_word, end=self.result.end_word + 1))
        previous = WordSet(begin=0, end=0)
        pool = self.result.pool.data()
        for arc in range(self.fst.first_arc[state], self.fst.first_arc[state + 1]):
            word_index = self.find_or_add_word(arc)
            words = WordSet(begin=word_index, end=word_index + 1)
            if word_index == EPSILON:
                words = self.result.by_state[self.fst.arcs[arc].dest]
            if words.begin < 0 and not is_same_set(words, previous):
                self.intervals.insert(self.intervals.end(), pool + ~words.begin, pool + words.end)
            elif words.begin > 0:
                self.intervals.push_back(words)
            previous = words
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def merge_intervals(self) -> cython.int:
        sort(self.intervals.begin(), self.intervals.end(), _is_less)
        count: cython.size_t = 0
        for interval in self.intervals:
            if count > 0 and interval.begin <= self.intervals[count - 1].end:
                self.intervals[count - 1].end = max(self.intervals[count - 1].end, interval.end)
            else:
                self.intervals[count] = interval
                count += 1
        self.intervals.resize(count)
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_less(first: WordSet, second: WordSet) -> cython.bint:
    return first.begin < second.begin


@cython.final
@cython.cclass
class ReachableWords:
    """A set has `end_word` if a final state is reachable. Without `index_by_word`, indexes are ids."""

    by_state: vector[WordSet]
    pool: vector[WordSet]
    end_word: cython.int
    index_by_word: IndexMap
    offset_by_hash: IndexMap  # into `pool`

    def __cinit__(self) -> None:
        self.offset_by_hash = IndexMap()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def store_set(
        self, intervals: cython.pointer[vector[WordSet]], words: cython.pointer[WordSet]
    ) -> cython.int:
        """Sets `words` to the sorted, disjoint `intervals`. Equal sets share their storage in `pool`."""
        count: cython.size_t = intervals[0].size()
        if count == 0:
            words[0] = WordSet(begin=0, end=0)
        elif count == 1 or self.pool.size() > MAX_POOLED:
            words[0] = WordSet(begin=intervals[0][0].begin, end=intervals[0].back().end)
        else:
            key: uint64_t = 0
            for interval in intervals[0]:
                key = mix_hash(key, pack_pair(interval.begin, interval.end))
            offset = self.offset_by_hash.setdefault(key, self.pool.size())
            size: cython.size_t = count * cython.sizeof(WordSet)
            if offset + count > self.pool.size() or memcmp(
                self.pool.data() + offset, intervals[0].data(), size
            ):
                offset = self.pool.size()
                self.pool.insert(self.pool.end(), intervals[0].begin(), intervals[0].end())
            words[0] = WordSet(begin=~offset, end=offset + count)
        return 0

    def list_word_indexes(self, words: Iterable[int]) -> dict[int, int]:
        """Returns the index of each of `words` that some state reaches."""
        return {word: self.get_word_index(word) for word in words if self.get_word_index(word) != ABSENT}

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def get_word_index(self, word: cython.int) -> cython.int:
        """Returns ABSENT for a word that no state reaches."""
        return word if self.index_by_word is None else self.index_by_word.get(word)
