from collections.abc import Callable

from cython import p_void, pointer

SA_NODEFER: int
SA_RESETHAND: int
SA_SIGINFO: int

class siginfo_t:
    si_addr: p_void

class sigaction_t:
    sa_flags: int
    sa_handler: Callable[[int], None]
    sa_sigaction: Callable[[int, pointer[siginfo_t], p_void], None]

def sigaction(number: int, action: pointer[sigaction_t], previous: pointer[sigaction_t]) -> int: ...
