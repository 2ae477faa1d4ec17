"""The layers of a network. Each maps a row of its input to a row of its output, independently of time."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kaldilat.nnet3.kernels import scale_shift_floor

type Matrix = NDArray[np.float32]
# Fills its second argument from its first. Both are contiguous.
type Layer = Callable[[Matrix, Matrix], object]

# Up to this many rows, as in a recurrent step, are faster one at a time: BLAS then copies no weights.
MAX_VECTOR_PRODUCTS = 4
# Patches of a convolution are made this many numbers at a time.
PATCH_FLOATS = 1 << 19
# Kaldi's floors, which keep a row of zeros and the logarithm of a probability finite.
MIN_MEAN_SQUARE = 2.0**-66
MIN_PROBABILITY = 1e-20


class Linear:
    """`weights` has a row for each output."""

    def __init__(self, weights: Matrix) -> None:
        self.weights = weights

    def __call__(self, rows: Matrix, out: Matrix) -> None:
        if len(rows) <= MAX_VECTOR_PRODUCTS:
            np.matmul(self.weights, rows[:, :, None], out=out[:, :, None])
        else:
            np.matmul(rows, self.weights.T, out=out)


def replace_product(layer: Layer | None, make_product: Callable[[Matrix], Layer]) -> Layer | None:
    """Returns `layer` with `make_product(weights)` instead of its `Linear`, or None if it has none."""
    if isinstance(layer, Linear):
        return make_product(layer.weights)
    if isinstance(layer, partial) and "product" in layer.keywords:
        return partial(layer, product=make_product(layer.keywords["product"].weights))
    return None


class Elementwise:
    """`max(x * scale + shift, floor)`: a bias, a ReLU, a batch norm, or a run of them. It works in place."""

    def __init__(
        self, dim: int, scale: ArrayLike = 1, shift: ArrayLike = 0, floor: ArrayLike = -np.inf
    ) -> None:
        """A parameter shorter than `dim` is repeated."""
        self.parameters = np.empty((3, dim), np.float32)
        for row, values in zip(self.parameters, (scale, shift, floor), strict=True):
            row.reshape(-1, np.size(values))[:] = values

    def __call__(self, rows: Matrix, out: Matrix) -> None:
        scale_shift_floor(rows, out, self.parameters)

    def fuse(self, other: Elementwise) -> Elementwise | None:
        """Returns one layer that applies this layer and then `other`, or None if there is none."""
        (scale, shift, floor), (next_scale, next_shift, next_floor) = self.parameters, other.parameters
        if np.isfinite(floor).any():
            if not (next_scale > 0).all():
                return None
            next_floor = np.maximum(floor * next_scale + next_shift, next_floor)
        return Elementwise(len(scale), scale * next_scale, shift * next_scale + next_shift, next_floor)


class MaxPool:
    """`members` has a column for each pool."""

    def __init__(self, members: NDArray[np.intp]) -> None:
        self.members = members
        self._is_in_order = np.array_equal(members.ravel(), np.arange(members.size))

    def __call__(self, rows: Matrix, out: Matrix) -> None:
        if self._is_in_order:
            pools = rows[:, : self.members.size].reshape(len(rows), *self.members.shape)
        else:
            pools = rows.take(self.members, axis=1)
        pools.max(axis=1, out=out)


def sigmoid(rows: Matrix, out: Matrix) -> Matrix:
    # The hyperbolic tangent cannot overflow, and numpy has vector code for it.
    np.tanh(np.multiply(rows, 0.5, out=out), out=out)
    out *= 0.5
    out += 0.5
    return out


def softmax(rows: Matrix, out: Matrix) -> None:
    np.exp(np.subtract(rows, rows.max(-1, keepdims=True), out=out), out=out)
    out /= out.sum(-1, keepdims=True)


def log_softmax(rows: Matrix, out: Matrix) -> None:
    np.subtract(rows, rows.max(1, keepdims=True), out=out)
    out -= np.log(np.exp(out).sum(1, keepdims=True))


def normalize(rows: Matrix, out: Matrix, *, block_dim: int, target_rms: float) -> None:
    """Scales each block to `target_rms`, followed by the log of its original RMS if `out` is wider."""
    blocks = rows.reshape(-1, block_dim)
    out = out.reshape(len(blocks), -1)
    squares = np.einsum("ij,ij->i", blocks, blocks)[:, None]
    relative_rms = np.sqrt(np.maximum(squares / (block_dim * target_rms * target_rms), MIN_MEAN_SQUARE))
    np.multiply(blocks, 1 / relative_rms, out=out[:, :block_dim])
    out[:, block_dim:] = np.log(relative_rms * target_rms)


def compute_group_norms(rows: Matrix, out: Matrix) -> None:
    groups = rows.reshape(*out.shape, -1)
    np.sqrt(np.einsum("ijk,ijk->ij", groups, groups), out=out)


def sum_groups(rows: Matrix, out: Matrix, *, starts: NDArray[np.intp]) -> None:
    np.add.reduceat(rows, starts, axis=1, out=out)


def sum_blocks(rows: Matrix, out: Matrix) -> None:
    rows.reshape(len(rows), -1, out.shape[1]).sum(axis=1, out=out)


def multiply_blocks(rows: Matrix, out: Matrix) -> None:
    rows.reshape(len(rows), -1, out.shape[1]).prod(axis=1, out=out)


def select_columns(rows: Matrix, out: Matrix, *, columns: NDArray[np.intp]) -> None:
    rows.take(columns, axis=1, out=out, mode="clip")


def apply_repeated_linear(rows: Matrix, out: Matrix, *, product: Layer, input_dim: int) -> None:
    """Applies `product` to each block of `input_dim` columns."""
    blocks = rows.reshape(-1, input_dim)
    product(blocks, out.reshape(len(blocks), -1))


def apply_block_linear(rows: Matrix, out: Matrix, *, weights: Matrix) -> None:
    """`weights` has a matrix for each block."""
    inputs, outputs = (matrix.reshape(len(rows), len(weights), -1).swapaxes(0, 1) for matrix in (rows, out))
    np.matmul(inputs, weights.swapaxes(1, 2), out=outputs)


def convolve(rows: Matrix, out: Matrix, *, product: Layer, patches: NDArray[np.intp], cell_size: int) -> None:
    """A row is a list of cells of equal size, and each row of `patches` names the cells under one filter."""
    cells = rows.reshape(len(rows), -1, cell_size)
    step = max(PATCH_FLOATS // (patches.size * cell_size), 1)
    for first in range(0, len(rows), step):
        gathered = cells[first : first + step].take(patches, axis=1, mode="clip")
        apply_repeated_linear(
            gathered, out[first : first + step], product=product, input_dim=patches.shape[1] * cell_size
        )


def run_lstm_cell(rows: Matrix, out: Matrix, *, peepholes: Matrix) -> None:
    """Maps four gate inputs, the previous cell and three optional dropout scales to the cell and output."""
    dim = peepholes.shape[1]
    gates = rows[:, : 5 * dim].reshape(len(rows), 5, dim).swapaxes(0, 1)
    previous, dropout = gates[4], rows[:, 5 * dim :].T[:, :, None]
    activations = gates[:2] + peepholes[:2, None] * previous
    sigmoid(activations, activations)
    if len(dropout):
        activations *= dropout[:2]
    cell = np.add(activations[0] * np.tanh(gates[2]), activations[1] * previous, out=out[:, :dim])
    output_gate = gates[3] + peepholes[2] * cell
    sigmoid(output_gate, output_gate)
    if len(dropout):
        output_gate *= dropout[2]
    np.multiply(output_gate, np.tanh(cell), out=out[:, dim:])


def run_gru_cell(rows: Matrix, out: Matrix, *, product: Layer, projected: int) -> None:
    """The input is the update and reset gates, the candidate's input, the previous cell and its projection.

    Without a projection, the previous cell serves as both.
    """
    dim = out.shape[1] // 2
    reset, rest = rows[:, dim : dim + projected], rows[:, dim + projected :]
    candidate = np.empty((len(rows), dim), np.float32)
    product(reset * rows[:, -projected:], candidate)
    candidate += rest[:, :dim]
    _update_cell(rows[:, :dim], candidate, rest[:, dim : 2 * dim], out)


def run_output_gru_cell(rows: Matrix, out: Matrix, *, weights: Matrix) -> None:
    """The input is the update gate, the candidate's input and the previous cell."""
    update, candidate, previous = rows.reshape(len(rows), 3, -1).swapaxes(0, 1)
    _update_cell(update, candidate + weights * previous, previous, out)


