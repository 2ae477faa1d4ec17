from collections.abc import Callable

SIG_DFL: Callable[[int], None]
SIGBUS: int
SIGHUP: int
SIGINT: int
SIGTERM: int

def raise_(number: int) -> int: ...
