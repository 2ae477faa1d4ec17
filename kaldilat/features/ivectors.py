"""Online i-vectors, as `ivector-extract-online2` estimates them. Offline decoding takes the last one.

The mean of Gaussian g is modelled as M[g] w, where w has a unit normal prior around (offset, 0, 0, ...).
The i-vector is the most probable w, less that prior mean (Dehak et al., Front-end factor analysis for speaker
verification, 2011). The statistics are sums over frames, so an estimate costs a few matrix products for
the new frames and one linear system.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaldilat.core.errors import FormatError
from kaldilat.features.cmvn import Cmvn, CmvnStats, SlidingCmvn
from kaldilat.features.extraction import Features, Lda, TransformStream, make_projection
from kaldilat.features.ivector_kernels import (
    FIRST_FEATURE_COLUMN,
    select_gaussians,
    solve_symmetric,
    sum_posteriors,
    sum_rows,
)

type Floats = NDArray[np.float32]

# A block's scores under all Gaussians fit in the CPU cache.
FRAMES_PER_BLOCK = 256


class Ubm(NamedTuple):
    """The diagonal GMM that gives each frame's posteriors; the matrices have a row for each Gaussian."""

    weights: Floats
    means_over_variances: Floats
    precisions: Floats


class Subspace(NamedTuple):
    """The contents of final.ie."""

    projections: Floats  # M: Gaussians, features, i-vector
    precisions: Floats  # Gaussians, features, features
    prior_offset: float


class IvectorSettings(NamedTuple):
    online_cmvn_iextractor: bool
    num_gselect: int
    min_post: float
    posterior_scale: float
    max_count: float
    max_remembered_frames: float
    ivector_period: int
    use_most_recent_ivector: bool
    greedy_ivector_extractor: bool


class IvectorStats(NamedTuple):
    """A speaker's accumulated statistics."""

    total_weight: float  # the sum of the scaled posteriors
    linear: NDArray[np.float64]
    quadratic: NDArray[np.float64]  # the lower triangle, by rows
    cmvn: CmvnStats


