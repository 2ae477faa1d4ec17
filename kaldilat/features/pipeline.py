"""Converts a speaker's samples, or stored features, to the input of a Kaldi acoustic model.

Normalization and i-vectors are estimated from speech with short margins, as in training. Pauses do not count.
Stored features have no levels to find pauses by, so all of their frames count, as in Kaldi's scripts.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from kaldilat.core.errors import KaldilatError
from kaldilat.features.activity import ActivityDetector, Levels, Mask, dilate
from kaldilat.features.cmvn import Cmvn, CmvnStats, compute_cmvn_stats
from kaldilat.features.extraction import Deltas, Features, Lda, Pitch, Samples, Spectrum, UnknownSpectrum
from kaldilat.features.ivectors import Floats, IvectorExtractor
from kaldilat.hmm.gmm import DiagonalGmms
lazy from kaldilat.hmm.gmm_summary import GmmSummary

# Per-speaker normalization buffers a speaker's utterances, up to this many frames.
MAX_BUFFERED_FRAMES = 30_000
# The outer part of a pause's margin is decoded as silence too. It only gives context to deltas and networks.
CONTEXT_SECONDS = 0.22
# Gaps are outliers if their log-likelihood per dimension is this far below that of the other frames.
MIN_OUTLIER_DISTANCE = 0.3
NUM_OUTLIER_SAMPLES = 16


class StoredFeatures(NamedTuple):
    """An utterance of a feats.scp: its features before normalization, deltas and LDA."""

    matrix: Features
    speaker_stats: CmvnStats | None  # from cmvn.scp
    origin: str  # the file and the key, for messages


class ModelInput(NamedTuple):
    """The masks and `levels` have an element for each output frame of the model, after subsampling."""

    features: Features  # the input frames of `is_scored`, concatenated
    ivector: Floats | None
    is_scored: Mask
    is_silence: Mask  # to be decoded as silence; includes all frames that are not scored
    raw_features: Features  # `features` before normalization
    levels: Levels  # zero unless `has_audio`
    has_audio: bool = True


class _Segment[Tag](NamedTuple):
    tag: Tag
    features: Features  # raw, and only those of `is_scored`
    is_counted: Mask  # the rows of `features` that statistics are taken from
    is_scored: Mask
    is_silence: Mask
    levels: Levels
    stored: StoredFeatures | None = None


class FeaturePipeline(NamedTuple):
    spectrum: Spectrum | UnknownSpectrum
    pitch: Pitch | None
    cmvn: Cmvn
    transform: Deltas | Lda | None
    extractor: IvectorExtractor | None
    subsampling: int = 1
    can_force_silence: bool = False  # if not, every frame is scored
    gmms: DiagonalGmms | GmmSummary | None = None

    @property
    def sample_rate(self) -> int:
        return self.spectrum.sample_rate

    @property
    def frame_shift(self) -> float:
        """The seconds between feature frames, before subsampling."""
        return self.spectrum.frame_shift

    @property
    def raw_dim(self) -> int:
        """The dimension before deltas or LDA."""
        return self.spectrum.dimension + (self.pitch.dimension if self.pitch else 0)

    def check_audio_support(self) -> None:
        """Raises the error that `compute_inputs` would give for samples, if it takes only stored features."""
        if isinstance(self.spectrum, UnknownSpectrum):
            raise KaldilatError(self.spectrum.message)

    def compute_inputs[Tag](
        self, utterances: Iterable[tuple[Tag, Samples | StoredFeatures]], *, may_change: bool = False
    ) -> Iterator[tuple[Tag, ModelInput]]:
        """Yields the input for each of one speaker's `utterances`; masks are empty below one frame.

        If the speaker `may_change`, as between the segments of a recording, each has its own mean.
        I-vectors and online CMVN adapt to a new speaker by themselves.
        """
        segments = (
            self._select_all_frames(tag, data)
            if isinstance(data, StoredFeatures)
            else self._select_frames(tag, data)
            for tag, data in utterances
        )
        extractor = self.extractor
        adaptation = extractor.create_stats() if extractor else None
        for segment, features in self._normalize(segments, may_change):
            ivector = None
            if len(features) and extractor and adaptation:
                adaptation = extractor.accumulate(segment.features[segment.is_counted], adaptation)
                ivector = extractor.estimate(adaptation)
            if len(features) and self.transform:
                features = self.transform.apply(features)
            masks = segment.is_scored, segment.is_silence
            has_audio = segment.stored is None
            yield (
                segment.tag,
                ModelInput(features, ivector, *masks, segment.features, segment.levels, has_audio),
            )

    def _select_all_frames[Tag](self, tag: Tag, stored: StoredFeatures) -> _Segment[Tag]:
        num_frames, dimension = stored.matrix.shape
        if num_frames and dimension != self.raw_dim:
            transform_name = "LDA" if isinstance(self.transform, Lda) else "deltas"
            raise KaldilatError(
                f"{stored.origin}: the features have {dimension} dimensions, "
                f"but the model takes {self.raw_dim}{f' before {transform_name}' if self.transform else ''}"
            )
        is_counted = np.ones(num_frames, bool)
        is_scored = is_counted[:: self.subsampling].copy()
        features, levels = stored.matrix.reshape(-1, self.raw_dim), np.zeros(len(is_scored), np.float32)
        return _Segment(tag, features, is_counted, is_scored, ~is_scored, levels, stored)

    def _select_frames[Tag](self, tag: Tag, samples: Samples) -> _Segment[Tag]:
        features = self.spectrum.compute(samples)
        if self.pitch:
            features = self.pitch.append(features, samples)
        if not len(features):
            empty_mask = np.zeros(0, bool)
            return _Segment(tag, features, empty_mask, empty_mask, empty_mask, np.zeros(0, np.float32))
        frame_shift = self.spectrum.frame_shift
        detector = ActivityDetector(samples, self.spectrum.sample_rate, frame_shift, len(features))
        is_pause = is_skipped = detector.find_pauses()
        if not self.gmms:
            is_excluded = is_pause | detector.find_digital_silence()
        elif self._are_outliers(features[~is_pause], (is_gap := detector.find_gaps())[~is_pause]):
            is_excluded = is_skipped = is_pause | is_gap
        else:
            is_excluded = is_pause
        is_silence = is_skipped | dilate(is_pause, round(CONTEXT_SECONDS / frame_shift))
        is_scored = ~(is_skipped & self.can_force_silence)[:: self.subsampling]
        rows = is_scored.repeat(self.subsampling)[: len(features)]
        is_counted = ~is_excluded[rows]
        if not is_counted.any():
            is_counted = ~is_counted
        is_silence = (is_silence & self.can_force_silence)[:: self.subsampling]
        levels = detector.compute_levels()[:: self.subsampling]
        return _Segment(tag, features[rows], is_counted, is_scored, is_silence, levels)

    def _are_outliers(self, features: Features, is_gap: Mask) -> bool:
        """Returns whether the gaps are unlike the GMMs' training frames, and so would decode as words.

        Natural silence must stay: the model expects it in the mean, and in the closures of stops.
        """
        if not self.gmms or is_gap.all() or not is_gap.any():
            return False
        features = self.cmvn.apply(features, compute_cmvn_stats(features))
        if self.transform:
            features = self.transform.apply(features)
        gap_scores, other_scores = (
            self.gmms.compute_log_likelihoods(rows[:: max(len(rows) // NUM_OUTLIER_SAMPLES, 1)]).max(axis=1)
            for rows in (features[is_gap], features[~is_gap])
        )
        return bool(np.median(other_scores) - gap_scores.mean() > MIN_OUTLIER_DISTANCE * features.shape[1])

    def _normalize[Tag](
        self, segments: Iterator[_Segment[Tag]], may_change: bool
    ) -> Iterator[tuple[_Segment[Tag], Features]]:
        per_speaker = self.cmvn.needs_all_utterances
        earlier = np.zeros((2, self.raw_dim + 1))
        for batch in _make_batches(segments, MAX_BUFFERED_FRAMES if per_speaker and not may_change else 0):
            total = sum((compute_cmvn_stats(item.features[item.is_counted]) for item in batch), earlier)
            for segment in batch:
                stats = total if per_speaker else earlier
                if per_speaker and segment.stored and segment.stored.speaker_stats is not None:
                    stats = segment.stored.speaker_stats
                yield segment, self.cmvn.apply(segment.features, stats, segment.is_counted)
            if not (per_speaker and may_change):
                earlier = total


def _make_batches[Tag](segments: Iterator[_Segment[Tag]], min_frames: int) -> Iterator[list[_Segment[Tag]]]:
    batch, num_frames = [], 0
    for segment in segments:
        batch.append(segment)
        # Pauses count too, so that the look-ahead is bounded in time.
        num_frames += max(len(segment.features), len(segment.is_scored))
        if num_frames >= min_frames:
            yield batch
            batch, num_frames = [], 0
    yield batch
