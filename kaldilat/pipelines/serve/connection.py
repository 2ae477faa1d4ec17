"""A websocket connection with a limit on control frames, and with timeouts that a shutdown can shorten."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from websockets.asyncio.server import ServerConnection
from websockets.exceptions import WebSocketException
from websockets.frames import CTRL_OPCODES, CloseCode, Frame
from websockets.protocol import Event

from kaldilat.pipelines.serve.scheduler import TokenBucket

CLOSE_TIMEOUT = 2.0
# Each ping is answered at once, so a client that reads nothing could fill the write buffer without limit.
MAX_CONSECUTIVE_CONTROL_FRAMES = 10_000
MAX_REASON_BYTES = 123  # of a close frame
# The event loop parses all the frames of one read before it serves another connection.
READ_SIZE = 1 << 14


class ClientConnection(ServerConnection):
    _timeout: asyncio.Timeout | None = None
    _num_control_frames = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        vars(transport)["max_size"] = READ_SIZE
        self.bucket = TokenBucket()
        super().connection_made(transport)

    def process_event(self, event: Event) -> None:
        super().process_event(event)
        is_control_frame = isinstance(event, Frame) and event.opcode in CTRL_OPCODES
        self._num_control_frames = self._num_control_frames + 1 if is_control_frame else 0
        if self._num_control_frames == MAX_CONSECUTIVE_CONTROL_FRAMES:
            reason = f"{MAX_CONSECUTIVE_CONTROL_FRAMES} control frames without a message"
            self.protocol.fail(CloseCode.POLICY_VIOLATION, reason)
            self.send_data()
            self.shorten_timeout(CLOSE_TIMEOUT)

    @contextlib.asynccontextmanager
    async def limit_time(self, seconds: float) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(seconds) as self._timeout:
                yield
        finally:
            self._timeout = None

    def shorten_timeout(self, seconds: float) -> None:
        """Makes the current `limit_time` block, if there is one, expire in `seconds`."""
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(self.loop.time() + seconds)

    async def close_with_reason(self, code: CloseCode, reason: str) -> None:
        """Returns within `CLOSE_TIMEOUT`, even if the client neither reads nor answers."""
        reason = reason.encode(errors="replace")[:MAX_REASON_BYTES].decode(errors="ignore")
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(CLOSE_TIMEOUT), asyncio.TaskGroup() as group:
                group.create_task(self.close(code, reason))
                # The client's close frame is behind any messages that it has already sent.
                with contextlib.suppress(WebSocketException):
                    while True:
                        await self.recv(decode=False)
        self.transport.abort()
