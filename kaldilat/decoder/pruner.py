"""The two kinds of pruning: `CutoffRule` selects a frame's active tokens, and `Pruner` prunes the trellis.

A token's extra cost is the cost of its best complete path minus that of the best path. Until the utterance
ends, every token of the newest frame has an extra cost of 0, so nothing is pruned too early.
"""

import cython
from cython.cimports.kaldilat.core.bits import prefetch
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.kaldilat.decoder.records import Frame, Link, extend_cost
from cython.cimports.kaldilat.decoder.trellis import Trellis
from cython.cimports.kaldilat.decoder.tuning import LINKS_AHEAD
from cython.cimports.libc.math import INFINITY, nextafterf
from cython.cimports.libcpp.algorithm import nth_element
from cython.cimports.libcpp.vector import vector

NUM_BINS = cython.declare(cython.int, 512)
# Comparing all pairs of so few tokens is faster than a histogram.
MAX_TOKENS_TO_RANK = cython.declare(cython.int, 48)


@cython.final
@cython.cclass
class CutoffRule:
    """Keeps the tokens within `beam`, but at least `min_active` and at most `max_active` of them.

    With `is_exclusive`, a token whose cost equals the limit is dropped.
    """

    beam: cython.float
    beam_delta: cython.float
    min_active: cython.int
    max_active: cython.int
    is_exclusive: cython.bint
    cutoff: cython.float
    next_beam: cython.float
    bins: vector[cython.int]
    histogram: vector[cython.int]
    bin_costs: vector[cython.float]

    def __init__(
        self,
        beam: cython.float,
        beam_delta: cython.float,
        min_active: cython.int,
        max_active: cython.int,
        is_exclusive: cython.bint = False,
    ) -> None:
        self.is_exclusive = is_exclusive
        self.beam = beam
        self.beam_delta = beam_delta
        self.max_active = max(max_active, 0)
        self.min_active = min(max(min_active, 0), self.max_active)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def apply(self, costs: cython.p_float, count: cython.int, best: cython.float) -> cython.int:
        """Sets `cutoff` for this frame's tokens, and `next_beam` for the next frame."""
        cutoff: cython.float = best + self.beam
        self.cutoff = cutoff
        self.next_beam = self.beam
        num_within: cython.int = 0
        for token in range(count):
            num_within += costs[token] <= cutoff
        if num_within > self.max_active:
            self._cut_at_rank(costs, count, best, self.beam, self.max_active)
        elif count <= self.min_active:
            self.cutoff = self.next_beam = INFINITY
        elif num_within <= self.min_active:
            self._cut_at_rank(costs, count, best, 2 * self.beam, self.min_active)
        if self.is_exclusive and best < self.cutoff < INFINITY:
            self.cutoff = nextafterf(self.cutoff, -INFINITY)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _cut_at_rank(
        self,
        costs: cython.p_float,
        count: cython.int,
        best: cython.float,
        span: cython.float,
        rank: cython.int,
    ) -> cython.int:
        """Sets `cutoff` to the cost at `rank`."""
        if count <= MAX_TOKENS_TO_RANK:
            self.cutoff = _select_by_counting(costs, count, rank)
        else:
            self.cutoff = self._select_in_histogram(costs, count, best, span, rank)
        self.next_beam = self.cutoff - best + self.beam_delta
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _select_in_histogram(
        self,
        costs: cython.p_float,
        count: cython.int,
        best: cython.float,
        span: cython.float,
        rank: cython.int,
    ) -> cython.float:
        """Returns the cost at `rank`. A histogram over `span` leaves only one bin to sort."""
        last_bin: cython.float = NUM_BINS
        bins_per_cost: cython.float = last_bin / min(max(span, 0.001), 1000)
        self.histogram.assign(cython.cast(cython.size_t, NUM_BINS + 1), 0)
        self.bins.resize(count)
        bins = self.bins.data()
        for token in range(count):
            position: cython.float = (costs[token] - best) * bins_per_cost
            bins[token] = cython.cast(cython.int, position if position < last_bin else last_bin)
        for token in range(count):
            self.histogram[bins[token]] += 1
        rank_bin: cython.int = 0
        while rank >= self.histogram[rank_bin]:
            rank -= self.histogram[rank_bin]
            rank_bin += 1
        self.bin_costs.clear()
        for token in range(count):
            if bins[token] == rank_bin:
                self.bin_costs.push_back(costs[token])
        nth_element(self.bin_costs.begin(), self.bin_costs.begin() + rank, self.bin_costs.end())
        return self.bin_costs[rank]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _select_by_counting(costs: cython.p_float, count: cython.int, rank: cython.int) -> cython.float:
    """Returns the cost at `rank`, which is the highest cost that has at most `rank` lower ones."""
    selected: cython.float = -INFINITY
    for token in range(count):
        cost = costs[token]
        num_lower: cython.int = 0
        for other in range(count):
            num_lower += costs[other] < cost
        candidate: cython.float = cost if num_lower <= rank else -INFINITY
        selected = max(selected, candidate)
    return selected


