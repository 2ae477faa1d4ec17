"""Detects common errors in the graph and scores of a CTC decoder, which would silently give wrong words."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.core.matrix_view import MatrixView
from cython.cimports.libc.math import exp, fabs
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import KaldilatError

NUM_SAMPLED_LINES = cython.declare(cython.int, 16)
# Wide enough for half-precision floats and for numbers that were printed with two digits.
TOLERANCE = cython.declare(cython.double, 0.02)

# A line (row or column) sums to one directly, or after multiplication by a factor and exponentiation.
LINEAR, NATURAL, NEGATED, BASE_10, BASE_2 = 0.0, 1.0, -1.0, 2.302585093, 0.693147181
ERROR_BY_FACTOR = {
    LINEAR: "probabilities, not logarithms: each frame sums to 1; take their natural logarithm",
    NEGATED: "costs, not log-probabilities; negate them",
    BASE_10: "logarithms to base 10, not natural ones; multiply them by ln(10)",
    BASE_2: "logarithms to base 2, not natural ones; multiply them by ln(2)",
}


def check_graph(fst: Fst) -> None:
    """Rejects epsilon self-loops in `fst`, which mean that it has the blank as label 0."""
    for state in range(fst.num_states):
        for index in range(fst.first_arc[state], fst.first_arc[state + 1]):
            if fst.arcs[index].ilabel == EPSILON and fst.arcs[index].dest == state:
                raise KaldilatError(
                    f"state {state} loops on the input label 0, so this graph seems to have the blank as "
                    "label 0, as k2's do; here 0 is epsilon, and a token's label is its column plus one"
                )


def check_scores(matrix: object, num_tokens: int) -> None:
    """Checks that the float32 `matrix` has a row of logits or natural log-probabilities for each frame."""
    scores = MatrixView(matrix)
    if _is_transposed(scores, num_tokens):
        raise make_transposed_error(scores.num_rows, scores.num_columns)
    if scores.num_columns > 1 and not _sums_to_one(scores, NATURAL, by_rows=True):
        for factor, description in ERROR_BY_FACTOR.items():
            if _sums_to_one(scores, factor, by_rows=True):
                raise KaldilatError(f"the scores are {description}")


def _is_transposed(scores: MatrixView, num_tokens: int) -> bool:
    if scores.num_rows < max(num_tokens, 2) or scores.num_columns == 0:
        return False
    for by_rows in (True, False):
        if _sums_to_one(scores, NATURAL, by_rows) or _sums_to_one(scores, LINEAR, by_rows):
            return not by_rows
    if scores.num_rows != num_tokens or scores.num_columns == num_tokens:
        return False
    # Logits do not sum to anything, but the blank is the argmax of most frames.
    column_fraction = max(_count_argmax(scores, by_rows=True)) / num_tokens
    row_fraction = max(_count_argmax(scores, by_rows=False)) / scores.num_columns
    return scores.num_columns < num_tokens or column_fraction < min(row_fraction, 0.5)


def make_transposed_error(num_rows: int, num_columns: int) -> KaldilatError:
    return KaldilatError(
        f"the scores have {num_rows} rows and {num_columns} columns, and seem to be transposed: "
        "expected a row for each frame and a column for each token"
    )


def count_argmax_frames(matrix: object) -> list[int]:
    """Returns, for each column of the float32 `matrix`, the number of rows in which it is the maximum."""
    return _count_argmax(MatrixView(matrix), by_rows=True)


@cython.cfunc
def _count_argmax(scores: MatrixView, by_rows: cython.bint) -> list[int]:
    num_lines: cython.Py_ssize_t = scores.num_rows if by_rows else scores.num_columns
    length: cython.Py_ssize_t = scores.num_columns if by_rows else scores.num_rows
    counts = vector[cython.int]()
    counts.resize(length)
    for line in range(num_lines if length else 0):
        best: cython.Py_ssize_t = 0
        max_value = _get_value(scores, by_rows, line, 0)
        for position in range(length):
            if _get_value(scores, by_rows, line, position) > max_value:
                best, max_value = position, _get_value(scores, by_rows, line, position)
        counts[best] += 1
    return list(counts)


@cython.cfunc
@cython.exceptval(check=False)
def _sums_to_one(scores: MatrixView, factor: cython.double, by_rows: cython.bint) -> cython.bint:
    """Tests a few evenly spaced rows or columns. Constant ones are padding, and are ignored."""
    num_lines: cython.Py_ssize_t = scores.num_rows if by_rows else scores.num_columns
    length: cython.Py_ssize_t = scores.num_columns if by_rows else scores.num_rows
    num_samples: cython.Py_ssize_t = min(num_lines, NUM_SAMPLED_LINES)
    has_evidence: cython.bint = False
    for sample in range(num_samples):
        line: cython.Py_ssize_t = sample * num_lines // num_samples
        total: cython.double = 0
        varies: cython.bint = False
        for position in range(length):
            value: cython.double = _get_value(scores, by_rows, line, position)
            if factor == 0 and value < 0:
                return False
            total += exp(factor * value) if factor else value
            varies |= value != _get_value(scores, by_rows, line, 0)
        if varies and not fabs(total - 1) < TOLERANCE:
            return False
        has_evidence |= varies
    return has_evidence


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _get_value(
    scores: MatrixView, by_rows: cython.bint, line: cython.Py_ssize_t, position: cython.Py_ssize_t
) -> cython.float:
    if by_rows:
        return scores.values[line * scores.num_columns + position]
    return scores.values[position * scores.num_columns + line]
