"""Data directories that have feats.scp and no wav.scp."""

import re

import numpy as np
import pytest

import kaldilat
from kaldilat.features.cmvn import compute_cmvn_stats
from tests.support.recordings import CLIPS, RATE, read_clip, read_demo_features, write_matrix_table

DECODE = "kaldilat decode exp/tri/graph data/test"
FEATURES = dict(list(read_demo_features().items())[:3])
MFCCS = {key: matrix[:, :13] + 5 for key, matrix in FEATURES.items()}
KEYS = list(FEATURES)


@pytest.fixture
def stored(sh, monkeypatch):
    """A recipe without conf, whose features are the demo's plus an offset."""
    monkeypatch.chdir(sh.directory)
    sh("mkdir -p exp/tri/graph; cp $DEMO/final.mdl exp/tri")
    sh("cp $DEMO/{HCLG.fst,words.txt,word_boundary.int} exp/tri/graph")
    write_table(sh, "feats", MFCCS)
    return sh


def write_table(sh, name, matrices):
    write_matrix_table(sh.directory / "data/test", name, matrices, prefix="data/test/")


def compute_best_costs(sh, lattices):
    sh(f"lattice-1best --acoustic-scale=0.083333 '{lattices}' ark:best")
    sh("nbest-to-linear ark:best '' '' '' ark,t:costs")
    return [float(line.split()[1]) for line in sh.read("costs").splitlines()]


def decode_costs(sh, command=DECODE):
    sh(f"{command} --overwrite --out {sh.directory}/decode")
    return compute_best_costs(sh, "ark:gunzip -c decode/lat.1.gz|")


def test_same_costs_as_the_decoder_of_final_features(stored):
    options = "--acoustic-scale=0.083333 --beam=13"
    stored(f"gmm-latgen-faster {options} exp/tri/final.mdl $DEMO/HCLG.fst ark:$DEMO/feats.ark ark:lats")
    assert decode_costs(stored) == pytest.approx(compute_best_costs(stored, "ark:lats")[:3], rel=2e-3)


@pytest.mark.parametrize(
    "command",
    [
        "cd exp; kaldilat decode tri/graph ../data/test",
        "cd data/test; kaldilat decode ../../exp/tri .",
        "mkdir conf; : >conf/plp.conf; " + DECODE,
        "mkdir conf; cp $DEMO/mfcc.conf conf; : >conf/mfcc_other.conf; " + DECODE,
        "echo a missing.wav >data/test/wav.scp; " + DECODE + "/feats.scp",
        "sed -i 's/$/[:,0:12]/' data/test/feats.scp; " + DECODE,
        "sed -i 's/$/\\r/' data/test/feats.scp; " + DECODE + " --num-threads 3",
    ],
)
def test_equivalent_inputs(stored, command):
    expected = decode_costs(stored)
    assert decode_costs(stored, command) == expected


def test_normalization_is_by_speaker_and_uses_cmvn_scp(stored):
    matrices = {key: matrix + 5 * index for index, (key, matrix) in enumerate(MFCCS.items())}
    write_table(stored, "feats", matrices)
    by_utterance = decode_costs(stored)
    stored.write("data/test/utt2spk", "".join(f"{key} speaker\n" for key in KEYS))
    by_speaker = decode_costs(stored)
    assert by_speaker[0] != pytest.approx(by_utterance[0], rel=1e-3)
    write_table(stored, "cmvn", {"speaker": compute_cmvn_stats(np.concatenate(list(matrices.values())))})
    assert decode_costs(stored) == pytest.approx(by_speaker, rel=1e-5)
    write_table(stored, "cmvn", {"speaker": compute_cmvn_stats(matrices[KEYS[0]])})
    assert decode_costs(stored)[0] == pytest.approx(by_utterance[0], rel=1e-5)


