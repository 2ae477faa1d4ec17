"""Combines the word scores of a forced alignment into the score of an utterance."""

import math
from collections.abc import Sequence

from kaldilat.formats.timed_text import TimedWord


def compute_utterance_score(words: Sequence[TimedWord]) -> float:
    """Returns a score from 0 to 1. `words` are all arcs but silence, including the two kinds of marker."""
    # The root mean square lets one wrong word outweigh many that are slightly unclear.
    return 1 - math.sqrt(sum((1 - score) ** 2 for *_, score in words) / len(words)) if words else 1.0
