"""Converts blocks of frames by channels to one channel at a model's sample rate."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import soxr
from numpy.typing import NDArray

from kaldilat.core.errors import FormatError
from kaldilat.formats.segments import format_channel

type Samples = NDArray[np.float32]

BLOCK_FRAMES = 1 << 16
MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 1000, 768_000
# Lossy codecs and mixing overshoot full scale a little. Far beyond it, floats hold the values of integers.
MAX_AMPLITUDE = 16
MAX_CHANNELS = 32


def split_into_blocks(samples: NDArray[Any]) -> Iterator[Samples]:
    """Yields `samples` as float blocks of frames by channels. Integers span their type's range, as in WAV."""
    frames = samples.reshape(len(samples), -1) if len(samples) else samples
    half_range = 2.0 ** (8 * samples.itemsize - 1) if samples.dtype.kind in "iu" else 1
    for first in range(0, len(frames), BLOCK_FRAMES):
        with np.errstate(over="ignore"):
            block = (frames[first : first + BLOCK_FRAMES] / half_range).astype(np.float32)
        yield block - 1 if samples.dtype.kind == "u" else block


def convert_blocks(
    blocks: Iterable[Samples], from_rate: float, to_rate: int, channel: int | None
) -> Iterator[Samples]:
    """Yields one `channel` of `blocks`, or the mean of all if that is None, resampled to `to_rate`."""
    resampler = Resampler(from_rate, to_rate)
    for block in blocks:
        yield resampler.accept(convert_to_mono(block, channel))
    if from_rate != to_rate:
        yield resampler.finish()


def convert_to_mono(block: Samples, channel: int | None) -> Samples:
    """Validates a non-empty `block`, and returns one `channel`, or the mean of all if that is None."""
    if not (peak := np.abs(block).max()) <= MAX_AMPLITUDE:
        hint = "; divide 16-bit values by 32768" if np.isfinite(peak) else ""
        raise FormatError(f"a sample reaches {peak:g}, expected floats from -1 to 1{hint}")
    return _mix_down(block) if channel is None else _select_channel(block, channel)


def convert_chunk_to_mono(chunk: Samples, channel: int | None) -> Samples:
    """Like `convert_to_mono`, but never inverts a channel, since that would depend on the chunk's size."""
    return convert_to_mono(chunk.mean(axis=1, keepdims=True) if channel is None else chunk, channel or 0)


def convert_pcm(data: bytes) -> Samples:
    """Returns the whole 16-bit little-endian samples of `data`."""
    return np.frombuffer(data, "<i2", len(data) // 2).astype(np.float32) / np.float32(32768)


class Resampler:
    """Resamples one channel in chunks. The concatenated output does not depend on their sizes."""

    def __init__(self, from_rate: float, to_rate: int) -> None:
        check_sample_rate(from_rate)
        self._stream = None if from_rate == to_rate else soxr.ResampleStream(from_rate, to_rate, 1)

    def accept(self, samples: Samples) -> Samples:
        return self._stream.resample_chunk(samples) if self._stream else samples

    def finish(self) -> Samples:
        """Returns the remaining output, and ends the stream."""
        empty = np.empty(0, np.float32)
        return self._stream.resample_chunk(empty, last=True) if self._stream else empty


def check_sample_array(samples: NDArray[Any]) -> None:
    """Raises `TypeError` or `ValueError` unless `samples` are numbers by frame, or by frame and channel."""
    if samples.dtype.kind not in "fiu" or (samples.dtype.kind != "f" and samples.itemsize > 4):
        raise TypeError(
            f"samples should be floats within -1 and 1, or int16, int32 or uint8, not {samples.dtype}"
        )
    if not (samples.ndim == 1 or (samples.ndim == 2 and 0 < samples.shape[1] <= MAX_CHANNELS)):
        raise ValueError(f"samples should be frames, or frames by channels, not the shape {samples.shape}")


def check_sample_rate(sample_rate: float) -> None:
    """Raises a FormatError if `sample_rate` is outside the supported range."""
    if not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE:
        raise FormatError(
            f"the sample rate is {sample_rate:g} Hz, expected {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE}"
        )


def _select_channel(block: Samples, channel: int) -> Samples:
    if channel >= (num_channels := block.shape[1]):
        raise FormatError(
            f"it has no channel {channel} ({format_channel(channel)}); "
            f"the last is {num_channels - 1} ({format_channel(num_channels - 1)})"
        )
    return np.ascontiguousarray(block[:, channel])


def _mix_down(block: Samples) -> Samples:
    """Returns the mean of the channels. One of two with inverted polarity would cancel the other."""
    weights = np.full(block.shape[1], 1 / block.shape[1], np.float32)
    if len(weights) == 2 and 4 * (block[:, 0] @ block[:, 1]) < -np.vdot(block, block):
        weights[1] *= -1
    # A product is much faster than a mean over so short an axis.
    mono: Samples = block @ weights
    return mono
