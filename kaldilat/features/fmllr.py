"""Feature-space MLLR: the affine transform of a speaker's features that maximizes their likelihood.

The statistics and the row-by-row update are those of Gales, "Maximum likelihood linear transformations for
HMM-based speech recognition" (1998). Accumulation costs the cube of the dimension for each frame.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kaldilat.core.errors import KaldilatError
from kaldilat.features.extraction import Features
from kaldilat.features.fmllr_kernels import (
    compute_outer_products,
    have_equal_mixture_sizes,
    optimize_rows,
    sum_parameters,
)
from kaldilat.hmm.gmm import DiagonalGmms

# A row for each dimension. The last column is the offset.
type Transform = NDArray[np.float32]

# Kaldi's defaults.
MIN_COUNT = 500
NUM_ITERATIONS = 40
# The outer products of this many frames stay in the processor's cache, and are summed in float32.
FRAMES_PER_BLOCK = 128
# Below this eigenvalue of their correlation matrix, features are linearly dependent but for rounding.
MIN_EIGENVALUE = 1e-5


class FmllrStats:
    """The sufficient statistics for adapting features to `gmms`. `count` is the sum of the weights."""

    def __init__(self, gmms: DiagonalGmms) -> None:
        self._gmms = gmms
        self.count = 0.0
        width = gmms.dimension + 1
        self._linear = np.zeros((gmms.dimension, width))
        # Each row is the lower triangle of a symmetric matrix.
        self._quadratic = np.zeros((gmms.dimension, width * (width + 1) // 2))

    def accumulate(
        self,
        features: Features,
        pdfs: ArrayLike,
        weights: ArrayLike,
        *,
        alignment_gmms: DiagonalGmms | None = None,
        alignment_features: Features | None = None,
        frames: ArrayLike | None = None,
    ) -> None:
        """Adds `features`, whose row `frames[i]`, by default row `i`, has `pdfs[i]` with `weights[i]`.

        The posteriors of a pdf's Gaussians are those of `alignment_features` under `alignment_gmms`.
        These default to `features` and the adapted GMMs.
        """
        gmms, dimension = self._gmms, self._gmms.dimension
        if alignment_gmms is not None:
            check_alignment_gmms(gmms, alignment_gmms)
        if alignment_features is None:
            alignment_features = features
        if not features.shape == alignment_features.shape == (len(features), dimension):
            raise ValueError(
                f"the features have the shapes {features.shape} and {alignment_features.shape}, "
                f"expected {(len(features), dimension)}"
            )
        weights = np.asarray(weights, np.float32)
        entries = np.column_stack([np.arange(len(features)) if frames is None else frames, pdfs])
        entries, weights = entries[weights != 0].astype(np.int32), weights[weights != 0]
        if ((entries < 0) | (entries >= (len(features), gmms.num_pdfs))).any():
            raise ValueError(f"expected frames below {len(features)} and pdfs below {gmms.num_pdfs}")
        rows, entries[:, 0] = np.unique(entries[:, 0], return_inverse=True)
        parameters = np.zeros((len(rows), 2 * dimension), np.float32)
        # In the order of the pdfs, each mixture is loaded into the cache once.
        order = np.argsort(entries[:, 1], kind="stable")
        sum_parameters(
            gmms,
            alignment_gmms or gmms,
            np.ascontiguousarray(alignment_features[rows], np.float32),
            entries[order].tobytes(),
            weights[order].tobytes(),
            parameters,
        )
        extended = np.ones((len(rows), dimension + 1), np.float32)
        extended[:, :-1] = features[rows]
        self._add_moments(extended, parameters[:, :dimension], -2 * parameters[:, dimension:])
        self.count += float(weights.sum(dtype=np.float64))

    def estimate(self, min_count: float = MIN_COUNT) -> Transform | None:
        """Returns None unless `count` exceeds `min_count` and the frames span every dimension."""
        if self.count <= min_count:
            return None
        dimension = self._gmms.dimension
        indexes = np.zeros((dimension + 1, dimension + 1), np.intp)
        rows, columns = np.tril_indices(dimension + 1)
        indexes[rows, columns] = indexes[columns, rows] = np.arange(len(rows))
        quadratic = self._quadratic[:, indexes]
        if not _has_full_rank(quadratic.sum(axis=0)):
            return None
        inverses = np.linalg.inv(quadratic)
        solutions = np.matvec(inverses, self._linear)
        data = optimize_rows(inverses.tobytes(), solutions.tobytes(), self.count, dimension, NUM_ITERATIONS)
        transform = np.frombuffer(data).reshape(dimension, -1).astype(np.float32)
        return transform if np.isfinite(transform).all() else None

    def _add_moments(self, extended: Features, scaled_means: Features, precisions: Features) -> None:
        products = np.empty((FRAMES_PER_BLOCK, self._quadratic.shape[1]), np.float32)
        for first in range(0, len(extended), FRAMES_PER_BLOCK):
            rows = slice(first, first + FRAMES_PER_BLOCK)
            compute_outer_products(block := extended[rows], products)
            self._linear += scaled_means[rows].T @ block
            self._quadratic += precisions[rows].T @ products[: len(block)]


def apply_transform(features: Features, transform: Transform) -> Features:
    adapted: Features = features @ transform[:, :-1].T
    adapted += transform[:, -1]
    return adapted


def check_alignment_gmms(gmms: DiagonalGmms, alignment_gmms: DiagonalGmms) -> None:
    """Raises unless each Gaussian of `alignment_gmms` corresponds to one of `gmms`."""
    if not have_equal_mixture_sizes(gmms, alignment_gmms):
        raise KaldilatError(
            "the speaker-independent and the speaker-adapted model differ in their dimension, "
            "their number of pdfs or the size of a mixture"
        )


def _has_full_rank(moments: NDArray[np.float64]) -> bool:
    diagonal = moments.diagonal()
    if not (np.isfinite(moments).all() and (diagonal > 0).all()):
        return False
    return bool(np.linalg.eigvalsh(moments / np.sqrt(np.outer(diagonal, diagonal)))[0] > MIN_EIGENVALUE)
