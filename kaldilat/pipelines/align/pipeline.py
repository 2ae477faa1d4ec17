"""Aligns recordings with their transcripts, one speaker's batch at a time."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from kaldilat.core.errors import KaldilatError
from kaldilat.pipelines.align.intervals import SegmentAlignment
from kaldilat.pipelines.align.joining import join_segments
from kaldilat.pipelines.align.model import AlignmentModel
from kaldilat.pipelines.align.segment import SegmentAligner
from kaldilat.pipelines.align.tokens import Token
from kaldilat.pipelines.align.windows import WindowSelector
from kaldilat.pipelines.recognize.segments import AudioSegment, Recording
from kaldilat.runtime.runner import Runner

# A speaker's utterances share their normalization and their fMLLR transform, up to this duration.
MAX_BATCH_SECONDS = 300
# The speaker of a long recording may change, so its segments share a transform only for about this long.
ADAPTATION_SECONDS = 30
# A recording with a higher mean deficit leaves its speaker's normalization, if that lowers it by the gain.
OUTLIER_DEFICIT = 0.5
MIN_DEFICIT_GAIN = 0.15


class TranscribedRecording(NamedTuple):
    """`read_text` returns the transcript, or raises a `KaldilatError` that fails only this recording."""

    recording: Recording
    read_text: Callable[[], str]


class AlignedRecording:
    """`alignments` is parallel to `segments`. If there is an `error`, both may be empty or incomplete."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.tokens: list[Token] = []
        self.segments: list[AudioSegment] = []
        self.alignments: list[SegmentAlignment] = []
        self.error: KaldilatError | None = None
        self.raw_segments: list[AudioSegment] = []  # while its normalization is shared with other recordings


def align_recordings(
    model: AlignmentModel, inputs: Iterable[TranscribedRecording], num_threads: int
) -> Iterator[AlignedRecording]:
    """Yields the result of each of `inputs`, which are grouped by speaker. A failure stops no other."""
    batches = ((batch[0].recording.key, batch) for batch in _read_batches(model, inputs))
    for _, batch in Runner(num_threads).map_utterances(batches, lambda _, batch: _align_batch(model, batch)):
        yield from batch


def _read_batches(
    model: AlignmentModel, inputs: Iterable[TranscribedRecording]
) -> Iterator[list[AlignedRecording]]:
    """Yields recordings with their tokens and the scorer's inputs. One of several segments is on its own."""
    for _, speaker_inputs in itertools.groupby(inputs, lambda item: item.recording.speaker):
        pending: list[tuple[AlignedRecording, list[AudioSegment]]] = []
        seconds = 0.0
        for recording, read_text in speaker_inputs:
            result = AlignedRecording(recording)
            segments = _read_input(model, result, read_text)
            if len(first_two := list(itertools.islice(segments, 2))) > 1:
                yield from _prepare_batch(model, pending, may_change=False)
                yield from _prepare_batch(
                    model, [(result, itertools.chain(first_two, segments))], may_change=True
                )
                pending, seconds = [], 0
                continue
            pending.append((result, first_two))
            result.raw_segments = [] if model.scorer.is_ctc else first_two
            seconds += sum(max(segment.end - segment.start, 1) for segment in first_two)
            if seconds >= MAX_BATCH_SECONDS:
                yield from _prepare_batch(model, pending, may_change=False)
                pending, seconds = [], 0
        yield from _prepare_batch(model, pending, may_change=False)


def _read_input(
    model: AlignmentModel, result: AlignedRecording, read_text: Callable[[], str]
) -> Iterator[AudioSegment]:
    try:
        result.tokens = model.tokenizer.split_tokens(read_text())
        segments = _read_until_error(result)
        if model.scorer.sample_rate and result.recording.has_audio:
            segments = join_segments(segments, model.scorer.sample_rate)
        for segment in segments:
            yield from model.scorer.split_segment(segment)
    except KaldilatError as error:
        result.error = error


def _read_until_error(result: AlignedRecording) -> Iterator[AudioSegment]:
    try:
        yield from result.recording.read_segments(result.recording.channel)
    except KaldilatError as error:
        result.error = error


