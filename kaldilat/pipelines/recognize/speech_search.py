"""Decodes a segment so that its pauses and its music give no words and do not disturb the speech.

Levels reveal pauses, but not music. Music is sound that the first pass decodes as silence. An i-vector
estimated from it adapts the network to the music, parts of which then decode as words. Music repeats its
sounds, so a short island of words stays only if its spectra differ from those of the sound around it. The
same i-vector hides speech that is much quieter than the music, so quiet sound is searched again with a zero
i-vector. The last pass takes its i-vector from the islands that remain, and decodes all else as silence.
"""

import copy
import functools
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaldilat.algorithms.cost_transforms import scale
from kaldilat.core.lattice import Lattice
from kaldilat.decoder.decode import FRAMES_PER_BLOCK, Decoder, DecodeResult
from kaldilat.decoder.forced_silence import force_silence
from kaldilat.decoder.rescore import add_acoustic_costs
from kaldilat.decoder.scores import MatrixScores, Scores
from kaldilat.features.activity import Mask, dilate, find_runs, remove_peaks
from kaldilat.features.extraction import Spectrum
from kaldilat.features.ivectors import Floats, IvectorExtractor
from kaldilat.features.pipeline import FeaturePipeline, ModelInput
from kaldilat.loaders.acoustic_model import AcousticModel
from kaldilat.nnet3.chunking import Chunking
from kaldilat.pipelines.decode import DecodingSettings, GeneratedLattice, generate_lattice, search_lattice
from kaldilat.runtime.reporter import WarningCollector, warn
from kaldilat.runtime.result import SkipUtterance

# The scaled cost of a speech phone in a frame of forced silence grows with the distance from the nearest
# other frame, so that a word can still span a short dropout.
PENALTY_PER_SECOND = 30
MAX_PENALTY = 10
# A segment with less sound than this outside its islands is decoded once.
MIN_MUSIC_SECONDS = 1.5
# The same for a segment with few phones, where all sound outside the phones counts.
MIN_SPARSE_MUSIC_SECONDS = 1.2
# An island is the phones of words with this margin, of which the outer part only gives context.
ISLAND_MARGIN_SECONDS = 0.4
ISLAND_CONTEXT_SECONDS = 0.22
# A longer phone stands for a sustained note or noise, and belongs to no island.
MAX_PHONE_SECONDS = 1.5
# An island with this many phones needs no verification.
MIN_RELIABLE_PHONES = 15
# The background is the sound at more than this distance from any phone of a word.
BACKGROUND_MARGIN_SECONDS = 0.1
# A short island stays if this fraction of its frames is at least this far from every frame of the background.
# The distance is the mean squared difference of the cepstra, in units of the background's variance.
MIN_NOVEL_FRACTION = 0.25
MIN_NOVEL_DISTANCE = 0.6
MIN_VARIANCE = 1e-6
# Quiet sound stays this far below this percentile of the segment's levels for twice the radius.
MIN_QUIET_DECIBELS = 12
LOUD_PERCENTILE = 75
QUIET_RADIUS_SECONDS = 0.15


class SearchResult(NamedTuple):
    lattice: Lattice
    decode_range: Callable[[int, int], Lattice]  # decodes the same scores from a first up to an end frame


class _FinishedSearch(NamedTuple):
    """A `GraphSearch` whose result is known already."""

    result: DecodeResult

    def decode(self, scores: Scores) -> DecodeResult:
        return self.result


