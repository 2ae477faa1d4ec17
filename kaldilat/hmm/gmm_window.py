"""Scores only the pdfs that a search asks for, each on a window of eight frames at once.

A pdf that is active in one frame is usually active in the next few, through its self-loop. Scoring those
frames together fills the vector registers, and reads the pdf's Gaussians from memory once for all of them.
The compiler vectorizes each loop over lanes, and setup.py builds this module a second time for AVX2.
"""

import cython
from cython.cimports.kaldilat.core.bits import bits_to_float, float_to_bits
from cython.cimports.kaldilat.core.matrix_view import MatrixView
from cython.cimports.kaldilat.hmm.gmm import DiagonalGmms, PdfScorer
from cython.cimports.kaldilat.hmm.lanes import NUM_LANES, Lanes
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

CACHE_LINE_SIZE = cython.declare(cython.size_t, 64)


@cython.final
@cython.cclass
class WindowScorer(PdfScorer):
    """Frame `t` is in lane `t % NUM_LANES` of every row. A score does not depend on its lane or window."""

    gmms: DiagonalGmms
    features: MatrixView
    frame: cython.int  # the first frame of the window
    window_storage: vector[cython.float]
    window: cython.p_float  # a row for each dimension, aligned to a cache line
    densities: vector[cython.float]  # scratch space with a row for each Gaussian
    log_likes: vector[cython.float]  # a row for each pdf
    end_frames: vector[cython.int]  # by pdf: the end of the frames in its row of `log_likes`

    def __init__(self, gmms: DiagonalGmms, features: MatrixView) -> None:
        self.gmms, self.features, self.frame = gmms, features, INT_MAX
        self.window_storage.resize(NUM_LANES * cython.cast(cython.size_t, gmms.dimension) + CACHE_LINE_SIZE)
        address = cython.cast(cython.size_t, self.window_storage.data())
        self.window = cython.cast(cython.p_float, (address // CACHE_LINE_SIZE + 1) * CACHE_LINE_SIZE)
        max_gaussians: cython.size_t = 0
        for pdf in range(gmms.num_pdfs):
            num_gaussians: cython.size_t = gmms.first_row[pdf + 1] - gmms.first_row[pdf]
            max_gaussians = max(max_gaussians, num_gaussians)
        self.densities.resize(NUM_LANES * (max_gaussians + 1))
        self.log_likes.resize(NUM_LANES * gmms.num_pdfs)
        self.end_frames.resize(gmms.num_pdfs)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def score_pdfs(
        self, frame: cython.int, pdfs: cython.p_int, count: cython.int, log_likes: cython.p_float
    ) -> cython.void:
        """It is fastest if `frame` ascends between calls."""
        self._move_window(frame)
        dimension = self.gmms.dimension
        width: cython.size_t = 2 * dimension + 1
        first_row, end_frames = self.gmms.first_row.data(), self.end_frames.data()
        for index in range(count):
            pdf = pdfs[index]
            row = self.log_likes.data() + NUM_LANES * pdf
            if end_frames[pdf] <= frame:
                end_frames[pdf] = frame + NUM_LANES
                rows = self.gmms.rows.data() + first_row[pdf] * width
                num_gaussians: cython.int = first_row[pdf + 1] - first_row[pdf]
                _score_gaussians(rows, num_gaussians, dimension, self.window, self.densities.data())
                _compute_log_sums(self.densities.data(), num_gaussians, row)
            log_likes[index] = row[frame & (NUM_LANES - 1)]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _move_window(self, frame: cython.int) -> cython.void:
        first_new_frame: cython.int = frame
        if frame < self.frame:
            for pdf in range(self.end_frames.size()):
                self.end_frames[pdf] = 0
        elif frame - self.frame < NUM_LANES:
            first_new_frame = self.frame + NUM_LANES
        self.frame = frame
        for new_frame in range(first_new_frame, min(frame + NUM_LANES, self.features.num_rows)):
            values = self.features.values + new_frame * self.features.num_columns
            lane = self.window + (new_frame & (NUM_LANES - 1))
            for index in range(self.features.num_columns):
                lane[NUM_LANES * index] = values[index]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _score_gaussians(
    rows: cython.p_float,
    num_gaussians: cython.int,
    dimension: cython.Py_ssize_t,
    window: cython.p_float,
    densities: cython.p_float,
) -> cython.void:
    """Two Gaussians share each load of the features, and four partial sums hide the latency of addition."""
    width: cython.Py_ssize_t = 2 * dimension + 1
    first_even = cython.declare(Lanes)
    first_odd = cython.declare(Lanes)
    second_even = cython.declare(Lanes)
    second_odd = cython.declare(Lanes)
    for gaussian in range(0, num_gaussians, 2):
        first = rows + gaussian * width
        # The last of an odd number of Gaussians is paired with itself.
        second = first + width if gaussian + 1 < num_gaussians else first
        for lane in range(NUM_LANES):
            first_even[lane], second_even[lane] = first[width - 1], second[width - 1]
            first_odd[lane] = second_odd[lane] = 0
        for index in range(0, dimension - 1, 2):
            _add_terms(first, dimension, index, window, first_even)
            _add_terms(second, dimension, index, window, second_even)
            _add_terms(first, dimension, index + 1, window, first_odd)
            _add_terms(second, dimension, index + 1, window, second_odd)
        if dimension & 1:
            _add_terms(first, dimension, dimension - 1, window, first_even)
            _add_terms(second, dimension, dimension - 1, window, second_even)
        output = densities + NUM_LANES * gaussian
        for lane in range(NUM_LANES):
            output[lane] = first_even[lane] + first_odd[lane]
            output[NUM_LANES + lane] = second_even[lane] + second_odd[lane]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _add_terms(
    row: cython.p_float,
    dimension: cython.Py_ssize_t,
    index: cython.Py_ssize_t,
    window: cython.p_float,
    sums: cython.p_float,
) -> cython.void:
    """Adds the linear and quadratic terms of feature `index`, for the Gaussian `row`, to `sums`."""
    linear: cython.float = row[index]
    quadratic: cython.float = row[dimension + index]
    values = window + NUM_LANES * index
    for lane in range(NUM_LANES):
        sums[lane] += (linear + quadratic * values[lane]) * values[lane]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _compute_log_sums(
    densities: cython.p_float, num_gaussians: cython.Py_ssize_t, log_likes: cython.p_float
) -> cython.void:
    """Sets each lane of `log_likes` to the log-sum-exp of that lane over the rows of `densities`."""
    maxima = cython.declare(Lanes)
    differences = cython.declare(Lanes)
    totals = cython.declare(Lanes)
    min_difference: cython.float = -32
    for lane in range(NUM_LANES):
        maxima[lane], totals[lane] = -INFINITY, 0
    for gaussian in range(num_gaussians):
        for lane in range(NUM_LANES):
            maxima[lane] = max(maxima[lane], densities[NUM_LANES * gaussian + lane])
    for gaussian in range(num_gaussians):
        # In one loop with the exponential, the clipping would become a branch and prevent vectorization.
        for lane in range(NUM_LANES):
            differences[lane] = max(min_difference, densities[NUM_LANES * gaussian + lane] - maxima[lane])
        for lane in range(NUM_LANES):
            totals[lane] += _compute_exp(differences[lane])
    for lane in range(NUM_LANES):
        log_likes[lane] = maxima[lane] + _compute_log(totals[lane])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _compute_exp(value: cython.float) -> cython.float:
    """Returns exp(value / 32) to the power of 32, within 4e-6 of `exp(value)` for -32 <= `value` <= 0."""
    one: cython.float = 1
    scaled: cython.float = value * cython.cast(cython.float, 1.0 / 32)
    term: cython.float = cython.cast(cython.float, 1.0 / 6) + scaled * cython.cast(cython.float, 1.0 / 24)
    term = one + scaled * (one + scaled * (cython.cast(cython.float, 0.5) + scaled * term))
    term *= term
    term *= term
    term *= term
    term *= term
    return term * term


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _compute_log(value: cython.float) -> cython.float:
    """Returns `logf(value)` to float32 precision for a positive normal `value`, in code that vectorizes."""
    sqrt_half_bits: cython.int = 0x3F3504F3
    log_two: cython.float = 0.6931471805599453
    exponent: cython.int = (float_to_bits(value) - sqrt_half_bits) >> 23
    mantissa = bits_to_float(float_to_bits(value) - exponent * (1 << 23))
    one: cython.float = 1
    # The logarithm of the mantissa is twice the inverse hyperbolic tangent of `ratio`.
    ratio: cython.float = (mantissa - one) / (mantissa + one)
    square: cython.float = ratio * ratio
    series: cython.float = cython.cast(cython.float, 2.0 / 5) + square * cython.cast(cython.float, 2.0 / 7)
    series = cython.cast(cython.float, 2.0 / 3) + square * series
    return ratio * (one + one + square * series) + exponent * log_two
