"""Acoustic scores in which some frames favour the silence phone, whatever their log-likelihoods."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from kaldilat.decoder.decode import FRAMES_PER_BLOCK
from kaldilat.decoder.scores import Scores, StreamedScores


def force_silence(
    scores: Scores | None,
    is_scored: NDArray[np.bool_],
    is_silence: NDArray[np.bool_],
    *,
    penalties: NDArray[np.float32],
    is_speech_pdf: NDArray[np.bool_],
    columns: Sequence[int],
) -> Scores:
    """Returns scores with a row for each element of the masks and of `penalties`.

    `scores` has a row for each frame that `is_scored`, and is None if there are none. A frame that
    `is_silence` gets zeros instead. Each frame's penalty is then subtracted from its speech pdfs.
    """

    def generate_blocks() -> Iterator[NDArray[np.float32]]:
        num_consumed = 0
        for first in range(0, len(is_scored), FRAMES_PER_BLOCK):
            frames = slice(first, first + FRAMES_PER_BLOCK)
            block = np.zeros((len(is_scored[frames]), len(is_speech_pdf)), np.float32)
            if scores and (count := int(is_scored[frames].sum())):
                scored_rows = scores.get_block(num_consumed, num_consumed + count, columns)
                block[is_scored[frames]] = np.asarray(scored_rows)
                block[is_silence[frames]] = 0
                num_consumed += count
            rows = np.flatnonzero(penalties[frames])
            block[rows] -= penalties[frames][rows, None] * is_speech_pdf
            yield block

    return StreamedScores(generate_blocks(), len(is_scored), len(is_speech_pdf))
