"""Networks of every family against nnet3-compute, recorded and live."""

import random
import re
import subprocess
import tracemalloc
from collections import Counter

import numpy as np
import pytest

import kaldilat
from kaldilat.formats.nnet3.components import BUILDERS
from kaldilat.formats.nnet3.expressions import FUNCTIONS
from kaldilat.loaders.acoustic_model import read_acoustic_model
from kaldilat.nnet3 import evaluate, layers
from kaldilat.nnet3.chunking import Chunking
from kaldilat.nnet3.descriptors import Columns
from kaldilat.nnet3.layers import Linear, MaxPool, log_softmax
from kaldilat.nnet3.nodes import Node
from kaldilat.nnet3.selection import OutputSelector
from tests.support import networks
from tests.support.networks import (
    CONFIGS,
    RECORDED,
    SETTINGS,
    compute_kaldi_outputs,
    compute_outputs,
    make_utterances,
)

# Far below the 1e-3 that is promised, since what happens at the edge of a chunk may matter little.
TOLERANCE = 1e-4
CASES = 40
# The types in Component::NewComponentOfType, in Kaldi's src/nnet3/nnet-component-itf.cc.
KALDI_COMPONENTS = """
Affine BackpropTruncation BatchNorm BlockAffine ClipGradient Composite Constant ConstantFunction Convolution
Distribute Dropout DropoutMask ElementwiseProduct FixedAffine FixedBias FixedScale GeneralDropout
GruNonlinearity Linear LogSoftmax LstmNonlinearity Maxpooling NaturalGradientAffine
NaturalGradientPerElementScale NaturalGradientRepeatedAffine NoOp Normalize OutputGruNonlinearity
PerElementOffset PerElementScale Permute Pnorm RectifiedLinear RepeatedAffine RestrictedAttention
ScaleAndOffset Sigmoid Softmax SpecAugmentTimeMask StatisticsExtraction StatisticsPooling SumBlock SumGroup
Tanh Tdnn TimeHeightConvolution
"""
# The functions in GeneralDescriptor::Parse, in src/nnet3/nnet-descriptor.cc.
KALDI_DESCRIPTORS = "Append Const Failover IfDefined Offset ReplaceIndex Round Scale Sum Switch"

MORE_SETTINGS = [
    {"online": False, "frames_per_chunk": 1},
    {"online": False, "frame_subsampling_factor": 3, "frames_per_chunk": 140, "extra_left_context": 40},
    {
        "online": True,
        "frame_subsampling_factor": 2,
        "extra_right_context": 30,
        "extra_right_context_final": 0,
    },
    {"online": True, "frames_per_chunk": 9999, "extra_left_context_initial": 5},
]


@pytest.fixture
def model_file(tmp_path):
    def unpack(name):
        (tmp_path / "final.mdl").write_bytes(networks.read_model_bytes(name))
        return tmp_path / "final.mdl"

    return unpack


def assert_close(actual, expected, tolerance=TOLERANCE):
    assert expected.std(0).max() > 200 * tolerance, "the output hardly depends on the input"
    np.testing.assert_allclose(actual, expected, rtol=2e-6, atol=tolerance)


@pytest.mark.parametrize("name", CONFIGS)
def test_outputs_equal_the_recorded_ones(name, model_file):
    # The deviation of a constant input is the square root of a rounding error.
    tolerance = 1e-3 if name == "statistics" else TOLERANCE
    expected = dict(kaldilat.read_matrices(RECORDED / f"{name}.ark"))
    for setting, options in SETTINGS.items():
        assert_close(
            compute_outputs(model_file(name), make_utterances(), **options), expected[setting], tolerance
        )


