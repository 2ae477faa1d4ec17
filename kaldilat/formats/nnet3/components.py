"""Builds each of Kaldi's component types as a chain of layers, in test mode, validating dimensions."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kaldilat.core.errors import FormatError
from kaldilat.formats.nnet3.fields import MAX_DIM, Fields
from kaldilat.nnet3 import layers
from kaldilat.nnet3.chunking import MAX_CONTEXT
from kaldilat.nnet3.descriptors import (
    Append,
    Constant,
    Descriptor,
    Pool,
    Round,
    make_append,
    make_if_defined,
    make_offset,
)
from kaldilat.nnet3.layers import Elementwise, Layer, Linear, Matrix

# Kaldi keeps learned scales at least this far from zero.
MIN_SCALE = 1e-4
MAX_PATCH_CELLS = 1 << 22


class Sublayer(NamedTuple):
    """One node of a component. `make_input` builds its input from the previous sublayer's output."""

    dim: int
    layer: Layer | None = None
    make_input: Callable[[Descriptor], Descriptor] = lambda previous: previous


class Component(NamedTuple):
    """A chain of sublayers. With an `input_dim` of 0, it does not read its input descriptor."""

    input_dim: int
    sublayers: list[Sublayer]


def build_component(fields: Fields) -> Component:
    if fields.kind not in BUILDERS:
        raise FormatError("Kaldi has no component of this type")
    component = BUILDERS[fields.kind](fields)
    dim = component.sublayers[-1].dim
    _check(dim <= MAX_DIM, f"its output has {dim} dimensions, expected at most {MAX_DIM}")
    return component


def _check(condition: object, message: str) -> None:
    if not condition:
        raise FormatError(message)


def _divide_exactly(size: int, divisor: int) -> int:
    _check(divisor > 0 and size % divisor == 0, f"its size {size} is not a multiple of {divisor}")
    return size // divisor


def _make_pointwise(dim: int, scale: ArrayLike = 1, shift: ArrayLike = 0, floor: float = -np.inf) -> Sublayer:
    _check(dim <= MAX_DIM, f"its output has {dim} dimensions, expected at most {MAX_DIM}")
    _divide_exactly(dim, np.size(scale)), _divide_exactly(dim, np.size(shift))
    return Sublayer(dim, Elementwise(dim, scale, shift, floor))


def _make_chain(*sublayers: Sublayer) -> Component:
    return Component(sublayers[0].dim, list(sublayers))


def _make_builder(layer: Layer) -> Callable[[Fields], Component]:
    return lambda fields: _make_chain(Sublayer(fields.get_dim("<Dim>"), layer))


def _build_identity(fields: Fields, scale: float = 1) -> Component:
    dim = fields.get_dim("<Dim>")
    return _make_chain(Sublayer(dim, make_input=lambda previous: previous.apply_scale(scale)))


def _build_reduction(fields: Fields, layer: Layer | None, scale: float = 1) -> Component:
    input_dim, dim = fields.get_dim("<InputDim>"), fields.get_dim("<OutputDim>")
    _divide_exactly(input_dim, dim)
    return Component(input_dim, [Sublayer(dim, layer, lambda previous: previous.apply_scale(scale))])


def _build_softmax(fields: Fields) -> Component:
    dim = fields.get_dim("<Dim>")
    return _make_chain(Sublayer(dim, layers.softmax), _make_pointwise(dim, floor=layers.MIN_PROBABILITY))


def _build_normalize(fields: Fields) -> Component:
    dim = fields.get_dim("<Dim>" if "<Dim>" in fields else "<InputDim>")
    block_dim = fields.get_dim("<BlockDim>", default=dim)
    target_rms = fields.get_float("<TargetRms>", default=1)
    _check(target_rms > 0, f"its <TargetRms> is {target_rms:g}, expected a positive value")
    num_logarithms = _divide_exactly(dim, block_dim) * fields.get_bool("<AddLogStddev>")
    layer = partial(layers.normalize, block_dim=block_dim, target_rms=target_rms)
    return Component(dim, [Sublayer(dim + num_logarithms, layer)])


