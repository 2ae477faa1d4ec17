"""Serves a recognizer over vosk-server's websocket protocol, as `kaldilat serve` does."""

from collections.abc import Iterable
from typing import Self

from kaldilat.audio.samples import MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from kaldilat.library.checks import (
    check_float,
    check_int,
    check_iterable,
    check_num_threads,
    check_optional,
    check_type,
)
from kaldilat.library.models import Unpicklable
from kaldilat.library.recognizer import Recognizer
from kaldilat.pipelines.serve.options import DEFAULTS, MAX_PORT, MAX_TIMEOUT, MIN_TIMEOUT, ServerOptions
lazy from kaldilat.pipelines.serve.server import ServerThread, check_options


class Server(Unpicklable):
    """A websocket server for Vosk's clients, which runs on threads of its own from `start` until `stop`.

    The keyword arguments are the options of `kaldilat serve`. A `with` block calls both methods.
    """

    def __init__(
        self,
        recognizer: Recognizer,
        *,
        host: str = DEFAULTS.host,
        port: int = DEFAULTS.port,
        sample_rate: float = DEFAULTS.sample_rate,
        allowed_origins: Iterable[str] = (),
        max_connections: int = DEFAULTS.max_connections,
        max_message_size: int = DEFAULTS.max_message_size,
        max_phrase_words: int = DEFAULTS.max_phrase_words,
        max_sample_rate: float = DEFAULTS.max_sample_rate,
        max_alternatives: int = DEFAULTS.max_alternatives,
        idle_timeout: float = DEFAULTS.idle_timeout,
        endpoint_silence: float | None = None,
        num_threads: int = DEFAULTS.num_threads,
    ) -> None:
        origins = check_iterable("allowed_origins", allowed_origins, "a list of origins")
        self._options = ServerOptions(
            check_type("host", host, str),
            check_int("port", port, maximum=MAX_PORT),
            check_float("sample_rate", sample_rate, MIN_SAMPLE_RATE, MAX_SAMPLE_RATE),
            ",".join(check_type("an origin of allowed_origins", origin, str) for origin in origins),
            check_int("max_connections", max_connections, minimum=1),
            check_int("max_message_size", max_message_size, minimum=1),
            check_int("max_phrase_words", max_phrase_words),
            check_float("max_sample_rate", max_sample_rate, MIN_SAMPLE_RATE, MAX_SAMPLE_RATE),
            check_int("max_alternatives", max_alternatives),
            check_float("idle_timeout", idle_timeout, MIN_TIMEOUT, MAX_TIMEOUT),
            check_optional(check_float, "endpoint_silence", endpoint_silence, minimum=0.01, maximum=20),
            check_num_threads(num_threads),
        )
        check_options(self._options)
        self._stream_model = check_type("recognizer", recognizer, Recognizer)._stream_model
        self._thread: ServerThread | None = None

    @property
    def url(self) -> str:
        """The address to connect to, with the port that was assigned for `port=0`. It is empty if stopped."""
        return self._thread.url if self._thread else ""

    def start(self) -> None:
        """Opens the port and returns. It does nothing if the server is running."""
        self._thread = self._thread or ServerThread(self._stream_model, self._options)

    def stop(self) -> None:
        """Sends each client its final result, and closes the connections and the port."""
        thread, self._thread = self._thread, None
        if thread:
            thread.stop()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<Server: {self.url or 'stopped'}>"
