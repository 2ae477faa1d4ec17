"""Pauses and music give no words, and do not change the words around them."""

import numpy as np
import pytest
import soundfile

import kaldilat
from tests.support.recordings import CLIPS, RATE, read_clip, write_wav
from tests.support.shell import DEMO

pytestmark = pytest.mark.filterwarnings("ignore:.*no words:kaldilat.KaldilatWarning")

FIRST_TEXT = "i need six seats in vienna tonight"


@pytest.fixture(scope="module")
def demo():
    return kaldilat.Recognizer(DEMO)


@pytest.fixture
def english(data_dir):
    return kaldilat.Recognizer(data_dir / "english" / "vosk")


def make_noise(seconds, level, smoothing=1):
    """White noise, or low-pass noise if it is averaged over `smoothing` samples."""
    white = np.random.default_rng(0).normal(0, level, round(seconds * RATE))
    return np.convolve(white, np.ones(smoothing) / smoothing**0.5, "same")


def make_melody(seconds, note_seconds, num_harmonics, decay):
    times = np.arange(round(note_seconds * RATE)) / RATE
    semitones = np.random.default_rng(0).choice([0, 2, 4, 5, 7, 9, 11, 12], round(seconds / note_seconds))
    harmonics = np.arange(1, num_harmonics + 1)[:, None]
    notes = [
        (np.sin(2 * np.pi * 220 * 2 ** (semitone / 12) * harmonics * times) / harmonics)
        for semitone in semitones
    ]
    return np.concatenate([0.1 * note.sum(axis=0) * np.exp(-decay * times) for note in notes])


def read_word(data_dir, utterance, word):
    """The first occurrence of `word` in a TIMIT utterance, scaled to an RMS level of 0.05."""
    timit_directory = data_dir / "english" / "timit"
    rows = [line.split() for line in (timit_directory / "words.ctm").read_text().splitlines()]
    start, duration = next(map(float, row[2:4]) for row in rows if (row[0], row[4]) == (utterance, word))
    samples = soundfile.read(timit_directory / "audio" / f"{utterance}.flac")[0]
    samples = samples[round(start * RATE) : round((start + duration) * RATE)]
    return samples * 0.05 / samples.std()


@pytest.mark.parametrize(
    ("seconds", "level", "smoothing"),
    [(0.15, 0, 1), (0.5, 0, 1), (0.5, 3e-4, 1), (8, 3e-4, 1), (8, 0.005, 8), (8, 0.02, 1)],
)
def test_pauses_do_not_raise_the_error_rate(demo, seconds, level, smoothing):
    texts = dict(line.split(maxsplit=1) for line in (DEMO / "text").read_text().splitlines())
    pause = make_noise(seconds, level, smoothing)
    references, hypotheses = {}, {}
    for first in range(0, len(CLIPS), 5):
        indexes = range(first, first + 5)
        references[str(first)] = " ".join(texts[CLIPS[index].stem] for index in indexes)
        samples = np.concatenate([part for index in indexes for part in (read_clip(index), pause)])
        hypotheses[str(first)] = demo.recognize(samples, RATE).text
    # There are 20 errors without pauses.
    assert kaldilat.error_rate(references, hypotheses).errors <= 23


def test_pauses_shift_word_times_by_their_length(demo):
    pause = make_noise(5, 3e-4)
    expected = [word.start + 5 for word in demo.recognize(read_clip(0), RATE).words()]
    result = demo.recognize(np.concatenate([pause, read_clip(0), pause]), RATE)
    assert (result.text, len(result.lattices)) == (FIRST_TEXT, 1)
    assert [word.start for word in result.words()] == pytest.approx(expected, abs=0.04)


def test_noise_does_not_count_in_the_mean_of_a_speaker(sh):
    write_wav(sh.directory / "noise.wav", make_noise(20, 3e-4))
    sh(f"mkdir d; printf 'a noise.wav\\nb {CLIPS[0]}\\n' >d/wav.scp; printf 'a s\\nb s\\n' >d/utt2spk")
    assert sh("kaldilat decode $DEMO d").out.split("\n") == ["a", f"b {FIRST_TEXT}", ""]


@pytest.mark.parametrize("removed", ["word_boundary.int", "word_boundary.int silence.csl"])
def test_graph_without_word_boundaries(sh, removed):
    write_wav(sh.directory / "talk.wav", np.concatenate([make_noise(5, 0.02), read_clip(0)]))
    sh(f"cp $DEMO/{{final.mdl,HCLG.fst,words.txt,mfcc.conf,*boundary.int,*.csl}} .; rm -f {removed}")
    assert sh("kaldilat decode . talk.wav").out == f"talk {FIRST_TEXT}\n"


def test_music_and_noise_give_no_words(english):
    assert english.recognize(make_melody(35, 0.4, 6, 5), RATE).text == ""
    assert english.recognize(make_melody(15, 0.5, 3, 0), RATE).text == ""
    assert english.recognize(make_noise(35, 0.03), RATE).text == ""


@pytest.mark.parametrize(("utterance", "word"), [("falk0-sa1", "dark"), ("ftlg0-sa1", "water")])
def test_isolated_word_over_music_is_recognized(english, data_dir, utterance, word):
    speech, samples = read_word(data_dir, utterance, word), 0.1 * make_melody(4.8, 0.4, 6, 5)
    samples[2 * RATE : 2 * RATE + len(speech)] += speech
    assert english.recognize(samples, RATE).text == word


@pytest.mark.parametrize("utterance", ["falk0-sa1", "ftlg0-sa1"])
def test_quiet_word_after_loud_music_is_recognized(english, data_dir, utterance):
    speech = np.pad(0.1 * read_word(data_dir, utterance, "water"), round(0.7 * RATE))
    speech += make_noise(len(speech) / RATE, 1e-4)
    result = english.recognize(np.concatenate([2 * make_melody(4.8, 0.4, 6, 5), speech]), RATE)
    assert result.text == "water"
    assert result.words()[0].start == pytest.approx(5.5, abs=0.15)


def test_isolated_word_after_a_long_pause_is_recognized(english, data_dir):
    speech = np.pad(read_word(data_dir, "falk0-sa1", "dark"), (12 * RATE, RATE))
    assert english.recognize(speech + make_noise(len(speech) / RATE, 0.002, 8), RATE).text == "dark"


def test_result_does_not_depend_on_earlier_recordings():
    recognizer = kaldilat.Recognizer(DEMO)
    expected = recognizer.recognize(read_clip(0), RATE).words()
    recognizer.recognize(make_noise(15, 0.02), RATE)
    assert recognizer.recognize(read_clip(0), RATE).words() == expected


def test_speech_between_music_is_recognized_with_any_number_of_threads(english, data_dir, tmp_path):
    speech = soundfile.read(data_dir / "english" / "timit" / "audio" / "falk0-sa2.flac")[0]
    music = 0.2 * make_melody(12, 0.4, 6, 5)
    write_wav(tmp_path / "talk.wav", np.concatenate([music, speech, music, speech, music]))
    expected = {"talk": " ".join(["don't ask me to carry an oily rag like that"] * 2)}
    assert english.decode(tmp_path / "talk.wav") == expected
    assert english.decode(tmp_path / "talk.wav", num_threads=2) == expected