def _build_batch_norm(fields: Fields) -> Component:
    _check(fields.get_float("<Count>") > 0, "it has no statistics; is the network untrained?")
    mean = fields.get_vector("<StatsMean>", fields.get_dim("<BlockDim>"))
    # Kaldi computes the variance from the mean square, whose rounding error matters if it is small.
    variance = np.maximum((fields.get_vector("<StatsVar>", len(mean)) + mean * mean) - mean * mean, 0)
    scale = fields.get_float("<TargetRms>") / np.sqrt(variance + fields.get_float("<Epsilon>"))
    return _make_chain(_make_pointwise(fields.get_dim("<Dim>"), scale, -mean * scale))


def _build_per_element(fields: Fields, name: str, *, scales: bool) -> Component:
    values = fields.get_vector(name)
    scale, shift = (values, 0) if scales else (1, values)
    return _make_chain(_make_pointwise(fields.get_dim("<Dim>", default=len(values)), scale, shift))


def _build_scale_and_offset(fields: Fields) -> Component:
    scales = fields.get_vector("<Scales>")
    scales = np.where(scales < 0, np.minimum(scales, -MIN_SCALE), np.maximum(scales, MIN_SCALE))
    offsets = fields.get_vector("<Offsets>", len(scales))
    return _make_chain(_make_pointwise(fields.get_dim("<Dim>"), scales, offsets))


def _make_bias(fields: Fields, weights: Matrix, repeats: int = 1) -> Sublayer:
    return _make_pointwise(repeats * len(weights), shift=fields.get_vector("<BiasParams>", len(weights)))


def _build_linear(fields: Fields, name: str = "<Params>") -> Component:
    weights = fields.get_matrix(name)
    return Component(weights.shape[1], [Sublayer(len(weights), Linear(weights))])


def _build_affine(fields: Fields) -> Component:
    input_dim, sublayers = _build_linear(fields, "<LinearParams>")
    return Component(input_dim, [*sublayers, _make_bias(fields, fields.get_matrix("<LinearParams>"))])


def _build_repeated_affine(fields: Fields) -> Component:
    weights, repeats = fields.get_matrix("<LinearParams>"), fields.get_dim("<NumRepeats>")
    layer = partial(layers.apply_repeated_linear, product=Linear(weights), input_dim=weights.shape[1])
    product = Sublayer(repeats * len(weights), layer)
    return Component(repeats * weights.shape[1], [product, _make_bias(fields, weights, repeats)])


def _build_block_affine(fields: Fields) -> Component:
    weights, num_blocks = fields.get_matrix("<LinearParams>"), fields.get_dim("<NumBlocks>")
    blocks = weights.reshape(num_blocks, _divide_exactly(len(weights), num_blocks), -1)
    product = Sublayer(len(weights), partial(layers.apply_block_linear, weights=blocks))
    return Component(num_blocks * weights.shape[1], [product, _make_bias(fields, weights)])


def _splice_frames(previous: Descriptor, *, times: Sequence[int], required: Sequence[int]) -> Descriptor:
    """Appends the frames at `times`, with zeros for those that are neither `required` nor defined."""
    frames = {time: make_offset(previous, time) for time in times}
    return make_append([frames[t] if t in required else make_if_defined(frames[t]) for t in times])


def _build_tdnn(fields: Fields) -> Component:
    times, weights = fields.get_integers("<TimeOffsets>"), fields.get_matrix("<LinearParams>")
    product = Sublayer(len(weights), Linear(weights), partial(_splice_frames, times=times, required=times))
    bias = [] if fields.is_empty("<BiasParams>") else [_make_bias(fields, weights)]
    return Component(_divide_exactly(weights.shape[1], len(times)), [product, *bias])


