"""A websocket server with the protocol of vosk-server."""
