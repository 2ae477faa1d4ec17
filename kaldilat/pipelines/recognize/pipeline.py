"""Decodes recordings segment by segment, in input order, with any `SpeechModel`."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from kaldilat.core.errors import KaldilatError, LatticeError
from kaldilat.core.lattice import Lattice
from kaldilat.pipelines.recognize.decoded import DecodedUtterance
from kaldilat.pipelines.recognize.segments import AudioSegment, Recording, Utterance, format_segment_key
from kaldilat.pipelines.recognize.speech_model import SpeechModel
from kaldilat.pipelines.transcribe.transcription import find_best_words
from kaldilat.runtime.reporter import WarningCollector, warn
from kaldilat.runtime.runner import Runner


class DecodedSegment(NamedTuple):
    utterance: Utterance  # without its data
    lattice: Lattice | None  # None if decoding failed
    words: list[str]

    def attach_model(self, model: SpeechModel) -> DecodedUtterance:
        """Requires a lattice. The times are rounded as in a decode directory."""
        assert self.lattice is not None
        key, _, start, end, _ = self.utterance
        decoded = DecodedUtterance(model, key, round(start, 3), round(end, 3), self.lattice)
        decoded.words = self.words
        return decoded


class RecordingResult:
    """`words` is None if the recording failed. After a `read_error`, they are those of the intact part."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.words: list[str] | None = None
        self.read_error: KaldilatError | None = None
        self.is_silent = True
        self._deferred_warnings: list[tuple[str, str]] = []

    @property
    def has_failed(self) -> bool:
        return self.words is None or self.read_error is not None

    def read_segments(self) -> Iterator[AudioSegment]:
        try:
            yield from self.recording.read_segments(self.recording.channel)
        except KaldilatError as error:
            self.read_error, self.is_silent = error, False

    def add_segment(self, segment: DecodedSegment, warnings: list[str]) -> None:
        self.is_silent = False
        self._deferred_warnings += [(warning, segment.utterance.key) for warning in warnings]
        if segment.lattice is not None:
            self.words = (self.words or []) + segment.words

    def finalize(self) -> RecordingResult:
        """Reports the warnings, which wait until now so as to follow those about earlier recordings."""
        for warning, key in self._deferred_warnings:
            warn(warning, key)
        if self.read_error:
            effect = "it is skipped" if self.words is None else "it is decoded only in part"
            warn(f"{effect}: {self.read_error}", self.recording.key)
        elif not (self.words or self._deferred_warnings):
            self.words = []
            warn("it is silent" if self.is_silent else "no words were recognized", self.recording.key)
        return self


def recognize_recordings(
    model: SpeechModel,
    recordings: Iterable[Recording],
    num_threads: int,
    on_segment: Callable[[DecodedSegment], None],
    *,
    is_only_job: bool = True,
) -> Iterator[RecordingResult]:
    """Yields the result of each of `recordings`, in order. One that fails does not stop the others.

    `on_segment` gets each segment as soon as it is decoded, so that no lattices need be held. If
    `is_only_job` and `model` rejects every recording, the configuration is at fault, and its error is raised.
    """

    def decode_utterance(key: str, utterance: Utterance) -> tuple[Utterance, Any, list[str]]:
        """Returns an error instead of the lattice, since the runner would report it out of order."""
        try:
            with WarningCollector() as warnings:
                decoded = model.decode(utterance.data)
        except KaldilatError as error:
            decoded, warnings = error.with_context(key), [f"it has no lattice: {error}"]
        return utterance._replace(data=None), decoded, warnings

    pending: deque[RecordingResult] = deque()
    model_error, has_lattices = None, False
    utterances = model.prepare_inputs(_read_utterances(recordings, pending))
    entries = ((utterance.key, utterance) for utterance in utterances)
    for _, (utterance, decoded, warnings) in Runner(num_threads).map_utterances(entries, decode_utterance):
        while pending[0].recording is not utterance.recording:
            yield pending.popleft().finalize()
        lattice, words = None, []
        if not isinstance(decoded, KaldilatError):
            lattice, has_lattices = model.finalize_lattice(decoded), True
            words = model.symbols.get_symbols(find_best_words(lattice, model.weighting))
        elif not isinstance(decoded, LatticeError):
            model_error = model_error or decoded
        on_segment(segment := DecodedSegment(utterance, lattice, words))
        pending[0].add_segment(segment, warnings)
    if is_only_job and model_error and not has_lattices:
        raise model_error
    yield from (result.finalize() for result in pending)


def _read_utterances(recordings: Iterable[Recording], pending: deque[RecordingResult]) -> Iterator[Utterance]:
    for recording in recordings:
        pending.append(result := RecordingResult(recording))
        segments = result.read_segments()
        first_two = list(itertools.islice(segments, 2))
        for start, end, data in itertools.chain(first_two, segments):
            key = format_segment_key(recording.key, start, end) if len(first_two) > 1 else recording.key
            yield Utterance(key, recording, start, end, data)
