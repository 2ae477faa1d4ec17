"""The state of one client in vosk-server's protocol, without any input or output."""

from collections.abc import Callable

from kaldilat.audio.samples import MIN_SAMPLE_RATE
from kaldilat.core.errors import KaldilatError
from kaldilat.formats.vosk_requests import ConfigUpdate, Control, PhraseList, parse_message
from kaldilat.pipelines.recognize.kaldi_model import KaldiModel
from kaldilat.pipelines.serve.options import ServerOptions
from kaldilat.pipelines.serve.scheduler import Steps
from kaldilat.pipelines.vosk.model import VoskModel
from kaldilat.pipelines.vosk.results import ResultOptions
from kaldilat.pipelines.vosk.stream import VoskStream


class Conversation:
    """A message that is invalid or exceeds a limit of `options` raises a `KaldilatError`.

    Once `is_interrupted` returns True, the rest of a long audio message is not decoded.
    """

    def __init__(self, model: VoskModel, options: ServerOptions, is_interrupted: Callable[[], bool]) -> None:
        self.is_finished = False
        # After a `config` message with a phrase list, the caller replaces `graph_model` and clears this.
        self.requested_phrases: PhraseList | None = None
        self.graph_model: KaldiModel = model.default_graph
        self._stream_model, self._options, self._is_interrupted = model.stream_model, options, is_interrupted
        self._sample_rate = options.sample_rate
        self._result_options = ResultOptions(words=True)
        self._stream: VoskStream | None = None

    @property
    def has_unreported_audio(self) -> bool:
        return bool(self._stream and self._stream.is_running)

    def process_message(self, message: str | bytes) -> Steps:
        """A `config` message has no reply. Any other has exactly one."""
        if isinstance(message, bytes):
            return (yield from self._process_audio(message))
        request = parse_message(message, self._options.max_phrase_words)
        if isinstance(request, ConfigUpdate):
            self._apply_config(request)
            return None
        self.is_finished = request is Control.EOF
        return (yield from self.finish_utterance())

    def finish_utterance(self) -> Steps:
        stream = self._prepare_stream()
        for _ in stream.flush():
            yield stream.session
        return stream.take_result()

    def close(self) -> None:
        if self._stream:
            self._stream.session.close()
            self._stream = None

    def _process_audio(self, data: bytes) -> Steps:
        stream = self._prepare_stream()
        for _ in stream.accept_pcm(data):
            yield stream.session
            if self._is_interrupted():
                return None
        return stream.take_result() if stream.has_result else stream.format_partial_result()

    def _prepare_stream(self) -> VoskStream:
        """The session is created on first use, so an idle connection needs no search."""
        if not (stream := self._stream):
            stream = self._stream = VoskStream(self._stream_model, self._sample_rate)
            stream.session.endpoint_rules = self._stream_model.make_endpoint_rules(
                self._options.endpoint_silence
            )
        stream.options = self._result_options
        stream.set_model(self.graph_model)
        return stream

    def _apply_config(self, config: ConfigUpdate) -> None:
        if config.sample_rate is not None and config.sample_rate != self._sample_rate:
            _check_range("sample_rate", config.sample_rate, MIN_SAMPLE_RATE, self._options.max_sample_rate)
            if self.has_unreported_audio:
                raise KaldilatError('sample_rate cannot change during an utterance; send {"reset": 1} first')
            self.close()
            self._sample_rate = config.sample_rate
        if config.max_alternatives is not None:
            _check_range("max_alternatives", config.max_alternatives, 0, self._options.max_alternatives)
            self._result_options = self._result_options._replace(max_alternatives=config.max_alternatives)
        if config.words is not None:
            self._result_options = self._result_options._replace(words=config.words)
        self.requested_phrases = config.phrase_list


def _check_range(name: str, value: float, minimum: float, maximum: float) -> None:
    if not minimum <= value <= maximum:
        raise KaldilatError(f"{name} must be from {minimum:g} to {maximum:g}, not {value:g}")