def test_segments_give_the_times_in_the_recording(stored):
    lines = [f"{key} talk {100 * index} {100 * index + 9}\n" for index, key in enumerate([*KEYS, "dropped"])]
    stored.write("data/test/segments", "".join(lines))
    stored(f"{DECODE} --out decode; kaldilat transcribe decode words.ctm")
    rows = [line.split() for line in stored.read("words.ctm").splitlines()]
    assert {(row[0], float(row[2]) // 10) for row in rows} == {("talk", 0), ("talk", 10), ("talk", 20)}


def test_an_unusable_matrix_fails_only_its_utterance(stored):
    write_table(stored, "feats", MFCCS | {"empty": np.zeros((0, 0)), "nan": np.full((9, 13), np.nan)})
    stored("echo missing data/test/missing.ark:5 >>data/test/feats.scp")
    finished = stored(DECODE)
    assert [line.split()[0] for line in finished.out.splitlines()] == KEYS
    causes = ["shorter than a frame", "frame 0, column 0 is nan", "missing.ark"]
    assert all(cause in line for cause, line in zip(causes, finished.get_messages("WARNING"), strict=True))


def test_a_directory_with_audio_files_is_decoded_from_them(stored):
    stored(f"cp {CLIPS[-1]} data/test")
    assert stored("kaldilat decode $DEMO data/test").out == stored(f"kaldilat decode $DEMO {CLIPS[-1]}").out


@pytest.mark.parametrize("name", ["data/test", "data/test/feats.scp", "scp:data/test/feats.scp"])
def test_scoring_finds_the_references_beside_the_features(stored, name):
    stored(f"head -3 $DEMO/text >data/test/text; kaldilat decode exp/tri {name} --out decode")
    assert "%WER" in stored("kaldilat score decode").out


def test_a_dimension_mismatch_is_an_error(stored):
    write_table(stored, "feats", FEATURES)
    assert stored.get_error(DECODE) == (
        f"'data/test/feats.scp', utterance {KEYS[0]}: the features have 39 dimensions, "
        "but the model takes 13 before deltas"
    )


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"{DECODE} --channel B", "--channel applies to audio"),
        (f"echo 0.03 >data/test/frame_shift; {DECODE}", "a frame shift of 0.03 s"),
        (f"echo other talk 0 1 >data/test/segments; {DECODE}", f"no segment for utterance {KEYS[0]}"),
        (f"echo other speaker >data/test/utt2spk; {DECODE}", f"no speaker for utterance {KEYS[0]}"),
        (f"{DECODE} {CLIPS[-1]}", "found no mfcc.conf"),
    ],
)
def test_invalid_input_is_refused(stored, command, cause):
    assert cause in stored.get_error(command)


def test_a_recognizer_needs_the_config_only_for_audio(stored):
    recognizer = kaldilat.Recognizer("exp/tri")
    assert recognizer.decode("data/test") == dict(
        line.split(maxsplit=1) for line in stored(DECODE).out.splitlines()
    )
    with pytest.raises(kaldilat.KaldilatError, match=r"found no mfcc\.conf"):
        recognizer.recognize(read_clip(0), RATE)
    with pytest.raises(kaldilat.KaldilatError, match=r"found no mfcc\.conf"):
        _ = recognizer.sample_rate


def test_compressed_features_give_the_wer_of_the_recipe(sh, data_dir):
    recipe = data_dir / "an4-recipe"
    sh(f"kaldilat decode {recipe}/exp/tri/graph {recipe}/data/test --out decode")
    assert float(re.search(r"%WER (\d\S+)", sh("kaldilat score decode").out)[1]) < 6


def test_a_network_with_ivectors_needs_no_config(sh, data_dir):
    breton = data_dir / "breton"
    sh(f"mkdir model data; ln -s {breton}/vosk/* model; rm model/mfcc.conf; ln -s {breton}/data/test data")
    sh(f"head -5 {breton}/data/test/feats.scp >data/feats.scp")
    actual = sh("kaldilat decode model data").out.split()
    expected = sh(f"kaldilat decode {breton}/vosk $(ls {breton}/audio/* | head -5)").out.split()
    assert len(set(actual) & set(expected)) > 0.8 * len(set(expected))
