"""Streamed features and i-vectors, against the offline ones and Kaldi's recorded output."""

import itertools
import tracemalloc

import numpy as np
import pytest

from kaldilat.audio.samples import Resampler
from kaldilat.features import extraction, pitch_stream
from kaldilat.features.cmvn import Cmvn, compute_cmvn_stats
from kaldilat.features.extraction import Deltas, Lda, Pitch, Spectrum
from kaldilat.features.ivectors import IvectorStream
from kaldilat.features.pipeline import FeaturePipeline
from kaldilat.features.silence_weighting import SilenceWeighter, SilenceWeighting
from kaldilat.features.stream import FeatureStream
from kaldilat.formats.ivector import read_transform
from kaldilat.formats.model_configs import FBANK, IVECTORS, MFCC, PITCH
from kaldilat.recipe.model_dir.extractor import load_extractor
from kaldilat.recipe.model_dir.layout import ModelFiles
from kaldilat.tables.inputs import read_file
from tests.features.test_feature_pipeline import EXTRACTOR_OPTIONS, MFCCS, format_options, waves  # noqa: F401
from tests.support.recordings import RATE, parse_matrices, read_clip

pytestmark = pytest.mark.usefixtures("waves")

NO_CMVN = Cmvn(norm_means=False)
SPEECH = np.concatenate([read_clip(index) for index in range(3)])


def make_spectrum(**config):
    return Spectrum(MFCC.get_defaults() | {"use_energy": False} | config)


def make_extractor(**settings):
    return load_extractor(ModelFiles(), IVECTORS.get_defaults() | EXTRACTOR_OPTIONS | settings)


def make_pipeline(kind):
    spectrum, extractor = make_spectrum(snip_edges=kind != "online"), make_extractor()
    pitch = Pitch(PITCH.get_defaults(), spectrum)
    lda = Lda(read_file("final.mat", read_transform), left_context=2, right_context=0)
    return {
        "speaker": FeaturePipeline(spectrum, None, Cmvn(norm_vars=True), Deltas(2, 2), None),
        "online": FeaturePipeline(spectrum, None, extractor.cmvn._replace(norm_vars=True), lda, extractor),
        "pitch": FeaturePipeline(spectrum, pitch, NO_CMVN, None, extractor),
        "subtract_mean": FeaturePipeline(make_spectrum(subtract_mean=True), pitch, Cmvn(), None, None),
    }[kind]


def split_randomly(samples, seed):
    """Returns chunks of 0 to 20,000 samples, most of them small."""
    ends = np.expm1(np.random.default_rng(seed).uniform(0, 10, len(samples))).astype(int).cumsum()
    return np.split(samples, ends[ends < len(samples)])


def stream_features(pipeline, chunks):
    stream = FeatureStream(pipeline)
    return np.concatenate([*map(stream.accept, chunks), stream.finish()]), stream.estimate_ivector()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", ["speaker", "online", "pitch", "subtract_mean"])
def test_frames_do_not_depend_on_chunks(monkeypatch, kind, seed):
    monkeypatch.setattr(extraction, "DITHER_PERIOD", 30_000)
    monkeypatch.setattr(pitch_stream, "BLOCKS_PER_TRACKER", 20)
    pipeline = make_pipeline(kind)
    expected, expected_ivector = stream_features(pipeline, [SPEECH])
    actual, actual_ivector = stream_features(pipeline, split_randomly(SPEECH, seed))
    assert len(actual) == pytest.approx(len(SPEECH) / 160, abs=3)
    assert np.array_equal(actual, expected)
    if pipeline.extractor:
        np.testing.assert_allclose(actual_ivector, expected_ivector, atol=1e-4)


@pytest.mark.parametrize("num_samples", [0, 1, 399, 400, 600])
@pytest.mark.parametrize("kind", ["speaker", "online", "pitch", "subtract_mean"])
def test_a_very_short_stream_is_finite(kind, num_samples):
    pipeline, samples = make_pipeline(kind), SPEECH[:num_samples]
    features, ivector = stream_features(pipeline, [samples])
    assert len(features) == len(FeatureStream(pipeline).accept(samples, is_last=True))
    assert len(features) == len(pipeline.spectrum.compute(samples))
    assert np.isfinite(features).all()
    assert ivector is None or np.isfinite(ivector).all()


def test_deltas_are_those_of_the_whole_signal():
    spectrum, deltas = make_spectrum(), Deltas(delta_order=2, delta_window=3)
    actual, _ = stream_features(
        FeaturePipeline(spectrum, None, NO_CMVN, deltas, None), split_randomly(SPEECH, 0)
    )
    assert np.array_equal(actual, deltas.apply(spectrum.compute(SPEECH)))


def test_a_new_pitch_tracker_continues_the_old_one(monkeypatch):
    expected, _ = stream_features(make_pipeline("pitch"), [SPEECH])
    monkeypatch.setattr(pitch_stream, "BLOCKS_PER_TRACKER", 20)
    actual, _ = stream_features(make_pipeline("pitch"), [SPEECH])
    assert 0 < np.abs(actual - expected)[:, -3:].mean() < 0.02


