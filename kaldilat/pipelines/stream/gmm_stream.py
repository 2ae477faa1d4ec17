"""Scores the frames of a stream with GMMs, in fixed chunks, and makes its pauses silence.

A GMM decodes any steady noise but that of its training data as words, and so would never reach an endpoint.
"""

from collections.abc import Sequence

import numpy as np

from kaldilat.decoder.forced_silence import force_silence
from kaldilat.features.activity import ActivityDetector, Mask, dilate, remove_peaks
from kaldilat.features.extraction import Features, Samples
from kaldilat.features.ivectors import Floats
from kaldilat.features.pipeline import CONTEXT_SECONDS, FeaturePipeline
from kaldilat.loaders.acoustic_model import AcousticModel
from kaldilat.nnet3.chunking import StreamChunking

# Pauses are detected in a window that starts this long before the chunk.
HISTORY_SECONDS = 2
# Digital silence stands for the future, so that a sound that has just begun is not taken for background.
PADDING_SECONDS = 0.1
# A gap of twice this length is no closure of a stop.
GAP_RADIUS_SECONDS = 0.07
# The unscaled cost of a speech pdf in a frame of a pause.
PAUSE_PENALTY = 30


class GmmStream:
    """Has the attributes of a `NetworkStream`. Without `silence_ids`, pauses are scored as any sound is."""

    def __init__(
        self,
        acoustic: AcousticModel,
        pipeline: FeaturePipeline,
        chunking: StreamChunking,
        silence_ids: frozenset[int],
    ) -> None:
        self._acoustic, self._stride = acoustic, chunking.frame_subsampling_factor
        self._sample_rate, self._frame_shift = pipeline.sample_rate, pipeline.frame_shift
        self._chunk_size = self.next_chunk_end = chunking.compute_chunk_size(1) * self._stride
        self._is_speech_pdf = np.ones(acoustic.transitions.num_pdfs, bool)
        self._is_speech_pdf[np.array(acoustic.transitions.pdfs())[list(silence_ids)]] = False
        self._frames: Features = np.empty((0, acoustic.feature_dim), np.float32)
        self._samples: Samples = np.empty(0, np.float32)
        self._num_history_frames = 0  # those of `_samples` that are scored already
        self.num_frames = 0
        self.is_finished = False

    @property
    def is_ready(self) -> bool:
        return len(self._frames) >= (1 if self.is_finished else self._chunk_size)

    def accept(self, features: Features, samples: Samples) -> None:
        """Appends `features`, which may lag behind `samples`."""
        self._frames = np.concatenate([self._frames, features])
        self._samples = np.concatenate([self._samples, samples])
        self.num_frames += len(features)

    def finish(self) -> None:
        self.is_finished = True

    def score_chunk(self, columns: Sequence[int]) -> Floats:
        """Returns the scores of the next chunk, which must be ready. Only `columns` are valid."""
        chunk, self._frames = self._frames[: self._chunk_size], self._frames[self._chunk_size :]
        self.next_chunk_end += self._chunk_size
        scores = self._acoustic.compute_scores(np.ascontiguousarray(chunk[:: self._stride]))
        is_pause = self._find_pauses(len(chunk))[:: self._stride]
        if is_pause.any() and not self._is_speech_pdf.all():
            scores = force_silence(
                scores,
                np.ones_like(is_pause),
                is_pause,
                penalties=is_pause * np.float32(PAUSE_PENALTY),
                is_speech_pdf=self._is_speech_pdf,
                columns=columns,
            )
        return np.asarray(scores.get_block(0, len(is_pause), columns))

    def _find_pauses(self, num_frames: int) -> Mask:
        """Returns the mask of the next `num_frames` frames, and drops the samples that are then too old."""
        rate, shift = self._sample_rate, self._frame_shift
        first, samples_per_frame = self._num_history_frames, round(shift * rate)
        end = first + num_frames
        padded = np.pad(self._samples, (0, round(PADDING_SECONDS * rate)))
        detector = ActivityDetector(padded, rate, shift, max(len(self._samples) // samples_per_frame, end))
        is_gap = remove_peaks(np.append(detector.find_gaps(), False), round(GAP_RADIUS_SECONDS / shift))
        is_pause = dilate(detector.find_pauses(), round(CONTEXT_SECONDS / shift)) | is_gap[:-1]
        self._num_history_frames = min(end, round(HISTORY_SECONDS / shift))
        self._samples = self._samples[(end - self._num_history_frames) * samples_per_frame :]
        return is_pause[first:end]