@pytest.mark.parametrize("name", CONFIGS)
@pytest.mark.parametrize("num_frames", [1, 60, 600])
def test_selected_columns_equal_those_of_the_full_output(name, num_frames, model_file):
    model = read_acoustic_model(str(model_file(name)))
    (features,) = make_utterances([num_frames]).values()
    ivectors = networks.make_online_ivectors(features) if model.ivector_dim else None

    def compute_scores(columns):
        scores = model.compute_scores(
            features, online_ivectors=ivectors, online_ivector_period=networks.PERIOD
        )
        return np.concatenate(
            [scores.get_block(first, first + 50, columns) for first in range(0, num_frames, 50)]
        )

    np.testing.assert_allclose(
        compute_scores([0, 2])[:, [0, 2]], compute_scores(())[:, [0, 2]], atol=TOLERANCE
    )


def test_selecting_pooled_outputs_keeps_only_the_weights_of_their_members():
    nodes = {
        "product": Node(4, Columns("input", 1), Linear(np.float32([[1], [2], [3], [4]]))),
        "output": Node(2, Columns("product", 4), MaxPool(np.array([[0, 1], [2, 3]]))),
    }
    replacements = OutputSelector(nodes).select_outputs(np.array([1]))
    assert replacements["product"][1].weights.tolist() == [[2], [4]]
    assert replacements["output"][1].members.tolist() == [[0], [1]]
    assert not OutputSelector(nodes | {"output": Node(4, Columns("product", 4), log_softmax)}).can_select


@pytest.mark.parametrize("name", CONFIGS)
def test_outputs_of_a_text_model_equal_kaldis(name, model_file, kaldi):
    kaldi(f"nnet3-am-copy --binary=false {model_file(name)} text.mdl")
    path = kaldi.directory / "text.mdl"
    for options, lengths in zip(
        MORE_SETTINGS, [(2, 70), (3, 141, 900), (49, 51, 400), (4, 300)], strict=True
    ):
        features = make_utterances(lengths)
        assert_close(
            compute_outputs(path, features, **options),
            compute_kaldi_outputs(kaldi, path, features, **options),
        )


@pytest.mark.parametrize("model", ["breton/vosk/final.mdl", "korean/vosk/am/final.mdl"])
@pytest.mark.parametrize("online", [True, False])
def test_published_models_equal_kaldis(model, online, data_dir, kaldi):
    (key, features), *_ = kaldilat.read_matrices(data_dir / "breton/data/test/feats.ark")
    ivectors = dict(kaldilat.read_matrices(data_dir / "breton/exp/ivectors/ivectors.ark"))[key]
    features, ivectors = np.tile(features, (2, 1)), np.tile(ivectors, (2, 1))
    networks.write_matrices(kaldi.directory / "feats.ark", {key: features})
    networks.write_matrices(kaldi.directory / "online.ark", {key: ivectors})
    kaldi.write("single.ark", f"{key} [ {' '.join(map(str, ivectors[-1]))} ]\n")
    option = (
        "--online-ivectors=ark:online.ark --online-ivector-period=10"
        if online
        else "--ivectors=ark:single.ark"
    )
    kaldi(
        f"nnet3-compute --use-gpu=no --use-priors=true --frame-subsampling-factor=3 {option} "
        f"{data_dir / model} ark:feats.ark ark:out.ark"
    )
    options = {"ivectors": ivectors, "ivector_period": 10} if online else {"ivectors": ivectors[-1]}
    actual = kaldilat.Model(data_dir / model, frame_subsampling_factor=3).log_likelihoods(features, **options)
    assert_close(actual, dict(kaldilat.read_matrices(kaldi.directory / "out.ark"))[key], tolerance=1e-3)


def test_every_component_and_descriptor_is_supported_and_in_a_test_network():
    models = b"".join(map(networks.read_model_bytes, CONFIGS)).decode("latin-1")
    components = {f"{name}Component" for name in KALDI_COMPONENTS.split()}
    assert BUILDERS.keys() == components == set(re.findall(r"</(\w+Component)>", models))
    lines = "".join(re.findall(r"-node name=.*", models))
    assert FUNCTIONS.keys() == set(KALDI_DESCRIPTORS.split()) == set(re.findall(r"(\w+)\(", lines))