def _build_time_height_convolution(fields: Fields) -> Component:
    filters, height = fields.get_dim("<NumFiltersIn>"), fields.get_dim("<HeightIn>")
    weights, pairs = fields.get_matrix("<LinearParams>"), fields.get_integers("<Offsets>")
    expected = filters * len(pairs[::2])
    _check(weights.shape[1] == expected, f"its weights have {weights.shape[1]} columns, expected {expected}")
    height_out = fields.get_dim("<HeightOut>")
    _check(height_out * len(pairs) <= MAX_PATCH_CELLS, "its filters are too large")
    times = sorted(set(pairs[::2]))
    heights = np.arange(height_out)[:, None] * fields.get_dim("<HeightSubsampleOut>") + pairs[1::2]
    # A cell of zeros follows the frames, for the heights beyond the edges.
    is_inside = (heights >= 0) & (heights < height)
    patches = np.where(is_inside, np.searchsorted(times, pairs[::2]) * height + heights, len(times) * height)
    required = fields.get_integers("<RequiredTimeOffsets>")

    def make_input(previous: Descriptor) -> Descriptor:
        return Append(_splice_frames(previous, times=times, required=required), Constant(filters, scale=0))

    layer = partial(layers.convolve, product=Linear(weights), patches=patches, cell_size=filters)
    product = Sublayer(height_out * len(weights), layer, make_input)
    return Component(height * filters, [product, _make_bias(fields, weights, height_out)])


