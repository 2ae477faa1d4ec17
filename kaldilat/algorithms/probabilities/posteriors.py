"""The posteriors of arcs, and of transition-ids at each frame. The lattice must be acyclic, and scaled.

Compact arcs are not expanded: all the frames of an arc share its posterior.
"""

import cython
from cython.cimports.kaldilat.core.arc import NO_STATE, Arc, get_total_cost
from cython.cimports.kaldilat.core.arc_posteriors import ArcPosteriors
from cython.cimports.kaldilat.core.bits import pack_pair, unpack_high, unpack_low
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.kaldilat.core.posterior import Posterior
from cython.cimports.kaldilat.core.times import StateTimes
from cython.cimports.libc.math import INFINITY, exp, log
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libcpp.algorithm import sort
from cython.cimports.libcpp.vector import vector

from kaldilat.core.stdlib import NamedTuple
from kaldilat.core.topology import top_sort, trim

# An arc that crosses the current frame, and its transition-ids from that frame on.
ActiveArc = cython.struct(ids=cython.p_int, num_ids=cython.int, weight=cython.float)


class FramePosteriors(NamedTuple):
    posterior: Posterior
    log_likelihood: float
    expected_acoustic_log_likelihood: float


def compute_frame_posteriors(lattice: Lattice) -> FramePosteriors:
    """Returns per-frame posteriors: no frames and a log-likelihood of -inf if there is no complete path."""
    lattice = top_sort(lattice)
    occupancy = _ArcOccupancy(lattice)
    if occupancy.total == -INFINITY:
        return FramePosteriors(Posterior(), occupancy.total, expected_acoustic_log_likelihood=0)
    posterior = sum_by_frame(lattice, StateTimes(lattice), occupancy.arcs.data(), occupancy.finals.data())
    return FramePosteriors(posterior, occupancy.total, -occupancy.acoustic_cost)


def compute_arc_posteriors(lattice: Lattice, minimum: cython.float = 0) -> ArcPosteriors:
    """Returns the arcs on complete paths whose posterior is above `minimum`, in state and arc order."""
    lattice = trim(top_sort(lattice))
    occupancy = _ArcOccupancy(lattice)
    times = StateTimes(lattice)
    result = ArcPosteriors()
    result.lattice = lattice
    with cython.nogil:
        for state in range(lattice.num_states):
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                if occupancy.arcs[index] > minimum:
                    result.arcs.push_back(lattice.arcs[index])
                    result.starts.push_back(times.times[state])
                    result.posteriors.push_back(occupancy.arcs[index])
    return result


@cython.final
@cython.cclass
class _ArcOccupancy:
    """The posteriors of the `arcs` and `finals` of a sorted lattice, and its `total` log-likelihood.

    A backward pass computes each arc's probability given its source state, and a forward pass propagates
    state posteriors through those. This takes a third of the exponentials of forward-backward.
    """

    lattice: Lattice
    fractions: vector[cython.double]  # by arc
    final_fractions: vector[cython.double]
    betas: vector[cython.double]
    arcs: vector[cython.float]
    finals: vector[cython.float]
    total: cython.double
    acoustic_cost: cython.double  # expected over the paths

    def __init__(self, lattice: Lattice) -> None:
        self.lattice = lattice
        self.total = -INFINITY
        with cython.nogil:
            self.fractions.resize(lattice.num_arcs)
            self.final_fractions.resize(lattice.num_states)
            self.betas.resize(lattice.num_states)
            for state in range(lattice.num_states - 1, -1, -1):
                self.betas[state] = self.normalize_state(state)
            if lattice.num_states:
                self.total = self.betas[lattice.start]
                self.run_forward()

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def normalize_state(self, state: cython.int) -> cython.double:
        """Sets the fractions of the arcs of `state`, and returns its backward log-likelihood."""
        first, end = self.lattice.first_arc[state], self.lattice.first_arc[state + 1]
        final_log_prob: cython.double = -get_total_cost(self.lattice.finals[state])
        # Most states of a non-compact lattice lie on a chain.
        if end - first == 1 and final_log_prob == -INFINITY:
            beta = self.betas[self.lattice.arcs[first].dest] - get_total_cost(self.lattice.arcs[first])
            self.fractions[first] = beta != -INFINITY
            return beta
        best: cython.double = final_log_prob
        for index in range(first, end):
            arc = self.lattice.arcs[index]
            self.fractions[index] = self.betas[arc.dest] - get_total_cost(arc)
            best = max(best, self.fractions[index])
        total: cython.double = _compute_ratio(final_log_prob, best)
        self.final_fractions[state] = total
        for index in range(first, end):
            self.fractions[index] = _compute_ratio(self.fractions[index], best)
            total += self.fractions[index]
        if total <= 1:
            return best
        self.final_fractions[state] /= total
        for index in range(first, end):
            self.fractions[index] /= total
        return best + log(total)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run_forward(self) -> cython.int:
        self.arcs.resize(self.lattice.num_arcs)
        self.finals.resize(self.lattice.num_states)
        state_posteriors = vector[cython.double]()
        state_posteriors.resize(self.lattice.num_states)
        state_posteriors[self.lattice.start] = 1
        for state in range(self.lattice.num_states):
            for index in range(self.lattice.first_arc[state], self.lattice.first_arc[state + 1]):
                posterior: cython.double = state_posteriors[state] * self.fractions[index]
                state_posteriors[self.lattice.arcs[index].dest] += posterior
                self.arcs[index] = posterior
                self.acoustic_cost += posterior * self.lattice.arcs[index].acoustic
            if self.final_fractions[state]:
                posterior = state_posteriors[state] * self.final_fractions[state]
                self.finals[state] = posterior
                self.acoustic_cost += posterior * self.lattice.finals[state].acoustic
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _compute_ratio(log_likelihood: cython.double, best: cython.double) -> cython.double:
    if log_likelihood == -INFINITY:
        return 0
    return 1 if log_likelihood == best else exp(log_likelihood - best)


