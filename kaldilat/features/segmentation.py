"""Splits a long recording at its pauses as it is read, buffering about half a minute of it.

A pause is an interval whose level is much nearer to the noise than to the speech around it, so the splits
do not depend on the gain of the recording.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

type Samples = NDArray[np.float32]

MAX_SECONDS = 30
STEPS_PER_SECOND = 100
# Longer than the closure of a stop consonant, so that no pause is found inside a word.
PAUSE_STEPS = 30
MIN_SEGMENT_STEPS = 200
# If there is no pause, the split is at the lowest level after this many steps.
MIN_FORCED_STEPS = 1000
# A pause lies in this lowest fraction of the range from the noise level to the speech level, in decibels.
PAUSE_FRACTION = 0.25
# Speakers and noise change, so both levels are taken from this many steps on either side.
CONTEXT_STEPS = 600
# Digital silence would otherwise be taken for the noise level.
MAX_RANGE_DECIBELS = 45
MIN_RANGE_DECIBELS = 10
# Soft sounds at the edges of a pause lie further than this above its lowest level.
FLOOR_DECIBELS = 2
# Within a few steps of a 16-bit sample there is only the dither of whatever wrote the file.
SILENT_RANGE = 4.5 / 32768
# Digital silence of this length is left out between two sounds.
SILENCE_STEPS = 100
# A shorter sound between such silences is a click, and may be shorter than a frame.
MIN_SOUND_STEPS = 4


def split_at_pauses(blocks: Iterable[Samples], sample_rate: int) -> Iterator[tuple[int, Samples]]:
    """Yields the first sample's index and the samples of each segment. The segments cover the input.

    A recording of up to `MAX_SECONDS` is one segment, and no segment is longer.
    """
    step, max_samples = sample_rate // STEPS_PER_SECOND, MAX_SECONDS * sample_rate
    buffer, start = np.empty(0, np.float32), 0
    for block in blocks:
        buffer = np.concatenate([buffer, block])
        while len(buffer) > max_samples:
            levels = _compute_levels(buffer[:max_samples], step)
            quietest = MIN_FORCED_STEPS + int(levels[MIN_FORCED_STEPS:-MIN_SEGMENT_STEPS].argmin())
            end = step * (_find_first_pause(levels) or quietest)
            yield start, buffer[:end]
            buffer, start = buffer[end:], start + end
    while start and (end := step * _find_first_pause(_compute_levels(buffer, step))):
        yield start, buffer[:end]
        buffer, start = buffer[end:], start + end
    yield start, buffer


def find_nonsilent_intervals(samples: Samples, sample_rate: int) -> Iterator[tuple[int, int]]:
    """Yields the start and end of each interval between digital silences, such as a muted microphone's.

    Features are normalized by their mean, so much of such silence would make the speech unrecognizable.
    """
    step = sample_rate // STEPS_PER_SECOND
    starts = np.arange(0, len(samples), step)
    ranges = np.maximum.reduceat(samples, starts) - np.minimum.reduceat(samples, starts)
    if not len(active_steps := np.flatnonzero(ranges > SILENT_RANGE)):
        return
    runs = np.split(active_steps, 1 + np.flatnonzero(np.diff(active_steps) > SILENCE_STEPS))
    for run in [run for run in runs if run[-1] + 1 - run[0] >= MIN_SOUND_STEPS] or runs:
        yield int(run[0]) * step, min((int(run[-1]) + 1) * step, len(samples))


def split_frames(levels: NDArray[np.float32], frame_shift: float) -> Iterator[tuple[int, int]]:
    """Yields ranges of at most `MAX_SECONDS` that cover stored frames, cut at their lowest `levels`."""
    max_frames = max(round(MAX_SECONDS / frame_shift), 3)
    window = np.ones(max(round(PAUSE_STEPS / STEPS_PER_SECOND / frame_shift), 1))
    first = 0
    while len(levels) - first > max_frames:
        offset = first + max_frames // 3
        sums = np.convolve(levels[offset : offset + max_frames // 2], window, mode="valid")
        end = offset + int(sums.argmin()) + len(window) // 2
        yield first, end
        first = end
    yield first, len(levels)


def _compute_levels(samples: Samples, step: int) -> NDArray[np.float64]:
    """Returns the level in decibels of the window of `PAUSE_STEPS` around each step."""
    powers = samples[: len(samples) // step * step].reshape(-1, step).var(axis=1).astype(np.float64)
    padded = np.pad(powers, PAUSE_STEPS // 2, mode="edge")
    levels: NDArray[np.float64] = 10 * np.log10(sliding_window_view(padded, PAUSE_STEPS).mean(axis=1) + 1e-20)
    return levels


def _find_first_pause(levels: NDArray[np.float64]) -> int:
    """Returns the middle of the first pause between speech that leaves no short segment, or 0."""
    windows = sliding_window_view(np.pad(levels, CONTEXT_STEPS, mode="edge"), CONTEXT_STEPS + 1)
    lows, highs = windows.min(axis=1), windows.max(axis=1)
    before, after = slice(len(levels)), slice(CONTEXT_STEPS, None)
    speech = np.minimum(highs[before], highs[after])
    spread = np.minimum(speech - np.minimum(lows[before], lows[after]), MAX_RANGE_DECIBELS)
    is_quiet = (spread > MIN_RANGE_DECIBELS) & (levels < speech - (1 - PAUSE_FRACTION) * spread)
    changes = 1 + np.flatnonzero(np.diff(is_quiet))[int(is_quiet[0]) :]
    for begin, end in zip(changes[::2], changes[1::2], strict=False):
        floor = np.flatnonzero(levels[begin:end] < levels[begin:end].min() + FLOOR_DECIBELS)
        middle = int(begin + floor[len(floor) // 2])
        if MIN_SEGMENT_STEPS <= middle <= len(levels) - MIN_SEGMENT_STEPS:
            return middle
    return 0
