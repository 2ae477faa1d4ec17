"""Checks word times against a forced alignment, which shares no code with the decoder."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

BLANK, DELIMITER = "<pad>", "|"
TOLERANCE_FRAMES = 2


def compute_start_accuracy(data: Path, starts: Mapping[str, Sequence[tuple[str, float]]]) -> float:
    """`starts` has each utterance's words with their first frames; `data` has vocab.json and emissions/."""
    columns = {
        token.lower(): column for token, column in json.loads((data / "vocab.json").read_text()).items()
    }
    is_within_tolerance = []
    for key, timed_words in starts.items():
        text = DELIMITER.join(word.lower() for word, _ in timed_words)
        scores = np.load(data / "emissions" / f"{key}.npy").astype(np.float64)
        frames = align_tokens(scores, [columns[letter] for letter in text + DELIMITER], columns[BLANK])
        forced = [frames[index] for index in range(len(text)) if index == 0 or text[index - 1] == DELIMITER]
        is_within_tolerance += [
            abs(start - frame) <= TOLERANCE_FRAMES
            for (_, start), frame in zip(timed_words, forced, strict=True)
        ]
    return sum(is_within_tolerance) / len(is_within_tolerance)


def align_tokens(scores: NDArray[np.float64], tokens: Sequence[int], blank: int) -> dict[int, int]:
    """Returns each token's first frame on the best alignment, which may omit the last token."""
    labels = np.full(2 * len(tokens) + 1, blank)
    labels[1::2] = tokens
    may_skip = labels[2:] != labels[:-2]
    totals = np.full(len(labels), -np.inf)
    totals[0] = 0
    backpointers = []
    for row in scores:
        predecessors = np.full((3, len(labels)), -np.inf)
        predecessors[0], predecessors[1, 1:], predecessors[2, 2:] = (
            totals,
            totals[:-1],
            np.where(may_skip, totals[:-2], -np.inf),
        )
        backpointers.append(predecessors.argmax(axis=0))
        totals = predecessors.max(axis=0) + row[labels]
    state = max(range(len(labels))[-4:], key=totals.__getitem__)
    frames = {}
    for frame in reversed(range(len(scores))):
        if state % 2:
            frames[state // 2] = frame
        state -= backpointers[frame][state]
    return frames
