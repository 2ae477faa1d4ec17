"""Streams of frames through networks, against nnet3-latgen-faster-looped and against each other."""

import gc
import random
import tracemalloc

import numpy as np
import pytest

import kaldilat
from kaldilat.core.builds import import_fastest_build
from kaldilat.hmm import panel_product
from kaldilat.nnet3.chunking import StreamChunking
from tests.support import networks
from tests.support.networks import (
    LOOPED_NETWORKS,
    LOOPED_SETTINGS,
    PERIOD,
    RECORDED,
    TEXT_MODEL,
    compute_looped_outputs,
    compute_outputs,
    make_online_ivectors,
    make_utterances,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*backward recurrence")


def load_model(name):
    return networks.parse_model(networks.read_model_bytes(name))


def assert_close(actual, expected, name):
    # Kaldi's text lattices have six digits. The deviation of a constant is the root of a rounding error.
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=2e-3 if name == "statistics" else 1e-4)


def run_streams(model, chunking, utterances, rng, *, online=True):
    """Feeds the streams in random order and sizes, with Kaldi's i-vector timing. Returns their outputs."""
    streams = {model.evaluator.create_stream(chunking): frames for frames in utterances}
    outputs = {stream: [] for stream in streams}
    while not all(stream.is_finished for stream in streams):
        for stream, frames in streams.items():
            stream.accept(frames[stream.num_frames :][: rng.choice([0, 1, 9, 40])])
            if stream.num_frames == len(frames):
                stream.finish()
        while ready := [stream for stream in streams if stream.is_ready]:
            for stream in ready if model.ivector_dim else ():
                ivectors = make_online_ivectors(streams[stream])[:, : model.ivector_dim]
                row = min(stream.next_chunk_end // PERIOD, len(ivectors) - 1) if online else -1
                stream.set_ivector(ivectors[row])
            for stream, rows in zip(ready, model.evaluator.step(ready), strict=True):
                outputs[stream].append(rows)
    return [np.concatenate(chunks) for chunks in outputs.values()]


def test_a_chunk_waits_for_its_right_context_and_the_edges_are_repeated():
    evaluator = networks.parse_model(TEXT_MODEL.encode()).evaluator
    stream = evaluator.create_stream(StreamChunking(frames_per_chunk=2))
    stream.accept([[1], [2]], ivector=[5])
    assert (stream.is_ready, stream.next_chunk_end) == (False, 3)
    stream.accept([[-3]])
    np.testing.assert_allclose(evaluator.step([stream]), [[[6, 5], [6, 1]]], atol=1e-6)
    assert not stream.is_ready
    stream.finish()
    np.testing.assert_allclose(evaluator.step([stream]), [[[7, 1]]], atol=1e-6)
    assert not stream.is_ready


def test_invalid_calls_are_refused():
    evaluator = networks.parse_model(TEXT_MODEL.encode()).evaluator
    stream = evaluator.create_stream(StreamChunking())
    with pytest.raises(kaldilat.KaldilatError, match=r"shape \(1, 2\), expected rows of 1 columns"):
        stream.accept([[1, 2]])
    with pytest.raises(kaldilat.KaldilatError, match=r"ivector has shape \(2,\), expected \(1,\)"):
        stream.set_ivector([1, 2])
    stream.finish()
    with pytest.raises(kaldilat.KaldilatError, match="not ready"):
        evaluator.step([stream])
    with pytest.raises(kaldilat.KaldilatError, match="after finish"):
        stream.accept([[1]])


@pytest.mark.parametrize("name", LOOPED_NETWORKS)
def test_streams_and_whole_utterances_equal_the_recorded_outputs(name, tmp_path):
    (path := tmp_path / "final.mdl").write_bytes(networks.read_model_bytes(name))
    expected = dict(kaldilat.read_matrices(RECORDED / f"{name}.looped.ark"))
    for setting, options in LOOPED_SETTINGS.items():
        assert_close(
            compute_outputs(path, make_utterances(), looped=True, **options), expected[setting], name
        )
        chunking = StreamChunking(**{key: value for key, value in options.items() if key != "online"})
        outputs = run_streams(
            load_model(name), chunking, make_utterances().values(), random.Random(0), online=options["online"]
        )
        assert_close(np.concatenate(outputs), expected[setting], name)


@pytest.mark.parametrize("name", LOOPED_NETWORKS)
def test_long_utterances_equal_kaldis(name, kaldi):
    (path := kaldi.directory / "final.mdl").write_bytes(networks.read_model_bytes(name))
    features = make_utterances([3, 301, 900])
    for stride, size in (3, 3), (2, 51):
        options = {"online": True, "frame_subsampling_factor": stride, "frames_per_chunk": size}
        expected = compute_looped_outputs(kaldi, path, features, **options)
        assert_close(compute_outputs(path, features, looped=True, **options), expected, name)


@pytest.mark.parametrize("name", LOOPED_NETWORKS)
def test_outputs_do_not_depend_on_the_other_streams_or_the_input_chunks(name):
    model, chunking, rng = load_model(name), StreamChunking(3, 20), random.Random(name)
    utterances = list(make_utterances(rng.sample(range(1, 130), 20)).values())
    for frames, actual in zip(utterances, run_streams(model, chunking, utterances, rng), strict=True):
        np.testing.assert_array_equal(actual, run_streams(model, chunking, [frames], rng)[0])


def test_a_delay_longer_than_a_chunk_is_carried_over():
    text = TEXT_MODEL.replace("input=input", "input=IfDefined(Offset(input, -11))")
    model, (frames,) = networks.parse_model(text.encode()), make_utterances([40]).values()
    (outputs,) = run_streams(model, StreamChunking(1, 2), [frames[:, :1]], random.Random(0))
    # Output t reads frame t - 10, and the input starts with one copy of frame 0.
    delayed = np.concatenate([np.zeros(9), frames[:1, 0], frames[:30, 0]])
    np.testing.assert_allclose(outputs[:, 1], 2 * np.maximum(delayed, 0) + 1, atol=1e-5)


@pytest.mark.parametrize("name", ["tdnnf", "lstm"])
def test_the_memory_of_a_stream_is_constant(name):
    evaluator, frames = load_model(name).evaluator, np.ones((21, 8), np.float32)
    stream = evaluator.create_stream(StreamChunking(3, 21))

    def measure_bytes(num_chunks):
        for _ in range(num_chunks):
            stream.accept(frames)
            while stream.is_ready:
                evaluator.step([stream])
        gc.collect()  # empties the interpreter's free lists
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    growth = -measure_bytes(50) + measure_bytes(200)
    tracemalloc.stop()
    assert growth < 2_000


@pytest.mark.parametrize("module", [panel_product, import_fastest_build(panel_product.__name__)])
def test_a_panel_product_sums_in_order_of_column(module):
    rng = np.random.default_rng(0)
    for num_rows, input_dim, output_dim in [*rng.integers(1, 60, (30, 3)), (0, 3, 3), (70, 1100, 25)]:
        rows = rng.standard_normal((num_rows, input_dim), np.float32)
        weights = rng.standard_normal((output_dim, input_dim), np.float32)
        actual = np.empty((num_rows, output_dim), np.float32)
        module.PanelProduct(weights)(rows, actual)
        np.testing.assert_array_equal(actual, np.cumsum(rows[:, None] * weights, axis=2)[:, :, -1])