def test_the_installed_kaldi_has_no_other_component(kaldi_bin):
    linked = subprocess.run(["ldd", kaldi_bin / "nnet3-compute"], capture_output=True, text=True, check=False)
    library = re.search(r"libkaldi-nnet3\S* => (\S+)", linked.stdout)
    with open(library[1] if library else kaldi_bin / "nnet3-compute", "rb") as file:
        classes = set(re.findall(rb"N5kaldi5nnet3\d+([A-Za-z]+Component)E\0", file.read()))
    abstract = {"NonlinearComponent", "RandomComponent", "UpdatableComponent"}
    assert {name.decode() for name in classes} - abstract == BUILDERS.keys()


@pytest.mark.parametrize("name", ["tdnn", "tdnnf", "cnn"])
@pytest.mark.parametrize("stride", [1, 3])
def test_with_one_ivector_no_row_is_computed_twice(name, stride, model_file, monkeypatch):
    model = kaldilat.Model(model_file(name), frame_subsampling_factor=stride)
    (features,) = make_utterances([1000]).values()
    product = layers.Linear.__call__

    def count_multiplied_rows(block_size):
        counts = Counter()

        def count_rows(layer, rows, out):
            counts[layer] += len(rows)
            product(layer, rows, out)

        monkeypatch.setattr(layers.Linear, "__call__", count_rows)
        monkeypatch.setattr(evaluate, "STREAM_OUTPUTS", block_size)
        return counts, model.log_likelihoods(features, ivectors=[1, 0, -1])

    (in_blocks, outputs), (at_once, expected) = count_multiplied_rows(40), count_multiplied_rows(1000)
    assert len(at_once) > 2
    assert in_blocks == at_once
    assert_close(outputs, expected)


@pytest.mark.parametrize(("name", "online"), [("tdnnf", False), ("tdnnf", True), ("blstm", True)])
def test_memory_does_not_grow_with_the_utterance(name, online, model_file):
    model = read_acoustic_model(str(model_file(name)))

    def measure_peak_bytes(num_frames):
        features = np.zeros((num_frames, 8), np.float32)
        ivectors = networks.make_online_ivectors(features)
        options = (
            {"online_ivectors": ivectors, "online_ivector_period": 10} if online else {"ivector": ivectors[0]}
        )
        tracemalloc.start()
        scores = model.compute_scores(features, chunking=Chunking(frame_subsampling_factor=3), **options)
        for first in range(0, scores.num_frames, 256):
            scores.get_block(first, first + 256, ())
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert measure_peak_bytes(3_200) > measure_peak_bytes(32_000) / 1.5


@pytest.mark.parametrize("name", CONFIGS)
def test_a_network_with_a_wrong_size_or_offset_is_refused_or_runs(name):
    """Mutates only the integers, since random corruption seldom leaves a file parsable."""
    data = networks.read_model_bytes(name)
    integers = list(re.finditer(rb"(?<=> \x04).{2}\0\0|(?<=[ =])-?\d+(?=[,)\s])", data, re.S))
    integers = [match for match in integers if match.start() > data.index(b"<Nnet3>")]
    rng = random.Random(name)
    num_rejected = 0
    for match in rng.choices(integers, k=CASES):
        value = rng.choice([-7, -1, 0, 1, 2, 3, 4, 6, 8, 9, 999, 2**17, 2**31 - 1])
        new = value.to_bytes(4, "little", signed=True) if match[0].endswith(b"\0") else b"%d" % value
        try:
            model = networks.parse_model(data[: match.start()] + new + data[match.end() :])
            networks.evaluate_model(model, Chunking(3, 9))
        except kaldilat.KaldilatError:
            num_rejected += 1
    assert 0 < num_rejected < CASES
