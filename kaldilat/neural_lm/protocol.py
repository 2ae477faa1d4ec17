"""The interface that the lattice search requires of a language model."""

from collections.abc import Iterable, Sequence
from typing import Protocol, runtime_checkable


@runtime_checkable
class LeftToRightModel(Protocol):
    """A language model that gives the probability of a token from the tokens before it.

    A model with a cache may also have an attribute `max_tokens`. The prefixes of one call then span no more
    tokens than that, unless those of a single utterance do.
    """

    def tokenize(self, text: str, is_first: bool) -> Sequence[int]:
        """Returns the tokens of one part of a sentence, such as "Good", " morning" or the closing "."."""

    def predict(
        self, prefixes: Sequence[tuple[int, ...]], candidates: Sequence[Sequence[int]]
    ) -> Iterable[Iterable[float]]:
        """Returns, for each prefix, the natural log-probability of each of its candidates as the next token.

        The empty prefix is the start of a sentence. Any other is one token longer than an earlier prefix.
        """
