"""The loops around the matrix products, which numpy would take several passes and temporaries to do."""

import cython
from cython.cimports.kaldilat.core.matrix_view import MatrixView
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.libcpp.vector import vector

UNVISITED = cython.declare(cython.int, -1)
IN_PROGRESS = cython.declare(cython.int, -2)


@cython.final
@cython.cclass
class Gather:
    """Copies or adds `width` scaled columns of the int32 `rows`, in which -1 selects a row of zeros."""

    rows: vector[cython.int]
    last_row: cython.int
    source_column: cython.Py_ssize_t
    column: cython.Py_ssize_t
    width: cython.Py_ssize_t
    scale: cython.float
    accumulates: cython.bint

    def __init__(
        self, rows: bytes, source_column: int, column: int, width: int, scale: float, *, accumulates: bool
    ) -> None:
        self.last_row = _assign_rows(cython.address(self.rows), rows)
        self.source_column, self.column, self.width = source_column, column, width
        self.scale, self.accumulates = scale, accumulates

    def run(self, source: object, target: object, first: cython.size_t, num_streams: cython.int) -> None:
        """Fills `target` from the groups of `num_streams` rows of `source` that `rows[first:]` selects."""
        input_view, output_view = MatrixView(source), MatrixView(target, writable=True)
        if (
            (self.last_row + 1) * num_streams > input_view.num_rows
            or first + output_view.num_rows // num_streams > self.rows.size()
            or (self.last_row >= 0 and self.source_column + self.width > input_view.num_columns)
            or self.column + self.width > output_view.num_columns
        ):
            raise ValueError("the matrices do not fit the gather")
        with cython.nogil:
            for index in range(output_view.num_rows):
                row = self.rows[first + index // num_streams]
                output_row = output_view.values + index * output_view.num_columns + self.column
                if row >= 0:
                    row = row * num_streams + index % num_streams
                    values = input_view.values + row * input_view.num_columns + self.source_column
                    _scale_row(values, output_row, self.width, self.scale, self.accumulates)
                elif not self.accumulates:
                    memset(output_row, 0, 4 * self.width)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _scale_row(
    values: cython.p_float,
    output_row: cython.p_float,
    width: cython.Py_ssize_t,
    scale: cython.float,
    accumulates: cython.bint,
) -> cython.void:
    if accumulates:
        for column in range(width):
            output_row[column] += scale * values[column]
    else:
        for column in range(width):
            output_row[column] = scale * values[column]


@cython.final
@cython.cclass
class HistoryRows:
    """Copies the int32 `rows` of a node to or from a history, where they lie in sequence from `column` on."""

    rows: vector[cython.int]
    last_row: cython.int
    column: cython.Py_ssize_t

    def __init__(self, rows: bytes, column: int) -> None:
        self.last_row = _assign_rows(cython.address(self.rows), rows)
        self.column = column

    def load(self, history: object, value: object) -> None:
        self._copy_rows(MatrixView(history), MatrixView(value, writable=True), False)

    def store(self, value: object, history: object) -> None:
        self._copy_rows(MatrixView(history, writable=True), MatrixView(value), True)

    @cython.cfunc
    def _copy_rows(self, history: MatrixView, value: MatrixView, is_store: cython.bint) -> None:
        num_streams, width = history.num_rows, value.num_columns
        count: cython.Py_ssize_t = self.rows.size()
        if (
            self.last_row + 1
        ) * num_streams > value.num_rows or self.column + count * width > history.num_columns:
            raise ValueError("the matrices do not fit the history")
        for stream in range(num_streams):
            for index in range(count):
                stored = history.values + stream * history.num_columns + self.column + index * width
                row = value.values + (self.rows[index] * num_streams + stream) * width
                memcpy(stored if is_store else row, row if is_store else stored, 4 * width)


@cython.cfunc
@cython.exceptval(-2)
def _assign_rows(target: cython.pointer[vector[cython.int]], rows: bytes) -> cython.int:
    """Copies the int32 `rows` to `target`, and returns their maximum, or -1 if there are none."""
    indexes = cython.cast(cython.p_int, cython.cast(cython.p_char, rows))
    target[0].assign(indexes, indexes + len(rows) // 4)
    last_row: cython.int = -1
    for index in range(len(rows) // 4):
        last_row = max(last_row, indexes[index])
    return last_row


def scale_shift_floor(source: object, target: object, parameters: object) -> None:
    """Computes `max(source * scale + shift, floor)` from the three rows of `parameters`. Preserves NaN."""
    inputs, outputs, vectors = MatrixView(source), MatrixView(target, writable=True), MatrixView(parameters)
    width = vectors.num_columns
    if (inputs.num_rows, inputs.num_columns, outputs.num_columns) != (outputs.num_rows, width, width):
        raise ValueError("the matrices do not fit the parameters")
    scale, shift, floor = vectors.values, vectors.values + width, vectors.values + 2 * width
    with cython.nogil:
        for row in range(inputs.num_rows):
            values, output_row = inputs.values + row * width, outputs.values + row * width
            for column in range(width):
                value: cython.float = values[column] * scale[column] + shift[column]
                minimum: cython.float = floor[column]
                output_row[column] = minimum if minimum > value else value


def compute_depths(dependencies: bytes, degree: cython.size_t, roots: list[int]) -> bytes | None:
    """Returns the length of the longest dependency chain of each item that `roots` need, and -1 for others.

    Each item has `degree` int32s in `dependencies`, with -1 for none. A cycle gives None.
    """
    edges = cython.cast(cython.p_int, cython.cast(cython.p_char, dependencies))
    depths = vector[cython.int]()
    depths.resize(len(dependencies) // 4 // degree, UNVISITED)
    stack = vector[cython.int]()
    for root in roots:
        stack.push_back(root)
    while not stack.empty():
        item = stack.back()
        entering: cython.bint = depths[item] == UNVISITED
        depth: cython.int = 0
        if entering:
            depths[item] = IN_PROGRESS
        for edge in range(item * degree, (item + 1) * degree):
            if edges[edge] < 0:
                continue
            child_depth = depths[edges[edge]]
            if child_depth == IN_PROGRESS:
                return None
            if child_depth == UNVISITED:
                stack.push_back(edges[edge])
            depth = max(depth, child_depth + 1)
        if not entering:
            depths[item] = depth
            stack.pop_back()
    return cython.cast(bytes, cython.cast(cython.p_char, depths.data())[: 4 * depths.size()])
