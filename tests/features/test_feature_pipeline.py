"""Features, normalization and i-vectors against what Kaldi's programs printed."""

import numpy as np
import pytest
import soundfile

from kaldilat.features.cmvn import Cmvn
from kaldilat.features.extraction import Deltas, Lda, Pitch, Spectrum
from kaldilat.features.pipeline import FeaturePipeline
from kaldilat.formats.ivector import read_cmvn_stats, read_transform
from kaldilat.formats.model_configs import FBANK, IVECTORS, MFCC, PITCH
from kaldilat.recipe.model_dir.extractor import load_extractor
from kaldilat.recipe.model_dir.layout import Layout, ModelOptions
from kaldilat.tables.inputs import read_file
from tests.support.recordings import make_extractor_files, parse_matrices, read_clip, write_wav
from tests.support.shell import DEMO

MFCCS = "compute-mfcc-feats --dither=0 --use-energy=false scp:wav.scp ark:- |"
EVERY_100TH = "subsample-feats --n=100 ark:- ark,t:-"
EXTRACTOR_OPTIONS = {
    "ivector_extractor": "final.ie",
    "diag_ubm": "final.dubm",
    "lda_matrix": "final.mat",
    "global_cmvn_stats": "global_cmvn.stats",
    "cmvn_config": "online_cmvn.conf",
    "splice_config": "splice.conf",
}


@pytest.fixture
def waves(sh, monkeypatch):
    """Three utterances of one speaker; the last is longer than the window of online CMVN."""
    monkeypatch.chdir(sh.directory)
    waves = {"a": read_clip(0), "b": read_clip(1), "c": np.concatenate([read_clip(n) for n in (2, 3, 4)])}
    for key, samples in waves.items():
        write_wav(f"{key}.wav", (samples * 32768).astype(np.int16))
    sh.write("wav.scp", "a a.wav\nb b.wav\nc c.wav\n")
    sh.write("spk2utt", "s a b c\n")
    sh.write("utt2spk", "a s\nb s\nc s\n")
    for name, text in make_extractor_files().items():
        sh.write(name, text)
    return waves


def format_options(config):
    return " ".join(f"--{name.replace('_', '-')}={str(value).lower()}" for name, value in config.items())


def build_extractor(config):
    return load_extractor(Layout(str(DEMO), ModelOptions()), IVECTORS.get_defaults() | config)


def compute_model_inputs(waves, spectrum=None, pitch=None, cmvn=None, transform=None, extractor=None):
    spectrum = spectrum or Spectrum(MFCC.get_defaults() | {"dither": 0, "use_energy": False})
    pipeline = FeaturePipeline(spectrum, pitch, cmvn or Cmvn(norm_means=False), transform, extractor)
    return [model_input for _, model_input in pipeline.compute_inputs(waves.items())]


def assert_same_features(actual, kaldi_text, tolerance=2e-3):
    for model_input, expected in zip(actual, parse_matrices(kaldi_text), strict=True):
        np.testing.assert_allclose(model_input.features[::100], expected, atol=tolerance)


@pytest.mark.parametrize(
    ("program", "config"),
    [
        pytest.param("mfcc", {}, id="mfcc"),
        pytest.param("mfcc", {"num_mel_bins": 30, "high_freq": -400, "snip_edges": False}, id="band"),
        pytest.param("mfcc", {"window_type": "hamming", "htk_compat": True, "frame_length": 20}, id="htk"),
        pytest.param("fbank", {"num_mel_bins": 10, "use_energy": True}, id="fbank"),
    ],
)
def test_spectrum(waves, recorded, program, config):
    config = config | {"dither": 0}
    spectrum = Spectrum({"mfcc": MFCC, "fbank": FBANK}[program].get_defaults() | config)
    expected = recorded(f"compute-{program}-feats {format_options(config)} scp:wav.scp ark:- | {EVERY_100TH}")
    assert_same_features(compute_model_inputs(waves, spectrum), expected)


def test_pitch(waves, recorded):
    config = {"delta_pitch_noise_stddev": 0, "add_raw_log_pitch": True}
    pitch = Pitch(PITCH.get_defaults() | config, Spectrum(MFCC.get_defaults()))
    command = f"compute-and-process-kaldi-pitch-feats {format_options(config)} scp:wav.scp ark:- |"
    expected = recorded(
        f"paste-feats --length-tolerance=2 'ark:{MFCCS}' 'ark:{command}' ark:- | {EVERY_100TH}"
    )
    assert_same_features(compute_model_inputs(waves, pitch=pitch), expected, tolerance=0.02)


def test_speaker_normalization_and_deltas(waves, recorded):
    expected = recorded(
        f"compute-cmvn-stats --spk2utt=ark:spk2utt 'ark:{MFCCS}' ark:cmvn.ark; {MFCCS} "
        "apply-cmvn --norm-vars --skip-dims=1:3 --utt2spk=ark:utt2spk ark:cmvn.ark ark:- ark:- | "
        f"add-deltas --delta-order=1 --delta-window=3 ark:- ark:- | {EVERY_100TH}"
    )
    cmvn = Cmvn(norm_vars=True, skip_dims=(1, 3))
    assert_same_features(
        compute_model_inputs(waves, cmvn=cmvn, transform=Deltas(delta_order=1, delta_window=3)), expected
    )


