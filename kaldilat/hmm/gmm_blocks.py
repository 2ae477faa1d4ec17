"""Scores blocks of frames under many mixtures at once, as matrix products."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kaldilat.hmm.mixture_reductions import MixtureReducer

type Matrix = NDArray[np.float32]

# The scores of this many Gaussians and frames stay in the processor's cache between passes.
GAUSSIANS_PER_PASS = 384
FRAMES_PER_PASS = 256


class BlockScorer:
    def __init__(self, rows: memoryview, first_rows: Sequence[int]) -> None:
        self._rows = np.frombuffer(rows, np.float32).reshape(first_rows[-1], -1)
        self._first_rows = np.array(first_rows)
        self._sizes = np.diff(self._first_rows)
        self._reducer = MixtureReducer(range(len(self._sizes)), self._sizes.tolist())

    def score(self, features: ArrayLike, pdfs: Sequence[int] | None) -> Matrix:
        all_frames = np.asarray(features, np.float32)
        rows, reducer = self._rows, self._reducer
        # Gathering the rows pays only if it leaves out many.
        if pdfs is not None and len(pdfs) < 0.7 * len(self._sizes):
            pdf_ids = np.array(pdfs, np.uintp)
            sizes = self._sizes[pdf_ids]
            shifts = self._first_rows[pdf_ids] - (sizes.cumsum() - sizes)
            rows = rows[np.arange(sizes.sum()) + np.repeat(shifts, sizes)]
            reducer = MixtureReducer(pdfs, sizes.tolist())
        result = np.zeros((len(all_frames), len(self._sizes)), np.float32)
        for first in range(0, len(all_frames), FRAMES_PER_PASS):
            frames = all_frames[first : first + FRAMES_PER_PASS].T
            moments = np.concatenate([frames, np.square(frames), np.ones_like(frames[:1])])
            _score_block(rows, moments, reducer, result[first : first + FRAMES_PER_PASS])
        return result


def _score_block(rows: Matrix, moments: Matrix, reducer: MixtureReducer, result: Matrix) -> None:
    """Writes each pdf's log-sum-exp over its Gaussians to `result`."""
    maxima = np.empty((reducer.num_mixtures, moments.shape[1]), np.float32)
    sums = np.empty_like(maxima)
    with np.errstate(all="ignore"):
        for first, end, first_row, end_row in reducer.split_passes(GAUSSIANS_PER_PASS):
            densities = rows[first_row:end_row] @ moments
            reducer.subtract_maxima(first, end, densities, maxima)
            reducer.sum_rows(first, end, np.exp(densities, out=densities), sums)
        np.log(sums, out=sums)
        sums += maxima
    reducer.scatter(sums, result)
