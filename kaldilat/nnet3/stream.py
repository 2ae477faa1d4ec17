"""The state of one stream of frames in a network. `Evaluator.step` advances any number of streams."""

import numpy as np
from numpy.typing import ArrayLike

from kaldilat.core.errors import KaldilatError
from kaldilat.nnet3.layers import Matrix
from kaldilat.nnet3.schedule import Schedule

EMPTY = np.empty((0, 0), np.float32)


class NetworkStream:
    """Buffers input frames, and holds the rows of each layer that later chunks read. It is not thread-safe.

    The outputs do not depend on how the frames are divided among calls of `accept`. A chunk takes the
    i-vector that was set last, so a caller sets the one for `next_chunk_end` before each step.
    """

    __slots__ = ("_first_frame", "_frames", "chunk_index", "history", "is_finished", "ivector", "schedule")

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.chunk_index = 0
        self.is_finished = False
        self.history = EMPTY.ravel()
        self.ivector = np.zeros(schedule.network.ivector_dim, np.float32)
        self._frames = EMPTY
        self._first_frame = 0

    @property
    def num_frames(self) -> int:
        """The number of input frames accepted so far."""
        return self._first_frame + len(self._frames)

    @property
    def frames_per_chunk(self) -> int:
        """The input frames of a chunk, rounded up to the subsampling factor and the network's modulus."""
        return self.schedule.num_frames

    @property
    def next_chunk_end(self) -> int:
        """The number of input frames that the next chunk needs, including its right context."""
        return self.schedule.get_input_times(self.chunk_index).stop

    @property
    def is_ready(self) -> bool:
        """Whether a step can compute a chunk. After `finish`, it is true until the last output."""
        if self.is_finished:
            return self.chunk_index * self.frames_per_chunk < self.num_frames
        return self.next_chunk_end <= self.num_frames

    def accept(self, features: ArrayLike, ivector: ArrayLike | None = None) -> None:
        """Appends a copy of `features`, which may have no rows, and sets `ivector` unless it is None."""
        if ivector is not None:
            self.set_ivector(ivector)
        frames = np.asarray(features, np.float32)
        if len(frames) == 0:
            return
        if self.is_finished:
            raise KaldilatError("accept() called after finish()")
        if frames.shape[1:] != (dim := self.schedule.network.feature_dim,):
            raise KaldilatError(f"features has shape {frames.shape}, expected rows of {dim} columns")
        self._frames = np.concatenate([self._frames, frames]) if len(self._frames) else frames.copy()

    def set_ivector(self, ivector: ArrayLike) -> None:
        """Sets the i-vector of the following chunks, which is zero at first."""
        vector = np.array(ivector, np.float32)
        if vector.shape != self.ivector.shape:
            raise KaldilatError(f"ivector has shape {vector.shape}, expected {self.ivector.shape}")
        self.ivector = vector

    def finish(self) -> None:
        """Ends the input. The last frame is repeated as right context, and the last chunk may be short."""
        self.is_finished = True

    def count_chunk_outputs(self) -> int:
        """Returns the number of outputs of the next chunk, which must be ready."""
        remaining = self.num_frames - self.chunk_index * self.frames_per_chunk
        return min(-(-remaining // self.schedule.stride), self.schedule.num_outputs)

    def get_chunk_frames(self) -> Matrix:
        """Returns the frames that the next chunk adds, padded with the stream's first and last frames."""
        times = self.schedule.get_input_times(self.chunk_index)
        rows = np.arange(times.start - self._first_frame, times.stop - self._first_frame)
        return self._frames.take(rows, axis=0, mode="clip")

    def end_chunk(self, history: Matrix) -> None:
        """Stores the `history` that the chunk left, and drops its frames, except the last for padding."""
        first_frame = min(self.next_chunk_end, self.num_frames - 1)
        self._frames = self._frames[first_frame - self._first_frame :]
        self._first_frame = first_frame
        self.history = history
        self.chunk_index += 1


class BlockStream(NetworkStream):
    """A stream whose outputs are not needed promptly. `Evaluator.step_block` computes many chunks at a time.

    Each chunk keeps its own i-vector, so a caller sets one after each `accept` while `needs_ivector`.
    """

    __slots__ = ("_chunk_ivectors",)

    def __init__(self, schedule: Schedule) -> None:
        super().__init__(schedule)
        self._chunk_ivectors: list[Matrix] = []

    @property
    def needs_ivector(self) -> bool:
        """Whether the input of a chunk is complete that has no i-vector yet."""
        return len(self._chunk_ivectors) < self._count_complete_chunks()

    def set_ivector(self, ivector: ArrayLike) -> None:
        """Sets the i-vector of the complete chunks that have none."""
        super().set_ivector(ivector)
        self._chunk_ivectors += [self.ivector] * (self._count_complete_chunks() - len(self._chunk_ivectors))

    def get_block_ivectors(self) -> Matrix:
        """Returns the i-vectors that the next block adds."""
        schedule, ivectors = self.schedule, self._chunk_ivectors or [self.ivector]
        ends = schedule.find_ivector_frames(self.chunk_index) - schedule.network.right_context
        chunks = np.minimum(ends // schedule.ivector_period, len(ivectors)) - 1
        return np.array([ivectors[chunk] for chunk in chunks], np.float32)

    def _count_complete_chunks(self) -> int:
        if self.is_finished:
            return -(-self.num_frames // self.schedule.ivector_period)
        return (self.num_frames - self.schedule.network.right_context) // self.schedule.ivector_period
