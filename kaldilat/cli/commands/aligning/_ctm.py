"""Word times of linear lattices, for nbest-to-ctm and nbest-to-prons."""

from kaldilat.algorithms.paths.spans import compute_word_spans
from kaldilat.cli import log
from kaldilat.core.errors import LatticeError
from kaldilat.core.lattice import Lattice
from kaldilat.core.spans import Spans
from kaldilat.runtime.result import SkipUtterance, require_path


def get_word_spans(key: str, path: Lattice) -> Spans:
    """Returns the word spans of `path`, or raises `SkipUtterance` if it is not linear."""
    try:
        words = compute_word_spans(require_path(path))
    except LatticeError as error:
        raise SkipUtterance(str(error)) from None
    if words.num_trailing_frames:
        log.warning(
            f"Utterance {key} has frames after its last arc, so its times are approximate; "
            "run lattice-align-words on it first."
        )
    return words
