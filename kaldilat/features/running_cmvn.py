"""A causal estimate of per-speaker CMVN, for a model that has no global statistics.

As in training, the statistics are those of speech with short margins. The first speech of a stream is delayed
until it gives a usable mean. Decisions are made for fixed blocks of frames, so they do not depend on the
caller's chunks. Digital silence, which GMMs would decode as words, is replaced by the background noise.
"""

from collections import deque

import numpy as np

from kaldilat.features.cmvn import Cmvn, CmvnStats, compute_cmvn_stats
from kaldilat.features.extraction import Features, Spectrum

FRAMES_PER_BLOCK = 10
# A block is speech if its level is this far above the background: the quietest of the last blocks.
MIN_ACTIVITY_DECIBELS = 3
NUM_BACKGROUND_BLOCKS = 15
NUM_MARGIN_BLOCKS = 3
# Frames are delayed while speech continues and the statistics have fewer frames than this.
MIN_FRAMES = 150
# Beyond this count the statistics decay exponentially, so that the mean follows a new speaker.
MAX_FRAMES = 1000


class RunningCmvn:
    def __init__(self, cmvn: Cmvn, speaker: CmvnStats, spectrum: Spectrum) -> None:
        self._cmvn, self._spectrum = cmvn, spectrum
        self._recent: deque[tuple[float, CmvnStats]] = deque(maxlen=NUM_BACKGROUND_BLOCKS)  # with levels
        self._margin: deque[CmvnStats] = deque(maxlen=NUM_MARGIN_BLOCKS)  # counted if speech follows
        self._background: CmvnStats | None = None
        self._num_quiet_blocks = NUM_MARGIN_BLOCKS  # since the last block of speech
        self._block = self._delayed = np.empty((0, speaker.shape[1] - 1), np.float32)
        self.speaker_stats = speaker

    def accept(self, features: Features, *, is_last: bool = False) -> Features:
        """Returns the normalized frames that are ready."""
        outputs = [features[:0]]
        while len(features):
            size = FRAMES_PER_BLOCK - len(self._block)
            self._block = np.concatenate([self._block, features[:size]])
            self._delayed = np.concatenate([self._delayed, features[:size]])
            features = features[size:]
            if self.speaker_stats[0, -1] >= MIN_FRAMES:
                outputs.append(self._release_frames())
            if len(self._block) == FRAMES_PER_BLOCK:
                self._count_block()
                if self._num_quiet_blocks >= NUM_MARGIN_BLOCKS and len(self._delayed):
                    outputs.append(self._release_frames(-NUM_MARGIN_BLOCKS * FRAMES_PER_BLOCK))
        if is_last:
            self._count_block()
            outputs.append(self._release_frames())
        return np.concatenate(outputs)

    def _count_block(self) -> None:
        block, self._block = self._block, self._block[:0]
        self._num_quiet_blocks += 1
        levels = self._spectrum.compute_levels(block)
        if not (is_audible := levels > 0).any():
            return
        level, stats = float(levels[is_audible].mean()), compute_cmvn_stats(block[is_audible])
        self._recent.append((level, stats))
        background_level, self._background = min(self._recent, key=lambda entry: entry[0])
        if level > background_level + MIN_ACTIVITY_DECIBELS:
            self._num_quiet_blocks = 0
        if self._num_quiet_blocks > NUM_MARGIN_BLOCKS:
            self._margin.append(stats)
            return
        total = sum(self._margin, self.speaker_stats + stats)
        self.speaker_stats = total * min(1, MAX_FRAMES / total[0, -1])
        self._margin.clear()

    def _release_frames(self, end: int | None = None) -> Features:
        frames = self._delayed[:end]
        self._delayed = self._delayed[len(frames) :]
        stats = self.speaker_stats if self.speaker_stats[0, -1] else sum(self._margin, self.speaker_stats)
        if not stats[0, -1]:
            return np.zeros_like(frames)
        background = stats if self._background is None else self._background
        frames[self._spectrum.compute_levels(frames) <= 0] = background[0, :-1] / background[0, -1]
        return self._cmvn.normalize(frames, stats[None])