class SpeechSearch:
    """A thread-safe multi-pass search. A result depends only on its `ModelInput`."""

    def __init__(
        self,
        acoustic: AcousticModel,
        feature_pipeline: FeaturePipeline,
        chunking: Chunking,
        decoder: Decoder,
        settings: DecodingSettings,
        silence_phones: Collection[int],
    ) -> None:
        self.acoustic, self._chunking, self._decoder, self._settings = acoustic, chunking, decoder, settings
        self._extractor = feature_pipeline.extractor if silence_phones else None
        self._spectrum = feature_pipeline.spectrum
        self.acoustic_scale = settings.search.acoustic_scale
        self.subsampling = chunking.frame_subsampling_factor
        self._frame_shift: float = feature_pipeline.frame_shift * self.subsampling
        phones = np.array(acoustic.transitions.phones())
        is_silence_id = np.isin(phones, list(silence_phones))
        self._speech_phone_by_id = np.where(is_silence_id, 0, phones)
        self._is_speech_pdf = np.ones(acoustic.transitions.num_pdfs, bool)
        self._is_speech_pdf[np.array(acoustic.transitions.pdfs())[is_silence_id]] = False

    def decode(self, model_input: ModelInput) -> SearchResult:
        """Returns the result of the last pass, and reports the warnings of that pass only."""
        if not len(model_input.is_scored):
            raise SkipUtterance("it is shorter than a frame")
        with WarningCollector() as warnings:
            result = self._run_pass(model_input)
            extractor = self._extractor if model_input.has_audio else None
            if extractor and (speech_input := self._mask_music(model_input, result, extractor)):
                warnings.clear()
                result = self._run_pass(model_input := speech_input)
        for warning in warnings:
            warn(warning)
        return SearchResult(result.lattice, self._make_range_decoder(model_input))

    def replace_model(self, acoustic: AcousticModel) -> SpeechSearch:
        """Returns a search of the same graph with `acoustic`, which must have the same transition-ids."""
        search = copy.copy(self)
        search.acoustic = acoustic
        return search

    def search_states(self, model_input: ModelInput) -> DecodeResult:
        """Returns the state-level lattice of a single pass, with scaled acoustic costs."""
        return search_lattice(self._decoder, self._compute_scores(model_input))

    def rescore_states(
        self, decoded: DecodeResult, old_input: ModelInput, new_input: ModelInput
    ) -> SearchResult:
        """Finishes the search of `old_input` with the GMM scores of `new_input`, which has the same masks."""
        transitions, scores = self.acoustic.transitions, self._compute_frame_scores(new_input)
        if new_input.is_silence.any():
            # Subtracting the old scores leaves the penalties of forced silence.
            negated = scale(decoded.lattice, acoustic=-1 / (self.acoustic_scale or 1))
            negated = add_acoustic_costs(negated, transitions, self._compute_frame_scores(old_input))
            lattice = scale(negated, acoustic=-1)
        else:
            lattice = scale(decoded.lattice, acoustic=0)
        lattice = scale(add_acoustic_costs(lattice, transitions, scores), acoustic=self.acoustic_scale)
        search = _FinishedSearch(decoded._replace(lattice=lattice))
        result = generate_lattice(search, scores, transitions, self._settings)
        return SearchResult(result.lattice, self._make_range_decoder(new_input))

    def _make_range_decoder(self, model_input: ModelInput) -> Callable[[int, int], Lattice]:
        """Returns a function that decodes from a first frame up to an end frame. It scores them once."""

        @functools.cache
        def compute_matrix() -> Floats:
            scores, columns = self._compute_scores(model_input), self._decoder.columns
            firsts = range(0, scores.num_frames, FRAMES_PER_BLOCK)
            return np.concatenate(
                [np.array(scores.get_block(first, first + FRAMES_PER_BLOCK, columns)) for first in firsts]
            )

        return lambda first, end: self._search_scores(MatrixScores(compute_matrix()[first:end])).lattice

    def _mask_music(
        self, model_input: ModelInput, first_pass: GeneratedLattice, extractor: IvectorExtractor
    ) -> ModelInput | None:
        """Returns `model_input` restricted to speech, or None if `first_pass` shows too little music."""
        phones = self._get_speech_phones(first_pass)
        if _count_phones(phones) >= MIN_RELIABLE_PHONES:
            is_music = model_input.is_scored & ~self._find_islands(model_input, phones)
            min_seconds = MIN_MUSIC_SECONDS
        else:
            is_music, min_seconds = ~model_input.is_silence & (phones == 0), MIN_SPARSE_MUSIC_SECONDS
        if is_music.sum() < self._count_frames(min_seconds):
            return None
        is_speech = self._verify_islands(model_input, phones)
        ivector: Floats = np.zeros(extractor.dimension, np.float32)
        if (is_quiet := self._find_quiet_sound(model_input, is_speech)).any():
            quiet_pass = self._run_pass(self._restrict_input(model_input, is_quiet, ivector))
            phones = np.where(is_speech, phones, self._get_speech_phones(quiet_pass))
            is_speech |= self._verify_islands(model_input, phones)
        # The speaker's earlier segments may be music too, so the i-vector uses only these frames.
        if len(features := model_input.raw_features[self._select_rows(model_input, is_speech)]):
            ivector = extractor.estimate(extractor.accumulate(features, extractor.create_stats()))
        return self._restrict_input(model_input, is_speech, ivector)

    def _find_islands(self, model_input: ModelInput, phones: NDArray[np.int_]) -> Mask:
        return dilate(phones > 0, self._count_frames(ISLAND_MARGIN_SECONDS)) & model_input.is_scored

    def _find_quiet_sound(self, model_input: ModelInput, is_speech: Mask) -> Mask:
        """Returns the quiet sound outside `is_speech`, with a margin for context."""
        levels, is_sound = model_input.levels, ~model_input.is_silence
        max_level = np.percentile(levels[model_input.is_scored], LOUD_PERCENTILE) - MIN_QUIET_DECIBELS
        is_quiet = (levels < max_level) & is_sound & ~is_speech
        is_quiet = remove_peaks(is_quiet, self._count_frames(QUIET_RADIUS_SECONDS))
        return dilate(is_quiet, self._count_frames(ISLAND_CONTEXT_SECONDS)) & model_input.is_scored

    def _verify_islands(self, model_input: ModelInput, phones: NDArray[np.int_]) -> Mask:
        """Returns the islands of `phones`, without the short ones that resemble the background."""
        is_island = self._find_islands(model_input, phones)
        is_scored = model_input.is_scored
        is_background = is_scored & ~dilate(phones > 0, self._count_frames(BACKGROUND_MARGIN_SECONDS))
        if not is_background.any():
            return is_island
        assert isinstance(self._spectrum, Spectrum)
        scored_cepstra = self._spectrum.compute_cepstra(model_input.raw_features[:: self.subsampling])
        cepstra = np.zeros((len(is_scored), scored_cepstra.shape[1]))
        cepstra[is_scored] = scored_cepstra
        is_speech = is_island.copy()
        for run in find_runs(is_island):
            if _count_phones(phones[run]) < MIN_RELIABLE_PHONES:
                is_speech[run] = _is_novel(cepstra[run][phones[run] > 0], cepstra[is_background])
        return is_speech

    def _run_pass(self, model_input: ModelInput) -> GeneratedLattice:
        return self._search_scores(self._compute_scores(model_input))

    def _search_scores(self, scores: Scores) -> GeneratedLattice:
        return generate_lattice(self._decoder, scores, self.acoustic.transitions, self._settings)

    def _compute_scores(self, model_input: ModelInput) -> Scores:
        features, ivector, is_scored, is_silence, *_ = model_input
        if self.acoustic.gmms:
            features = np.ascontiguousarray(features[:: self.subsampling])
        scores = None
        if len(features):
            scores = self.acoustic.compute_scores(features, ivector=ivector, chunking=self._chunking)
        if not scores or is_silence.any():
            seconds = _compute_distances(~is_silence) * self._frame_shift
            costs = np.minimum(seconds * PENALTY_PER_SECOND, MAX_PENALTY)
            scores = force_silence(
                scores,
                is_scored,
                is_silence,
                penalties=(costs / (self.acoustic_scale or 1)).astype(np.float32),
                is_speech_pdf=self._is_speech_pdf,
                columns=self._decoder.columns,
            )
        return scores

    def _compute_frame_scores(self, model_input: ModelInput) -> Scores:
        """Returns GMM scores that can be read in any order. Forced silence has those of a zero vector."""
        features = np.zeros((len(model_input.is_scored), self.acoustic.feature_dim), np.float32)
        if len(model_input.features):
            features[model_input.is_scored] = model_input.features[:: self.subsampling]
        features[model_input.is_silence] = 0
        return self.acoustic.compute_scores(features)

    def _get_speech_phones(self, result: GeneratedLattice) -> NDArray[np.int_]:
        """Returns the phone of each frame of the best path, with 0 for silence and for overlong phones."""
        phones = self._speech_phone_by_id[result.best_path.alignment]
        durations = np.diff(np.flatnonzero(np.diff(phones, prepend=-1, append=-1)))
        return np.where(durations.repeat(durations) > self._count_frames(MAX_PHONE_SECONDS), 0, phones)

    def _restrict_input(self, model_input: ModelInput, mask: Mask, ivector: Floats) -> ModelInput:
        """Returns `model_input` with silence outside `mask`, which is a subset of its scored frames."""
        rows = self._select_rows(model_input, mask)
        is_silence = model_input.is_silence | dilate(~mask, self._count_frames(ISLAND_CONTEXT_SECONDS))
        features, raw_features = model_input.features[rows], model_input.raw_features[rows]
        return ModelInput(features, ivector, mask, is_silence, raw_features, model_input.levels)

    def _select_rows(self, model_input: ModelInput, mask: Mask) -> Mask:
        """Converts a mask of output frames to a mask of the rows of `model_input.features`."""
        return mask[model_input.is_scored].repeat(self.subsampling)[: len(model_input.features)]

    def _count_frames(self, seconds: float) -> int:
        return round(seconds / self._frame_shift)


