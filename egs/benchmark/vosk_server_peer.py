"""The peer of `kaldilat serve`: `vosk_server_peer.py SCRIPT MODEL` runs vosk-server's asr_server.py.

It listens on a free loopback port and prints its URL. The script's handler takes a `path`, which recent
releases of websockets no longer pass.
"""

import runpy
import socket
import sys

import websockets
from websockets.asyncio.server import serve


def serve_on_loopback(handler, *_):
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"ws://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    return serve(lambda connection: handler(connection, "/"), sock=listener)


if __name__ == "__main__":
    websockets.serve = serve_on_loopback
    sys.argv = sys.argv[1:]
    runpy.run_path(sys.argv[0], run_name="__main__")
