"""Converts the samples of one stream to the input of a Kaldi acoustic model, as they arrive.

Memory does not grow with the stream. The frames do not depend on the sizes of the chunks, except that pitch
is tracked over the whole of a signal that is its own last chunk.
"""

from typing import NamedTuple

import numpy as np

from kaldilat.features.cmvn import Cmvn, CmvnStats, SlidingCmvn
from kaldilat.features.extraction import Features, Samples, Spectrum, SpectrumStream, TransformStream
from kaldilat.features.ivectors import Floats, IvectorStats, IvectorStream
from kaldilat.features.pipeline import FeaturePipeline
from kaldilat.features.pitch_stream import PitchStream
from kaldilat.features.running_cmvn import RunningCmvn


class AdaptationState(NamedTuple):
    """The statistics that carry over to a speaker's next stream."""

    cmvn: CmvnStats
    ivectors: IvectorStats | None


class FeatureStream:
    """A stream may span many utterances; call `ivectors.decay_stats` between them to follow a new speaker."""

    def __init__(self, pipeline: FeaturePipeline, speaker: AdaptationState | None = None) -> None:
        pipeline.check_audio_support()
        spectrum, cmvn, raw_dim = pipeline.spectrum, pipeline.cmvn, pipeline.raw_dim
        assert isinstance(spectrum, Spectrum)
        speaker = speaker or AdaptationState(np.zeros((2, raw_dim + 1)), None)
        self._spectrum = SpectrumStream(spectrum)
        self._mean_subtraction = None
        if spectrum.subtracts_mean:
            self._mean_subtraction = RunningCmvn(Cmvn(), np.zeros((2, spectrum.dimension + 1)), spectrum)
        self._pitch = PitchStream(pipeline.pitch, spectrum) if pipeline.pitch else None
        self._cmvn = (
            RunningCmvn(cmvn, speaker.cmvn, spectrum)
            if cmvn.needs_all_utterances
            else SlidingCmvn(cmvn, speaker.cmvn)
        )
        self._transform = TransformStream(pipeline.transform, raw_dim) if pipeline.transform else None
        extractor = pipeline.extractor
        self._ivectors_take_pitch = bool(extractor and extractor.feature_dim > spectrum.dimension)
        self.ivectors = IvectorStream(extractor, speaker.ivectors) if extractor else None
        self.num_frames = 0  # the frames returned so far

    def accept(self, samples: Samples, *, is_last: bool = False) -> Features:
        """Returns the frames that `samples`, at the model's rate, complete; possibly none."""
        features = spectra = self._spectrum.accept(samples, is_last=is_last)
        if self._mean_subtraction:
            features = spectra = self._mean_subtraction.accept(spectra, is_last=is_last)
        if self._pitch:
            features = self._pitch.accept(spectra, samples, is_last=is_last)
        if self.ivectors:
            self.ivectors.accept(features if self._ivectors_take_pitch else spectra, is_last=is_last)
        if isinstance(self._cmvn, RunningCmvn):
            features = self._cmvn.accept(features, is_last=is_last)
        else:
            features = self._cmvn.accept(features)
        if self._transform:
            features = self._transform.accept(features, is_last=is_last)
        self.num_frames += len(features)
        return features

    def finish(self) -> Features:
        """Returns the remaining frames, and ends the stream."""
        return self.accept(np.empty(0, np.float32), is_last=True)

    def estimate_ivector(self) -> Floats | None:
        """Returns the i-vector of the newest frame, which Kaldi gives to each chunk that it evaluates now.

        A second call before the next `accept` costs nothing. The result is None if the model takes none.
        """
        return self.ivectors.estimate(self.num_frames - 1) if self.ivectors else None

    def get_adaptation_state(self) -> AdaptationState:
        return AdaptationState(self._cmvn.speaker_stats, self.ivectors.get_stats() if self.ivectors else None)
