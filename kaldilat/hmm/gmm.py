"""Diagonal-covariance GMMs, one for each pdf, and validation of an acoustic model's input features."""

from __future__ import annotations

import cython
from cython.cimports.cpython.buffer import PyBUF_READ
from cython.cimports.cpython.memoryview import PyMemoryView_FromMemory
from cython.cimports.kaldilat.core.large_vectors import reallocate
from cython.cimports.kaldilat.core.matrix_view import MatrixView
from cython.cimports.libc.math import INFINITY, M_PI, expf, fabsf, log, logf
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.core.stdlib import Any, Sequence

# Larger values overflow float32 when they are squared and weighted.
MAX_VALUE = cython.declare(cython.float, 1e15)
# A corrupt file may declare far more pdfs than it has.
MAX_EXTRAPOLATION = cython.declare(cython.int, 16)


@cython.final
@cython.cclass
class DiagonalGmms:
    """A Gaussian's log-density is its row times [x, x squared, 1]. A pdf's rows start at `first_row[pdf]`."""

    dimension: cython.int
    num_pdfs: cython.int
    rows: vector[cython.float]
    first_row: vector[cython.int]
    block_scorer: Any

    def __init__(self, dimension: cython.int) -> None:
        self.dimension = dimension
        self.first_row.push_back(0)

    def add_pdf(
        self,
        weights: memoryview[float],
        means_over_variances: memoryview[float],
        precisions: memoryview[float],
        expected_pdfs: cython.int = 0,
    ) -> None:
        """Appends a GMM. `means_over_variances` and `precisions` have a row for each of `weights`.

        `expected_pdfs` is the final number of pdfs, if known, which saves reallocations.
        """
        count: cython.Py_ssize_t = len(weights)
        if count == 0 or not len(means_over_variances) == len(precisions) == count * self.dimension:
            raise FormatError(f"the mixture of pdf {self.num_pdfs} is empty, or its parts differ in size")
        mean_bytes: bytes = bytes(means_over_variances)
        precision_bytes: bytes = bytes(precisions)
        means = cython.cast(cython.p_float, cython.cast(cython.p_char, mean_bytes))
        inverses = cython.cast(cython.p_float, cython.cast(cython.p_char, precision_bytes))
        _reserve_rows(self, count, expected_pdfs)
        self.block_scorer = None
        for gaussian in range(count):
            offset: cython.Py_ssize_t = gaussian * self.dimension
            _add_row(self, weights[gaussian], means + offset, inverses + offset)
        self.first_row.push_back(self.first_row.back() + count)
        self.num_pdfs += 1

    def compute_log_likelihoods(self, features: object, pdfs: Sequence[int] | None = None) -> Any:
        """Returns a numpy matrix of frames by pdfs. The columns not in `pdfs` may be left at zero."""
        if self.block_scorer is None:
            from kaldilat.hmm.gmm_blocks import BlockScorer

            rows = PyMemoryView_FromMemory(
                cython.cast(cython.p_char, self.rows.data()), 4 * self.rows.size(), PyBUF_READ
            )
            self.block_scorer = BlockScorer(rows, [self.first_row[pdf] for pdf in range(self.num_pdfs + 1)])
        return self.block_scorer.score(features, pdfs)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def compute_log_like(self, features: cython.p_float, pdf: cython.int) -> cython.float:
        """Returns the log-likelihood of one frame under `pdf`, where a matrix product would not pay off."""
        width: cython.size_t = 2 * self.dimension + 1
        maximum: cython.float = -INFINITY
        total: cython.float = 0
        for gaussian in range(self.first_row[pdf], self.first_row[pdf + 1]):
            density = _score_gaussian(self.rows.data() + gaussian * width, features, self.dimension)
            total = (
                total * expf(maximum - density) + 1 if density > maximum else total + expf(density - maximum)
            )
            maximum = max(maximum, density)
        return maximum + logf(total)


@cython.cclass
class PdfScorer:
    """The C-level interface that both builds of `gmm_window.WindowScorer` share."""

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def score_pdfs(
        self, frame: cython.int, pdfs: cython.p_int, count: cython.int, log_likes: cython.p_float
    ) -> cython.void:
        """Sets `log_likes[i]` to the score of `pdfs[i]`."""


@cython.cfunc
def _reserve_rows(gmms: DiagonalGmms, count: cython.size_t, expected_pdfs: cython.int) -> cython.int:
    """Extrapolates the size of `rows` from the pdfs so far, generously since untouched memory is free."""
    size: cython.size_t = gmms.rows.size() + count * (2 * gmms.dimension + 1)
    if size > gmms.rows.capacity():
        factor: cython.size_t = 2 * min(max(expected_pdfs // (gmms.num_pdfs + 1), 1), MAX_EXTRAPOLATION)
        reallocate(cython.address(gmms.rows), factor * size)
    return 0


@cython.cfunc
def _add_row(
    gmms: DiagonalGmms, weight: cython.float, means: cython.p_float, precisions: cython.p_float
) -> cython.int:
    twice_log_norm: cython.double = -gmms.dimension * log(2 * M_PI)
    dimension = gmms.dimension
    gmms.rows.resize(gmms.rows.size() + 2 * dimension)
    row = gmms.rows.data() + gmms.rows.size() - 2 * dimension
    for index in range(dimension):
        twice_log_norm += logf(precisions[index]) - means[index] * (means[index] / precisions[index])
        row[index] = means[index]
        row[dimension + index] = -0.5 * precisions[index]
    if not (fabsf(twice_log_norm) < INFINITY and 0 <= weight < INFINITY):
        raise FormatError(f"pdf {gmms.num_pdfs} has a negative weight or variance, or is not finite")
    # An infinite constant, for a weight of zero, would turn the sums into NaN.
    gmms.rows.push_back(max(log(weight) + twice_log_norm / 2, -1e30))
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _score_gaussian(row: cython.p_float, features: cython.p_float, dimension: cython.int) -> cython.float:
    """Uses four partial sums, so that the compiler can vectorize the loop."""
    first: cython.float = row[2 * dimension]
    second: cython.float = 0
    third: cython.float = 0
    fourth: cython.float = 0
    squares = row + dimension
    for index in range(0, dimension - 3, 4):
        first += (row[index] + squares[index] * features[index]) * features[index]
        second += (row[index + 1] + squares[index + 1] * features[index + 1]) * features[index + 1]
        third += (row[index + 2] + squares[index + 2] * features[index + 2]) * features[index + 2]
        fourth += (row[index + 3] + squares[index + 3] * features[index + 3]) * features[index + 3]
    for index in range(dimension & ~3, dimension):
        first += (row[index] + squares[index] * features[index]) * features[index]
    return (first + second) + (third + fourth)


def check_features(
    features: object,
    dimension: cython.int,
    noun: str = "feature",
    hint: str = "are deltas, splicing or a transform missing?",
) -> None:
    """Raises unless `features` has `dimension` columns, and only values below MAX_VALUE in magnitude."""
    view = MatrixView(features)
    if view.num_rows and view.num_columns != dimension:
        raise KaldilatError(
            f"the {noun}s have {view.num_columns} dimensions, but the model has {dimension}; {hint}"
        )
    values = view.values
    size: cython.Py_ssize_t = view.num_rows * view.num_columns
    all_valid: cython.int = 1
    for index in range(size):
        all_valid &= fabsf(values[index]) < MAX_VALUE
    for index in range(0 if all_valid else size):
        if not fabsf(values[index]) < MAX_VALUE:
            frame, column = index // view.num_columns, index % view.num_columns
            raise KaldilatError(f"the {noun} in frame {frame}, column {column} is {view.values[index]}")
