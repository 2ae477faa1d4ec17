"""The exceptions and the warning that kaldilat raises."""

lazy from typing import Self


class KaldilatError(Exception):
    """The input, the options or the environment is invalid."""

    def with_context(self, context: str) -> Self:
        """Returns an error of the same type, with `context` (a file or utterance) before the message."""
        return type(self)(f"{context}: {self}")


class FormatError(KaldilatError):
    """The data is corrupt, or is not of the expected object type."""


class LatticeError(KaldilatError, ValueError):
    """The lattice or graph violates a precondition of the operation."""


class CycleError(LatticeError):
    """The operation needs an acyclic lattice."""


class KaldilatWarning(UserWarning):
    """Processing continued, but an utterance was skipped or a beam was reduced."""
