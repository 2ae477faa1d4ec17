"""The `Scorer` of a GMM, with fMLLR, and that of an nnet3 network."""

import functools
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from kaldilat.decoder.scores import GmmScores, MatrixScores, Scores
from kaldilat.features.fmllr import MIN_COUNT, FmllrStats, apply_transform
from kaldilat.features.pipeline import FeaturePipeline, ModelInput, StoredFeatures
from kaldilat.features.segmentation import split_frames
from kaldilat.hmm.gmm import DiagonalGmms
from kaldilat.hmm.gmm_summary import GmmSummary
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.loaders.acoustic_model import AcousticModel
from kaldilat.nnet3.chunking import Chunking
from kaldilat.pipelines.align.intervals import Floats
from kaldilat.pipelines.align.model import References, Scorer
from kaldilat.pipelines.recognize.segments import AudioSegment

ACOUSTIC_SCALE = 0.1
POSTERIOR_SCALE = 0.25
CHAIN_POSTERIOR_SCALE = 0.5
# The penalties are unscaled log-likelihoods of one frame.
GMM_FILLER_PENALTY = 4.0
NETWORK_FILLER_PENALTY = 4.5
CHAIN_FILLER_PENALTY = 1.3
# In a frame that the features' pipeline takes for a pause, a speech pdf has this scaled cost.
PAUSE_COST = 10


class _KaldiScorer(Scorer):
    def __init__(self, pipeline: FeaturePipeline, model: TransitionModel, silence_phone: int) -> None:
        self._pipeline = pipeline._replace(can_force_silence=True)
        self.sample_rate = pipeline.sample_rate
        self.feature_shift = pipeline.frame_shift
        self.frame_shift = pipeline.frame_shift * pipeline.subsampling
        self._silence_pdfs = np.array(model.pdfs())[np.array(model.phones()) == silence_phone]

    def check_audio_support(self) -> None:
        self._pipeline.check_audio_support()

    def split_segment(self, segment: AudioSegment) -> Iterator[AudioSegment]:
        if not isinstance(stored := segment.data, StoredFeatures) or not stored.matrix.size:
            yield segment
            return
        # The first column is the energy, the zeroth cepstrum or the lowest filter's energy.
        for first, end in split_frames(stored.matrix[:, 0], self.feature_shift):
            end_time = segment.end if end == len(stored.matrix) else segment.start + end * self.feature_shift
            yield AudioSegment(
                segment.start + first * self.feature_shift,
                end_time,
                stored._replace(matrix=stored.matrix[first:end]),
            )

    def prepare_inputs[Tag](
        self, segments: Iterable[tuple[Tag, AudioSegment]], *, may_change: bool
    ) -> Iterator[tuple[Tag, AudioSegment]]:
        entries = (((tag, segment._replace(data=None)), segment.data) for tag, segment in segments)
        for (tag, segment), data in self._pipeline.compute_inputs(entries, may_change=may_change):
            if len(data.is_scored):
                yield tag, segment._replace(data=data._replace(raw_features=data.features))


class GmmScorer(_KaldiScorer):
    """`read_adapted` returns the GMMs for fMLLR features. Without it, features are not adapted."""

    acoustic_scale = ACOUSTIC_SCALE
    posterior_scale = POSTERIOR_SCALE
    filler_penalty = GMM_FILLER_PENALTY

    def __init__(
        self,
        pipeline: FeaturePipeline,
        model: TransitionModel,
        gmms: DiagonalGmms,
        silence_phone: int,
        read_adapted: Callable[[], DiagonalGmms] | None,
    ) -> None:
        self._summary = GmmSummary(gmms)
        super().__init__(pipeline._replace(gmms=self._summary), model, silence_phone)
        self._gmms, self._read_adapted = gmms, read_adapted
        self.is_adaptive = read_adapted is not None

    def compute_scores(self, data: ModelInput, transform: Floats | None = None) -> Scores:
        gmms = self._gmms if transform is None else self._adapted_gmms
        return GmmScores(gmms, self._insert_pauses(data, transform))

    def compute_references(self, data: ModelInput, scores: Scores) -> References:
        best = self._summary.compute_best_scores(self._insert_pauses(data, None))
        return References(best, best - np.float32(self.filler_penalty))

    def estimate_transform(self, inputs: Iterable[tuple[ModelInput, NDArray[np.int32]]]) -> Floats | None:
        pairs = [(data.features, pdfs[data.is_scored]) for data, pdfs in inputs if data.is_scored.any()]
        if sum(np.count_nonzero(pdfs >= 0) for _, pdfs in pairs) <= MIN_COUNT:
            return None
        features, pdfs = (np.concatenate(arrays) for arrays in zip(*pairs, strict=True))
        stats = FmllrStats(self._adapted_gmms)
        stats.accumulate(features, np.maximum(pdfs, 0), pdfs >= 0, alignment_gmms=self._gmms)
        return stats.estimate()

    @functools.cached_property
    def _adapted_gmms(self) -> DiagonalGmms:
        return self._read_adapted() if self._read_adapted else self._gmms

    def _insert_pauses(self, data: ModelInput, transform: Floats | None) -> Floats:
        """Returns the features of all frames. A pause has none of its own, and gets those of silence."""
        features = np.empty((len(data.is_scored), self._gmms.dimension), np.float32)
        if not data.is_scored.all():
            features[:] = self._summary.find_peak(self._silence_pdfs)
        if data.is_scored.any():
            rows = data.features[:: self._pipeline.subsampling]
            features[data.is_scored] = rows if transform is None else apply_transform(rows, transform)
        return features


class NetworkScorer(_KaldiScorer):
    def __init__(
        self,
        pipeline: FeaturePipeline,
        acoustic: AcousticModel,
        chunking: Chunking,
        silence_phone: int,
        *,
        is_chain: bool,
    ) -> None:
        super().__init__(pipeline, acoustic.transitions, silence_phone)
        self._acoustic, self._chunking = acoustic, chunking
        self.acoustic_scale = 1 if is_chain else ACOUSTIC_SCALE
        self.posterior_scale = CHAIN_POSTERIOR_SCALE if is_chain else POSTERIOR_SCALE
        self.filler_penalty = CHAIN_FILLER_PENALTY if is_chain else NETWORK_FILLER_PENALTY

    def compute_scores(self, data: ModelInput, transform: Floats | None = None) -> Scores:
        log_likes = np.empty((len(data.is_scored), self._acoustic.transitions.num_pdfs), np.float32)
        log_likes[~data.is_scored] = -PAUSE_COST / self.acoustic_scale
        log_likes[np.flatnonzero(~data.is_scored)[:, None], self._silence_pdfs] = 0
        if len(data.features):
            scores = self._acoustic.compute_scores(
                data.features, ivector=data.ivector, chunking=self._chunking
            )
            log_likes[data.is_scored] = np.asarray(scores.get_block(0, scores.num_frames, ()))
        return MatrixScores(log_likes)
