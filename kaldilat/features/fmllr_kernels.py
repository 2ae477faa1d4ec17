"""The loops of fMLLR estimation that are not matrix products. `fmllr.py` validates their arguments."""

import cython
from cython.cimports.kaldilat.core.matrix_view import MatrixView
from cython.cimports.kaldilat.core.posterior import Posterior
from cython.cimports.kaldilat.hmm.gmm import DiagonalGmms
from cython.cimports.libc.math import INFINITY, expf, sqrt
from cython.cimports.libcpp.vector import vector

# A Gaussian with a lower posterior is left out of the statistics.
MIN_POSTERIOR = cython.declare(cython.float, 1e-5)


def have_equal_mixture_sizes(first: DiagonalGmms, second: DiagonalGmms) -> bool:
    return bool(first.dimension == second.dimension and first.first_row == second.first_row)


def export_posterior(posterior: Posterior) -> tuple[bytes, bytes, bytes]:
    """Returns the int32 number of entries in each frame, and their int32 ids and float32 weights."""
    counts = vector[cython.int]()
    for frame in range(posterior.first_entry.size() - 1):
        counts.push_back(posterior.first_entry[frame + 1] - posterior.first_entry[frame])
    num_bytes: cython.size_t = 4 * posterior.ids.size()
    return (
        cython.cast(bytes, cython.cast(cython.p_char, counts.data())[: 4 * counts.size()]),
        cython.cast(bytes, cython.cast(cython.p_char, posterior.ids.data())[:num_bytes]),
        cython.cast(bytes, cython.cast(cython.p_char, posterior.weights.data())[:num_bytes]),
    )


def sum_parameters(
    gmms: DiagonalGmms,
    alignment_gmms: DiagonalGmms,
    alignment_features: object,
    entries: bytes,
    weights: bytes,
    parameters: object,
) -> None:
    """Adds each Gaussian's [mean / variance, -0.5 / variance], times its posterior, to a row of `parameters`.

    `entries` holds int32 pairs of a row and a pdf, and `weights` a float32 for each pair.
    """
    features, sums = MatrixView(alignment_features), MatrixView(parameters, writable=True)
    pairs = cython.cast(cython.p_int, cython.cast(cython.p_char, entries))
    scales = cython.cast(cython.p_float, cython.cast(cython.p_char, weights))
    num_entries: cython.Py_ssize_t = len(weights) // 4
    dimension: cython.Py_ssize_t = gmms.dimension
    width: cython.Py_ssize_t = 2 * dimension + 1
    scores = vector[cython.float]()
    terms = vector[cython.float]()
    terms.resize(dimension)
    with cython.nogil:
        for entry in range(num_entries):
            frame, pdf = pairs[2 * entry], pairs[2 * entry + 1]
            first: cython.Py_ssize_t = gmms.first_row[pdf]
            size: cython.Py_ssize_t = gmms.first_row[pdf + 1] - first
            scores.resize(size)
            values = features.values + frame * dimension
            maximum: cython.float = -INFINITY
            for index in range(size):
                row = alignment_gmms.rows.data() + (first + index) * width
                scores[index] = _compute_log_density(row, values, dimension, terms.data())
                maximum = max(maximum, scores[index])
            total: cython.float = 0
            for index in range(size):
                scores[index] = expf(scores[index] - maximum)
                total += scores[index]
            output = sums.values + frame * 2 * dimension
            for index in range(size):
                if scores[index] >= MIN_POSTERIOR * total:
                    posterior: cython.float = scales[entry] * scores[index] / total
                    _add_scaled(output, gmms.rows.data() + (first + index) * width, posterior, 2 * dimension)


def compute_outer_products(features: object, products: object) -> None:
    """Writes the lower triangle of each row's outer product, row by row, to that row of `products`."""
    source, target = MatrixView(features), MatrixView(products, writable=True)
    with cython.nogil:
        output = target.values
        for frame in range(source.num_rows):
            values = source.values + frame * source.num_columns
            for row in range(source.num_columns):
                _copy_scaled(output, values, values[row], row + 1)
                output += row + 1


