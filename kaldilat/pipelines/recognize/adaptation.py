"""Decodes with a speaker-adapted GMM, in the passes of steps/decode_fmllr.sh.

The lattices of the speaker-independent model give a first fMLLR transform. With it the adapted model makes
state-level lattices, which give a second transform, and are then rescored with that. A transform belongs to a
batch of one speaker's consecutive utterances, which bounds the memory and depends on no other batch.
"""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaldilat.algorithms.cost_transforms import scale
from kaldilat.algorithms.determinize.passes import PrunedDeterminizer
from kaldilat.algorithms.probabilities.posteriors import compute_frame_posteriors
from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.decoder.decode import DecodeResult
from kaldilat.features.fmllr import MIN_COUNT, FmllrStats, Transform, apply_transform, check_alignment_gmms
from kaldilat.features.fmllr_kernels import export_posterior
from kaldilat.features.pipeline import ModelInput
from kaldilat.hmm.gmm import DiagonalGmms
from kaldilat.loaders.acoustic_model import AcousticModel
from kaldilat.pipelines.recognize.speech_search import SearchResult, SpeechSearch
from kaldilat.runtime.reporter import WarningCollector, note, warn
from kaldilat.runtime.shared_tasks import SharedTasks

# A speaker's batches have this many frames, and the last one has up to twice as many.
FRAMES_PER_BATCH = 18_000
# These two are the defaults of steps/decode_fmllr.sh.
SILENCE_WEIGHT = 0.01
POSTERIOR_BEAM = 4
# A pdf with a lower posterior in a frame is left out of the statistics.
MIN_POSTERIOR = 1e-3


class _Posteriors(NamedTuple):
    """Parallel arrays. A frame is a row of the subsampled features."""

    frames: NDArray[np.intp]
    pdfs: NDArray[np.intp]
    weights: NDArray[np.float64]


class _FirstPass(NamedTuple):
    model_input: ModelInput
    posteriors: _Posteriors
    result: SearchResult
    warnings: list[str]


class _SecondPass(NamedTuple):
    model_input: ModelInput  # with the first transform applied
    posteriors: _Posteriors
    decoded: DecodeResult


