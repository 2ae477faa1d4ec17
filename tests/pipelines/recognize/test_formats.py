"""`decode --format` and a `Recognition` give what `transcribe` and `search` give for the same lattices."""

import itertools
import math

import numpy as np
import pytest

import kaldilat
from tests.support.ctc import LETTERS, make_spaced_emissions
from tests.support.recordings import CLIPS, RATE, read_clip, write_wav
from tests.support.shell import DEMO, ROOT, Shell


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    """A shell with talk.wav, which has several segments, and its decode directory."""
    sh = Shell(tmp_path_factory.mktemp("formats"), [ROOT / "bin"])
    write_wav(sh.directory / "talk.wav", np.concatenate([read_clip(index) for index in range(11)]))
    sh("kaldilat decode $DEMO talk.wav --out talk")
    return sh


@pytest.fixture(scope="module")
def recognition(talk):
    return kaldilat.Recognizer(DEMO).recognize(talk.directory / "talk.wav")


@pytest.mark.parametrize("format", ["ctm", "json", "srt", "vtt", "textgrid"])
def test_a_long_recording_in_each_format(talk, format):
    expected = talk(f"kaldilat transcribe --format={format} talk").out
    assert talk(f"kaldilat decode $DEMO talk.wav --format={format}").out == expected
    assert "vienna" in expected


@pytest.mark.parametrize("format", ["ctm", "json"])
def test_several_recordings_of_which_some_are_silent_or_unreadable(sh, format):
    write_wav(sh.directory / "silent.wav", np.zeros(RATE))
    sh.write("bad.wav", "no audio")
    inputs = f"{CLIPS[1]} bad.wav silent.wav {CLIPS[0]}"
    actual = sh(f"kaldilat decode $DEMO {inputs} --format={format} --out out").out
    assert actual.replace(', "phones": []', "") == sh(f"kaldilat transcribe --format={format} out").out


def test_the_channels_of_a_recording_share_its_subtitles(sh):
    write_wav(sh.directory / "call.wav", np.stack([read_clip(0)[: 2 * RATE], read_clip(1)[: 2 * RATE]], 1))
    actual = sh("kaldilat decode $DEMO call.wav --channel=each --format=srt --out out").out
    assert actual == sh("kaldilat transcribe --format=srt out").out
    assert "[B] where does" in actual


def test_subtitles_of_several_recordings_are_refused_before_decoding(sh):
    error = sh.get_error("kaldilat decode $DEMO $DEMO/audio --format=srt --out out")
    assert error.startswith("a .srt file covers one recording, but here are awb0-test0000 and awb1-test0004")
    assert not list(sh.directory.glob("out/lat*"))


def test_a_model_without_word_times_is_refused_before_decoding(sh):
    sh("mkdir m; cp $DEMO/{final.mdl,HCLG.fst,words.txt,mfcc.conf} m")
    assert "word times need word_boundary.int" in sh.get_error("kaldilat decode m - --live --format=ctm")


def test_a_recognition_gives_json_and_subtitles(talk, recognition):
    assert recognition.to_json() == talk("kaldilat transcribe --format=json talk").out
    for format in "srt", "vtt":
        assert recognition.to_subtitles(format) == talk(f"kaldilat transcribe --format={format} talk").out


def test_a_recognition_gives_the_hits_of_its_directory(talk, recognition):
    terms = ["six seats", "The", "to boston"]
    expected = kaldilat.DecodeDir(talk.directory / "talk").search(terms, min_posterior=0.01)
    assert recognition.search(terms, min_posterior=0.01) == expected
    assert len(expected) > 5


def test_a_ctc_recognition_gives_subtitles_and_hits():
    recognition = kaldilat.Recognizer(LETTERS, frame_shift=0.02).recognize(
        make_spaced_emissions(LETTERS, "a | c a t")
    )
    assert recognition.to_subtitles().splitlines()[2] == "a cat"
    assert [hit.term for hit in recognition.search("cat")] == ["cat"]
    assert "phones" not in recognition.to_json()


def test_alternatives_are_the_best_combinations_of_the_segments(recognition):
    assert len(recognition.lattices) > 2
    paths = [
        [item.posterior for item in utterance.list_alternatives(3)] for utterance in recognition._utterances
    ]
    expected = sorted(map(math.prod, itertools.product(*paths)), reverse=True)[:3]
    alternatives = recognition.alternatives(3)
    assert [alternative.posterior for alternative in alternatives] == pytest.approx(expected, rel=1e-3)
    assert alternatives[0].text == " ".join(lattice.best_path().text for lattice in recognition.lattices)
