"""Finds the parts of a signal that contain no speech, from its short-time levels.

Each level is compared with the background level: its morphological opening over 1.5 seconds, which removes
peaks as short as syllables and follows any step in the noise. No decision looks more than two seconds ahead.
Of the masks, only that of `find_digital_silence` depends on the gain of the recording.
"""

import numpy as np
from numpy.typing import NDArray

from kaldilat.features.extraction import FULL_SCALE, Samples
from kaldilat.features.segmentation import SILENT_RANGE, STEPS_PER_SECOND

type Mask = NDArray[np.bool_]
type Levels = NDArray[np.float32]  # in decibels relative to full scale

# Radii and margins are in steps of 10 ms. An opening with a radius removes runs of up to twice that length.
BACKGROUND_RADIUS = 75
SMOOTHING_RADIUS = 4
# The lower edges of the frequency bands, in FFT bins of 100 Hz. The last band ends at `MAX_BIN`.
BAND_EDGES = (2, 5, 9, 14, 20, 28, 41)
MAX_BIN = 80
# Stationary noise stays within about 6 dB of its background level in every band.
MIN_ACTIVITY_DECIBELS = 7
# Acoustic models are trained on utterances with about this much silence at each end.
PAUSE_MARGIN = 30
PAUSE_RADIUS = 10
# A gap is at most this far above the background, and at least this far below the peak within `PEAK_RADIUS`.
MAX_GAP_HEIGHT_DECIBELS = 5
MIN_GAP_DEPTH_DECIBELS = 25
PEAK_RADIUS = 100
GAP_RADIUS = 2
# The power of Kaldi's dither, which hides any weaker signal.
MIN_POWER = FULL_SCALE**-2


class ActivityDetector:
    """Results have an element for each of `num_frames` frames, which are `frame_shift` seconds apart."""

    def __init__(self, samples: Samples, sample_rate: int, frame_shift: float, num_frames: int) -> None:
        """Requires at least one sample."""
        step = sample_rate // STEPS_PER_SECOND
        num_steps = max(len(samples) // step, 1)
        steps = np.resize(samples, step) if len(samples) < step else samples
        steps = steps[: num_steps * step].reshape(num_steps, step)
        self._steps = steps - steps.mean(axis=1, keepdims=True)
        self._levels: Levels = 10 * np.log10(np.vecdot(self._steps, self._steps) / step + MIN_POWER)
        # The centre of a frame is in the step after its start.
        frame_starts = np.arange(num_frames) * round(frame_shift * sample_rate)
        self._step_by_frame = np.minimum(frame_starts // step + 1, num_steps - 1)

    def find_pauses(self) -> Mask:
        """Marks silence and stationary noise at more than `PAUSE_MARGIN` from any other sound."""
        window = np.hanning(self._steps.shape[1]).astype(np.float32)
        # With the default `norm`, NumPy transforms float32 several times slower.
        spectra = np.fft.rfft(self._steps * window, norm="ortho")[:, :MAX_BIN]
        powers = np.square(np.abs(spectra)) + MIN_POWER * np.square(window).mean()
        bands = np.add.reduceat(powers, [edge for edge in BAND_EDGES if edge < powers.shape[1]], axis=1)
        padded = np.pad(bands, [(SMOOTHING_RADIUS, SMOOTHING_RADIUS), (0, 0)], mode="symmetric")
        shifted = (padded[shift:][: len(bands)] for shift in range(2 * SMOOTHING_RADIUS + 1))
        levels = 10 * np.log10(sum(shifted, np.zeros_like(bands)))
        heights = levels - remove_peaks(levels, BACKGROUND_RADIUS)
        is_active = dilate(heights.max(axis=1) > MIN_ACTIVITY_DECIBELS, PAUSE_MARGIN)
        return remove_peaks(~is_active, PAUSE_RADIUS)[self._step_by_frame]

    def find_gaps(self) -> Mask:
        """Marks runs of at least 50 ms at the background level, far below the sound around them."""
        levels = self._levels
        is_background = levels < remove_peaks(levels, BACKGROUND_RADIUS) + MAX_GAP_HEIGHT_DECIBELS
        is_deep = levels < dilate(levels, PEAK_RADIUS) - MIN_GAP_DEPTH_DECIBELS
        # The dilation adds the frames whose windows overlap a gap.
        return dilate(remove_peaks(is_background & is_deep, GAP_RADIUS), GAP_RADIUS)[self._step_by_frame]

    def find_digital_silence(self) -> Mask:
        """Marks runs of at least 50 ms in which the samples are constant but for dither."""
        is_constant = np.ptp(self._steps, axis=1) <= SILENT_RANGE
        return remove_peaks(is_constant, GAP_RADIUS)[self._step_by_frame]

    def compute_levels(self) -> Levels:
        return self._levels[self._step_by_frame]


def dilate[T: np.generic](values: NDArray[T], radius: int) -> NDArray[T]:
    """Returns the maximum of the rows within `radius` of each row."""
    return _filter_rows(values, radius, np.maximum)


def remove_peaks[T: np.generic](values: NDArray[T], radius: int) -> NDArray[T]:
    """Returns the morphological opening along the first axis."""
    return dilate(_filter_rows(values, radius, np.minimum), radius)


def find_runs(mask: Mask) -> list[slice]:
    """Returns the maximal runs of true elements."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(start, end) for start, end in edges.reshape(-1, 2)]


def _filter_rows[T: np.generic](values: NDArray[T], radius: int, extremum: np.ufunc) -> NDArray[T]:
    """Doubles the window in each pass, so the cost is logarithmic in `radius`."""
    result = np.concatenate([values[:1].repeat(radius, axis=0), values, values[-1:].repeat(radius, axis=0)])
    width = 1
    while shift := min(width, 2 * radius + 1 - width):
        result = extremum(result[:-shift], result[shift:])
        width += shift
    return result