class SpeakerAdapter:
    def __init__(
        self, search: SpeechSearch, adapted_model: AcousticModel, silence_phones: Collection[int]
    ) -> None:
        """Raises a `KaldilatError` unless `adapted_model` corresponds to the model of `search`."""
        independent_model = search.acoustic
        transitions = independent_model.transitions
        if not (independent_model.gmms and adapted_model.gmms):
            raise KaldilatError("fMLLR needs two models with GMMs")
        if adapted_model.transitions.pdfs() != transitions.pdfs():
            raise KaldilatError("the two models differ in their transition-ids")
        check_alignment_gmms(adapted_model.gmms, independent_model.gmms)
        self._independent_gmms, self._adapted_gmms = independent_model.gmms, adapted_model.gmms
        self._independent_search, self._adapted_search = search, search.replace_model(adapted_model)
        self._unadapted_counter = itertools.count()
        self._pdf_by_id = np.array(transitions.pdfs())
        self._weight_by_id = np.where(np.isin(transitions.phones(), list(silence_phones)), SILENCE_WEIGHT, 1)

    def schedule_searches[Tag](
        self, inputs: Iterable[tuple[Tag, ModelInput]]
    ) -> Iterator[tuple[Tag, Callable[[], SearchResult]]]:
        """Yields a function that decodes each of one speaker's `inputs`, and may run on any thread.

        The first such calls share the passes over their batch, so the results are those of a single thread.
        """
        for batch in _split_into_batches(inputs):
            decode_utterance = self._schedule_batch([model_input for _, model_input in batch])
            yield from ((tag, partial(decode_utterance, index)) for index, (tag, _) in enumerate(batch))

    def _schedule_batch(self, inputs: list[ModelInput]) -> Callable[[int], SearchResult]:
        first_passes = SharedTasks(partial(self._run_first_pass, model_input) for model_input in inputs)
        first_transform = SharedTasks(
            [lambda: self._estimate_transform(inputs, first_passes.get_results(), self._independent_gmms)]
        )
        second_passes = SharedTasks(
            partial(self._run_second_pass, model_input, first_transform) for model_input in inputs
        )
        second_transform = SharedTasks(
            [lambda: self._estimate_transform(inputs, second_passes.get_results(), self._adapted_gmms)]
        )

        def decode_utterance(index: int) -> SearchResult:
            first_pass = first_passes.get_results()[index]
            if second_pass := second_passes.get_results()[index]:
                (transform,) = second_transform.get_results()
                old_input = second_pass.model_input
                new_input = old_input if transform is None else _transform_input(inputs[index], transform)
                return self._adapted_search.rescore_states(second_pass.decoded, old_input, new_input)
            if not first_pass:
                # Searching again raises the error for this utterance alone.
                return self._independent_search.decode(inputs[index])
            if first_transform.get_results()[0] is None:
                self._report_unadapted_speaker()
            else:
                warn("the adapted model gave no lattice, so it is decoded without fMLLR")
            for warning in first_pass.warnings:
                warn(warning)
            return first_pass.result

        return decode_utterance

    def _report_unadapted_speaker(self) -> None:
        """Reports only the first one, since each of many short recordings can be a speaker."""
        if next(self._unadapted_counter) == 0:
            note(
                f"A speaker with at most {MIN_COUNT} frames of speech is decoded without fMLLR. Group short "
                "recordings by speaker in a data directory's utt2spk."
            )

    def _run_first_pass(self, model_input: ModelInput) -> _FirstPass | None:
        try:
            with WarningCollector() as warnings:
                result = self._independent_search.decode(model_input)
        except KaldilatError:
            return None
        lattice = scale(result.lattice, acoustic=self._independent_search.acoustic_scale)
        return _FirstPass(model_input, self._compute_posteriors(lattice, model_input), result, warnings)

    def _run_second_pass(
        self, model_input: ModelInput, first_transform: SharedTasks[Transform | None]
    ) -> _SecondPass | None:
        """Returns None if there is no transform or no path, which leaves the result of the first pass."""
        (transform,) = first_transform.get_results()
        if transform is None:
            return None
        model_input = _transform_input(model_input, transform)
        try:
            decoded = self._adapted_search.search_states(model_input)
            lattice = PrunedDeterminizer(POSTERIOR_BEAM).determinize(decoded.lattice).lattice
        except KaldilatError:
            return None
        return _SecondPass(model_input, self._compute_posteriors(lattice, model_input), decoded)

    def _estimate_transform(
        self,
        inputs: list[ModelInput],
        passes: Sequence[_FirstPass | _SecondPass | None],
        pass_gmms: DiagonalGmms,
    ) -> Transform | None:
        """Returns the transform of `inputs`. Gaussian posteriors use `pass_gmms` and each pass's features."""
        stats, step = FmllrStats(self._adapted_gmms), self._independent_search.subsampling
        for model_input, result in zip(inputs, passes, strict=True):
            if result and len(result.posteriors.frames):
                frames, pdfs, weights = result.posteriors
                stats.accumulate(
                    model_input.features[::step],
                    pdfs,
                    weights,
                    frames=frames,
                    alignment_gmms=pass_gmms,
                    alignment_features=result.model_input.features[::step],
                )
        return stats.estimate(MIN_COUNT)

    def _compute_posteriors(self, lattice: Lattice, model_input: ModelInput) -> _Posteriors:
        sizes, id_data, weight_data = export_posterior(compute_frame_posteriors(lattice).posterior)
        counts = np.frombuffer(sizes, np.int32)
        frames, ids = np.arange(len(counts)).repeat(counts), np.frombuffer(id_data, np.int32)
        weights = np.frombuffer(weight_data, np.float32)
        is_kept = ~model_input.is_silence[frames] & (weights >= MIN_POSTERIOR)
        frames, ids, weights = frames[is_kept], ids[is_kept], weights[is_kept]
        num_pdfs = self._adapted_gmms.num_pdfs
        keys, indexes = np.unique(frames * num_pdfs + self._pdf_by_id[ids], return_inverse=True)
        rows = (model_input.is_scored.cumsum() - 1)[keys // num_pdfs]
        return _Posteriors(rows, keys % num_pdfs, np.bincount(indexes, weights * self._weight_by_id[ids]))


def _transform_input(model_input: ModelInput, transform: Transform) -> ModelInput:
    features = model_input.features
    return (
        model_input._replace(features=apply_transform(features, transform)) if len(features) else model_input
    )


def _split_into_batches[Tag](
    inputs: Iterable[tuple[Tag, ModelInput]],
) -> Iterator[list[tuple[Tag, ModelInput]]]:
    """Holds a full batch back until the next is full too, so that a short remainder can join it."""
    full_batch: list[tuple[Tag, ModelInput]] = []
    batch, num_frames = [], 0
    for tag, model_input in inputs:
        batch.append((tag, model_input))
        num_frames += len(model_input.is_scored)
        if num_frames >= FRAMES_PER_BATCH:
            yield full_batch
            full_batch, batch, num_frames = batch, [], 0
    yield full_batch + batch
