"""One entry of a lexicon whose words and units are strings."""

from kaldilat.core.stdlib import NamedTuple


class Pronunciation(NamedTuple):
    word: str
    columns: tuple[int, ...]
    cost: float = 0
