"""The result of minimum Bayes risk decoding."""

import functools
from typing import Any, NoReturn, Self

lazy from kaldilat.algorithms.mbr.decode import MbrDecoding


class Consensus:
    """The minimum Bayes risk transcript. `risk` is its expected number of word errors.

    `times` has each word's mean start and end frame, and `confidences` its posterior.
    """

    words: list[int]
    text: str
    times: list[tuple[float, float]]
    confidences: list[float]
    risk: float
    _decoding: MbrDecoding

    def __init__(self, *_: NoReturn) -> None:
        raise TypeError("Consensus cannot be instantiated directly; call Lattice.mbr")

    @functools.cached_property
    def sausage(self) -> list[list[tuple[int, float]]]:
        """The confusion network: bins of (word id, posterior) by descending posterior. 0 is epsilon."""
        return self._decoding.sausage.to_list()

    @functools.cached_property
    def bin_times(self) -> list[tuple[float, float]]:
        """The mean start and end frame of each bin."""
        return self._decoding.bin_times

    def __repr__(self) -> str:
        return f"<Consensus {self.text!r}: risk {self.risk:.3g}>"

    def __getstate__(self) -> dict[str, Any]:
        fields = ("words", "text", "times", "confidences", "risk", "sausage", "bin_times")
        return {name: getattr(self, name) for name in fields}

    @classmethod
    def _from_decoding(cls, decoding: MbrDecoding, text: str) -> Self:
        result = object.__new__(cls)
        result._decoding, result.text = decoding, text
        result.words, result.risk = decoding.words, decoding.risk
        result.times, result.confidences = decoding.times, decoding.confidences
        return result
