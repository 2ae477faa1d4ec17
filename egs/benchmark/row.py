"""A benchmark row, and the result of comparing its outputs."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Agreement:
    """How many of the output's entries are the same on both sides."""

    same: int
    total: int


@dataclass(frozen=True)
class Row:
    """A shell command, run in the data directory, that writes to the file `{out}`.

    `compare` gets our output and Kaldi's. `target` is the promised speed-up, and `min_agreement`
    the fraction of entries that must agree. `kaldi_command` is for commands that differ in Kaldi.
    `label` names a row that is not a command, such as a call of the library.
    """

    command: str
    compare: Callable[[Path, Path], Agreement]
    _: KW_ONLY
    target: float = 3
    variant: str = ""
    kaldi_command: str = ""
    min_agreement: float = 1
    label: str = ""

    @property
    def program(self) -> str:
        if self.label:
            return self.label
        words = self.command.split()
        return " ".join(words[:2]) if words[0] == "kaldilat" else words[0]

    @property
    def name(self) -> str:
        return f"{self.program} ({self.variant})" if self.variant else self.program