class IvectorExtractor:
    def __init__(self, subspace: Subspace, ubm: Ubm, lda: Lda, cmvn: Cmvn, settings: IvectorSettings) -> None:
        assert cmvn.global_stats is not None
        num_gaussians, projected_dim, self.dimension = subspace.projections.shape
        self.feature_dim: int = cmvn.global_stats.shape[1] - 1
        if ubm.precisions.shape != (num_gaussians, projected_dim):
            raise FormatError(
                f"the UBM has {len(ubm.weights)} Gaussians of {ubm.precisions.shape[1]} dimensions, "
                f"but the extractor has {num_gaussians} of {projected_dim}"
            )
        if lda.get_output_dim(self.feature_dim) != projected_dim:
            raise FormatError(
                f"the LDA matrix, of {len(lda.matrix)} by {lda.matrix.shape[1]}, does not turn spliced "
                f"features of {self.feature_dim} dimensions into the extractor's {projected_dim}"
            )
        self.lda, self.cmvn, self.settings = lda, cmvn, settings
        self._score_gaussians = make_projection(_build_density_matrix(ubm).T)
        self._prior_means = subspace.projections[:, :, 0] * np.float32(subspace.prior_offset)
        weighted = subspace.precisions @ subspace.projections
        self._linear = weighted.reshape(-1, self.dimension)
        rows, columns = np.tril_indices(self.dimension)
        products = (subspace.projections.transpose(0, 2, 1) @ weighted).reshape(num_gaussians, -1)
        self._quadratic = products.take(rows * self.dimension + columns, axis=1)
        self._num_best = min(settings.num_gselect, num_gaussians)
        self.record_size = FIRST_FEATURE_COLUMN + projected_dim + 2 * self._num_best

    def create_stats(self) -> IvectorStats:
        cmvn = np.zeros((2, self.feature_dim + 1))
        return IvectorStats(0, np.zeros(self.dimension), np.zeros(self._quadratic.shape[1]), cmvn)

    def accumulate(self, features: Features, earlier: IvectorStats) -> IvectorStats:
        """Returns the decayed `earlier` statistics of a speaker plus those of `features`."""
        stream = IvectorStream(self, earlier)
        stream.accept(features, is_last=True)
        stream.accumulate_until(stream.num_frames)
        return stream.get_stats()

    def estimate(self, stats: IvectorStats) -> Floats:
        # Past `max_count` the prior grows with the data, so that long utterances look like those of training.
        max_count = self.settings.max_count
        prior_weight = max(1, stats.total_weight / max_count) if max_count else 1
        solution = bytearray(stats.linear.data)
        solve_symmetric(bytearray(stats.quadratic.data), prior_weight, solution)
        return np.frombuffer(solution).astype(np.float32)

    def decay_stats(self, stats: IvectorStats) -> IvectorStats:
        """Returns a copy of `stats` whose counts are at most `max_remembered_frames`."""
        max_frames = self.settings.max_remembered_frames
        factor, cmvn_factor = (
            max_frames / num_frames if num_frames > max_frames else 1
            for num_frames in (stats.total_weight / self.settings.posterior_scale, float(stats.cmvn[0, -1]))
        )
        weight, linear, quadratic, cmvn = stats
        return IvectorStats(weight * factor, linear * factor, quadratic * factor, cmvn * cmvn_factor)

    def compute_records(self, normalized: Features, observed: Features) -> Floats:
        """Returns the record of each row of `observed`, with weight 1. The UBM scores `normalized`."""
        records = np.empty((len(observed), self.record_size), np.float32)
        records[:, :FIRST_FEATURE_COLUMN] = 1, 0
        records[:, FIRST_FEATURE_COLUMN : -2 * self._num_best] = observed
        for first in range(0, len(records), FRAMES_PER_BLOCK):
            block = normalized[first : first + FRAMES_PER_BLOCK]
            powers = np.concatenate([block, np.square(block), np.ones((len(block), 1), np.float32)], axis=1)
            select_gaussians(self._score_gaussians(powers), records[first:], self._num_best)
        return records

    def apply_weights(self, stats: IvectorStats, records: Floats) -> IvectorStats:
        """Returns `stats` plus `records`, each with the change of its weight since the last call."""
        gaussians, data = sum_posteriors(
            records, len(self._prior_means), self._num_best, self.settings.min_post
        )
        means = self._prior_means[np.frombuffer(gaussians, np.int32)]
        sums = np.frombuffer(data, np.float32).reshape(-1, 1 + means.shape[1]) * self.settings.posterior_scale
        counts = sums[:, :1].copy()
        linear, quadratic = (np.zeros((1, len(term)), np.float32) for term in (stats.linear, stats.quadratic))
        # Centring first keeps the large prior offset out of the single-precision sums.
        sum_rows(gaussians, sums[:, 1:] - counts * means, self._linear, linear)
        sum_rows(gaussians, counts, self._quadratic, quadratic)
        total_weight = stats.total_weight + float(counts.sum())
        return IvectorStats(
            total_weight, stats.linear + linear[0], stats.quadratic + quadratic[0], stats.cmvn
        )