def _update_cell(update: Matrix, candidate: Matrix, previous: Matrix, out: Matrix) -> None:
    dim = update.shape[1]
    candidate = np.tanh(candidate, out=out[:, :dim])
    np.add(candidate, update * (previous - candidate), out=out[:, dim:])


def apply_attention(
    rows: Matrix, out: Matrix, *, times: range, num_heads: int, key_dim: int, key_scale: float
) -> None:
    """Applies attention over the frames at `times`. Each head has a key, value, query and bias per frame.

    A head's output is the weighted values and, if `out` is wider, the weights.
    """
    num_frames = len(times)
    heads = rows.reshape(len(rows), num_frames, num_heads, -1).swapaxes(1, 2)
    query_start = heads.shape[3] - key_dim - num_frames
    keys, values = heads[..., :key_dim], heads[..., key_dim:query_start]
    query = heads[:, :, times.index(0), query_start:]
    weights = key_scale * np.einsum("rhfk,rhk->rhf", keys, query[..., :key_dim]) + query[..., key_dim:]
    softmax(weights, weights)
    out = out.reshape(len(rows), num_heads, -1)
    value_dim = values.shape[3]
    np.einsum("rhfv,rhf->rhv", values, weights, out=out[..., :value_dim])
    out[..., value_dim:] = weights[..., : out.shape[2] - value_dim]


def compute_moments(rows: Matrix, out: Matrix) -> None:
    """Writes a count of 1, the row and, if `out` is wider, its squares."""
    dim = rows.shape[1]
    out[:, 0] = 1
    out[:, 1 : dim + 1] = rows
    if out.shape[1] > dim + 1:
        np.square(rows, out=out[:, dim + 1 :])


def compute_statistics(rows: Matrix, out: Matrix, *, variance_floor: float | None) -> None:
    """Maps summed moments to log counts, means and, with a `variance_floor`, standard deviations."""
    counts, sums = rows[:, :1], rows[:, 1:]
    num_log_counts = out.shape[1] - sums.shape[1]
    out[:, :num_log_counts] = np.log(counts)
    averages = np.divide(sums, counts, out=out[:, num_log_counts:])
    if variance_floor is not None:
        means, squares = np.hsplit(averages, 2)
        np.sqrt(np.maximum(squares - means * means, variance_floor), out=squares)
