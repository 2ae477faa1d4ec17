"""Pitch features of an unbounded signal."""

import numpy as np

from kaldilat.features.extraction import FULL_SCALE, NOISE_SEED, Features, Pitch, Samples, Spectrum

# The tracker revises its path with each block, so a fixed size makes the frames independent of the chunks.
FRAMES_PER_BLOCK = 6
# The tracker stores 3 kB for each frame, so a new one replaces it after this many blocks.
BLOCKS_PER_TRACKER = 250
# A new tracker first receives this many frames before those that normalization needs.
NUM_WARM_UP_FRAMES = 100


class PitchStream:
    """Appends pitch columns to frames of `spectrum`. Surplus final frames are dropped."""

    def __init__(self, pitch: Pitch, spectrum: Spectrum) -> None:
        config = pitch.config
        self._pitch, self._tracker = pitch, pitch.create_tracker()
        self._generator = np.random.default_rng(NOISE_SEED)
        self._block_size = FRAMES_PER_BLOCK * round(spectrum.frame_shift * spectrum.sample_rate)
        context = ("normalization_left_context", "normalization_right_context", "max_frames_latency", "delay")
        self._num_overlap_blocks = (
            NUM_WARM_UP_FRAMES + sum(map(config.__getitem__, context))
        ) // FRAMES_PER_BLOCK
        self._blocks: list[Samples] = []  # the last ones that the tracker has received
        self._num_blocks = self._next_frame = 0  # counted from the tracker's start
        self._samples = np.empty(0, np.float32)
        self._features = np.empty((0, spectrum.dimension), np.float32)
        self._columns = np.empty((0, pitch.dimension), np.float32)

    def accept(self, features: Features, samples: Samples, *, is_last: bool = False) -> Features:
        """Returns the frames for which both `features` and the pitch of `samples` are ready.

        A signal that arrives whole in one call is tracked as a whole.
        """
        if is_last and len(features) and not (self._blocks or len(self._samples)):
            return self._pitch.append(features, samples)
        wave = np.concatenate([self._samples, samples * FULL_SCALE])
        end = len(wave) - len(wave) % self._block_size
        self._samples = wave[end:]
        parts = [self._columns, *map(self._track_block, wave[:end].reshape(-1, self._block_size))]
        if is_last:
            self._send_samples(self._samples)
            self._tracker.input_finished()
            parts.append(self._read_frames())
        features, columns = np.concatenate([self._features, features]), np.concatenate(parts)
        num_ready = min(len(features), len(columns))
        self._features, self._columns = features[num_ready:], columns[num_ready:]
        return np.hstack([features[:num_ready], columns[:num_ready]])

    def _track_block(self, block: Samples) -> Features:
        if self._num_blocks == self._num_overlap_blocks + BLOCKS_PER_TRACKER:
            self._tracker = self._pitch.create_tracker()
            self._send_samples(np.concatenate(self._blocks))
            self._num_blocks -= BLOCKS_PER_TRACKER
            self._next_frame -= BLOCKS_PER_TRACKER * FRAMES_PER_BLOCK
        self._blocks = [*self._blocks, block][-self._num_overlap_blocks :]
        self._num_blocks += 1
        self._send_samples(block)
        return self._read_frames()

    def _send_samples(self, wave: Samples) -> None:
        self._tracker.accept_waveform(self._pitch.config["sample_frequency"], wave.data)

    def _read_frames(self) -> Features:
        frames = list(map(self._tracker.get_frame, range(self._next_frame, self._tracker.num_frames_ready)))
        self._next_frame += len(frames)
        columns = np.array(frames, np.float32).reshape(-1, self._pitch.dimension)
        self._pitch.add_noise(columns, self._generator)
        return columns
