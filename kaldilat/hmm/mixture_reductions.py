"""Reductions over mixtures of unequal size, which numpy has no fast way to do. Columns are frames."""

import cython
from cython.cimports.kaldilat.core.matrix_view import MatrixView
from cython.cimports.libcpp.vector import vector

from kaldilat.core.stdlib import Sequence


@cython.final
@cython.cclass
class MixtureReducer:
    """Mixture `m` scores the pdf `pdfs[m]` with the Gaussians from `first_row[m]` to `first_row[m + 1]`.

    The reductions take the mixtures from `first` to `end`, and a matrix of just their Gaussians.
    """

    pdfs: vector[cython.int]
    first_row: vector[cython.int]
    num_mixtures = cython.declare(cython.int, visibility="readonly")

    def __init__(self, pdfs: Sequence[int], sizes: Sequence[int]) -> None:
        self.first_row.push_back(0)
        size: cython.int
        for pdf, size in zip(pdfs, sizes, strict=True):
            self.pdfs.push_back(pdf)
            self.first_row.push_back(self.first_row.back() + size)
        self.num_mixtures = self.pdfs.size()

    def split_passes(self, num_rows: cython.int) -> list[tuple[int, int, int, int]]:
        """Returns (first, end, first row, end row) for ranges of mixtures with about `num_rows` Gaussians."""
        passes = []
        first: cython.int = 0
        for end in range(1, self.num_mixtures + 1):
            if self.first_row[end] - self.first_row[first] >= num_rows or end == self.num_mixtures:
                passes.append((first, end, self.first_row[first], self.first_row[end]))
                first = end
        return passes

    def subtract_maxima(self, first: cython.int, end: cython.int, densities: object, maxima: object) -> None:
        gaussians, mixtures = MatrixView(densities, writable=True), MatrixView(maxima, writable=True)
        width = gaussians.num_columns
        with cython.nogil:
            rows = gaussians.values
            for mixture in range(first, end):
                size: cython.int = self.first_row[mixture + 1] - self.first_row[mixture]
                _subtract_maximum(rows, size, width, mixtures.values + mixture * width)
                rows += size * width

    def sum_rows(self, first: cython.int, end: cython.int, densities: object, sums: object) -> None:
        gaussians, mixtures = MatrixView(densities), MatrixView(sums, writable=True)
        width = gaussians.num_columns
        with cython.nogil:
            row = gaussians.values
            for mixture in range(first, end):
                total = mixtures.values + mixture * width
                for frame in range(width):
                    total[frame] = 0
                for _ in range(self.first_row[mixture], self.first_row[mixture + 1]):
                    for frame in range(width):
                        total[frame] += row[frame]
                    row += width

    def scatter(self, scores: object, result: object) -> None:
        """Copies each mixture's row of `scores` to its pdf's column of `result`."""
        mixtures, frames = MatrixView(scores), MatrixView(result, writable=True)
        with cython.nogil:
            for first in range(0, self.num_mixtures, 16):
                for frame in range(frames.num_rows):
                    row = frames.values + frame * frames.num_columns
                    for mixture in range(first, min(first + 16, self.num_mixtures)):
                        row[self.pdfs[mixture]] = mixtures.values[mixture * mixtures.num_columns + frame]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _subtract_maximum(
    rows: cython.p_float, size: cython.int, width: cython.Py_ssize_t, maximum: cython.p_float
) -> cython.void:
    # A term further below the maximum is negligible in float32, and slow to exponentiate.
    floor: cython.float = -40
    for frame in range(width):
        maximum[frame] = rows[frame]
    for gaussian in range(1, size):
        row = rows + gaussian * width
        for frame in range(width):
            maximum[frame] = row[frame] if row[frame] > maximum[frame] else maximum[frame]
    for gaussian in range(size):
        row = rows + gaussian * width
        for frame in range(width):
            difference: cython.float = row[frame] - maximum[frame]
            row[frame] = difference if difference > floor else floor
