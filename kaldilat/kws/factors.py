"""Builds the factor transducer of a word-aligned lattice, where a factor is any contiguous word sequence.

Arcs of one word that overlap in time form a cluster, and a hit is a sequence of clusters. Determinizing over
clusters, from every state at once, sums each hit's posterior and takes its earliest start and latest end.
"""

import cython
from cython.cimports.kaldilat.algorithms.probabilities.forward_backward import ForwardBackward
from cython.cimports.kaldilat.core.arc import EPSILON, get_total_cost
from cython.cimports.kaldilat.core.bits import pack_pair, unpack_high, unpack_low
from cython.cimports.kaldilat.core.containers import Heap
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.kaldilat.core.log_math import log_add
from cython.cimports.kaldilat.core.times import StateTimes
from cython.cimports.kaldilat.kws.index import Index
from cython.cimports.kaldilat.kws.subsets import Subsets
from cython.cimports.kaldilat.kws.weight import EXIT, IndexArc, Member, Weight
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libcpp.algorithm import sort
from cython.cimports.libcpp.vector import vector

from kaldilat.core.convert import to_compact
from kaldilat.core.errors import KaldilatError
from kaldilat.core.topology import top_sort, trim

Span = cython.struct(word=cython.int, start=cython.int, end=cython.int, arc=cython.int)
# The total log probability of a set of paths, and the earliest of their start frames.
Mass = cython.struct(log_probability=cython.double, start=cython.int)
ZERO_MASS = cython.declare(Mass, Mass(log_probability=-INFINITY, start=INT_MAX))

# The kinds of arc that touch a state.
WORD_IN = cython.declare(cython.char, 1)
WORD_OUT = cython.declare(cython.char, 2)
SILENCE = cython.declare(cython.char, 4)


def build_factor_index(lattice: Lattice, utterance: cython.int, max_silence_frames: cython.int = 50) -> Index:
    """Returns the unoptimized index of `lattice`, which must be scaled and acyclic.

    No hit starts or ends with an epsilon arc, or crosses one that is longer than `max_silence_frames`.
    """
    if utterance < 1:
        raise KaldilatError(f"its number is {utterance}, expected an utterance number of at least 1")
    lattice = top_sort(trim(to_compact(lattice)))
    if lattice.num_states == 0:
        return Index()
    merger = _FactorMerger(lattice, utterance, max_silence_frames)
    with cython.nogil:
        merger.run()
    merger.index.finalize(0 if merger.index.arcs.size() else -1)
    return merger.index


