"""One stream of audio: buffers its samples, decodes them in fixed steps, and ends utterances at endpoints.

Each step takes exactly the samples that the next chunk of scores needs, and endpoints are tested after each
step. Results therefore depend only on the samples, and not on the chunks that they arrive in.
"""

import itertools
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kaldilat.algorithms.paths.linear import make_linear_lattice
from kaldilat.audio.samples import Resampler, Samples, convert_pcm
from kaldilat.core.arrays import list_path_steps
from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.decoder.decode import DecodeResult
from kaldilat.decoder.scores import MatrixScores
from kaldilat.features.ivectors import Floats
from kaldilat.formats.timed_text import TimedWord
from kaldilat.pipelines.decode import finalize_lattice, search_lattice
from kaldilat.pipelines.recognize.decoded import DecodedUtterance
from kaldilat.pipelines.recognize.kaldi_model import KaldiModel
from kaldilat.pipelines.recognize.segments import format_segment_key
from kaldilat.pipelines.stream.loop import StreamDecoder, step_decoders
from kaldilat.pipelines.stream.model import StreamModel as StreamModel
from kaldilat.runtime.interrupts import defer_interrupt
from kaldilat.runtime.reporter import warn

# From this fraction of the maximum length on, this many seconds of silence end an utterance.
EARLY_ENDPOINT_FRACTION = 0.75
EARLY_ENDPOINT_SILENCE = 0.09
_SAMPLE_SIZE = np.dtype(np.float32).itemsize


class _Signal(NamedTuple):
    """The undecoded float32 samples between two flushes. `origin` is the time of the signal's start."""

    origin: float
    buffer: bytearray


class Session:
    """A session is used by one thread at a time. Its times are in seconds from the start of the stream."""

    def __init__(self, stream_model: StreamModel, sample_rate: float, key: str = "stream") -> None:
        self.key, self.sample_rate, self.model = key, sample_rate, stream_model.model
        self.endpoint_rules = stream_model.endpoint_rules  # may be replaced at any time
        self._setup = stream_model.setup
        self._samples_per_frame = max(round(self.model.pipeline.frame_shift * self.model.sample_rate), 1)
        self._odd_byte = b""
        self._num_accepted = 0  # at `sample_rate`
        self._signals: deque[_Signal] = deque()  # all but the last are flushed
        self._decoder: StreamDecoder | None = None  # of the first signal
        self._utterances: list[DecodedUtterance] = []
        self._start_signal()

    @property
    def buffered_seconds(self) -> float:
        """The duration of the samples that are accepted, but not yet decoded."""
        return sum(len(signal.buffer) for signal in self._signals) / _SAMPLE_SIZE / self.model.sample_rate

    @property
    def is_ready(self) -> bool:
        """Whether `advance_sessions` has anything to do."""
        if len(self._signals) > 1 or (self._decoder and self._decoder.is_ready):
            return True
        return len(self._signals[0].buffer) >= (self._count_missing_bytes() if self._decoder else 1)

    @defer_interrupt()
    def set_model(self, model: KaldiModel) -> None:
        """Ends the current utterance, and searches the graph of `model` from here on.

        `model` is the `StreamModel`'s own, or a result of its `replace_language` or `replace_graph`.
        """
        if model is not self.model:
            self._finish_utterance()
            self.model = model
            self._start_utterance()

    def accept(self, samples: Samples) -> None:
        """Buffers float32 `samples` of one channel within [-1, 1]. `advance_sessions` decodes them."""
        self._num_accepted += len(samples)
        self._signals[-1].buffer.extend(self._resampler.accept(samples).tobytes())

    def accept_pcm(self, data: bytes) -> None:
        """Buffers 16-bit little-endian samples. `data` may end within a sample."""
        data = self._odd_byte + data
        self._odd_byte = data[len(data) & ~1 :]
        self.accept(convert_pcm(data))

    def pop_utterances(self) -> list[DecodedUtterance]:
        """Returns the utterances that have ended since the last call, including those without words."""
        utterances, self._utterances = self._utterances, []
        return utterances

    def get_partial_words(self) -> list[str]:
        """Returns the words of the current utterance's best path so far."""
        word_ids = self._list_partial_ids()
        return self.model.symbols.get_symbols(word_ids[first] for first, _ in self._group_words(word_ids))

    def compute_partial_times(self) -> list[TimedWord]:
        """Returns `get_partial_words` with their times, and a confidence of 1."""
        if not (self._decoder and (word_ids := self._list_partial_ids())):
            return []
        path = self._decoder.trace_best_path()
        aligned = self.model.align_first_pass(make_linear_lattice(word_ids, path.alignment))
        spans = _list_word_spans(aligned.lattice)
        if len(spans) != len(word_ids) or (spans[0][1] <= 1 and aligned.warning):
            spans = list(itertools.pairwise([*path.word_frames, *[len(path.alignment)] * 2]))
        groups = self._group_words(word_ids)
        return [
            (word, self._get_time(spans[first][0]), self._get_time(spans[last][1]), 1.0)
            for word, (first, last) in zip(self.get_partial_words(), groups, strict=True)
        ]

    @defer_interrupt()
    def end_utterance(self) -> None:
        """Forces an endpoint after the frames that are decoded. Buffered samples go to the next utterance."""
        self._finish_utterance()
        self._start_utterance()

    def flush(self) -> None:
        """Makes `advance_sessions` decode all buffered samples and end the utterance there.

        Samples that are accepted later start afresh, and their times continue.
        """
        self._signals[-1].buffer.extend(self._resampler.finish().tobytes())
        self._start_signal()

    def reset(self) -> None:
        """Discards the buffered samples and the current utterance. Times continue."""
        self._release_decoder()
        self._signals.clear()
        self._start_signal()

    def close(self) -> None:
        """Returns the search to its pool at once, as garbage collection otherwise does."""
        self.reset()

    def _start_signal(self) -> None:
        self._resampler = Resampler(self.sample_rate, self.model.sample_rate)
        self._odd_byte = b""
        self._signals.append(_Signal(self._num_accepted / self.sample_rate, bytearray()))

    def _release_decoder(self) -> None:
        if self._decoder:
            self._decoder.search.release()
        self._decoder = None

    def _count_missing_bytes(self) -> int:
        assert self._decoder
        return self._decoder.num_missing_frames * self._samples_per_frame * _SAMPLE_SIZE

    def _prepare_step(self) -> StreamDecoder | None:
        """Passes samples to the decoder, and returns it if it then has a chunk to decode."""
        while self.is_ready:
            model, buffer = self.model, self._signals[0].buffer
            if not self._decoder:
                if buffer:
                    self._decoder = StreamDecoder(self._setup, model.decoder, keeps_scores=model.has_grammar)
                else:
                    self._signals.popleft()
            elif self._decoder.is_ready:
                return self._decoder
            elif self._decoder.is_finished:
                self._end_signal()
            else:
                size = self._count_missing_bytes()
                self._decoder.accept(np.frombuffer(buffer[:size], np.float32), is_last=len(buffer) < size)
                del buffer[:size]
        return None

    def _finish_step(self) -> None:
        assert self._decoder
        if not self._decoder.is_finished:
            if self._decoder.is_endpoint(self.endpoint_rules) or self._is_early_endpoint():
                self.end_utterance()
        elif not self._decoder.is_ready:
            self._end_signal()

    def _is_early_endpoint(self) -> bool:
        """Tests for a short pause near the length limit, which would otherwise cut through a word."""
        assert self._decoder
        limit = self.endpoint_rules.rule5
        min_length = EARLY_ENDPOINT_FRACTION * limit.min_utterance_length
        if (
            limit.min_trailing_silence
            or self._decoder.search.num_frames * self._setup.frame_shift < min_length
        ):
            return False
        rule = limit._replace(min_trailing_silence=EARLY_ENDPOINT_SILENCE, min_utterance_length=min_length)
        return self._decoder.is_endpoint(self.endpoint_rules._replace(rule5=rule))

    def _end_signal(self) -> None:
        self._finish_utterance()
        self._release_decoder()
        self._signals.popleft()

    def _start_utterance(self) -> None:
        if self._decoder:
            self._decoder.start_utterance(self.model.decoder, keeps_scores=self.model.has_grammar)

    def _finish_utterance(self) -> None:
        if not (self._decoder and self._decoder.search.num_frames):
            return
        start, end = self._get_time(0), self._get_time(self._decoder.search.num_frames)
        key = format_segment_key(self.key, start, end)
        try:
            lattice = _make_lattice(self.model, self._decoder.finish_utterance(), self._decoder.scores, key)
        except KaldilatError as error:
            warn(f"it has no lattice: {error}", key)
            lattice = make_linear_lattice(words=[], alignment=[])
        self._utterances.append(DecodedUtterance(self.model, key, start, end, lattice))

    def _get_time(self, frame: int) -> float:
        """Returns the time of the current utterance's `frame`."""
        assert self._decoder
        seconds = (self._decoder.first_frame + frame) * self._setup.frame_shift
        return round(self._signals[0].origin + seconds, 6)

    def _list_partial_ids(self) -> list[int]:
        if not self._decoder:
            return []
        return [*self._decoder.trace_best_path().words, *filter(None, [self._decoder.search.predict_word()])]

    def _group_words(self, word_ids: list[int]) -> list[tuple[int, int]]:
        """Returns the first and last index of each word. A grammar's consecutive filler words are one."""
        unknown = self.model.unknown_word
        firsts = [
            index
            for index, word in enumerate(word_ids)
            if not (index and word == word_ids[index - 1] == unknown)
        ]
        return [(first, end - 1) for first, end in itertools.pairwise([*firsts, len(word_ids)])]


