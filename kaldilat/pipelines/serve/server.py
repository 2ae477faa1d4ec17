"""Runs a `Service` on a thread of its own, for callers without an event loop."""

import asyncio
import atexit
import ipaddress
import os
import socket
import threading

from kaldilat.core.errors import KaldilatError
from kaldilat.pipelines.serve.listener import Listener
from kaldilat.pipelines.serve.options import ServerOptions
from kaldilat.pipelines.serve.service import Service
from kaldilat.pipelines.stream.model import StreamModel
from kaldilat.pipelines.vosk.model import VoskModel
from kaldilat.runtime.reporter import format_parameter


class ServerThread:
    """Listens at `url` from its construction until `stop`, or until the interpreter exits."""

    def __init__(self, stream_model: StreamModel, options: ServerOptions) -> None:
        listener = _open_listener(options)
        self.url = _format_url(listener)
        self._loop, self._stopped = asyncio.new_event_loop(), asyncio.Event()
        serving = Service(VoskModel(stream_model), options).serve_until(listener, self._stopped)
        self._thread = threading.Thread(
            target=self._loop.run_until_complete, args=[serving], name="kaldilat-serve", daemon=True
        )
        self._thread.start()
        atexit.register(self.stop)

    def stop(self) -> None:
        """Sends each client its final result, and waits until all connections are closed."""
        atexit.unregister(self.stop)
        if self._thread.is_alive():  # It is not after an earlier call, or in a forked process.
            self._loop.call_soon_threadsafe(self._stopped.set)
            self._thread.join()
            self._loop.close()


def check_options(options: ServerOptions) -> None:
    """Checks what the range of each single option does not."""
    _parse_host(options.host)
    if options.sample_rate > options.max_sample_rate:
        raise KaldilatError(
            f"{format_parameter('sample_rate', options.sample_rate)} exceeds "
            f"{format_parameter('max_sample_rate', options.max_sample_rate)}"
        )


def _open_listener(options: ServerOptions) -> socket.socket:
    address = _parse_host(options.host)
    family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
    try:
        listener = socket.create_server((str(address), options.port), family=family, backlog=socket.SOMAXCONN)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
        raise KaldilatError(f"cannot listen on {address} port {options.port}: {cause}") from None
    return Listener(fileno=listener.detach())


def _format_url(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"ws://[{host}]:{port}" if listener.family == socket.AF_INET6 else f"ws://{host}:{port}"


def _parse_host(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    try:
        return ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        raise KaldilatError(
            f"{format_parameter('host')} must be an IP address, such as 0.0.0.0 for all, not {host[:80]!r}"
        ) from None
