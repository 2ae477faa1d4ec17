"""The loops of i-vector estimation that are sparse or too small for a matrix product.

A frame's record is a float32 row: its weight, the part of that weight which is in the statistics, its
projected features, the indices of the UBM's best Gaussians, and their likelihoods relative to the first.
`ivectors.py` gives the arguments consistent shapes.
"""

import cython
from cython.cimports.kaldilat.core.matrix_view import MatrixView
from cython.cimports.libc.math import INFINITY, expf, fabsf
from cython.cimports.libcpp.vector import vector

FIRST_FEATURE_COLUMN = 2
# The pruning threshold of a frame with a tiny weight, which leaves only its best Gaussian.
MAX_MIN_POST = cython.declare(cython.float, 0.99)


def select_gaussians(score_matrix: object, record_matrix: object, num_best: cython.Py_ssize_t) -> None:
    """Fills the last `2 * num_best` columns of each record from its row of log-likelihoods."""
    scores, records = MatrixView(score_matrix), MatrixView(record_matrix, writable=True)
    num_gaussians: cython.Py_ssize_t = scores.num_columns
    for frame in range(scores.num_rows):
        row = scores.values + frame * num_gaussians
        best = records.values + (frame + 1) * records.num_columns - num_best
        indices = best - num_best
        for rank in range(num_best):
            indices[rank], best[rank] = 0, -INFINITY
        threshold: cython.float = -INFINITY
        for gaussian in range(num_gaussians):
            if row[gaussian] > threshold:
                rank = num_best - 1
                while rank and row[gaussian] > best[rank - 1]:
                    indices[rank], best[rank] = indices[rank - 1], best[rank - 1]
                    rank -= 1
                indices[rank], best[rank] = gaussian, row[gaussian]
                threshold = best[num_best - 1]
        for rank in range(1, num_best):
            best[rank] = expf(best[rank] - best[0])
        best[0] = 1


def sum_posteriors(
    record_matrix: object,
    num_gaussians: cython.Py_ssize_t,
    num_best: cython.Py_ssize_t,
    min_post: cython.float,
) -> tuple[bytes, bytes]:
    """Sums the part of each record's weight that is not applied yet, and marks it as applied.

    Returns the int32 indices of the Gaussians that have any posterior, and a float32 row for each: the sum of
    its posteriors, and the sum of the features with those weights. As in Kaldi, `min_post` is divided by the
    change of a weight, which may be negative.
    """
    records = MatrixView(record_matrix, writable=True)
    first_feature: cython.Py_ssize_t = FIRST_FEATURE_COLUMN
    width: cython.Py_ssize_t = 1 + records.num_columns - first_feature - 2 * num_best
    gaussians, sums = vector[cython.int](), vector[cython.float]()
    offsets = vector[cython.Py_ssize_t]()
    offsets.assign(num_gaussians, -1)
    for frame in range(records.num_rows):
        record = records.values + frame * records.num_columns
        weight: cython.float = record[0] - record[1]
        if weight == 0:
            continue
        record[1] = record[0]
        features, best = record + first_feature, record + records.num_columns - num_best
        threshold: cython.float = min(min_post / fabsf(weight), MAX_MIN_POST)
        total: cython.float = 1
        num_kept: cython.Py_ssize_t = 1
        while num_kept < num_best and best[num_kept] > threshold:
            total += best[num_kept]
            num_kept += 1
        threshold *= total
        while num_kept > 1 and best[num_kept - 1] < threshold:
            num_kept -= 1
            total -= best[num_kept]
        for rank in range(num_kept):
            gaussian = cython.cast(cython.int, best[rank - num_best])
            if offsets[gaussian] < 0:
                offsets[gaussian] = sums.size()
                gaussians.push_back(gaussian)
                sums.resize(sums.size() + width)
            row = sums.data() + offsets[gaussian]
            posterior: cython.float = weight * best[rank] / total
            row[0] += posterior
            _add_scaled(row + 1, posterior, features, width - 1)
    return (
        cython.cast(bytes, cython.cast(cython.p_char, gaussians.data())[: 4 * gaussians.size()]),
        cython.cast(bytes, cython.cast(cython.p_char, sums.data())[: 4 * sums.size()]),
    )


def sum_rows(gaussians: bytes, weight_matrix: object, parameter_matrix: object, total_row: object) -> None:
    """Adds to `total_row` the product of each row of `weight_matrix` and its Gaussian's block of parameters.

    A block has a row of `parameter_matrix` for each weight. Unlike `weights @ parameters[gaussians]`, this
    reads the parameters without copying them.
    """
    weights, parameters = MatrixView(weight_matrix), MatrixView(parameter_matrix)
    total = MatrixView(total_row, writable=True)
    indices = cython.cast(cython.p_int, cython.cast(cython.p_char, gaussians))
    for row in range(weights.num_rows):
        for column in range(weights.num_columns):
            values = parameters.values + (indices[row] * weights.num_columns + column) * total.num_columns
            _add_scaled(
                total.values, weights.values[row * weights.num_columns + column], values, total.num_columns
            )


def solve_symmetric(triangle: bytearray, diagonal: cython.double, values: bytearray) -> None:
    """Solves (A + `diagonal` I) x = `values` in place, by an LDL factorization, which overwrites `triangle`.

    `triangle` holds the rows of A's lower triangle; both are float64. LAPACK would start threads for this.
    """
    factors = cython.cast(cython.p_double, cython.cast(cython.p_char, triangle))
    solution = cython.cast(cython.p_double, cython.cast(cython.p_char, values))
    size: cython.Py_ssize_t = len(values) // 8
    inverse_pivots = vector[cython.double]()
    for row in range(size):
        current = factors + row * (row + 1) // 2
        for column in range(row):
            current[column] -= _compute_dot(current, factors + column * (column + 1) // 2, column)
        pivot: cython.double = current[row] + diagonal
        for column in range(row):
            factor: cython.double = current[column] * inverse_pivots[column]
            pivot -= factor * current[column]
            current[column] = factor
        inverse_pivots.push_back(1 / pivot)
        solution[row] -= _compute_dot(current, solution, row)
    for row in range(size):
        solution[row] *= inverse_pivots[row]
    for row in range(size - 1, 0, -1):
        for column in range(row):
            solution[column] -= factors[row * (row + 1) // 2 + column] * solution[row]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _compute_dot(first: cython.p_double, second: cython.p_double, size: cython.Py_ssize_t) -> cython.double:
    """Four partial sums overlap the latency of the additions."""
    sum0: cython.double = 0
    sum1: cython.double = 0
    sum2: cython.double = 0
    sum3: cython.double = 0
    for index in range(0, size - 3, 4):
        sum0 += first[index] * second[index]
        sum1 += first[index + 1] * second[index + 1]
        sum2 += first[index + 2] * second[index + 2]
        sum3 += first[index + 3] * second[index + 3]
    for index in range(size - size % 4, size):
        sum0 += first[index] * second[index]
    return (sum0 + sum1) + (sum2 + sum3)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _add_scaled(
    total: cython.p_float, scale: cython.float, values: cython.p_float, size: cython.Py_ssize_t
) -> cython.void:
    for index in range(size):
        total[index] += scale * values[index]