@cython.final
@cython.cclass
class _Clusters:
    """Assigns an id to each (cluster, destination) pair, in order of word, cluster and destination."""

    spans: vector[Span]
    heads: vector[Span]
    targets: vector[int64_t]
    target_of_arc: vector[cython.int]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_clusters(self, lattice: Lattice, times: cython.p_int) -> cython.int:
        for state in range(lattice.num_states):
            for position in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                arc = lattice.arcs[position]
                if arc.word != EPSILON:
                    span = Span(word=arc.word, start=times[state], end=times[arc.dest], arc=position)
                    self.spans.push_back(span)
        sort(self.spans.begin(), self.spans.end(), _compare_spans)
        for span in self.spans:
            if (
                self.heads.empty()
                or self.heads.back().word != span.word
                or self.heads.back().end <= span.start
            ):
                self.heads.push_back(span)
        return self.assign_targets(lattice)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def assign_targets(self, lattice: Lattice) -> cython.int:
        keys = vector[int64_t]()
        first_of_word: cython.int = 0
        latest: cython.int = 0
        num_heads: cython.int = self.heads.size()
        for span in self.spans:
            if latest + 1 < num_heads and self.heads[latest + 1].arc == span.arc:
                latest += 1
                if self.heads[first_of_word].word != span.word:
                    first_of_word = latest
            keys.push_back(pack_pair(self.find_best_head(span, latest, first_of_word), span.arc))
        sort(keys.begin(), keys.end())
        self.target_of_arc.resize(lattice.num_arcs)
        first: cython.size_t = 0
        while first < keys.size():
            first = self.assign_cluster_targets(lattice, cython.address(keys), first)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def assign_cluster_targets(
        self, lattice: Lattice, keys: cython.pointer[vector[int64_t]], first: cython.int
    ) -> cython.int:
        """Assigns targets to the arcs of the cluster at `keys[first]`, and returns the index after them."""
        cluster = unpack_high(keys[0][first])
        end = first
        while end < cython.cast(cython.int, keys[0].size()) and unpack_high(keys[0][end]) == cluster:
            keys[0][end] = pack_pair(lattice.arcs[unpack_low(keys[0][end])].dest, unpack_low(keys[0][end]))
            end += 1
        sort(keys[0].begin() + first, keys[0].begin() + end)
        for position in range(first, end):
            target = pack_pair(cluster, unpack_high(keys[0][position]))
            if self.targets.empty() or self.targets.back() != target:
                self.targets.push_back(target)
            self.target_of_arc[unpack_low(keys[0][position])] = self.targets.size() - 1
        return end

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find_best_head(self, span: Span, earliest: cython.int, best: cython.int) -> cython.int:
        """Returns the head from `earliest` on that `span` overlaps most, or `best` if `span` is empty."""
        max_overlap: cython.int = 0
        for cluster in range(earliest, cython.cast(cython.int, self.heads.size())):
            head = self.heads[cluster]
            if head.word != span.word or head.start >= span.end:
                break
            overlap: cython.int = min(head.end, span.end) - max(head.start, span.start)
            if overlap > max_overlap:
                max_overlap, best = overlap, cluster
        return best


