"""Plans the chunks of a stream, as in Kaldi's looped computation.

A chunk computes the frames of each node that its outputs need and that no earlier chunk computed. After a few
chunks these are the same for each chunk, shifted in time, so a stream of any length needs only a few plans.
"""

import math

import numpy as np

from kaldilat.core.errors import KaldilatError
from kaldilat.nnet3.chunking import StreamChunking
from kaldilat.nnet3.demand import Demand
from kaldilat.nnet3.descriptors import Positions
from kaldilat.nnet3.network import Network
from kaldilat.nnet3.nodes import FEATURES, IVECTOR
from kaldilat.nnet3.plan import Plan

# The limit on the chunks that are simulated before their computation repeats.
MAX_INITIAL_CHUNKS = 256

# By node: the positions that a chunk takes from earlier chunks.
type History = dict[str, Positions]


class Schedule:
    """The thread-safe plans of a stream. The last of `plans` serves for all later chunks.

    `chunks_per_block` of Kaldi's chunks are merged into one, which takes an i-vector for each of them.
    That changes no output unless `reads_optional_future`, when the network would use later frames if given.
    """

    def __init__(self, network: Network, chunking: StreamChunking, chunks_per_block: int = 1) -> None:
        if network.reads_fixed_time:
            raise KaldilatError(
                "the network cannot be streamed: a ReplaceIndex reads a node other than the i-vector at a "
                "fixed time of each chunk"
            )
        self.network = network
        self.stride = chunking.frame_subsampling_factor
        self.ivector_period = chunking.compute_chunk_size(network.modulus) * self.stride
        self.num_frames = self.ivector_period * chunks_per_block
        self.num_outputs = self.num_frames // self.stride
        self._left_context = network.left_context + chunking.extra_left_context_initial
        self.reads_optional_future = False
        count = -(-network.max_offset // self.num_frames) + 2
        while count <= MAX_INITIAL_CHUNKS:
            if plans := self._build_plans(count):
                self.plans = plans
                return
            count *= 2
        raise KaldilatError(
            f"the network cannot be streamed in chunks of {self.num_frames} frames: its computation does not "
            f"repeat within {MAX_INITIAL_CHUNKS} chunks"
        )

    def get_plan(self, chunk_index: int) -> Plan:
        return self.plans[min(chunk_index, len(self.plans) - 1)]

    def get_input_times(self, chunk_index: int) -> range:
        """Returns the frames that a chunk adds to the input. Those outside the stream are padding."""
        end = (chunk_index + 1) * self.num_frames + self.network.right_context
        return range(end - self.num_frames if chunk_index else -self._left_context, end)

    def count_unused_frames(self, num_outputs: int) -> int:
        """Returns how many last frames of each node a final chunk with only `num_outputs` can omit."""
        num_frames = (self.num_outputs - num_outputs) * self.stride
        if self.reads_optional_future or self.network.has_fallback:
            return 0
        return num_frames - num_frames % math.lcm(self.stride, self.network.modulus)

    def find_ivector_frames(self, chunk_index: int) -> Positions:
        """Returns, for each new i-vector of a chunk, the end of the input when Kaldi supplies it."""
        plan, period, right = self.get_plan(chunk_index), self.ivector_period, self.network.right_context
        times = (
            plan.positions.get(IVECTOR, np.empty(0, np.intp)) - plan.origin + chunk_index * self.num_frames
        )
        frames: Positions = (np.maximum((times - right) // period, 0) + 1) * period + right
        return frames

    def _build_plans(self, count: int) -> list[Plan]:
        """Returns the plans, or none if the computation does not repeat within `count` chunks."""
        origin, demands = self._simulate_chunks(count)
        shift = self.num_frames
        while len(demands) > 1 and _is_shifted(demands[-2], demands[-1], shift):
            demands.pop()
        if len(demands) == count or (history := _find_steady_history(demands[-1], shift)) is None:
            return []
        plans = []
        next_history = {name: positions + shift for name, positions in history.items()}
        for index, demand in reversed(list(enumerate(demands))):
            history = _find_history(demand, next_history)
            plans.append(Plan(self.network, demand, origin + index * shift, history, next_history))
            next_history = history
        return [] if any(map(len, history.values())) else plans[::-1]

    def _simulate_chunks(self, count: int) -> tuple[int, list[Demand]]:
        """Returns the position of time 0, and the demands of the first `count` chunks."""
        network, period = self.network, self.ivector_period
        start, end = -self._left_context, self.get_input_times(count - 1).stop
        first_ivector = (start - network.max_offset) // period * period
        ivectors = range(first_ivector, end + network.max_offset, period)
        timeline = network.make_timeline([range(start, end)], ivectors)
        timeline.ivector_period = period
        computed = {name: np.zeros(timeline.size, np.bool_) for name in (*network.nodes, *network.inputs)}
        all_frames, demands = timeline.defined[FEATURES], []
        for index in range(count):
            end = self.get_input_times(index).stop
            outputs = range(index * self.num_frames, (index + 1) * self.num_frames, self.stride)
            timeline.defined[FEATURES] = timeline.make_mask([range(start, end)])
            demand = Demand(network, timeline, timeline.make_mask([outputs]), computed)
            if network.depends_on_chunk and not self.reads_optional_future:
                timeline.defined[FEATURES] = all_frames
                unbounded = Demand(network, timeline, timeline.make_mask([outputs]), computed)
                self.reads_optional_future = not _is_shifted(demand, unbounded, 0)
            # An i-vector is supplied with the first frame of its period, even if it is read only later.
            supplied = {FEATURES: range(start, end), IVECTOR: range(start // period * period, end, period)}
            for name in network.inputs & supplied.keys():
                mask = timeline.make_mask([supplied[name]]) | demand.reads[name]
                demand.positions[name] = (mask > computed[name]).nonzero()[0]
            for name, positions in demand.positions.items():
                computed[name][positions] = True
            demands.append(demand)
        return timeline.origin, demands


def _is_shifted(first: Demand, second: Demand, shift: int) -> bool:
    """Returns whether `second` is the computation of `first`, `shift` frames later."""
    return all(
        np.array_equal(positions + shift, second.positions[name])
        for name, positions in first.positions.items()
    ) and all(
        term.used is None or np.array_equal(term.used, np.asarray(other.used))
        for name, terms in first.terms.items()
        for term, other in zip(terms, second.terms[name], strict=True)
    )


def _find_history(demand: Demand, next_history: History) -> History:
    """Returns the positions that `demand` or later chunks read, and that earlier chunks compute."""
    history = {}
    for name, reads in demand.reads.items():
        mask = reads.copy()
        mask[next_history.get(name, [])] = True
        mask[demand.positions[name]] = False
        history[name] = mask.nonzero()[0]
    return history


def _find_steady_history(demand: Demand, shift: int) -> History | None:
    """Returns the history of a chunk that is repeated every `shift` frames, or None if it is unbounded."""
    history = _find_history(demand, {})
    while all(len(positions) == 0 or positions[-1] + shift < demand.size for positions in history.values()):
        previous = history
        history = _find_history(demand, {name: positions + shift for name, positions in previous.items()})
        if all(len(history[name]) == len(previous[name]) for name in history):
            return history
    return None