def _list_windows(columns: np.ndarray, sizes: Sequence[int], steps: Sequence[int]) -> np.ndarray:
    """Returns a row of `columns` for each position of a window of `sizes` that slides over three axes."""
    counts = [(dim - size) // step + 1 for dim, size, step in zip(columns.shape, sizes, steps, strict=True)]
    _check(min(counts) > 0, f"its window {tuple(sizes)} is larger than its input {columns.shape}")
    _check(math.prod(counts) * math.prod(sizes) <= MAX_PATCH_CELLS, "its windows are too large")
    windows = np.lib.stride_tricks.sliding_window_view(columns, tuple(sizes))
    return windows[:: steps[0], :: steps[1], :: steps[2]].reshape(-1, math.prod(sizes))


def _index_columns(fields: Fields, axes: str) -> np.ndarray:
    shape = [fields.get_dim(f"<Input{axis}Dim>") for axis in axes]
    _check(math.prod(shape) <= MAX_DIM, f"its input has more than {MAX_DIM} dimensions")
    return np.arange(math.prod(shape)).reshape(shape)


def _build_convolution(fields: Fields) -> Component:
    if fields.get_integer("<InputVectorization>") == 1:
        columns = _index_columns(fields, "XYZ")
    else:
        columns = _index_columns(fields, "XZY").swapaxes(1, 2)
    sizes = [fields.get_dim("<FiltXDim>"), fields.get_dim("<FiltYDim>"), columns.shape[2]]
    patches = _list_windows(columns, sizes, [fields.get_dim("<FiltXStep>"), fields.get_dim("<FiltYStep>"), 1])
    weights = fields.get_matrix("<FilterParams>")
    width = patches.shape[1]
    _check(weights.shape[1] == width, f"its weights have {weights.shape[1]} columns, expected {width}")
    layer = partial(layers.convolve, product=Linear(weights), patches=patches, cell_size=1)
    product = Sublayer(len(patches) * len(weights), layer)
    return Component(columns.size, [product, _make_bias(fields, weights, len(patches))])


def _build_max_pooling(fields: Fields) -> Component:
    columns = _index_columns(fields, "XYZ")
    sizes, steps = ([fields.get_dim(f"<Pool{axis}{name}>") for axis in "XYZ"] for name in ("Size", "Step"))
    pools = _list_windows(columns, sizes, steps)
    return Component(columns.size, [Sublayer(len(pools), layers.MaxPool(pools.T.copy()))])


def _build_sum_group(fields: Fields) -> Component:
    sizes = fields.get_integers("<Sizes>")
    _check(sizes and min(sizes) > 0, "it has no groups, or an empty one")
    starts = np.cumsum([0, *sizes[:-1]])
    return Component(sum(sizes), [Sublayer(len(sizes), partial(layers.sum_groups, starts=starts))])


def _build_permute(fields: Fields) -> Component:
    columns = fields.get_integers("<ColumnMap>")
    _check(columns and sorted(columns) == list(range(len(columns))), "its <ColumnMap> is not a permutation")
    return _make_chain(Sublayer(len(columns), partial(layers.select_columns, columns=np.array(columns))))


def _build_constant(fields: Fields) -> Component:
    values = fields.get_vector("<Output>")
    dim = len(values)
    return Component(0, [Sublayer(dim, Elementwise(dim, values), lambda _: Constant(dim, 1))])


def _build_constant_function(fields: Fields) -> Component:
    """Builds a component that requires its input to be defined, but ignores its values."""
    values, input_dim = fields.get_vector("<Output>"), fields.get_dim("<InputDim>")
    return Component(input_dim, [Sublayer(len(values), lambda _, out: np.copyto(out, values))])


def _build_dropout_mask(fields: Fields) -> Component:
    dim = fields.get_dim("<OutputDim>")
    scale = 1 if "<Continuous>" in fields else 1 - fields.get_float("<DropoutProportion>")
    return Component(0, [Sublayer(dim, make_input=lambda _: Constant(dim, scale))])


def _build_lstm(fields: Fields) -> Component:
    peepholes = fields.get_matrix("<Params>")
    _check(len(peepholes) == 3, f"its <Params> have {len(peepholes)} rows, expected 3")
    dim = peepholes.shape[1]
    cell = Sublayer(2 * dim, partial(layers.run_lstm_cell, peepholes=peepholes))
    return Component(5 * dim + 3 * fields.get_bool("<UseDropout>"), [cell])


def _build_gru(fields: Fields) -> Component:
    weights = fields.get_matrix("<w_h>")
    dim, projected = shape = fields.get_dim("<CellDim>"), fields.get_dim("<RecurrentDim>")
    _check(weights.shape == shape, f"its <w_h> has shape {weights.shape}, expected {shape}")
    input_dim = 4 * dim if projected == dim else 3 * dim + 2 * projected
    cell = partial(layers.run_gru_cell, product=Linear(weights), projected=projected)
    return Component(input_dim, [Sublayer(2 * dim, cell)])


def _build_output_gru(fields: Fields) -> Component:
    dim = fields.get_dim("<CellDim>")
    layer = partial(layers.run_output_gru_cell, weights=fields.get_vector("<w_h>", dim))
    return Component(3 * dim, [Sublayer(2 * dim, layer)])


def _list_offsets(left: int, right: int, step: int) -> range:
    _check(left + right <= MAX_CONTEXT, f"it spans more than the limit of {MAX_CONTEXT} frames")
    return range(-left, right + 1, step)


def _build_attention(fields: Fields) -> Component:
    heads, stride = fields.get_dim("<NumHeads>"), fields.get_dim("<TimeStride>")
    key_dim, value_dim = fields.get_dim("<KeyDim>"), fields.get_dim("<ValueDim>")

    def read_offsets(suffix: str) -> range:
        left, right = (fields.get_integer(f"<Num{side}Inputs{suffix}>") for side in ("Left", "Right"))
        return _list_offsets(stride * left, stride * right, stride)

    times, required = read_offsets(""), read_offsets("Required")
    layer = partial(
        layers.apply_attention,
        times=times,
        num_heads=heads,
        key_dim=key_dim,
        key_scale=fields.get_float("<KeyScale>"),
    )
    dim = heads * (value_dim + len(times) * fields.get_bool("<OutputContext>"))
    sublayer = Sublayer(dim, layer, partial(_splice_frames, times=times, required=required))
    return Component(heads * (2 * key_dim + value_dim + len(times)), [sublayer])


def _pool_frames(previous: Descriptor, *, times: range) -> Descriptor:
    return Pool(*(make_offset(previous, time) for time in times))


def _build_statistics_extraction(fields: Fields) -> Component:
    input_dim, period = fields.get_dim("<InputDim>"), fields.get_dim("<OutputPeriod>")
    times = _list_offsets(0, period - 1, fields.get_dim("<InputPeriod>"))
    dim = 1 + input_dim * (2 if fields.get_bool("<IncludeVarinance>") else 1)  # Kaldi's spelling
    sums = Sublayer(dim, make_input=lambda previous: Round(_pool_frames(previous, times=times), period))
    return Component(input_dim, [Sublayer(dim, layers.compute_moments), sums])


def _build_statistics_pooling(fields: Fields) -> Component:
    input_dim, deviations = fields.get_integer("<InputDim>", minimum=2), fields.get_bool("<OutputStddevs>")
    _check(input_dim % 2 or not deviations, "its input does not hold a count, sums and squares")
    left, right = fields.get_integer("<LeftContext>"), fields.get_integer("<RightContext>")
    times = _list_offsets(left, right, fields.get_dim("<InputPeriod>"))
    floor = fields.get_float("<VarianceFloor>") if deviations else None
    layer = partial(layers.compute_statistics, variance_floor=floor)
    dim = fields.get_integer("<NumLogCountFeatures>") + input_dim - 1
    return Component(input_dim, [Sublayer(dim, layer, partial(_pool_frames, times=times))])


def _build_composite(fields: Fields) -> Component:
    members = [build_component(member) for member in fields.members]
    _check(members, "it has no members")
    _check(all(member.kind != DISTRIBUTE for member in fields.members), f"it contains a {DISTRIBUTE}")
    for before, after in itertools.pairwise(members):
        dim = before.sublayers[-1].dim
        _check(dim == after.input_dim, f"a member has {dim} outputs, expected {after.input_dim}")
    return Component(members[0].input_dim, [sublayer for member in members for sublayer in member.sublayers])


# It selects one block of its input for each value of the index x, so the network builder implements it.
DISTRIBUTE = "DistributeComponent"

BUILDERS: dict[str, Callable[[Fields], Component]] = {
    "AffineComponent": _build_affine,
    "BackpropTruncationComponent": lambda fields: _build_identity(
        fields, fields.get_float("<Scale>", default=1)
    ),
    "BatchNormComponent": _build_batch_norm,
    "BlockAffineComponent": _build_block_affine,
    "ClipGradientComponent": _build_identity,
    "CompositeComponent": _build_composite,
    "ConstantComponent": _build_constant,
    "ConstantFunctionComponent": _build_constant_function,
    "ConvolutionComponent": _build_convolution,
    DISTRIBUTE: partial(_build_reduction, layer=None),
    "DropoutComponent": lambda fields: _build_identity(fields, 1 - fields.get_float("<DropoutProportion>")),
    "DropoutMaskComponent": _build_dropout_mask,
    "ElementwiseProductComponent": partial(_build_reduction, layer=layers.multiply_blocks),
    "FixedAffineComponent": _build_affine,
    "FixedBiasComponent": partial(_build_per_element, name="<Bias>", scales=False),
    "FixedScaleComponent": partial(_build_per_element, name="<Scales>", scales=True),
    "GeneralDropoutComponent": _build_identity,
    "GruNonlinearityComponent": _build_gru,
    "LinearComponent": _build_linear,
    "LogSoftmaxComponent": _make_builder(layers.log_softmax),
    "LstmNonlinearityComponent": _build_lstm,
    "MaxpoolingComponent": _build_max_pooling,
    "NaturalGradientAffineComponent": _build_affine,
    "NaturalGradientPerElementScaleComponent": partial(_build_per_element, name="<Params>", scales=True),
    "NaturalGradientRepeatedAffineComponent": _build_repeated_affine,
    "NoOpComponent": _build_identity,
    "NormalizeComponent": _build_normalize,
    "OutputGruNonlinearityComponent": _build_output_gru,
    "PerElementOffsetComponent": partial(_build_per_element, name="<Offsets>", scales=False),
    "PerElementScaleComponent": partial(_build_per_element, name="<Params>", scales=True),
    "PermuteComponent": _build_permute,
    "PnormComponent": partial(_build_reduction, layer=layers.compute_group_norms),
    "RectifiedLinearComponent": lambda fields: _make_chain(_make_pointwise(fields.get_dim("<Dim>"), floor=0)),
    "RepeatedAffineComponent": _build_repeated_affine,
    "RestrictedAttentionComponent": _build_attention,
    "ScaleAndOffsetComponent": _build_scale_and_offset,
    "SigmoidComponent": _make_builder(layers.sigmoid),
    "SoftmaxComponent": _build_softmax,
    "SpecAugmentTimeMaskComponent": _build_identity,
    "StatisticsExtractionComponent": _build_statistics_extraction,
    "StatisticsPoolingComponent": _build_statistics_pooling,
    "SumBlockComponent": lambda f: _build_reduction(f, layers.sum_blocks, f.get_float("<Scale>")),
    "SumGroupComponent": _build_sum_group,
    "TanhComponent": _make_builder(np.tanh),
    "TdnnComponent": _build_tdnn,
    "TimeHeightConvolutionComponent": _build_time_height_convolution,
}