def test_online_ivectors_are_kaldis(waves, recorded):  # noqa: F811
    settings = {"max_count": 20, "max_remembered_frames": 300, "ivector_period": 50}
    options = format_options(EXTRACTOR_OPTIONS | settings)
    expected = parse_matrices(
        recorded(f"ivector-extract-online2 {options} ark:spk2utt 'ark:{MFCCS}' ark,t:-")
    )
    extractor, speaker = make_extractor(**settings, use_most_recent_ivector=False), None
    for samples, expected_ivectors in zip(waves.values(), expected, strict=True):
        stream = IvectorStream(extractor, speaker)
        stream.accept(make_spectrum(dither=0).compute(samples), is_last=True)
        actual = [stream.estimate(frame) for frame in range(0, stream.num_frames, 50)]
        np.testing.assert_allclose(actual, expected_ivectors, atol=0.01)
        speaker = stream.get_stats()


def test_revised_weights_replace_the_earlier_ones():
    extractor, features = make_extractor(min_post=0), make_spectrum().compute(SPEECH)
    random = np.random.default_rng(0)
    revised, weights = IvectorStream(extractor), np.ones(len(features), np.float32)
    for first in range(0, len(features), 20):
        revised.accept(features[first : first + 20], is_last=first + 20 >= len(features))
        window = weights[max(first - 100, 0) : revised.num_frames]
        window[:] = random.choice([0, 0.5, 1], len(window))
        revised.set_weights(max(first - 100, 0), window)
        actual = revised.estimate(revised.num_frames - 1)
    direct, unweighted = IvectorStream(extractor), IvectorStream(extractor)
    for stream in (direct, unweighted):
        stream.accept(features, is_last=True)
    direct.set_weights(0, weights)
    np.testing.assert_allclose(actual, direct.estimate(len(features)), atol=1e-4)
    assert np.abs(actual - unweighted.estimate(len(features))).max() > 0.01


def test_silence_and_long_states_are_weighted():
    weighting = SilenceWeighting(np.array([False, True, False, False]), 0.25, max_state_duration=3)
    weights = weighting.compute_weights(np.array([1, 2, 2, 3, 3, 3, 2, 1]))
    assert weights.tolist() == [0.25, 1, 1, 0.25, 0.25, 0.25, 1, 0.25]


@pytest.mark.parametrize("spectrum", [make_spectrum(), Spectrum(FBANK.get_defaults())], ids=["mfcc", "fbank"])
def test_the_running_mean_ignores_pauses_and_digital_silence(spectrum):
    noise = np.random.default_rng(0).normal(0, SPEECH[:800].std(), 20 * RATE).astype(np.float32)
    zeros, clip = np.zeros(5 * RATE, np.float32), read_clip(3)
    pipeline = FeaturePipeline(spectrum, None, Cmvn(), None, None)
    actual, _ = stream_features(pipeline, [zeros, SPEECH, noise, zeros, clip])
    speech_stats = compute_cmvn_stats(spectrum.compute(np.concatenate([SPEECH, clip])))
    raw = spectrum.compute(np.concatenate([zeros, SPEECH, noise, zeros, clip]))
    mean_error = (actual - Cmvn().apply(raw, speech_stats))[-len(clip) // 160 + 3 :].mean(axis=0)
    pause_error = spectrum.compute(noise).mean(axis=0) - speech_stats[0, :-1] / speech_stats[0, -1]
    assert np.linalg.norm(mean_error) < 0.2 * np.linalg.norm(pause_error)
    assert not actual[:400].any()


@pytest.mark.parametrize("kind", ["speaker", "online", "pitch"])
def test_memory_is_flat(monkeypatch, kind):
    monkeypatch.setattr(extraction, "DITHER_PERIOD", 30_000)
    stream, sizes = FeatureStream(make_pipeline(kind)), []
    weighter = kind == "online" and SilenceWeighter(SilenceWeighting(np.ones(1, bool), 0.1), stream.ivectors)
    chunks = itertools.cycle(np.array_split(SPEECH, 20))
    tracemalloc.start()
    for _ in range(2):
        for chunk in itertools.islice(chunks, 60):
            stream.accept(chunk)
            if weighter:
                weighter.update_weights([])
            stream.estimate_ivector()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < 30_000


@pytest.mark.parametrize("sample_rate", [8000, 44100])
def test_resampling_does_not_depend_on_chunks(sample_rate):
    def resample(chunks):
        resampler = Resampler(sample_rate, RATE)
        return np.concatenate([*map(resampler.accept, chunks), resampler.finish()])

    expected = resample([SPEECH])
    assert len(expected) == pytest.approx(len(SPEECH) * RATE / sample_rate, abs=1)
    assert np.array_equal(resample(split_randomly(SPEECH, 0)), expected)
