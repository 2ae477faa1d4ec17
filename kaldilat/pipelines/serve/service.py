"""Accepts websocket connections, and passes their messages through the scheduler."""

import asyncio
import logging
import socket
import weakref
from http import HTTPStatus
from typing import Any, cast

from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response
from websockets.protocol import State

from kaldilat.core.errors import KaldilatError
from kaldilat.core.memory import release_freed_memory
from kaldilat.formats.vosk_requests import PhraseList
from kaldilat.pipelines.recognize.kaldi_model import KaldiModel
from kaldilat.pipelines.serve.connection import CLOSE_TIMEOUT, ClientConnection
from kaldilat.pipelines.serve.conversation import Conversation
from kaldilat.pipelines.serve.executor import DaemonExecutor
from kaldilat.pipelines.serve.options import ServerOptions
from kaldilat.pipelines.serve.origins import is_origin_allowed
from kaldilat.pipelines.serve.scheduler import Scheduler, Steps
from kaldilat.pipelines.vosk.model import VoskModel
from kaldilat.runtime.reporter import WarningCollector, format_parameter, note, warn

HANDSHAKE_TIMEOUT = 10.0
# With this many unprocessed frames, a connection is not read, so TCP slows its client down.
MAX_QUEUED_FRAMES = 2

type _Closure = tuple[CloseCode, str]

_SHUTDOWN = CloseCode.GOING_AWAY, "the server is shutting down"


class Service:
    """All methods but `_build_graph` run on one event loop."""

    def __init__(self, model: VoskModel, options: ServerOptions) -> None:
        self._model, self._options = model, options
        self._scheduler = Scheduler(options.num_threads)
        self._graph_executor = DaemonExecutor(1, "kaldilat-graph")
        self._connections: weakref.WeakSet[ClientConnection] = weakref.WeakSet()
        self._num_clients = 0
        self._is_stopping = False

    async def serve_until(self, listener: socket.socket, stopped: asyncio.Event) -> None:
        # The library would log a traceback for each malformed handshake.
        logger = logging.Logger("kaldilat.serve", logging.CRITICAL)
        with self._graph_executor:
            async with self._scheduler.run_workers():
                server = await serve(
                    self._handle_connection,
                    sock=listener,
                    backlog=socket.SOMAXCONN,
                    create_connection=cast(type[ServerConnection], self._create_connection),
                    process_request=self._check_origin,
                    compression=None,
                    server_header=None,
                    open_timeout=HANDSHAKE_TIMEOUT,
                    # Telephony clients read only while they send audio, so they may not answer a ping.
                    ping_interval=None,
                    close_timeout=CLOSE_TIMEOUT,
                    max_size=self._options.max_message_size,
                    max_queue=MAX_QUEUED_FRAMES,
                    logger=logger,
                )
                await stopped.wait()
                server.close(close_connections=False)
                self._interrupt_connections()
                await server.wait_closed()

    def _create_connection(self, *args: Any, **kwargs: Any) -> ClientConnection:
        self._connections.add(connection := ClientConnection(*args, **kwargs))
        return connection

    def _interrupt_connections(self) -> None:
        self._is_stopping = True
        for connection in self._connections:
            connection.shorten_timeout(0)
            if connection.state is State.CONNECTING and hasattr(connection, "transport"):
                connection.transport.abort()

    def _check_origin(self, connection: ServerConnection, request: Request) -> Response | None:
        host, address = "".join(request.headers.get_all("Host")), connection.local_address[0]
        for origin in request.headers.get_all("Origin"):
            if not is_origin_allowed(origin, host, address, self._options.allowed_origins):
                message = f"the origin {origin[:100]!r} is not in {format_parameter('allowed_origins')}"
                note(f"Refused {_format_client(connection)}: {message}.")
                return connection.respond(HTTPStatus.FORBIDDEN, f"{message}\n")
        return None

    async def _handle_connection(self, connection: ServerConnection) -> None:
        assert isinstance(connection, ClientConnection)
        client = _format_client(connection)
        if self._num_clients < self._options.max_connections:
            code, reason = await self._serve_client(connection)
        else:
            code, reason = (
                CloseCode.TRY_AGAIN_LATER,
                f"the limit of {self._num_clients} connections is reached",
            )
        if reason and not self._is_stopping:
            note(f"Closing {client}: {reason}.")
        await connection.close_with_reason(code, reason)

    async def _serve_client(self, connection: ClientConnection) -> _Closure:
        conversation = Conversation(
            self._model,
            self._options,
            lambda: self._is_stopping or connection.state is State.CLOSED,
        )
        self._num_clients += 1
        try:
            return await self._exchange_messages(connection, conversation)
        except ConnectionClosed as closed:
            is_our_failure = closed.sent and not closed.rcvd_then_sent
            return CloseCode.NORMAL_CLOSURE, closed.sent.reason if closed.sent and is_our_failure else ""
        except TimeoutError:
            reason = f"the client read no reply for {self._options.idle_timeout:g} s"
            return _SHUTDOWN if self._is_stopping else (CloseCode.POLICY_VIOLATION, reason)
        except KaldilatError as error:
            return CloseCode.POLICY_VIOLATION, str(error)
        except Exception as error:
            warn(f"internal error for {_format_client(connection)}: {error!r}")
            return CloseCode.INTERNAL_ERROR, "internal error"
        finally:
            conversation.close()
            self._num_clients -= 1
            if not self._num_clients:
                release_freed_memory()

    async def _exchange_messages(self, connection: ClientConnection, conversation: Conversation) -> _Closure:
        closure = _SHUTDOWN
        while not self._is_stopping:
            try:
                async with connection.limit_time(self._options.idle_timeout):
                    message = await connection.recv()
            except TimeoutError:
                if not self._is_stopping:
                    closure = CloseCode.POLICY_VIOLATION, f"no message for {self._options.idle_timeout:g} s"
                break
            await self._send_reply(connection, conversation.process_message(message))
            if conversation.is_finished:
                return CloseCode.NORMAL_CLOSURE, ""
            if (phrases := conversation.requested_phrases) is not None:
                conversation.requested_phrases = None
                conversation.graph_model = (
                    await self._select_graph(connection, phrases) or conversation.graph_model
                )
        if conversation.has_unreported_audio:
            await self._send_reply(connection, conversation.finish_utterance())
        return closure

    async def _send_reply(self, connection: ClientConnection, steps: Steps) -> None:
        if (reply := await self._scheduler.run_job(steps, connection.bucket)) is not None:
            async with connection.limit_time(
                CLOSE_TIMEOUT if self._is_stopping else self._options.idle_timeout
            ):
                await connection.send(reply)

    async def _select_graph(self, connection: ClientConnection, phrases: PhraseList) -> KaldiModel | None:
        if not phrases:
            return self._model.default_graph
        return await asyncio.get_running_loop().run_in_executor(
            self._graph_executor, self._build_graph, connection, phrases, _format_client(connection)
        )

    def _build_graph(
        self, connection: ClientConnection, phrases: PhraseList, client: str
    ) -> KaldiModel | None:
        """Runs on the graph thread, for one client at a time. Returns None if it no longer needs one."""
        if self._is_stopping or connection.state is not State.OPEN:
            return None
        with WarningCollector() as warnings:
            model = self._model.select_graph(phrases)
        for warning in warnings:
            note(f"For {client}: {warning}.")
        return model


def _format_client(connection: ServerConnection) -> str:
    host, port, *_ = connection.remote_address or ("unknown", 0)
    return f"the client at {host} port {port}"