@cython.final
@cython.cclass
class Survivors:
    """A frame's surviving tokens in their new order. The other two arrays are indexed by old index."""

    tokens: vector[cython.int]
    new_indices: vector[cython.int]
    extra_costs: vector[cython.float]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def reset(self, num_tokens: cython.size_t, keep_all: cython.bint) -> cython.int:
        """Clears the set. `keep_all` preserves all indices, for a frame that others still refer to."""
        for token in self.tokens:
            self.new_indices[token] = ABSENT
            self.extra_costs[token] = INFINITY
        self.tokens.clear()
        if self.new_indices.size() < num_tokens:
            self.new_indices.resize(num_tokens, ABSENT)
            self.extra_costs.resize(num_tokens, INFINITY)
        for token in range(cython.cast(cython.int, num_tokens) if keep_all else 0):
            self.relax(token, INFINITY)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def relax(self, token: cython.int, extra_cost: cython.float) -> cython.int:
        if self.new_indices[token] == ABSENT:
            self.new_indices[token] = self.tokens.size()
            self.tokens.push_back(token)
        self.extra_costs[token] = min(self.extra_costs[token], extra_cost)
        return 0


@cython.final
@cython.cclass
class Pruner:
    """Removes the tokens and links on no path within the lattice beam, in one backward sweep."""

    trellis: Trellis
    beam: cython.float
    later: Survivors
    earlier: Survivors
    frames: vector[Frame]
    costs: vector[cython.float]
    links: vector[Link]

    def __init__(self, trellis: Trellis, beam: cython.float) -> None:
        self.trellis = trellis
        self.set_beam(beam)
        self.later = Survivors()
        self.earlier = Survivors()

    def set_beam(self, beam: cython.float) -> None:
        self.beam = min(beam, 1e30)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def prune(self, first_frame: cython.size_t, extra_costs: cython.p_float) -> cython.int:
        """Prunes from the newest frame, with its `extra_costs`, to `first_frame`. Both keep their indices."""
        last: cython.size_t = self.trellis.frames.size() - 1
        num_tokens: cython.int = self.trellis.costs.size() - self.trellis.frames[last].first_token
        self.later.reset(num_tokens, keep_all=True)
        for token in range(num_tokens):
            self.later.extra_costs[token] = extra_costs[token]
        for step in range(last - first_frame + 1):
            if step % 2 == 0:
                self._prune_frame(last - step, first_frame, self.later, self.earlier)
            else:
                self._prune_frame(last - step, first_frame, self.earlier, self.later)
        return self._write_back(first_frame)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _prune_frame(
        self, frame: cython.size_t, first_frame: cython.size_t, current: Survivors, previous: Survivors
    ) -> cython.int:
        kept = self.trellis.frames[frame]
        self._relax_epsilons(frame, current)
        first_token = kept.first_token
        kept.first_token = self.costs.size()
        for token in current.tokens:
            self.costs.push_back(self.trellis.costs[first_token + token])
        kept.first_link = self.links.size()
        if frame > first_frame:
            previous.reset(first_token - self.trellis.frames[frame - 1].first_token, frame - 1 == first_frame)
            self._keep_links(frame, emitting=True, dests=current, sources=previous)
        kept.first_epsilon = self.links.size()
        self._keep_links(frame, emitting=False, dests=current, sources=current)
        self.frames.push_back(kept)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _relax_epsilons(self, frame: cython.size_t, current: Survivors) -> cython.int:
        """Iterates to a fixed point. Epsilon links are nearly in topological order, so few passes run."""
        links = self.trellis.links.data()
        costs = self.trellis.costs.data() + self.trellis.frames[frame].first_token
        extra_costs = current.extra_costs.data()
        first: cython.Py_ssize_t = self.trellis.frames[frame].first_epsilon
        end: cython.Py_ssize_t = self.trellis.get_link_end(frame)
        beam = self.beam
        changed: cython.bint = True
        while changed:
            changed = False
            for index in range(end - 1, first - 1, -1):
                link = links + index
                if extra_costs[link[0].dest] <= beam:
                    link_cost: cython.float = _compute_excess(link, costs, costs, 0)
                    extra_cost: cython.float = extra_costs[link[0].dest] + link_cost
                    if extra_cost <= beam and extra_cost < extra_costs[link[0].source]:
                        current.relax(link[0].source, extra_cost)
                        changed = True
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _keep_links(
        self, frame: cython.size_t, emitting: cython.bint, dests: Survivors, sources: Survivors
    ) -> cython.int:
        bounds = self.trellis.frames[frame]
        first: cython.size_t = bounds.first_link if emitting else bounds.first_epsilon
        end: cython.size_t = bounds.first_epsilon if emitting else self.trellis.get_link_end(frame)
        links = self.trellis.links.data()
        dest_costs = self.trellis.costs.data() + bounds.first_token
        source_costs = self.trellis.costs.data() + self.trellis.frames[frame - emitting].first_token
        offset: cython.float = bounds.offset if emitting else 0
        extra_costs = dests.extra_costs.data()
        beam = self.beam
        for index in range(first, end):
            link = links + index
            prefetch(link + LINKS_AHEAD)
            if extra_costs[link[0].dest] <= beam:
                link_cost: cython.float = _compute_excess(link, source_costs, dest_costs, offset)
                extra_cost: cython.float = extra_costs[link[0].dest] + link_cost
                if extra_cost <= beam:
                    sources.relax(link[0].source, extra_cost)
                    kept = link[0]
                    kept.source = sources.new_indices[kept.source]
                    kept.dest = dests.new_indices[kept.dest]
                    self.links.push_back(kept)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _write_back(self, first_frame: cython.size_t) -> cython.int:
        costs = cython.address(self.trellis.costs)
        links = cython.address(self.trellis.links)
        costs[0].resize(self.trellis.frames[first_frame].first_token)
        links[0].resize(self.trellis.frames[first_frame].first_epsilon)
        for frame in range(first_frame, self.trellis.frames.size()):
            kept = self.frames.back()
            self.frames.pop_back()
            bounds = self.trellis.frames.data() + frame
            bounds[0].first_token = costs[0].size()
            if frame > first_frame:
                bounds[0].first_link = links[0].size()
            bounds[0].first_epsilon = links[0].size() + kept.first_epsilon - kept.first_link
            costs[0].insert(costs[0].end(), self.costs.begin() + kept.first_token, self.costs.end())
            links[0].insert(links[0].end(), self.links.begin() + kept.first_link, self.links.end())
            self.costs.resize(kept.first_token)
            self.links.resize(kept.first_link)
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _compute_excess(
    link: cython.pointer[Link], source_costs: cython.p_float, dest_costs: cython.p_float, offset: cython.float
) -> cython.float:
    """Returns the cost of reaching the destination through `link`, minus the destination's best cost."""
    cost = extend_cost(source_costs[link[0].source], offset - link[0].log_like, link[0].graph)
    excess: cython.float = cost - dest_costs[link[0].dest]
    return max(excess, 0)