def advance_sessions(sessions: Sequence[Session], max_steps: int | None = None) -> None:
    """Decodes the buffered samples of `sessions`, which share a `StreamModel`, in at most `max_steps` steps.

    A step evaluates the network once for all the sessions that are ready, on about 0.2 s of each. A
    `KeyboardInterrupt` is raised only between steps, so the sessions can still be finished.
    """
    for _ in itertools.islice(itertools.count(), max_steps):
        with defer_interrupt():
            decoders = {session: decoder for session in sessions if (decoder := session._prepare_step())}
            if not (sessions := list(decoders)):
                return
            step_decoders(list(decoders.values()))
            for session in sessions:
                session._finish_step()


def _make_lattice(model: KaldiModel, decoded: DecodeResult, scores: list[Floats], key: str) -> Lattice:
    def determinize(result: DecodeResult) -> Lattice:
        # An endpoint need not be at a final state.
        result = result._replace(reached_final=True)
        return finalize_lattice(result, model.acoustic.transitions, model.decoding, key).lattice

    def decode_range(first: int, end: int) -> Lattice:
        return determinize(search_lattice(model.decoder, MatrixScores(np.concatenate(scores)[first:end])))

    return model.finish_lattice(determinize(decoded), decode_range)


def _list_word_spans(path: Lattice) -> list[tuple[int, int]]:
    """Returns the first and end frame of each word of the word-aligned `path`."""
    steps = list_path_steps(path) if path.num_states else []
    frames = itertools.pairwise([0, *itertools.accumulate(len(ids) for *_, ids in steps)])
    return [span for (word, *_), span in zip(steps, frames, strict=True) if word]