class IvectorStream:
    """The i-vectors of one signal, starting from the decayed statistics of the `speaker`.

    A frame is stored until it is in the statistics and `set_weights` can no longer revise it.
    """

    def __init__(self, extractor: IvectorExtractor, speaker: IvectorStats | None = None) -> None:
        self._extractor = extractor
        self._stats = extractor.decay_stats(speaker) if speaker else extractor.create_stats()
        self._cmvn = SlidingCmvn(extractor.cmvn, self._stats.cmvn)
        self._normalized_lda = TransformStream(extractor.lda, extractor.feature_dim)
        self._raw_lda = TransformStream(extractor.lda, extractor.feature_dim)
        self._records = np.empty((0, extractor.record_size), np.float32)  # of the last frames
        self._is_weighted = False
        self._num_accumulated = 0
        self._ivector = np.zeros(extractor.dimension, np.float32)
        self._estimated_frame = -1
        self.num_frames = 0  # the accepted frames whose right context has arrived

    def accept(self, features: Features, *, is_last: bool = False) -> None:
        """Appends unnormalized `features`, with weight 1."""
        extractor = self._extractor
        # Recipes that give pitch to the network keep it from the extractor.
        features = features[:, : extractor.feature_dim]
        observed = normalized = self._normalized_lda.accept(self._cmvn.accept(features), is_last=is_last)
        if not extractor.settings.online_cmvn_iextractor:
            observed = self._raw_lda.accept(features, is_last=is_last)
        self._records = np.concatenate([self._records, extractor.compute_records(normalized, observed)])
        self.num_frames += len(observed)

    def set_weights(self, first_frame: int, weights: Floats) -> None:
        """Sets the weights of the frames from `first_frame`, and makes those of earlier frames final.

        Elements for final frames, or for frames from `num_frames`, are ignored.
        """
        self._is_weighted = True
        offset = first_frame - self._first_frame
        weights = weights[max(-offset, 0) : max(len(self._records) - offset, 0)]
        self._records[max(offset, 0) :][: len(weights), 0] = weights
        # A revision that is not yet in the statistics keeps its frame stored.
        is_pending = np.not_equal(*self._records[: max(offset, 0), :2].T)
        num_final = int(is_pending.argmax()) if is_pending.any() else len(is_pending)
        self._discard_frames(self._first_frame + num_final)

    def estimate(self, frame: int) -> Floats:
        """Returns the i-vector of the frames up to `frame`, or of all if there are fewer.

        An earlier `frame` than that of the last call gives the last result.
        """
        settings = self._extractor.settings
        last_frame = self.num_frames - 1
        estimated_frame = frame = last_frame if settings.greedy_ivector_extractor else min(frame, last_frame)
        if not (settings.use_most_recent_ivector or settings.greedy_ivector_extractor):
            estimated_frame -= frame % settings.ivector_period
        if estimated_frame > self._estimated_frame:
            self.accumulate_until(estimated_frame + 1)
            self._ivector, self._estimated_frame = self._extractor.estimate(self._stats), estimated_frame
        self.accumulate_until(frame + 1)
        return self._ivector

    def accumulate_until(self, end_frame: int) -> None:
        """Adds the frames before `end_frame` to the statistics, and any revisions if one of them is new."""
        if end_frame <= self._num_accumulated:
            return
        self._num_accumulated, end = end_frame, end_frame - self._first_frame
        self._stats = self._extractor.apply_weights(self._stats, self._records[:end])
        if not self._is_weighted:
            self._discard_frames(end_frame)

    def decay_stats(self) -> None:
        """Limits the statistics to `max_remembered_frames`, and makes the weights in them final."""
        self._discard_frames(self._num_accumulated)
        self._stats = self._extractor.decay_stats(self._stats)

    def get_stats(self) -> IvectorStats:
        """Returns the adaptation state for the speaker's next signal."""
        return self._stats._replace(cmvn=self._cmvn.speaker_stats)

    @property
    def _first_frame(self) -> int:
        return self.num_frames - len(self._records)

    def _discard_frames(self, end_frame: int) -> None:
        self._records = self._records[min(end_frame, self._num_accumulated) - self._first_frame :]


def _build_density_matrix(ubm: Ubm) -> Floats:
    """Returns the matrix that maps [x, x squared, 1] to weighted log-densities, up to a constant."""
    weights, linear, precisions = (part.astype(np.float64) for part in ubm)
    constants = np.log(weights) + 0.5 * (np.log(precisions) - np.square(linear) / precisions).sum(axis=1)
    return np.vstack([linear.T, -0.5 * precisions.T, constants]).astype(np.float32)
