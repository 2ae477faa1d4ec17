"""The matrix product of a live stream, which has few rows.

BLAS repacks the weights in each call, which takes longer than multiplying a few rows, and its rounding
depends on the number of rows. Here the weights are packed once, and each output is summed in order of column.
The compiler vectorizes each loop over lanes, and setup.py builds this module a second time for AVX2.
"""

import cython
from cython.cimports.kaldilat.core.bits import prefetch
from cython.cimports.kaldilat.core.matrix_view import MatrixView
from cython.cimports.kaldilat.core.pages import prefer_huge_pages
from cython.cimports.kaldilat.hmm.lanes import NUM_LANES
from cython.cimports.kaldilat.hmm.tiles import PANEL_WIDTH, TILE_ROWS, Tile
from cython.cimports.libc.string import memcpy
from cython.cimports.libcpp.vector import vector

CACHE_LINE_SIZE = cython.declare(cython.size_t, 64)
# The input floats that pass all the panels together, which should stay in the L2 cache.
BLOCK_FLOATS = cython.declare(cython.Py_ssize_t, 1 << 15)


@cython.final
@cython.cclass
class PanelProduct:
    """A thread-safe function that multiplies by `weights`, which has a row for each output.

    A panel holds the weights of `PANEL_WIDTH` outputs, in order of input column.
    """

    storage: vector[cython.float]
    panels: cython.p_float  # aligned to a cache line
    input_dim: cython.Py_ssize_t
    output_dim: cython.Py_ssize_t

    def __init__(self, weights: object) -> None:
        view = MatrixView(weights)
        self.output_dim, self.input_dim = view.num_rows, view.num_columns
        width: cython.Py_ssize_t = PANEL_WIDTH
        size: cython.size_t = (self.output_dim + width - 1) // width * width * self.input_dim
        self.storage.reserve(size + CACHE_LINE_SIZE)
        prefer_huge_pages(self.storage.data(), 4 * size)
        self.storage.resize(size + CACHE_LINE_SIZE)
        address = cython.cast(cython.size_t, self.storage.data())
        self.panels = cython.cast(cython.p_float, (address // CACHE_LINE_SIZE + 1) * CACHE_LINE_SIZE)
        for output in range(self.output_dim):
            target = self.panels + output // width * width * self.input_dim + output % width
            for column in range(self.input_dim):
                target[column * width] = view.values[output * self.input_dim + column]

    def __call__(self, rows: object, out: object) -> None:
        inputs, outputs = MatrixView(rows), MatrixView(out, writable=True)
        num_rows = inputs.num_rows
        if (inputs.num_columns, outputs.num_columns, outputs.num_rows) != (
            self.input_dim,
            self.output_dim,
            num_rows,
        ):
            raise ValueError("the matrices do not fit the weights")
        with cython.nogil:
            block_size: cython.Py_ssize_t = max(BLOCK_FLOATS // self.input_dim // TILE_ROWS, 8) * TILE_ROWS
            first: cython.Py_ssize_t = 0
            while first < num_rows:
                self._multiply_block(
                    inputs.values + first * self.input_dim,
                    outputs.values + first * self.output_dim,
                    min(block_size, num_rows - first),
                )
                first += block_size

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _multiply_block(
        self, rows: cython.p_float, out: cython.p_float, num_rows: cython.Py_ssize_t
    ) -> cython.void:
        sums = cython.declare(Tile)
        dim = self.input_dim
        num_tiles = (num_rows + TILE_ROWS - 1) // TILE_ROWS
        # The tiles share the prefetching of the next panel, so that it overlaps all their arithmetic.
        step: cython.Py_ssize_t = (PANEL_WIDTH + num_tiles - 1) // num_tiles
        for index in range((self.output_dim + PANEL_WIDTH - 1) // PANEL_WIDTH):
            panel = self.panels + index * PANEL_WIDTH * dim
            num_columns: cython.Py_ssize_t = min(self.output_dim - index * PANEL_WIDTH, PANEL_WIDTH)
            for tile in range(num_tiles):
                first = tile * TILE_ROWS
                count: cython.Py_ssize_t = min(num_rows - first, TILE_ROWS)
                if count == 1:
                    _multiply_row(rows + first * dim, dim, panel, sums)
                else:
                    ahead = panel + (PANEL_WIDTH + tile * PANEL_WIDTH // num_tiles) * dim
                    _multiply_tile(rows + first * dim, count, dim, panel, ahead, step, sums)
                for row in range(count):
                    target = out + (first + row) * self.output_dim + index * PANEL_WIDTH
                    # A constant size lets the compiler inline the copy.
                    if num_columns == PANEL_WIDTH:
                        memcpy(target, sums + row * PANEL_WIDTH, 4 * PANEL_WIDTH)
                    else:
                        memcpy(target, sums + row * PANEL_WIDTH, 4 * num_columns)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _multiply_tile(
    rows: cython.p_float,
    num_rows: cython.Py_ssize_t,
    dim: cython.Py_ssize_t,
    panel: cython.p_float,
    ahead: cython.p_float,
    step: cython.Py_ssize_t,
    out: cython.p_float,
) -> cython.void:
    """Multiplies 2 to `TILE_ROWS` rows by `panel`, and prefetches `step` floats from `ahead` per column."""
    sums = cython.declare(Tile)
    # The last row stands in for missing ones: a branch would keep the sums out of the registers.
    third, fourth = rows + min(num_rows - 1, 2) * dim, rows + (num_rows - 1) * dim
    for row in range(TILE_ROWS):
        _clear(sums + row * PANEL_WIDTH)
    for column in range(dim):
        prefetch(ahead + column * step)
        weights = panel + column * PANEL_WIDTH
        _add_products(rows[column], weights, sums)
        _add_products(rows[dim + column], weights, sums + PANEL_WIDTH)
        _add_products(third[column], weights, sums + 2 * PANEL_WIDTH)
        _add_products(fourth[column], weights, sums + 3 * PANEL_WIDTH)
    for row in range(TILE_ROWS):
        memcpy(out + row * PANEL_WIDTH, sums + row * PANEL_WIDTH, 4 * PANEL_WIDTH)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _multiply_row(
    row: cython.p_float, dim: cython.Py_ssize_t, panel: cython.p_float, out: cython.p_float
) -> cython.void:
    sums = cython.declare(Tile)
    _clear(sums)
    for column in range(dim):
        _add_products(row[column], panel + column * PANEL_WIDTH, sums)
    memcpy(out, sums, 4 * PANEL_WIDTH)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _clear(sums: cython.p_float) -> cython.void:
    for lane in range(PANEL_WIDTH):
        sums[lane] = 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _add_products(value: cython.float, weights: cython.p_float, sums: cython.p_float) -> cython.void:
    for lane in range(NUM_LANES):
        sums[lane] += value * weights[lane]
    for lane in range(NUM_LANES, 2 * NUM_LANES):
        sums[lane] += value * weights[lane]
    for lane in range(2 * NUM_LANES, 3 * NUM_LANES):
        sums[lane] += value * weights[lane]
