"""Infers the blank and the word delimiter of a character model from lattices and their words."""

import itertools
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from kaldilat.algorithms.paths.best_path import compute_best_path
from kaldilat.algorithms.paths.linear import Path
from kaldilat.core.lattice import Lattice
from kaldilat.core.symbols import SymbolTable
from kaldilat.core.topology import trim
from kaldilat.ctc.vocabulary import NormalForm

# A label that fills this many frames, and this fraction of all frames, is the blank.
MIN_BLANK_FRAMES, MIN_BLANK_FRACTION = 4, 1 / 3
# Speech of this many frames has a blank frame between some two words.
MAX_FRAMES_WITHOUT_PAUSE = 50
MAX_BLANK_CANDIDATES = 3
NO_LABEL = 0

# A path's token labels, with each run of frames as one, and its words.
type _Transcript = tuple[list[int], list[str]]


def has_blank_frames(lattice: Lattice) -> bool:
    """Returns whether the best path must contain blanks, judging by its frame counts alone."""
    frame_counts = Counter(Path(compute_best_path(lattice)).alignment)
    return frame_counts.total() > MAX_FRAMES_WITHOUT_PAUSE or _find_blank(frame_counts) != NO_LABEL


def infer_pause_labels(
    lattices: Sequence[Lattice], symbols: SymbolTable
) -> tuple[set[int], Callable[[str], int]] | None:
    """Returns the labels of the blank and the delimiter, and a function that counts a word's tokens.

    Returns None unless every other label always stands for the same single character.
    """
    paths = [Path(compute_best_path(lattice)) for lattice in lattices if trim(lattice).num_states]
    frame_counts = Counter(label for path in paths for label in path.alignment)
    runs = [[label for label, _ in itertools.groupby(path.alignment)] for path in paths]
    run_counts = Counter(itertools.chain.from_iterable(runs))
    blanks = [_find_blank(frame_counts)]
    if blanks == [NO_LABEL]:
        blanks += [label for label, _ in frame_counts.most_common(MAX_BLANK_CANDIDATES)]
    forms: tuple[NormalForm, ...] = "NFC", "NFD"
    for form, blank in itertools.product(forms, blanks):
        words = [[_normalize_word(word, form) for word in symbols.get_symbols(path.words)] for path in paths]
        letter_count = sum(map(len, itertools.chain.from_iterable(words)))
        delimiter_count = run_counts.total() - run_counts[blank] - letter_count
        for delimiter in (NO_LABEL, *run_counts):
            if run_counts[delimiter] == delimiter_count and _is_consistent(
                zip(runs, words, strict=True), blank, delimiter
            ):
                return {blank, delimiter}, lambda word: len(_normalize_word(word, form))  # noqa: B023
    return None


def _find_blank(frame_counts: Counter[int]) -> int:
    [(label, count)] = frame_counts.most_common(1) or [(NO_LABEL, 0)]
    return label if count >= max(MIN_BLANK_FRAMES, MIN_BLANK_FRACTION * frame_counts.total()) else NO_LABEL


def _normalize_word(word: str, form: NormalForm) -> str:
    return unicodedata.normalize(form, word.lower())


def _is_consistent(transcripts: Iterable[_Transcript], blank: int, delimiter: int) -> bool:
    """Returns whether each label has one character, and `delimiter` occurs only between words."""
    characters: dict[int, str] = {}
    for labels, words in transcripts:
        text, boundaries = "".join(words), {0, *itertools.accumulate(map(len, words))}
        position = 0
        for label in labels:
            if label == blank or (label == delimiter and position in boundaries):
                continue
            if label == delimiter or position == len(text):
                return False
            if characters.setdefault(label, text[position]) != text[position]:
                return False
            position += 1
        if position != len(text):
            return False
    return True
