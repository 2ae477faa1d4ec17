"""Result types. Integer times are frame indices, and `end` is exclusive."""

from typing import NamedTuple


class Span(NamedTuple):
    """A word or phone and its frame range. Without a symbol table, `text` is the id as a string."""

    id: int
    text: str
    start: int
    end: int


class Oracle(NamedTuple):
    """The path with the minimum edit distance to a reference of `reference_length` words."""

    words: list[int]
    text: str
    insertions: int
    deletions: int
    substitutions: int
    reference_length: int

    @property
    def errors(self) -> int:
        return self.insertions + self.deletions + self.substitutions


class Hit(NamedTuple):
    """A putative occurrence of a search term, with its frame range and posterior."""

    term: str
    start: int
    end: int
    posterior: float


class TimedWord(NamedTuple):
    """A word of a transcript. Times are in seconds from the start of the recording."""

    word: str
    start: float
    end: float
    confidence: float


class Alternative(NamedTuple):
    """The words of one path through a `Recognition`'s lattices."""

    text: str
    posterior: float


class TimedPhone(NamedTuple):
    """A phone of the word at `word_index` in its utterance. Times are as in `TimedWord`."""

    name: str
    start: float
    end: float
    word_index: int


class Detection(NamedTuple):
    """A hit in a keyword index or, with the default `posterior`, a reference occurrence of the term."""

    term: str
    utterance: str
    start: int
    end: int
    posterior: float = 1.0


class TermWeightedValue(NamedTuple):
    """NIST's term-weighted value (TWV) of a keyword search, which is at most 1.

    It is `actual` (ATWV) at the requested threshold, `maximum` (MTWV) at `best_threshold`, `optimum` (OTWV)
    at per-term optimal thresholds, and `supreme` (STWV) if exactly the correct detections are accepted.
    """

    actual: float
    supreme: float
    maximum: float
    best_threshold: float
    optimum: float


class SignedPosteriors(NamedTuple):
    """The (transition-id, signed posterior) pairs of each frame, for sequence-discriminative training."""

    frames: list[list[tuple[int, float]]]
    expected_correct_frames: float


class CoveringPath(NamedTuple):
    """A path with its state ids in the topologically sorted lattice, and its scaled cost."""

    words: list[int]
    text: str
    states: list[int]
    cost: float


class Summary(NamedTuple):
    """The structural properties of a lattice.

    `is_deterministic` treats epsilon as an ordinary word label, and `is_sorted` refers to topological order.
    `is_uneven` means that paths of different frame counts reach one state, so state times are undefined.
    `useless_states` counts the states that are on no complete path.
    """

    has_path: bool
    is_deterministic: bool
    is_sorted: bool
    is_cyclic: bool
    is_uneven: bool
    epsilon_arcs: int
    useless_states: int
