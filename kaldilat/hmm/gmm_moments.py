"""The mean and variance of each mixture of a GMM, and the score of one pdf in each frame."""

import cython
from cython.cimports.kaldilat.core.int_arrays import append_ints
from cython.cimports.kaldilat.core.matrix_view import MatrixView
from cython.cimports.kaldilat.hmm.gmm import DiagonalGmms
from cython.cimports.libc.math import M_PI, exp, log
from cython.cimports.libcpp.vector import vector

from kaldilat.core.stdlib import Sequence


def compute_moments(gmms: DiagonalGmms, means: object, squares: object) -> None:
    """Adds each pdf's expected features, and their expected squares, to its row of two float32 matrices."""
    first_moments, second_moments = MatrixView(means, writable=True), MatrixView(squares, writable=True)
    dimension: cython.int = gmms.dimension
    for view in (first_moments, second_moments):
        if (view.num_rows, view.num_columns) != (gmms.num_pdfs, dimension):
            raise ValueError(
                f"a matrix has {view.num_rows} rows, expected {gmms.num_pdfs} of {dimension} columns"
            )
    mean, variance = vector[cython.float](), vector[cython.float]()
    mean.resize(dimension)
    variance.resize(dimension)
    with cython.nogil:
        for pdf in range(gmms.num_pdfs):
            first = first_moments.values + pdf * dimension
            second = second_moments.values + pdf * dimension
            for gaussian in range(gmms.first_row[pdf], gmms.first_row[pdf + 1]):
                row = gmms.rows.data() + gaussian * cython.cast(cython.size_t, 2 * dimension + 1)
                weight: cython.float = _recover_gaussian(row, dimension, mean.data(), variance.data())
                for index in range(dimension):
                    first[index] += weight * mean[index]
                    second[index] += weight * (variance[index] + mean[index] * mean[index])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _recover_gaussian(
    row: cython.p_float, dimension: cython.int, mean: cython.p_float, variance: cython.p_float
) -> cython.double:
    """Fills `mean` and `variance`, and returns the weight, which is what the row's constant has besides."""
    half: cython.float = -0.5
    for index in range(dimension):
        variance[index] = half / row[dimension + index]
        mean[index] = row[index] * variance[index]
    twice_log_norm: cython.double = dimension * log(2 * M_PI)
    determinant: cython.double = 1
    for index in range(dimension):
        twice_log_norm += mean[index] * row[index]
        determinant *= variance[index]
        if not 1e-200 < determinant < 1e200:
            twice_log_norm += log(determinant)
            determinant = 1
    return exp(row[2 * dimension] + (twice_log_norm + log(determinant)) / 2)


def score_frames(gmms: DiagonalGmms, features: object, pdfs: Sequence[int], log_likes: object) -> None:
    """Sets the one row of `log_likes` to the score of each row of `features` under its element of `pdfs`."""
    frames, scores = MatrixView(features), MatrixView(log_likes, writable=True)
    pdf_ids = vector[cython.int]()
    append_ints(cython.address(pdf_ids), pdfs)
    if not frames.num_rows == scores.num_columns == len(pdfs) or frames.num_columns != gmms.dimension:
        raise ValueError(
            f"features has {frames.num_rows} rows, expected {len(pdfs)} of {gmms.dimension} columns"
        )
    for frame in range(frames.num_rows):
        if not 0 <= pdf_ids[frame] < gmms.num_pdfs:
            raise ValueError(f"frame {frame} has the pdf {pdf_ids[frame]}, expected 0 to {gmms.num_pdfs - 1}")
    with cython.nogil:
        for frame in range(frames.num_rows):
            scores.values[frame] = gmms.compute_log_like(
                frames.values + frame * gmms.dimension, pdf_ids[frame]
            )
