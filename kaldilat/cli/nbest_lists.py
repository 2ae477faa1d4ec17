"""Reads a table of n-best entries utterance by utterance."""

import itertools
lazy from collections.abc import Iterable, Iterator

from kaldilat.cli import log
from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice


def group_nbest(entries: Iterable[tuple[str, Lattice]], name: str) -> Iterator[tuple[str, Iterator[Lattice]]]:
    """Groups the adjacent entries KEY-1, KEY-2 and so on under KEY. `name` is the table's name.

    Consume each utterance's lattices before advancing to the next utterance.
    """

    def get_utterance(entry: tuple[str, Lattice]) -> str:
        utterance, _, rank = entry[0].rpartition("-")
        if not (utterance and rank.isdecimal()):
            raise KaldilatError(f"{name}: the key {entry[0]} does not end in a rank, as UTTERANCE-1 does")
        return utterance

    seen = set()
    for utterance, group in itertools.groupby(entries, get_utterance):
        if utterance in seen:
            log.warning(f"The entries of utterance {utterance} are not adjacent, so it is written again.")
        seen.add(utterance)
        yield utterance, (lattice for _, lattice in group)
