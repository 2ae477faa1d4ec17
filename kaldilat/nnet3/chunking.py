"""Splits an utterance into chunks for a network, with Kaldi's options and defaults."""

import math

from kaldilat.core.stdlib import NamedTuple

# Limits, far above what recipes use, that bound the computation for one chunk.
MAX_CONTEXT = 5000
MAX_SUBSAMPLING = 100
MAX_STREAM_CHUNK = 10_000


class Chunk(NamedTuple):
    """A chunk's shape. Its first output is at time 0, and it sees `left` and `right` frames past its ends."""

    num_outputs: int
    left: int
    right: int


class Chunking(NamedTuple):
    """The first and last chunk take the `initial` and `final` contexts, unless those are negative."""

    frame_subsampling_factor: int = 1
    frames_per_chunk: int = 50
    extra_left_context: int = 0
    extra_right_context: int = 0
    extra_left_context_initial: int = -1
    extra_right_context_final: int = -1

    def count_outputs(self, num_frames: int) -> int:
        return -(-num_frames // self.frame_subsampling_factor)

    def compute_chunk_size(self, modulus: int) -> int:
        """Returns the outputs per chunk, rounding its frames up to the subsampling factor and `modulus`."""
        unit = math.lcm(self.frame_subsampling_factor, modulus)
        return -(-self.frames_per_chunk // unit) * unit // self.frame_subsampling_factor

    def split(self, num_frames: int, size: int, left: int, right: int) -> list[Chunk]:
        """Returns chunks of `size` outputs, for a network with `left` and `right` frames of context."""
        total = self.count_outputs(num_frames)
        chunks = []
        for first in range(0, total, size):
            extra_left, extra_right = self.extra_left_context, self.extra_right_context
            if first == 0 and self.extra_left_context_initial >= 0:
                extra_left = self.extra_left_context_initial
            if first + size >= total and self.extra_right_context_final >= 0:
                extra_right = self.extra_right_context_final
            chunks.append(Chunk(min(size, total - first), left + extra_left, right + extra_right))
        return chunks


class StreamChunking(NamedTuple):
    """The options of Kaldi's looped computation, in which each chunk continues from the previous one."""

    frame_subsampling_factor: int = 1
    frames_per_chunk: int = 24
    extra_left_context_initial: int = 0

    def count_outputs(self, num_frames: int) -> int:
        return Chunking(self.frame_subsampling_factor).count_outputs(num_frames)

    def compute_chunk_size(self, modulus: int) -> int:
        return Chunking(self.frame_subsampling_factor, self.frames_per_chunk).compute_chunk_size(modulus)
