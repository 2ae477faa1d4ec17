"""The result of an operation on one lattice, and the exception that skips an utterance."""

from kaldilat.core.errors import LatticeError
from kaldilat.core.lattice import Lattice
from kaldilat.core.stdlib import NamedTuple
from kaldilat.runtime.reporter import warn

NO_PATH = "the lattice has no complete path"


class SkipUtterance(LatticeError):
    """Fails one utterance. A `Runner` reports the message as a warning, and continues with the next."""


class LatticeResult(NamedTuple):
    """A lattice and a warning about it, which is empty on success.

    An empty lattice with a warning is a failure. Any other lattice is usable.
    """

    lattice: Lattice
    warning: str = ""

    def unwrap(self, key: str) -> Lattice:
        """Returns the lattice, after reporting any warning under `key`. A failure raises `SkipUtterance`."""
        lattice, warning = self
        if warning:
            require_path(lattice, warning)
            warn(warning, key)
        return lattice


def require_path(lattice: Lattice, cause: str = NO_PATH) -> Lattice:
    """Returns `lattice`, or raises `SkipUtterance` with `cause` if it is empty."""
    if lattice.num_states == 0:
        raise SkipUtterance(cause)
    return lattice