def optimize_rows(
    inverses: bytes, solutions: bytes, count: cython.double, dimension: cython.int, num_iterations: cython.int
) -> bytes:
    """Returns the float64 transform after `num_iterations` updates of each row, starting from the identity.

    For each row, `inverses` holds the inverse of its quadratic term, and `solutions` that inverse times its
    linear term, in float64. The cofactors follow each update by the Sherman-Morrison formula.
    """
    all_inverses = cython.cast(cython.p_double, cython.cast(cython.p_char, inverses))
    all_solutions = cython.cast(cython.p_double, cython.cast(cython.p_char, solutions))
    width: cython.int = dimension + 1
    transform = vector[cython.double]()
    inverse = vector[cython.double]()  # of the linear part; its columns are the scaled cofactors
    cofactors = vector[cython.double]()
    products = vector[cython.double]()
    transform.resize(dimension * width)
    inverse.resize(dimension * dimension)
    cofactors.resize(dimension)
    products.resize(dimension)
    with cython.nogil:
        for index in range(dimension):
            inverse[index * width] = 1
        for step in range(num_iterations * dimension):
            row: cython.int = step % dimension
            output, solution = transform.data() + row * width, all_solutions + row * width
            for index in range(dimension):
                cofactors[index] = inverse[index * dimension + row]
            _multiply(cofactors.data(), all_inverses + row * width * width, dimension, width, output)
            quadratic: cython.double = 0
            linear: cython.double = 0
            for index in range(dimension):
                quadratic += cofactors[index] * output[index]
                linear += cofactors[index] * solution[index]
            # Of the two stationary points, the one with the smaller scale has the higher likelihood.
            root: cython.double = sqrt(linear * linear + 4 * quadratic * count)
            scale: cython.double = 2 * count / (linear + root if linear >= 0 else linear - root)
            for index in range(width):
                output[index] = scale * output[index] + solution[index]
            _multiply(output, inverse.data(), dimension, dimension, products.data())
            determinant_ratio: cython.double = products[row]
            products[row] -= 1
            for index in range(dimension):
                factor: cython.double = -cofactors[index] / determinant_ratio
                _add_scaled(inverse.data() + index * dimension, products.data(), factor, dimension)
    return cython.cast(bytes, cython.cast(cython.p_char, transform.data())[: 8 * transform.size()])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _compute_log_density(
    row: cython.p_float, features: cython.p_float, dimension: cython.Py_ssize_t, terms: cython.p_float
) -> cython.float:
    """`terms` is scratch space, which lets the compiler vectorize the products."""
    for index in range(dimension):
        terms[index] = (row[index] + row[dimension + index] * features[index]) * features[index]
    total: cython.float = row[2 * dimension]
    for index in range(0, dimension - 3, 4):
        total += (terms[index] + terms[index + 1]) + (terms[index + 2] + terms[index + 3])
    for index in range(dimension & ~3, dimension):
        total += terms[index]
    return total


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _multiply(
    weights: cython.p_double,
    matrix: cython.p_double,
    num_rows: cython.int,
    width: cython.int,
    output: cython.p_double,
) -> cython.void:
    """Writes the row vector `weights` times `matrix` to `output`."""
    for index in range(width):
        output[index] = 0
    for index in range(num_rows):
        _add_scaled(output, matrix + index * width, weights[index], width)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _add_scaled(
    output: cython.pointer[cython.floating],
    values: cython.pointer[cython.floating],
    scale: cython.floating,
    size: cython.Py_ssize_t,
) -> cython.void:
    for index in range(size):
        output[index] += scale * values[index]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _copy_scaled(
    output: cython.p_float, values: cython.p_float, scale: cython.float, size: cython.Py_ssize_t
) -> cython.void:
    for index in range(size):
        output[index] = scale * values[index]
