"""Runs a network over an utterance, a batch of chunks at a time, so that memory does not grow with it."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from kaldilat.core.builds import import_fastest_build
from kaldilat.core.errors import KaldilatError
from kaldilat.nnet3.chunking import Chunk, Chunking, StreamChunking
from kaldilat.nnet3.descriptors import Positions, Timeline
from kaldilat.nnet3.execute import Values, run_plan
from kaldilat.nnet3.layers import Matrix, replace_product
from kaldilat.nnet3.network import Network
from kaldilat.nnet3.nodes import FEATURES, IVECTOR
from kaldilat.nnet3.plan import Plan, plan_chunks
from kaldilat.nnet3.schedule import Schedule
from kaldilat.nnet3.selection import OutputSelector, Replacements
from kaldilat.nnet3.stream import BlockStream, NetworkStream
from kaldilat.runtime.reporter import warn

# The approximate maximum number of floats that a batch holds at one time.
BATCH_FLOATS = 4 << 20
# Matrix products gain nothing from more rows than this. In a recurrent step, a chunk has only one row.
MAX_BATCH_OUTPUTS = 170
MAX_RECURRENT_CHUNKS = 32
# The outputs computed at a time where the utterance need not be cut into Kaldi's chunks.
STREAM_OUTPUTS = 256
# Such a block is a multiple of this many outputs.
BLOCK_UNIT = 8
# A step takes streams with this many outputs at a time, so that the layers' values stay in the cache.
MAX_STEP_OUTPUTS = 112
# Up to this many rows, a product with packed weights is faster than BLAS.
MAX_PANEL_ROWS = 60
CACHED_PLANS = 16
# Kaldi lets online i-vectors end this many frames early.
IVECTOR_TOLERANCE = 50


class Evaluator:
    """A thread-safe evaluator of `network`, which caches the plans of recent batch shapes."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.selector = OutputSelector(network.nodes)
        self._get_plan = functools.lru_cache(CACHED_PLANS)(functools.partial(plan_chunks, network))
        self._get_schedule = functools.lru_cache(CACHED_PLANS)(self._build_schedule)
        self._get_block_schedule = functools.lru_cache(CACHED_PLANS)(self._build_block_schedule)
        self._get_panel_products = functools.cache(self._pack_weights)
        self._get_batch_size = functools.cache(self._measure_batch_size)

    def create_stream(self, chunking: StreamChunking) -> NetworkStream:
        """Returns a new stream. Only the first call with each `chunking` plans its computation."""
        return NetworkStream(self._get_schedule(chunking))

    def step(self, streams: Sequence[NetworkStream]) -> list[Matrix]:
        """Returns the outputs of the next chunk of each of `streams`, which must be distinct and ready.

        Streams with the same chunking share each matrix product, except that a first chunk has its own plan.
        A stream's outputs do not depend on the other streams, even in their rounding.
        """
        groups: dict[Plan, list[NetworkStream]] = {}
        for stream in streams:
            if not stream.is_ready:
                raise KaldilatError("step() called with a stream that is not ready")
            groups.setdefault(stream.schedule.get_plan(stream.chunk_index), []).append(stream)
        outputs: dict[NetworkStream, Matrix] = {}
        for group in groups.values():
            size = max(MAX_STEP_OUTPUTS // group[0].schedule.num_outputs, 1)
            for batch in itertools.batched(group, size, strict=False):
                ivectors = np.array([[stream.ivector for stream in batch]])
                chunks = _step_batch(batch, ivectors, self._get_panel_products())
                outputs.update(zip(batch, chunks, strict=True))
        return [outputs[stream] for stream in streams]

    def create_block_stream(self, chunking: StreamChunking) -> BlockStream:
        return BlockStream(self._get_block_schedule(chunking))

    def step_block(self, stream: BlockStream) -> Matrix:
        """Returns the outputs of the next block of `stream`, which must be ready."""
        ivectors = stream.get_block_ivectors()[:, None]
        return _step_batch([stream], ivectors, self._select_products(stream.schedule))[0]

    def bind_inputs(
        self,
        features: ArrayLike,
        ivectors: ArrayLike | None,
        ivector_period: int,
        chunking: Chunking | StreamChunking,
    ) -> Callable[[Sequence[int]], Iterator[Matrix]]:
        """Returns a function that yields the output in blocks of rows, with only the given columns.

        An empty sequence means all columns, and any other requires `selector.can_select`. `ivectors` has a
        row per `ivector_period`, or one row.
        """
        frames = np.asarray(features, np.float32)
        vectors = np.empty((1, 0), np.float32) if ivectors is None else np.asarray(ivectors, np.float32)
        if isinstance(chunking, StreamChunking):
            run = functools.partial(self._run_looped, frames, vectors, ivector_period, chunking)
        else:
            run = self._bind_chunks(frames, vectors, ivector_period, chunking)
        return lambda columns: run(
            self.selector.select_outputs(np.array(columns, np.intp)) if columns else {}
        )

    def _bind_chunks(
        self, frames: Matrix, ivectors: Matrix, period: int, chunking: Chunking
    ) -> functools.partial[Iterator[Matrix]]:
        """Evaluates independent chunks, or one stream where that gives the same output."""
        network = self.network
        size, stride = chunking.compute_chunk_size(network.modulus), chunking.frame_subsampling_factor
        chunks = chunking.split(len(frames), size, network.left_context, network.right_context)
        starts = np.arange(len(chunks)) * size * stride
        rows = _find_ivectors(chunks, starts, stride, len(ivectors), period)
        if network.depends_on_chunk or (chunks and rows[0] != rows[-1]):
            return functools.partial(self._run_batches, frames, ivectors[rows], chunks, starts, stride)
        looped = StreamChunking(stride, BLOCK_UNIT * stride)
        return functools.partial(self._run_looped, frames, ivectors[rows[:1]], 0, looped)

    def _run_batches(
        self,
        frames: Matrix,
        ivectors: Matrix,
        chunks: list[Chunk],
        starts: Positions,
        stride: int,
        replacements: Replacements,
    ) -> Iterator[Matrix]:
        limit = self._get_batch_size(chunks[1], stride) if len(chunks) > 2 else 2
        count = -(-len(chunks) // limit)
        for index in range(count):
            batch = slice(len(chunks) * index // count, len(chunks) * (index + 1) // count)
            plan, timeline = self._get_plan(tuple(chunks[batch]), stride)
            inputs = _gather_inputs(plan, timeline, frames, ivectors[batch], starts[batch])
            yield run_plan(plan, inputs, np.empty((1, 0), np.float32), replacements)[0][:, 0]

    def _run_looped(
        self,
        frames: Matrix,
        ivectors: Matrix,
        period: int,
        chunking: StreamChunking,
        replacements: Replacements,
    ) -> Iterator[Matrix]:
        """Yields the output of one stream. `ivectors` has a row per `period` frames, or one row."""
        stream = NetworkStream(self._get_block_schedule(chunking))
        replacements = self._select_products(stream.schedule) | replacements
        while stream.chunk_index * stream.frames_per_chunk < len(frames):
            stream.accept(frames[stream.num_frames : stream.next_chunk_end])
            if stream.num_frames == len(frames):
                stream.finish()
            rows = stream.schedule.find_ivector_frames(stream.chunk_index) // max(period, 1)
            yield from _step_batch([stream], ivectors.take(rows, axis=0, mode="clip")[:, None], replacements)

    def _select_products(self, schedule: Schedule) -> Replacements:
        """Returns the packed products if the blocks of `schedule` are single small chunks."""
        is_small = schedule.reads_optional_future and schedule.num_outputs <= MAX_PANEL_ROWS
        return self._get_panel_products() if is_small else {}

    def _build_schedule(self, chunking: StreamChunking) -> Schedule:
        schedule = Schedule(self.network, chunking)
        if self.network.has_backward_recurrence():
            warn(
                "the network has a backward recurrence, as in a BLSTM, which restarts in each chunk of a "
                "stream; expect more errors than with independent chunks and extra right context"
            )
        return schedule

    def _build_block_schedule(self, chunking: StreamChunking) -> Schedule:
        """Merges chunks into blocks of STREAM_OUTPUTS outputs, or down to a quarter for very wide layers."""
        if self.network.depends_on_chunk and self._get_schedule(chunking).reads_optional_future:
            return self._get_schedule(chunking)
        count = -(-STREAM_OUTPUTS // chunking.compute_chunk_size(self.network.modulus))
        schedule = Schedule(self.network, chunking, count)
        divisor = min(1 + schedule.get_plan(0).count_peak_floats() // BATCH_FLOATS, 4)
        return schedule if divisor == 1 else Schedule(self.network, chunking, -(-count // divisor))

    def _pack_weights(self) -> Replacements:
        module = import_fastest_build("kaldilat.hmm.panel_product")
        return {
            name: (node.dim, layer)
            for name, node in self.network.nodes.items()
            if (layer := replace_product(node.layer, lambda weights: module.PanelProduct(weights.copy())))
        }

    def _measure_batch_size(self, chunk: Chunk, stride: int) -> int:
        size = max(BATCH_FLOATS // self._get_plan((chunk,), stride)[0].count_peak_floats(), 1)
        if self.network.is_recurrent:
            return min(size, MAX_RECURRENT_CHUNKS)
        return min(size, -(-MAX_BATCH_OUTPUTS // chunk.num_outputs))


def _find_ivectors(chunks: list[Chunk], starts: Positions, stride: int, count: int, period: int) -> Positions:
    """Returns, for each of `chunks`, the row of the online i-vector of its middle frame."""
    if period == 0 or not chunks:
        return np.zeros(len(chunks), np.intp)
    middles = starts + [(chunk.num_outputs - 1) * stride // 2 for chunk in chunks]
    if (middles[-1] // period - (count - 1)) * period > IVECTOR_TOLERANCE:
        raise KaldilatError(
            f"its {count} online i-vectors, one for each {period} frames, do not reach frame {middles[-1]}; "
            "are they from other features, or is the i-vector period wrong?"
        )
    return np.minimum(middles // period, count - 1)


def _gather_inputs(
    plan: Plan, timeline: Timeline, frames: Matrix, ivectors: Matrix, starts: Positions
) -> Values:
    """Returns the input nodes' values, padding the utterance by repeating its first and last frames."""
    inputs = {}
    if (positions := plan.positions.get(FEATURES)) is not None:
        frame_indexes = starts[positions // timeline.width] + timeline.get_times(positions)
        inputs[FEATURES] = frames.take(frame_indexes, axis=0, mode="clip")[:, None]
    if (positions := plan.positions.get(IVECTOR)) is not None:
        inputs[IVECTOR] = ivectors[positions // timeline.width, None]
    return inputs


def _step_batch(
    streams: Sequence[NetworkStream], ivectors: Matrix, replacements: Replacements
) -> list[Matrix]:
    """Returns the next chunk of `streams`, which share a plan. `ivectors` is indexed by time and stream."""
    schedule = streams[0].schedule
    plan = schedule.get_plan(streams[0].chunk_index)
    frames = np.array([stream.get_chunk_frames() for stream in streams]).swapaxes(0, 1)
    inputs = {
        name: rows for name, rows in ((FEATURES, frames), (IVECTOR, ivectors)) if name in plan.positions
    }
    history = np.array([stream.history for stream in streams])
    counts = [stream.count_chunk_outputs() for stream in streams]
    outputs, history = run_plan(
        plan, inputs, history, replacements, schedule.count_unused_frames(max(counts))
    )
    for stream, row in zip(streams, history, strict=True):
        stream.end_chunk(row.copy())
    return [np.ascontiguousarray(outputs[:count, index]) for index, count in enumerate(counts)]
