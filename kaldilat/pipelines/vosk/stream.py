"""The state of a Vosk recognizer, in which an utterance lasts until the caller takes its result.

A session ends its utterances by itself, so those since the last result are kept and returned as one.
"""

import math
from collections.abc import Iterator

from kaldilat.decoder.endpointing import EndpointRule, EndpointRules
from kaldilat.formats.vosk_results import format_partial_result
from kaldilat.pipelines.recognize.decoded import DecodedUtterance
from kaldilat.pipelines.recognize.kaldi_model import KaldiModel
from kaldilat.pipelines.stream.model import StreamModel
from kaldilat.pipelines.stream.session import Session
from kaldilat.pipelines.vosk.results import (
    ResultOptions,
    format_utterances,
    list_timed_words,
    scale_graph_costs,
)

BYTES_PER_SAMPLE = 2
# A long chunk is given to the session in slices of this duration, which bounds its buffers.
SLICE_SECONDS = 1.0
# Vosk tests for an endpoint only at the end of a chunk. An earlier one is not reported if words follow it.
MAX_ENDPOINT_AGE_SECONDS = 0.5


class VoskStream:
    """The generator methods yield whenever the caller must advance `session` by one step."""

    def __init__(self, stream_model: StreamModel, sample_rate: float) -> None:
        self.session = Session(stream_model, sample_rate)
        self.options = ResultOptions()
        self.is_running = False  # whether a chunk was accepted after the last result
        self._default_rules: EndpointRules = stream_model.endpoint_rules
        self._is_cut = False  # whether the undecoded samples belong to an utterance that the caller ended
        self._is_discarded = False  # whether `reset` discarded that utterance
        self._num_bytes = 0
        self._utterances: list[DecodedUtterance] = []
        self._endpoint_seconds = 0.0  # `_decoded_seconds` when the last of `_utterances` ended

    def accept_pcm(self, data: bytes | memoryview) -> Iterator[None]:
        self.is_running = True
        self._is_cut = self._is_discarded = False
        slice_size = BYTES_PER_SAMPLE * math.ceil(SLICE_SECONDS * self.session.sample_rate)
        for offset in range(0, len(data), slice_size):
            self.session.accept_pcm(chunk := bytes(data[offset : offset + slice_size]))
            self._num_bytes += len(chunk)
            yield from self._decode_buffered_samples()

    def flush(self) -> Iterator[None]:
        """Decodes all samples, so that the next result is the final one."""
        if self._is_discarded:
            self.session.reset()
        self.session.flush()
        yield from self._decode_buffered_samples()

    @property
    def has_result(self) -> bool:
        """Whether an endpoint is to be reported, or the kept utterances exceed the maximum length."""
        if not self._utterances:
            return False
        max_length = self.session.endpoint_rules.rule5.min_utterance_length
        return self._is_at_endpoint() or self._decoded_seconds - self._utterances[0].start >= max_length

    def take_result(self) -> str:
        """Returns the result of the audio that was decoded since the last one."""
        if self.is_running and not self._is_at_endpoint():
            self.session.end_utterance()
            self._collect_utterances()
            self._is_cut = True
        utterances, self._utterances = self._utterances, []
        if not self.is_running and not any(utterance.words for utterance in utterances):
            utterances = []
        self.is_running = False
        return format_utterances(utterances, self.options)

    def format_partial_result(self) -> str:
        if not self.is_running:
            return format_utterances([], self.options)
        if self.options.partial_words:
            timed_words = list_timed_words(self._utterances) + self.session.compute_partial_times()
            return format_partial_result(" ".join(word for word, *_ in timed_words), timed_words)
        words = [word for utterance in self._utterances for word in utterance.words]
        return format_partial_result(" ".join(words + self.session.get_partial_words()))

    def reset(self) -> None:
        """Discards the decoded words. The adaptation and the undecoded samples carry over to a next chunk."""
        # Directly after a result, any words are the start of the next utterance.
        if self.is_running:
            self.session.end_utterance()
            self.session.pop_utterances()
            self._is_cut = True
        self._utterances, self.is_running = [], False
        self._is_discarded = self._is_cut

    def set_model(self, model: KaldiModel) -> None:
        """Changes the graph. Any words that are already decoded stay in the next result."""
        if self._is_cut:
            self.session.reset()
        if model is not self.session.model:
            self.session.set_model(model)
            self._utterances += map(scale_graph_costs, filter(_has_words, self.session.pop_utterances()))

    def scale_endpoint_silence(self, factor: float) -> None:
        """Sets the model's rules, with the silence that they need after speech multiplied by `factor`."""
        rules = self._default_rules
        rule2, rule3, rule4 = (
            _replace_silence(rule, factor * rule.min_trailing_silence) for rule in rules[1:4]
        )
        self.session.endpoint_rules = rules._replace(rule2=rule2, rule3=rule3, rule4=rule4)

    def set_endpoint_delays(self, initial_silence: float, final_silence: float, max_length: float) -> None:
        """The less confident rules 3 and 4 need 0.5 and 1 s more than `final_silence`."""
        rules = self._default_rules
        self.session.endpoint_rules = EndpointRules(
            _replace_silence(rules.rule1, initial_silence),
            _replace_silence(rules.rule2, final_silence),
            _replace_silence(rules.rule3, final_silence + 0.5),
            _replace_silence(rules.rule4, final_silence + 1),
            rules.rule5._replace(min_utterance_length=max_length),
        )

    @property
    def _decoded_seconds(self) -> float:
        return self._num_bytes / BYTES_PER_SAMPLE / self.session.sample_rate - self.session.buffered_seconds

    def _is_at_endpoint(self) -> bool:
        return bool(self._utterances) and (
            self._decoded_seconds - self._endpoint_seconds <= MAX_ENDPOINT_AGE_SECONDS
            or not self.session.get_partial_words()
        )

    def _decode_buffered_samples(self) -> Iterator[None]:
        while self.session.is_ready:
            yield
            self._collect_utterances()

    def _collect_utterances(self) -> None:
        if utterances := self.session.pop_utterances():
            self._utterances += map(scale_graph_costs, utterances)
            self._endpoint_seconds = self._decoded_seconds


def _has_words(utterance: DecodedUtterance) -> bool:
    return bool(utterance.words)


def _replace_silence(rule: EndpointRule, seconds: float) -> EndpointRule:
    return rule._replace(min_trailing_silence=seconds)
