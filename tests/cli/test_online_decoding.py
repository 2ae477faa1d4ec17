"""`online2-wav-nnet3-latgen-faster` against Kaldi's recorded output, with a random network and extractor."""

import re

import numpy as np
import pytest

from tests.support.networks import encode_demo_network
from tests.support.recordings import make_extractor_files, read_clip, write_wav

PROGRAM = "online2-wav-nnet3-latgen-faster --config=online.conf"
FILES = "final.mdl $DEMO/HCLG.fst ark:spk2utt scp:wav.scp"
# Prints each best path's acoustic cost, and then its number of frames.
SUMMARY = (
    "ark:- | lattice-1best --acoustic-scale=0.5 ark:- ark:- | "
    "nbest-to-linear ark:- ark,t:ali ark:/dev/null ark:/dev/null ark,t:- && awk '{ print $1, NF - 1 }' ali"
)
PHONES = ":".join(map(str, range(1, 80)))
WEIGHTING = f"--ivector-silence-weighting.silence-phones={PHONES} --ivector-silence-weighting.silence-weight"
EXTRACTOR_CONFIG = """--ivector-extractor=final.ie
--diag-ubm=final.dubm
--lda-matrix=final.mat
--global-cmvn-stats=global_cmvn.stats
--cmvn-config=online_cmvn.conf
--splice-config=splice.conf
--max-count=20
--max-remembered-frames=200
"""
CONFIGS = {
    "online.conf": "--mfcc-config=mfcc.conf\n--ivector-extraction-config=ivector.conf\n--acoustic-scale=0.5\n"
    "--frame-subsampling-factor=3\n--beam=30\n--lattice-beam=0.1\n",
    "mfcc.conf": "--dither=0\n--use-energy=false\n",
    "mfcc10.conf": "--dither=0\n--use-energy=false\n--num-ceps=10\n",
    "fbank.conf": "--dither=0\n--num-mel-bins=13\n",
    "pitch.conf": "--delta-pitch-noise-stddev=0\n--normalization-right-context=25\n",
    "ivector.conf": EXTRACTOR_CONFIG,
    "periodic.conf": f"{EXTRACTOR_CONFIG}--use-most-recent-ivector=false\n--ivector-period=50\n",
    "spk2utt": "first a b\nsecond c\n",
    "wav.scp": "a a.wav\nb b.wav\nc c.wav\n",
}
PITCH = "--add-pitch --online-pitch-config=pitch.conf --mfcc-config=mfcc10.conf"
CASES = {
    "default": "",
    "offline": "--online=false",
    "long_chunks": "--chunk-length=1.3 --frames-per-chunk=40",
    "periodic": "--ivector-extraction-config=periodic.conf",
    "weighting": f"{WEIGHTING}=0.001",
    "state_duration": f"{WEIGHTING}=0.3 --ivector-silence-weighting.max-state-duration=3",
    "endpointing": f"--do-endpointing --endpoint.silence-phones={PHONES} "
    "--endpoint.rule4.min-trailing-silence=0.2 --endpoint.rule5.min-utterance-length=2",
    "cmvn": "--cmvn-config=online_cmvn.conf --global-cmvn-stats=global_cmvn.stats",
    "fbank": "--feature-type=fbank --fbank-config=fbank.conf",
    "pitch": PITCH,
    "offline_pitch": f"{PITCH} --online=false",
}


@pytest.fixture
def online(sh):
    for name, content in (CONFIGS | make_extractor_files()).items():
        sh.write(name, content)
    sh.write("final.mdl", encode_demo_network(ivector_dim=3))
    for index, key in enumerate("abc"):
        write_wav(sh.directory / f"{key}.wav", (read_clip(index) * 32768).astype(np.int16))
    return sh


def parse_summary(text):
    """Returns the costs and the frame counts."""
    return np.array(text.split()[1::2], float).reshape(2, -1)


@pytest.mark.parametrize("case", CASES)
def test_best_paths_have_kaldis_costs(online, recorded, case):
    if "pitch" in case:
        for name, content in make_extractor_files(feature_dim=10).items():
            online.write(name, content)
    command = f"{PROGRAM} {CASES[case]} {FILES} {SUMMARY}"
    expected, actual = parse_summary(recorded(command)), parse_summary(online(command).out)
    assert actual.shape == (2, 3)
    np.testing.assert_allclose(actual, expected, atol=0.5 if case == "pitch" else 0.05)


def test_other_rates_and_channels_are_converted(online):
    expected = parse_summary(online(f"{PROGRAM} {FILES} {SUMMARY}").out)
    spectrum = np.fft.rfft(samples := read_clip(2))
    upsampled = 3 * np.fft.irfft(spectrum, 3 * len(samples))
    write_wav(online.directory / "c.wav", np.column_stack([upsampled, np.zeros_like(upsampled)]), 48000)
    np.testing.assert_allclose(parse_summary(online(f"{PROGRAM} {FILES} {SUMMARY}").out), expected, rtol=0.03)


def test_missing_and_short_recordings_are_skipped(online):
    online.write("spk2utt", "s a b missing c\n")
    write_wav(online.directory / "a.wav", np.zeros(0, np.int16))
    write_wav(online.directory / "b.wav", np.zeros(399, np.int16))
    result = online(f"{PROGRAM} {FILES} {SUMMARY}")
    assert result.out.split()[::2] == ["c", "c"]
    assert re.findall("kipping utterance (.*)\\.", result.err) == [
        "a: it is shorter than a frame",
        "b: it is shorter than a frame",
        "missing: it is not in 'wav.scp'",
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--feature-type=plp", "--feature-type is plp"),
        ("--mfcc-config=mfcc10.conf", "takes features of 13 dimensions, but mfcc10.conf gives 10"),
        (PITCH, "from features of 13, but the model takes 3 and 10"),
        ("--ivector-extraction-config=", "so it needs --ivector-extraction-config"),
        ("--ivector-extraction-config=online_cmvn.conf", "does not set --ivector-extractor"),
        ("--cmvn-config=online_cmvn.conf", "--cmvn-config needs --global-cmvn-stats"),
        ("--do-endpointing", "needs --endpoint.silence-phones"),
        ("--endpoint.silence-phones=sil", "should be ids joined by colons"),
    ],
)
def test_inconsistent_options_are_errors(online, options, cause):
    assert cause in online.get_error(f"{PROGRAM} {options} {FILES} ark:lat")
    assert not (online.directory / "lat").exists()
