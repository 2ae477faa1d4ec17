"""A listening socket that leaves file descriptors for the clients that are already connected."""

import contextlib
import resource
import socket
from typing import Any

# Decoding opens files too: a phrase list reads the lexicon, and modules are imported on first use.
RESERVED_DESCRIPTORS = 16
_REFUSAL = (
    b"HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n\r\nthe limit on open files is reached\n"
)


class Listener(socket.socket):
    """`max_connections` does not bound the sockets that are in their opening or closing handshake."""

    def accept(self) -> tuple[socket.socket, Any]:
        connection, address = super().accept()
        # A new socket gets the lowest free descriptor, so all below it are in use.
        max_descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < max_descriptors <= connection.fileno() + RESERVED_DESCRIPTORS:
            with connection, contextlib.suppress(OSError):
                connection.send(_REFUSAL, socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)
            raise ConnectionAbortedError  # The event loop goes on to the next connection.
        return connection, address
