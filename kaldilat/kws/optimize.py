"""Union, determinization and minimization of indexes. None of them changes the search results."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_STATE
from cython.cimports.kaldilat.core.bits import mix_hash, pack_pair, to_bit_pattern, unpack_high, unpack_low
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.kws.index import Index
from cython.cimports.kaldilat.kws.subsets import Subsets
from cython.cimports.kaldilat.kws.weight import (
    EXIT,
    IndexArc,
    Member,
    Weight,
    add_weights,
    is_better,
    make_identity,
    subtract_weights,
)
from cython.cimports.libc.math import INFINITY, floor
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memcmp
from cython.cimports.libcpp.algorithm import sort
from cython.cimports.libcpp.vector import vector

from kaldilat.core import rounding
from kaldilat.core.stdlib import Iterable

# Costs are stored as multiples of the tolerance, as in Kaldi's indexes, so that states can be exactly equal.
STEPS_PER_COST = cython.declare(cython.double, 1 / rounding.DELTA)
MULTIPLE = cython.declare(cython.int, -1)


def union_indexes(indexes: Iterable[Index]) -> Index:
    """Returns the union of `indexes`. With two or more, a new start state has an epsilon arc to each."""
    union = Index()
    starts = vector[cython.int]()
    index: Index
    for index in indexes:
        offset: cython.int = union.first_arc.size() - 1
        if index is None:
            raise TypeError("expected a keyword index, not None")
        if index.num_states:
            starts.push_back(offset + index.start)
        for state in range(index.num_states):
            for position in range(index.first_arc[state], index.first_arc[state + 1]):
                arc = index.arcs[position]
                if arc.dest != EXIT:
                    arc.dest += offset
                union.arcs.push_back(arc)
            union.end_state()
    if starts.size() > 1:
        for start in starts:
            union.arcs.push_back(IndexArc(word=EPSILON, utterance=0, weight=make_identity(), dest=start))
        starts[0] = union.end_state()
    union.finalize(NO_STATE if starts.empty() else starts[0])
    return union


def determinize_words(
    index: Index, max_states: cython.int = -1, across_only: cython.bint = False
) -> tuple[Index, bool]:
    """Determinizes `index` on words, and returns it with whether a positive `max_states` was exceeded.

    Past that limit, arcs are copied unmerged. With `across_only`, so are those that lead to one utterance,
    which keeps a union from finishing a determinization that an earlier limit stopped.
    """
    if index.num_states == 0:
        return index, False
    merger = _WordMerger(index, max_states)
    with cython.nogil:
        if across_only:
            merger.find_utterances()
        merger.run()
    reached_limit = bool(merger.is_full())
    merger.subsets = Subsets(0)
    merger.output.finalize(0)
    return merger.output, reached_limit


def minimize(index: Index) -> Index:
    """Pushes weights towards the start state, quantizes the costs, and merges equivalent states."""
    minimizer = _Minimizer(index)
    with cython.nogil:
        for state in index.order:
            minimizer.add(state)
    minimizer.output.finalize(minimizer.state_ids[index.start] if index.num_states else NO_STATE)
    return minimizer.output


@cython.final
@cython.cclass
class _WordMerger:
    input: Index
    output: Index
    max_states: cython.int
    subsets: Subsets
    utterances: vector[cython.int]  # the utterance that each state leads to, or MULTIPLE
    steps: vector[Member]
    words: vector[int64_t]  # each step's word and position
    group: vector[Member]
    exits: vector[IndexArc]

    def __init__(self, index: Index, max_states: cython.int) -> None:
        self.input = index
        self.output = Index()
        self.max_states = max_states
        self.subsets = Subsets(index.num_states)
        self.utterances.resize(index.num_states, MULTIPLE)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find_utterances(self) -> cython.void:
        for state in self.input.order:
            common: cython.int = 0
            for position in range(self.input.first_arc[state], self.input.first_arc[state + 1]):
                arc = self.input.arcs[position]
                utterance = arc.utterance if arc.dest == EXIT else self.utterances[arc.dest]
                common = utterance if common == 0 or common == utterance else MULTIPLE
            self.utterances[state] = common

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def is_full(self) -> cython.bint:
        return 0 < self.max_states < self.subsets.count

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self) -> cython.int:
        subset: cython.int = self.subsets.find_or_add_singleton(self.input.start)
        while subset < self.subsets.count:
            first = self.subsets.first_member[subset]
            utterance = self.utterances[self.subsets.members[first].state]
            for position in range(first, self.subsets.first_member[subset + 1]):
                member = self.subsets.members[position]
                self.gather_arcs(member)
                if self.utterances[member.state] != utterance:
                    utterance = MULTIPLE
            self.add_word_arcs(utterance == MULTIPLE and not self.is_full())
            self.add_exits()
            subset = self.output.end_state() + 1
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def gather_arcs(self, member: Member) -> cython.int:
        for position in range(self.input.first_arc[member.state], self.input.first_arc[member.state + 1]):
            arc = self.input.arcs[position]
            arc.weight = add_weights(member.weight, arc.weight)
            if arc.dest == EXIT:
                self.exits.push_back(arc)
            else:
                self.words.push_back(pack_pair(arc.word, self.steps.size()))
                self.steps.push_back(Member(state=arc.dest, weight=arc.weight))
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_word_arcs(self, merging: cython.bint) -> cython.int:
        sort(self.words.begin(), self.words.end())
        for position in range(self.words.size()):
            word = unpack_high(self.words[position])
            step = self.steps[unpack_low(self.words[position])]
            if merging and position + 1 < self.words.size() and unpack_high(self.words[position + 1]) == word:
                self.group.push_back(step)
            elif self.group.empty():
                dest = self.subsets.find_or_add_singleton(step.state)
                self.output.arcs.push_back(IndexArc(word=word, utterance=0, weight=step.weight, dest=dest))
            else:
                self.group.push_back(step)
                self.add_group(word)
        self.words.clear()
        self.steps.clear()
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_group(self, word: cython.int) -> cython.int:
        """Adds one arc for `word`. Of the steps to one state only the best is kept, as in Kaldi."""
        sort(self.group.begin(), self.group.end(), _compare_members)
        best = self.group[0].weight
        for step in self.group:
            if is_better(step.weight, best):
                best = step.weight
        previous: cython.int = NO_STATE
        for step in self.group:
            if step.state != previous:
                residual = subtract_weights(step.weight, best)
                self.subsets.members.push_back(Member(state=step.state, weight=residual))
                previous = step.state
        self.group.clear()
        dest = self.subsets.find_or_add()
        self.output.arcs.push_back(IndexArc(word=word, utterance=0, weight=best, dest=dest))
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_exits(self) -> cython.int:
        sort(self.exits.begin(), self.exits.end(), _compare_exits)
        previous: int64_t = -1
        for arc in self.exits:
            if pack_pair(arc.utterance, arc.word) != previous:
                self.output.arcs.push_back(arc)
                previous = pack_pair(arc.utterance, arc.word)
        self.exits.clear()
        return 0


@cython.final
@cython.cclass
class _Minimizer:
    """Visits states in reverse topological order, so that equivalent states have identical arcs."""

    input: Index
    output: Index
    state_ids: vector[cython.int]  # NO_STATE for dead ends
    distances: vector[Weight]
    state_by_hash: IndexMap

    def __init__(self, index: Index) -> None:
        self.input = index
        self.output = Index()
        self.output.arcs.reserve(index.num_arcs)
        self.state_ids.resize(index.num_states, NO_STATE)
        self.distances.resize(index.num_states)
        self.state_by_hash = IndexMap()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add(self, state: cython.int) -> cython.int:
        first = self.output.arcs.size()
        best = Weight(cost=INFINITY, start=0, end=0)
        for position in range(self.input.first_arc[state], self.input.first_arc[state + 1]):
            arc = self.input.arcs[position]
            if arc.dest != EXIT:
                if self.state_ids[arc.dest] == NO_STATE:
                    continue
                arc.weight = add_weights(arc.weight, self.distances[arc.dest])
                arc.dest = self.state_ids[arc.dest]
            if is_better(arc.weight, best):
                best = arc.weight
            self.output.arcs.push_back(arc)
        if self.output.arcs.size() > first:
            self.distances[state] = make_identity() if state == self.input.start else best
            digest = self.normalize_arcs(first, self.distances[state])
            self.state_ids[state] = self.find_or_add_state(first, digest)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def normalize_arcs(self, first: cython.size_t, common: Weight) -> uint64_t:
        """Subtracts `common` from the arcs from `first` on, quantizes their costs, and returns their hash."""
        digest: uint64_t = 0
        for position in range(first, self.output.arcs.size()):
            arc = self.output.arcs[position]
            weight = subtract_weights(arc.weight, common)
            steps: cython.double = floor(weight.cost * STEPS_PER_COST + 0.5)
            weight.cost = steps / STEPS_PER_COST
            self.output.arcs[position].weight = weight
            digest = mix_hash(digest, pack_pair(arc.word, arc.utterance if arc.dest == EXIT else arc.dest))
            digest = mix_hash(digest, to_bit_pattern(steps + 1e5 * weight.start + 1e10 * weight.end))
        return digest

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_or_add_state(self, first: cython.size_t, digest: uint64_t) -> cython.int:
        """Returns the state that has the arcs from `first` on. Hash collisions are left unmerged."""
        new_id: cython.int = self.output.first_arc.size() - 1
        match = self.state_by_hash.setdefault(digest, new_id)
        count: cython.int = self.output.arcs.size() - first
        if match != new_id and self.output.first_arc[match + 1] - self.output.first_arc[match] == count:
            arcs, other = self.output.arcs.data(), self.output.first_arc[match]
            if memcmp(arcs + first, arcs + other, count * cython.sizeof(IndexArc)) == 0:
                self.output.arcs.resize(first)
                return match
        return self.output.end_state()


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _compare_members(first: Member, second: Member) -> cython.bint:
    if first.state != second.state:
        return first.state < second.state
    return is_better(first.weight, second.weight)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _compare_exits(first: IndexArc, second: IndexArc) -> cython.bint:
    key, other_key = pack_pair(first.utterance, first.word), pack_pair(second.utterance, second.word)
    return key < other_key or (key == other_key and is_better(first.weight, second.weight))