@cython.cfunc
def sum_by_frame(
    lattice: Lattice, times: StateTimes, arc_weights: cython.p_float, final_weights: cython.p_float
) -> Posterior:
    """Sums the weights of arcs by frame and transition-id. Sums of zero are left out."""
    sums = _FrameSums(lattice)
    last_state = vector[cython.int]()
    previous_state = vector[cython.int]()
    with cython.nogil:
        last_state.resize(times.num_frames, NO_STATE)
        previous_state.resize(lattice.num_states)
        for state in range(lattice.num_states):
            if 0 <= times.times[state] < times.num_frames:
                previous_state[state] = last_state[times.times[state]]
                last_state[times.times[state]] = state
        for frame in range(times.num_frames):
            state = last_state[frame]
            while state != NO_STATE:
                for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                    sums.add_arc(lattice.arcs[index], arc_weights[index])
                if final_weights[state]:
                    sums.add_arc(lattice.finals[state], final_weights[state])
                state = previous_state[state]
            sums.write_frame()
    return sums.posterior


@cython.final
@cython.cclass
class _FrameSums:
    ids: cython.p_int
    posterior: Posterior
    active_arcs: vector[ActiveArc]
    slots: IndexMap  # the index in `sums` of each transition-id of the frame
    sums: vector[cython.double]
    entries: vector[int64_t]  # an id and its slot

    def __init__(self, lattice: Lattice) -> None:
        self.ids = lattice.ids
        self.posterior = Posterior()
        self.slots = IndexMap()

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def add_arc(self, arc: Arc, weight: cython.float) -> cython.int:
        if arc.num_ids and weight != 0:
            self.active_arcs.push_back(
                ActiveArc(ids=self.ids + arc.first_id, num_ids=arc.num_ids, weight=weight)
            )
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def write_frame(self) -> cython.int:
        num_active: cython.size_t = 0
        previous_id: cython.int = -1
        slot: cython.size_t = 0
        for index in range(self.active_arcs.size()):
            arc = self.active_arcs[index]
            if arc.ids[0] != previous_id:
                previous_id = arc.ids[0]
                slot = self.slots.setdefault(previous_id, self.sums.size())
                if slot == self.sums.size():
                    self.sums.push_back(0)
                    self.entries.push_back(pack_pair(previous_id, slot))
            self.sums[slot] += arc.weight
            self.active_arcs[num_active] = ActiveArc(
                ids=arc.ids + 1, num_ids=arc.num_ids - 1, weight=arc.weight
            )
            num_active += arc.num_ids > 1
        self.active_arcs.resize(num_active)
        sort(self.entries.begin(), self.entries.end())
        for entry in self.entries:
            weight: cython.float = self.sums[unpack_low(entry)]
            if weight != 0:
                self.posterior.add_entry(unpack_high(entry), weight)
        self.slots.clear()
        self.sums.clear()
        self.entries.clear()
        return self.posterior.end_frame()