def _prepare_batch(
    model: AlignmentModel,
    batch: Sequence[tuple[AlignedRecording, Iterable[AudioSegment]]],
    *,
    may_change: bool,
) -> Iterator[list[AlignedRecording]]:
    entries = ((result, segment) for result, segments in batch for segment in segments)
    for result, segment in model.scorer.prepare_inputs(entries, may_change=may_change):
        result.segments.append(segment)
    if batch:
        yield [result for result, _ in batch]


def _align_batch(model: AlignmentModel, batch: list[AlignedRecording]) -> list[AlignedRecording]:
    first_passes = itertools.chain.from_iterable(_run_first_pass(model, result) for result in batch)
    if len(batch[0].segments) > 1:
        groups = _group_by_duration(first_passes, sum(end - start for start, end, _ in batch[0].segments))
    else:
        groups = _separate_outliers(model, list(first_passes))
    for group in groups:
        if model.scorer.is_adaptive:
            _run_second_pass(model, group)
    for result in batch:
        result.raw_segments = []
        result.segments = [
            segment._replace(data=None) for segment in result.segments[: len(result.alignments)]
        ]
    return batch


class _FirstPass(NamedTuple):
    result: AlignedRecording
    segment_index: int
    aligner: SegmentAligner

    @property
    def segment(self) -> AudioSegment:
        return self.result.segments[self.segment_index]


def _run_first_pass(model: AlignmentModel, result: AlignedRecording) -> Iterator[_FirstPass]:
    """Appends the alignment of each segment to `result` before it yields that segment."""
    try:
        selector, first_token = WindowSelector(model, result.tokens, result.segments), 0
        for index, segment in enumerate(result.segments):
            window = selector.select_window(index, first_token)
            aligner = SegmentAligner(model, result.tokens)
            scores = model.scorer.compute_scores(segment.data)
            alignment = aligner.find_tokens(
                window, scores, model.scorer.compute_references(segment.data, scores)
            )
            if not model.scorer.is_adaptive:
                alignment = aligner.refine_boundaries(alignment, scores)
            result.alignments.append(alignment)
            first_token = max(first_token, *(interval.token_index + 1 for interval in alignment.intervals))
            yield _FirstPass(result, index, aligner)
    except KaldilatError as error:
        result.error = result.error or error


def _separate_outliers(model: AlignmentModel, passes: list[_FirstPass]) -> Iterator[list[_FirstPass]]:
    """Yields the groups that share a transform.

    One directory may mix microphones or bandwidths. A recording that fits badly is therefore aligned again
    with its own normalization, and stays on its own if it then fits clearly better.
    """
    shared = []
    for item in passes:
        result = item.result
        if (
            passes[1:]
            and result.raw_segments
            and (deficit := _compute_mean_deficit(result)) > OUTLIER_DEFICIT
        ):
            retry = AlignedRecording(result.recording)
            retry.tokens = result.tokens
            next(_prepare_batch(model, [(retry, result.raw_segments)], may_change=False))
            own = list(_run_first_pass(model, retry))
            if own and _compute_mean_deficit(retry) < deficit - MIN_DEFICIT_GAIN:
                result.segments, result.alignments = retry.segments, retry.alignments
                yield own
                continue
        shared.append(item)
    yield shared


def _compute_mean_deficit(result: AlignedRecording) -> float:
    """An unspoken token has the filler's deficit, which is also the most that any other has."""
    gain = sum(max(1 - word.deficit, 0) for alignment in result.alignments for word in alignment.words)
    return 1 - gain / len(result.tokens) if result.tokens else 0


def _group_by_duration(passes: Iterable[_FirstPass], total_seconds: float) -> Iterator[list[_FirstPass]]:
    group, seconds = [], 0.0
    for item in passes:
        group.append(item)
        seconds += item.segment.end - item.segment.start
        if ADAPTATION_SECONDS <= seconds <= total_seconds - ADAPTATION_SECONDS / 2:
            yield group
            group, seconds, total_seconds = [], 0, total_seconds - seconds
    yield group


def _run_second_pass(model: AlignmentModel, group: list[_FirstPass]) -> None:
    transform = model.scorer.estimate_transform(
        (item.segment.data, model.speech_pdf_by_id[item.result.alignments[item.segment_index].transition_ids])
        for item in group
    )
    for result, index, aligner in group:
        scores = model.scorer.compute_scores(result.segments[index].data, transform)
        result.alignments[index] = aligner.refine_boundaries(result.alignments[index], scores)
