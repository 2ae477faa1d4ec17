"""Formats of components that Kaldi reads but does not write."""

import struct

import numpy as np
import pytest

import kaldilat
from tests.support.networks import TEXT_MODEL, encode_array, encode_demo_network

FEATURES = np.random.default_rng(0).normal(0, 1, (5, 13)).astype(np.float32)
PERMUTATION = [*range(11, -1, -1), 12]


def compute_outputs(tmp_path, model_bytes, features=FEATURES, **options):
    (tmp_path / "final.mdl").write_bytes(model_bytes)
    return kaldilat.Model(tmp_path / "final.mdl").log_likelihoods(features, **options)


@pytest.mark.parametrize("last_index", [12, 0, np.nan])
def test_column_map_of_floats_ignores_its_last_index(tmp_path, last_index):
    column_map = encode_array([*(np.array(PERMUTATION[:-1]) - 0.01), last_index])
    actual = compute_outputs(tmp_path, encode_demo_network(column_map=column_map))
    expected = compute_outputs(tmp_path, encode_demo_network(), FEATURES[:, PERMUTATION])
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("values", [[], [np.nan] * 13, [1e30] * 13, [0] * 13])
def test_invalid_column_map_of_floats(tmp_path, values):
    with pytest.raises(ValueError, match="is not a permutation"):
        compute_outputs(tmp_path, encode_demo_network(column_map=encode_array(values)))


def test_compressed_weights(tmp_path):
    def compress(weights):
        codes = np.round((weights + 1) / 2 * 65535).astype("<u2")
        return b"CM2 " + struct.pack("<ffii", -1, 2, *weights.shape) + codes.tobytes()

    actual = compute_outputs(tmp_path, encode_demo_network(encode_weights=compress))
    np.testing.assert_allclose(actual, compute_outputs(tmp_path, encode_demo_network()), atol=1e-3)


STATISTICS = "<ValueAvg> [ nan ]\n<DerivAvg> [ -nan inf ]\n<Count> 0"


@pytest.mark.parametrize(
    ("component", "expected"),
    [
        (f"<NoOpComponent> <Dim> 1 {STATISTICS} <NumDimsSelfRepaired> 0 </NoOpComponent>", 3),
        (f"<NormalizeComponent> <Dim> 1 {STATISTICS} </NormalizeComponent>", 1),
        ("<DropoutComponent> <Dim> 1 <DropoutProportion> 0.5 </DropoutComponent>", 1.5),
        ("<SumGroupComponent> <Sizes> [ 1 ]\n<SumGroupComponent>", 3),
        ("<PerElementOffsetComponent> <Offsets> [ 2 ]\n<IsGradient> F </PerElementOffsetComponent>", 5),
        (
            "<NaturalGradientAffineComponent> <LearningRate> 0.1 <LinearParams> [\n 2 ]\n<BiasParams> [ 1 ]\n"
            "<RankIn> 1 <RankOut> 1 <UpdatePeriod> 1 <NumSamplesHistory> 9 <Alpha> 4 <MaxChangePerSample> 0 "
            "<IsGradient> F <UpdateCount> 0 <ActiveScalingCount> 0 <MaxChangeScaleStats> 0 "
            "<NaturalGradientAffineComponent>",
            7,
        ),
    ],
)
def test_old_fields_and_closing_tokens(tmp_path, component, expected):
    """`component` replaces the ReLU, so the second output is twice its output plus 1."""
    before, _, rest = TEXT_MODEL.partition("<RectifiedLinearComponent>")
    text = before + component + rest.partition("</RectifiedLinearComponent>")[2]
    outputs = compute_outputs(tmp_path, text.encode(), [[3.0]], ivectors=[0.0])
    assert outputs[0, 1] == pytest.approx(2 * expected + 1)