@pytest.mark.parametrize("norm_vars", [False, True])
def test_online_normalization_and_lda(waves, recorded, norm_vars):
    expected = recorded(
        f"{MFCCS} apply-cmvn-online --norm-vars={norm_vars} --spk2utt=ark:spk2utt global_cmvn.stats "
        "ark:- ark:- | splice-feats --left-context=2 --right-context=0 ark:- ark:- | "
        f"transform-feats final.mat ark:- ark:- | {EVERY_100TH}"
    )
    cmvn = Cmvn(norm_vars=norm_vars, global_stats=read_file("global_cmvn.stats", read_cmvn_stats))
    lda = Lda(read_file("final.mat", read_transform), left_context=2, right_context=0)
    assert_same_features(compute_model_inputs(waves, cmvn=cmvn, transform=lda), expected, tolerance=2e-4)


@pytest.mark.parametrize(
    "settings",
    [
        pytest.param({"max_count": 0}, id="unlimited"),
        pytest.param({"max_count": 20, "max_remembered_frames": 300, "num_gselect": 2}, id="limited"),
        pytest.param({"max_count": 100, "online_cmvn_iextractor": True, "min_post": 0}, id="normalized"),
    ],
)
def test_ivectors(waves, recorded, settings):
    command = (
        f"ivector-extract-online2 {format_options(EXTRACTOR_OPTIONS | settings)} --use-most-recent-ivector "
        f"--greedy-ivector-extractor --ivector-period=100000 ark:spk2utt 'ark:{MFCCS}' ark,t:-"
    )
    expected = parse_matrices(recorded(command))
    extractor = build_extractor(EXTRACTOR_OPTIONS | settings)
    actual = [model_input.ivector for model_input in compute_model_inputs(waves, extractor=extractor)]
    np.testing.assert_allclose(actual, np.concatenate(expected), atol=0.01)


def test_ivectors_of_a_published_model(sh, kaldi, data_dir):
    model = data_dir / "breton" / "vosk"
    clips = sorted((data_dir / "breton" / "wav").iterdir())[:5]
    sh.write("wav.scp", "".join(f"{clip.stem} {clip}\n" for clip in clips))
    sh.write("spk2utt", f"s {' '.join(clip.stem for clip in clips)}\n")
    sh(f"ln -s {model}/ivector/* .")
    features = f"compute-mfcc-feats --config={model}/mfcc.conf --dither=0 scp:wav.scp ark:- |"
    # Kaldi takes 15 conjugate-gradient steps for each estimate, so it converges only over many estimates.
    command = (
        f"ivector-extract-online2 {format_options(EXTRACTOR_OPTIONS)} --max-count=100 --ivector-period=1"
    )
    output = kaldi(f"{command} ark:spk2utt 'ark:{features}' ark,t:-").out
    expected = [ivectors[-1] for ivectors in parse_matrices(output)]
    files = {option: str(sh.directory / name) for option, name in EXTRACTOR_OPTIONS.items()}
    spectrum = Spectrum(MFCC.get_defaults() | read_file(f"{model}/mfcc.conf", MFCC.read) | {"dither": 0})
    waves = {clip.stem: soundfile.read(clip, dtype="float32")[0] for clip in clips}
    actual = compute_model_inputs(waves, spectrum, extractor=build_extractor(files | {"max_count": 100}))
    np.testing.assert_allclose([model_input.ivector for model_input in actual], expected, atol=0.005)


def test_dither_has_kaldis_strength_and_repeats(sh, recorded):
    write_wav(sh.directory / "zeros.wav", np.zeros(160_000, np.int16))
    command = "compute-fbank-feats 'scp:echo a zeros.wav |' ark:- | compute-cmvn-stats ark:- ark,t:-"
    (stats,) = parse_matrices(recorded(command))
    spectrum = Spectrum(FBANK.get_defaults())
    features = spectrum.compute(np.zeros(160_000, np.float32))
    np.testing.assert_allclose(features.mean(axis=0), stats[0, :-1] / stats[0, -1], atol=0.15)
    assert np.array_equal(features, spectrum.compute(np.zeros(160_000, np.float32)))


@pytest.mark.parametrize("num_samples", [1, 399, 400, 600])
def test_a_very_short_signal_has_few_frames_or_none(waves, num_samples):
    pitch = Pitch(PITCH.get_defaults(), Spectrum(MFCC.get_defaults()))
    extractor = build_extractor(EXTRACTOR_OPTIONS)
    short_waves = {"a": waves["a"][:num_samples]}
    (model_input,) = compute_model_inputs(
        short_waves, pitch=pitch, cmvn=Cmvn(), transform=Deltas(2, 2), extractor=extractor
    )
    assert len(model_input.features) == (0 if num_samples < 400 else 1 + (num_samples - 400) // 160)
    assert np.isfinite(model_input.features).all()


@pytest.mark.parametrize("is_online", [False, True])
def test_pauses_do_not_count_in_normalization_and_ivectors(waves, is_online):
    """The pause is 8 s of faint noise and the gap 0.4 s of zeros. Each is compared with a shorter one."""
    stats = read_file("global_cmvn.stats", read_cmvn_stats) if is_online else None
    extractor = build_extractor(EXTRACTOR_OPTIONS)
    noise = np.random.default_rng(0).normal(0, 3e-4, 128_000).astype(np.float32)

    def compute_input(pause, gap_samples):
        samples = np.concatenate(
            [waves["a"], pause, waves["b"], np.zeros(gap_samples, np.float32), waves["a"]]
        )
        spectrum = Spectrum(MFCC.get_defaults() | {"use_energy": False})
        return compute_model_inputs(
            {"a": samples}, spectrum, cmvn=Cmvn(global_stats=stats), extractor=extractor
        )[0]

    expected, actual = compute_input(noise[:32_000], 1600), compute_input(noise, 6400)
    np.testing.assert_allclose(actual.features[-100:], expected.features[-100:], atol=0.3)
    np.testing.assert_allclose(actual.ivector, expected.ivector, atol=0.1)
