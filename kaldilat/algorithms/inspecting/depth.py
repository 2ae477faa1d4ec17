"""Lattice depth (the number of arcs that cross a frame) and pruning to a limit on it. Acyclic only."""

import cython
from cython.cimports.kaldilat.algorithms.distance import BackwardCosts, ForwardCosts
from cython.cimports.kaldilat.core.arc import get_total_cost
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.kaldilat.core.times import StateTimes
from cython.cimports.libcpp.algorithm import nth_element
from cython.cimports.libcpp.vector import vector

from kaldilat.core.stdlib import NamedTuple
from kaldilat.core.topology import top_sort, trim

# `score` is the log-likelihood of the arc's best path, relative to the best path of the lattice.
CompetingArc = cython.struct(score=cython.float, arc=cython.int)


class Depth(NamedTuple):
    """The frames summed over all arcs, and the utterance's length. Both are 0 without a complete path."""

    num_arc_frames: int
    num_frames: int

    @property
    def mean(self) -> float:
        return self.num_arc_frames / self.num_frames if self.num_frames else float("nan")


def compute_depth(lattice: Lattice) -> Depth:
    times = StateTimes(top_sort(lattice))
    return Depth(times.num_ids if times.num_frames else 0, times.num_frames)


def compute_depth_per_frame(lattice: Lattice) -> list[int]:
    """Returns the number of arcs that cross each frame, including final weights with transition-ids."""
    lattice = top_sort(lattice)
    times = StateTimes(lattice)
    counts = vector[cython.int]()
    with cython.nogil:
        counts.resize(times.num_frames + 1)
        _count_crossings(lattice, times, with_finals=True, counts=counts.data())
    return [counts[frame] for frame in range(times.num_frames)]


def limit_depth(lattice: Lattice, max_arcs: cython.int) -> Lattice:
    """Removes each arc that is not among the best `max_arcs` at one of its frames. Scale first."""
    if max_arcs < 0:
        raise ValueError(f"max_arcs is {max_arcs}, expected at least 0")
    lattice = top_sort(lattice)
    limiter = _DepthLimiter(lattice, max_arcs)
    builder = LatticeBuilder()
    with cython.nogil:
        limiter.collect_arcs()
        limiter.prune_arcs()
        builder.add_states(lattice.num_states)
        for state in range(lattice.num_states):
            builder.set_final(state, lattice.finals[state])
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                if not limiter.is_pruned[index]:
                    builder.add_arc(state, lattice.arcs[index])
    return trim(builder.to_lattice(lattice.start, lattice.compact, lattice))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _count_crossings(
    lattice: Lattice, times: StateTimes, with_finals: cython.bint, counts: cython.p_int
) -> cython.void:
    """Fills `counts` as the prefix sum of arc starts and ends. Dead ends may extend past the last frame."""
    for state in range(lattice.num_states):
        start = times.times[state]
        if not 0 <= start < times.num_frames:
            continue
        for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
            counts[start] += 1
            counts[min(times.times[lattice.arcs[index].dest], times.num_frames)] -= 1
        if with_finals:
            counts[start] += 1
            counts[start + lattice.finals[state].num_ids] -= 1
    for frame in range(times.num_frames):
        counts[frame + 1] += counts[frame]


@cython.final
@cython.cclass
class _DepthLimiter:
    """Lists the arcs at each frame above `max_arcs` in Kaldi's order, so `nth_element` breaks ties alike."""

    lattice: Lattice
    times: StateTimes
    forward: ForwardCosts
    backward: BackwardCosts
    max_arcs: cython.int
    counts: vector[cython.int]
    deep_counts: vector[cython.int]  # the depths of the frames above the limit
    num_deep_before: vector[cython.int]  # the number of such frames before each frame
    next_slot: vector[cython.size_t]
    competing: vector[CompetingArc]
    is_pruned: vector[cython.char]

    def __init__(self, lattice: Lattice, max_arcs: cython.int) -> None:
        self.lattice = lattice
        self.times = StateTimes(lattice)
        self.forward = ForwardCosts(lattice)
        self.backward = BackwardCosts(lattice)
        self.max_arcs = max_arcs
        self.is_pruned.resize(lattice.num_arcs)
        self.counts.resize(self.times.num_frames + 1)
        _count_crossings(lattice, self.times, with_finals=False, counts=self.counts.data())
        # A frame without a state has the same arcs as the previous frame, so it prunes nothing more.
        has_state = vector[cython.char]()
        has_state.resize(self.times.num_frames + 1)
        for time in self.times.times:
            has_state[max(min(time, self.times.num_frames), 0)] = True
        num_competing: cython.size_t = 0
        self.num_deep_before.push_back(0)
        for frame in range(self.times.num_frames):
            if has_state[frame] and self.counts[frame] > max_arcs:
                self.deep_counts.push_back(self.counts[frame])
                self.next_slot.push_back(num_competing)
                num_competing += self.counts[frame]
            self.num_deep_before.push_back(self.deep_counts.size())
        self.competing.resize(num_competing)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def collect_arcs(self) -> cython.void:
        if self.deep_counts.empty():
            return
        best_cost: cython.double = 0.5 * (self.forward.best_cost + self.backward.costs[self.lattice.start])
        for state in range(self.lattice.num_states):
            start = self.times.times[state]
            if not 0 <= start < self.times.num_frames:
                continue
            forward_cost: cython.double = self.forward.costs[state]
            for index in range(self.lattice.first_arc[state], self.lattice.first_arc[state + 1]):
                arc = self.lattice.arcs[index]
                cost: cython.double = forward_cost + self.backward.costs[arc.dest] + get_total_cost(arc)
                entry = CompetingArc(score=best_cost - cost, arc=index)
                end: cython.int = min(self.times.times[arc.dest], self.times.num_frames)
                for frame in range(self.num_deep_before[start], self.num_deep_before[end]):
                    self.competing[self.next_slot[frame]] = entry
                    self.next_slot[frame] += 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def prune_arcs(self) -> cython.void:
        competing = self.competing.data()
        for count in self.deep_counts:
            nth_element(competing, competing + count - self.max_arcs, competing + count, _is_worse)
            for index in range(count - self.max_arcs):
                self.is_pruned[competing[index].arc] = True
            competing += count


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_worse(first: CompetingArc, second: CompetingArc) -> cython.bint:
    return first.score < second.score