@cython.final
@cython.cclass
class _FactorMerger:
    """Determinizes factors. State 0 is the empty factor; any other is the subset where a factor can end."""

    lattice: Lattice
    utterance: cython.int
    max_silence_frames: cython.int
    state_times: StateTimes
    sums: ForwardBackward
    clusters: _Clusters
    subsets: Subsets
    index: Index
    state_masses: vector[Mass]
    pending_states: Heap
    target_masses: vector[Mass]
    reached_targets: vector[cython.int]

    def __init__(self, lattice: Lattice, utterance: cython.int, max_silence_frames: cython.int) -> None:
        self.lattice = lattice
        self.utterance = utterance
        self.max_silence_frames = max_silence_frames
        self.state_times = StateTimes(lattice)
        self.sums = ForwardBackward(lattice)
        self.clusters = _Clusters()
        self.subsets = Subsets(lattice.num_states)
        self.index = Index()
        self.pending_states = Heap()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self) -> cython.int:
        self.clusters.find_clusters(self.lattice, self.state_times.times.data())
        self.state_masses.resize(self.lattice.num_states, ZERO_MASS)
        self.target_masses.resize(self.clusters.targets.size(), ZERO_MASS)
        self.subsets.end_subset()
        for state in range(self.lattice.num_states):
            self.follow_arcs(state, self.get_posterior(state), within_factor=False)
        self.add_word_arcs()
        self.add_empty_factor()
        subset: cython.int = self.index.end_state() + 1
        while subset < self.subsets.count:
            self.expand(subset)
            subset += 1
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def get_posterior(self, state: cython.int) -> Mass:
        log_posterior: cython.double = self.sums.alphas[state] + self.sums.betas[state] - self.sums.total
        return Mass(log_probability=log_posterior, start=self.state_times.times[state])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def expand(self, subset: cython.int) -> cython.int:
        end: cython.int = 0
        for position in range(self.subsets.first_member[subset], self.subsets.first_member[subset + 1]):
            member = self.subsets.members[position]
            end = max(end, self.state_times.times[member.state])
            start = cython.cast(cython.int, member.weight.start)
            self.add_mass(member.state, Mass(log_probability=-member.weight.cost, start=start))
        while not self.pending_states.entries.empty():
            state = self.pending_states.pop().item
            mass = self.state_masses[state]
            self.state_masses[state] = ZERO_MASS
            self.follow_arcs(state, mass, within_factor=True)
        self.add_word_arcs()
        self.add_exit(subset, Weight(cost=0, start=0, end=end))
        return self.index.end_state()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_mass(self, state: cython.int, mass: Mass) -> cython.int:
        if self.state_masses[state].log_probability == -INFINITY:
            self.pending_states.push(0, state)
        self.state_masses[state] = _add_masses(self.state_masses[state], mass)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def follow_arcs(self, state: cython.int, mass: Mass, within_factor: cython.bint) -> cython.int:
        log_prefix: cython.double = mass.log_probability - self.sums.betas[state]
        for position in range(self.lattice.first_arc[state], self.lattice.first_arc[state + 1]):
            arc = self.lattice.arcs[position]
            mass.log_probability = log_prefix + (self.sums.betas[arc.dest] - get_total_cost(arc))
            if arc.word != EPSILON:
                target = self.clusters.target_of_arc[position]
                if self.target_masses[target].log_probability == -INFINITY:
                    self.reached_targets.push_back(target)
                self.target_masses[target] = _add_masses(self.target_masses[target], mass)
            elif within_factor and arc.num_ids <= self.max_silence_frames:
                self.add_mass(arc.dest, mass)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_word_arcs(self) -> cython.int:
        """Adds an arc for each cluster that was reached."""
        sort(self.reached_targets.begin(), self.reached_targets.end())
        first: cython.size_t = 0
        while first < self.reached_targets.size():
            cluster = unpack_high(self.clusters.targets[self.reached_targets[first]])
            total = ZERO_MASS
            end = first
            while end < self.reached_targets.size():
                target = self.reached_targets[end]
                if unpack_high(self.clusters.targets[target]) != cluster:
                    break
                total = _add_masses(total, self.target_masses[target])
                end += 1
            for position in range(first, end):
                target = self.reached_targets[position]
                mass = self.target_masses[target]
                self.target_masses[target] = ZERO_MASS
                cost: cython.double = total.log_probability - mass.log_probability
                residual = Weight(cost=cost, start=mass.start - total.start, end=0)
                state = unpack_low(self.clusters.targets[target])
                self.subsets.members.push_back(Member(state=state, weight=residual))
            weight = Weight(cost=-total.log_probability, start=total.start, end=0)
            word, dest = self.clusters.heads[cluster].word, self.subsets.find_or_add()
            self.index.arcs.push_back(IndexArc(word=word, utterance=0, weight=weight, dest=dest))
            first = end
        self.reached_targets.clear()
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_empty_factor(self) -> cython.int:
        """Adds the empty term's single hit, as Kaldi does: over the states that have only word arcs."""
        kinds = vector[cython.char]()
        kinds.resize(self.lattice.num_states)
        total = ZERO_MASS
        end: cython.int = 0
        for state in range(self.lattice.num_states):
            for position in range(self.lattice.first_arc[state], self.lattice.first_arc[state + 1]):
                arc = self.lattice.arcs[position]
                kinds[state] |= SILENCE if arc.word == EPSILON else WORD_OUT
                kinds[arc.dest] |= SILENCE if arc.word == EPSILON else WORD_IN
            if kinds[state] == WORD_IN | WORD_OUT:
                total = _add_masses(total, self.get_posterior(state))
                end = max(end, self.state_times.times[state])
        if total.log_probability != -INFINITY:
            self.add_exit(0, Weight(cost=-total.log_probability, start=total.start, end=end))
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_exit(self, hit: cython.int, weight: Weight) -> cython.int:
        self.index.arcs.push_back(IndexArc(word=hit, utterance=self.utterance, weight=weight, dest=EXIT))
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _add_masses(first: Mass, second: Mass) -> Mass:
    log_sum = log_add(first.log_probability, second.log_probability)
    return Mass(log_probability=log_sum, start=min(first.start, second.start))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _compare_spans(first: Span, second: Span) -> cython.bint:
    if first.word != second.word:
        return first.word < second.word
    return pack_pair(first.start, first.end) < pack_pair(second.start, second.end)