def _count_phones(phones: NDArray[np.int_]) -> int:
    """Returns the number of runs of one nonzero phone."""
    return int(((np.diff(phones, prepend=0) != 0) & (phones > 0)).sum())


def _is_novel(frames: NDArray[np.float64], background: NDArray[np.float64]) -> bool:
    """Returns whether `MIN_NOVEL_FRACTION` of `frames` are far from every row of `background`."""
    deviations = np.sqrt(np.maximum(background.var(axis=0), MIN_VARIANCE))
    frames, background = frames / deviations, background / deviations
    partial_distances = np.square(background).sum(axis=1) - 2 * frames @ background.T
    distances = (np.square(frames).sum(axis=1) + partial_distances.min(axis=1)) / len(deviations)
    return bool((distances >= MIN_NOVEL_DISTANCE).sum() > MIN_NOVEL_FRACTION * len(frames))


def _compute_distances(mask: Mask) -> NDArray[np.float64]:
    """Returns the distance of each index from the nearest true element; infinite if there is none."""
    indexes = np.arange(len(mask))
    previous = np.maximum.accumulate(np.where(mask, indexes, -np.inf))
    following = np.minimum.accumulate(np.where(mask, indexes, np.inf)[::-1])[::-1]
    distances: NDArray[np.float64] = np.minimum(indexes - previous, following - indexes)
    return distances
