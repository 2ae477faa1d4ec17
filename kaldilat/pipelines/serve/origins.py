"""Decides which web pages may connect. A browser lets any page open a websocket to a loopback port."""

import ipaddress
from urllib.parse import urlsplit


def is_origin_allowed(origin: str, host: str, local_address: str, allowed_origins: str) -> bool:
    """`origin` and `host` are the request's headers, and `local_address` is the address that it reached."""
    allowed = {entry.strip().rstrip("/") for entry in allowed_origins.lower().split(",")} - {""}
    if not allowed.isdisjoint(["*", origin.lower()]):
        return True
    try:
        url = urlsplit(origin)
    except ValueError:
        return False
    # Some client libraries send the server's own address as their origin. On a loopback address, any other
    # name than localhost could be that of a page whose DNS record was changed to reach it.
    is_same_host = bool(host) and url.netloc.lower() == host.lower()
    return is_loopback(url.hostname or "") or (is_same_host and not is_loopback(local_address))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
