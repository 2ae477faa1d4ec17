"""Estimates each frame's best score over all pdfs, from one Gaussian for each pdf."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kaldilat.hmm.gmm import DiagonalGmms
from kaldilat.hmm.gmm_moments import compute_moments, score_frames

type Floats = NDArray[np.float32]

MIN_VARIANCE = 1e-6
FRAMES_PER_BLOCK = 64


class GmmSummary:
    """Merges each mixture of `gmms` into the Gaussian with the same mean and variance."""

    def __init__(self, gmms: DiagonalGmms) -> None:
        self.gmms = gmms
        self._means, squares = np.zeros((2, gmms.num_pdfs, gmms.dimension), np.float32)
        compute_moments(gmms, self._means, squares)
        precisions = 1 / np.maximum(squares - np.square(self._means), MIN_VARIANCE)
        scaled_means = self._means * precisions
        self._log_norms = (np.log(precisions).sum(axis=1) - gmms.dimension * np.log(2 * np.pi)) / 2
        constants = self._log_norms - (scaled_means * self._means).sum(axis=1) / 2
        self._rows = np.column_stack([scaled_means, precisions / -2, constants]).astype(np.float32)

    def find_peak(self, pdfs: ArrayLike) -> Floats:
        """Returns the mean of the narrowest of `pdfs`."""
        pdfs = np.asarray(pdfs)
        return np.asarray(self._means[pdfs[self._log_norms[pdfs].argmax()]])

    def compute_log_likelihoods(self, features: Floats) -> Floats:
        """Returns the score of each frame under each merged Gaussian."""
        moments = np.column_stack([features, np.square(features), np.ones(len(features), np.float32)])
        return np.asarray(moments @ self._rows.T)

    def compute_best_scores(self, features: Floats) -> Floats:
        """Returns for each frame the exact score of the pdf whose merged Gaussian is the best.

        That pdf is found for every second frame. A frame in between takes the better of its neighbors' pdfs.
        """
        sampled = features[::2]
        pdfs = np.empty(len(sampled) + 1, np.int32)
        for first in range(0, len(sampled), FRAMES_PER_BLOCK):
            block = self.compute_log_likelihoods(sampled[first : first + FRAMES_PER_BLOCK])
            pdfs[first : first + len(block)] = block.argmax(axis=1)
        pdfs[-1] = pdfs[len(sampled) - 1]
        scores = self._score_frames(features, pdfs.repeat(2)[: len(features)])
        between = np.ascontiguousarray(features[1::2])
        scores[1::2] = np.maximum(scores[1::2], self._score_frames(between, pdfs[1:][: len(between)]))
        return scores

    def _score_frames(self, features: Floats, pdfs: NDArray[np.int32]) -> Floats:
        scores = np.empty((1, len(features)), np.float32)
        score_frames(self.gmms, features, pdfs.data, scores)
        return np.asarray(scores[0])
