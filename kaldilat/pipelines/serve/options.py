"""The settings and limits of a server."""

from typing import NamedTuple

MAX_PORT = 65_535
MIN_TIMEOUT, MAX_TIMEOUT = 0.01, 1e9


class ServerOptions(NamedTuple):
    """`sample_rate` is the default of a client. `allowed_origins` is "*" or is separated by commas."""

    host: str = "127.0.0.1"
    port: int = 2700
    sample_rate: float = 8000.0
    allowed_origins: str = ""
    max_connections: int = 200
    max_message_size: int = 1 << 20
    max_phrase_words: int = 10_000
    max_sample_rate: float = 192_000.0
    max_alternatives: int = 100
    idle_timeout: float = 300.0
    endpoint_silence: float | None = None
    num_threads: int = 1


DEFAULTS = ServerOptions()
