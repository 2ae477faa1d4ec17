"""Cepstral mean and variance normalization, over all of a speaker's frames or over a sliding window."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaldilat.features.extraction import Features

# Kaldi's layout: the sums and the count of frames, over the sums of squares and a zero.
type CmvnStats = NDArray[np.float64]

VARIANCE_FLOOR = 1e-20


def compute_cmvn_stats(features: Features) -> CmvnStats:
    stats = np.zeros((2, features.shape[1] + 1))
    stats[0, :-1] = features.sum(axis=0, dtype=np.float64)
    stats[0, -1] = len(features)
    stats[1, :-1] = np.square(features).sum(axis=0, dtype=np.float64)
    return stats


class Cmvn(NamedTuple):
    """The options of `apply-cmvn` or, with `global_stats`, of `apply-cmvn-online`."""

    norm_means: bool = True
    norm_vars: bool = False
    skip_dims: tuple[int, ...] = ()
    cmn_window: int = 600
    speaker_frames: int = 600
    global_frames: int = 200
    global_stats: CmvnStats | None = None

    @property
    def needs_all_utterances(self) -> bool:
        """Whether `apply` takes statistics of all of a speaker's utterances, not only of earlier ones."""
        return self.norm_means and self.global_stats is None

    def apply(
        self, features: Features, speaker: CmvnStats, is_counted: NDArray[np.bool_] | None = None
    ) -> Features:
        """Normalizes `features`. A sliding window counts only `is_counted`, which needs a true element."""
        if not (self.norm_means and len(features)):
            return features
        if self.global_stats is None:
            return self.normalize(features, speaker[None])
        window = SlidingCmvn(self, speaker)
        if is_counted is None:
            return window.accept(features)
        stats = window.sum_windows(features[is_counted])
        return self.normalize(features, stats[np.maximum(is_counted.cumsum() - 1, 0)])

    def normalize(self, features: Features, stats: CmvnStats) -> Features:
        """The first axis of `stats` has one element, or one for each frame."""
        counts = stats[:, 0, -1:]
        means = stats[:, 0, :-1] / counts
        normalized = features - means
        if self.norm_vars:
            normalized /= np.sqrt(np.maximum(stats[:, 1, :-1] / counts - np.square(means), VARIANCE_FLOOR))
        if self.skip_dims:
            normalized[:, self.skip_dims] = features[:, self.skip_dims]
        return normalized.astype(np.float32)


class SlidingCmvn:
    """Kaldi's online CMVN of one signal. Each window ends at its frame.

    The statistics of the `speaker`'s earlier utterances, then the global ones, fill a short window.
    """

    def __init__(self, cmvn: Cmvn, speaker: CmvnStats) -> None:
        self._cmvn, self._speaker = cmvn, speaker
        self._window = np.empty((0, speaker.shape[1] - 1), np.float32)
        self._window_stats = np.zeros_like(speaker[: 2 if cmvn.norm_vars else 1])
        self.speaker_stats = speaker  # with the frames of `accept` added

    def accept(self, features: Features) -> Features:
        if not (self._cmvn.norm_means and len(features)):
            return features
        self.speaker_stats = self.speaker_stats + compute_cmvn_stats(features)
        return self._cmvn.normalize(features, self.sum_windows(features))

    def sum_windows(self, features: Features) -> CmvnStats:
        """Returns the statistics for each row of `features`, which needs at least one."""
        cmvn, speaker = self._cmvn, self._speaker
        frames = np.concatenate([self._window, features])
        num_partial = min(cmvn.cmn_window - len(self._window), len(features))
        self._window = frames[-cmvn.cmn_window :]
        stats = self._compute_moments(features)
        stats[num_partial:] -= self._compute_moments(frames[: len(features) - num_partial])
        stats[0] += self._window_stats
        stats = stats.cumsum(axis=0)
        self._window_stats = stats[-1].copy()
        partial_windows = stats[:num_partial]
        priors = (speaker, min(cmvn.speaker_frames, speaker[0, -1])), (cmvn.global_stats, cmvn.global_frames)
        for prior, max_frames in priors:
            if num_partial and max_frames and prior is not None:
                prior_frames = (cmvn.cmn_window - partial_windows[:, :1, -1:]).clip(0, max_frames)
                partial_windows += prior_frames * (prior[: stats.shape[1]] / prior[0, -1])
        return stats

    def _compute_moments(self, features: Features) -> CmvnStats:
        moments = np.ones((len(features), *self._window_stats.shape))
        moments[:, 0, :-1] = features
        if self._cmvn.norm_vars:
            moments[:, 1, :-1] = np.square(features)
        return moments
