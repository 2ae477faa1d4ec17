"""Published models against TIMIT's own word boundaries."""

import numpy as np
import pytest
import soundfile

import kaldilat


@pytest.mark.parametrize(
    ("model", "dictionary", "max_error"),
    [
        ("mfa-english.zip", "mfa-english.dict", 0.023),
        ("vosk", None, 0.032),
    ],
)
def test_word_boundaries(data_dir, tmp_path, model, dictionary, max_error):
    english = data_dir / "english"
    expected = {}
    for line in (english / "timit/words.ctm").read_text().splitlines():
        key, _, start, duration, _ = line.split()
        expected.setdefault(key, []).append((float(start), float(start) + float(duration)))
    (data := tmp_path / "data").mkdir()
    (data / "wav.scp").write_text("".join(f"{key} {english}/timit/audio/{key}.flac\n" for key in expected))
    for name in ("text", "utt2spk"):
        (data / name).symlink_to(english / "timit" / name)
    aligner = kaldilat.ForcedAligner(english / model, dictionary=dictionary and english / dictionary)
    aligner.align_corpus(data, tmp_path / "out")
    errors = [
        np.subtract([word[1:3] for word in words if word.word != "<untranscribed>"], expected[key])
        for key, words in kaldilat.DecodeDir(tmp_path / "out").timed_words().items()
    ]
    assert len(errors) == len(expected)
    assert np.abs(np.concatenate(errors)).mean() < max_error


def test_an_mfa_model_needs_its_dictionary(sh, data_dir):
    assert "--dictionary" in sh.get_error(
        f"kaldilat align {data_dir}/english/mfa-tiny.zip $DEMO/audio --out out"
    )


@pytest.fixture(scope="module")
def timit(data_dir):
    """The transcript and the samples of each of the first clips."""
    directory = data_dir / "english/timit"
    lines = [line.split(" ", 1) for line in (directory / "text").read_text().splitlines()[:20]]
    return [
        (text, soundfile.read(directory / f"audio/{key}.flac", dtype="float32")[0]) for key, text in lines
    ]


@pytest.fixture(scope="module")
def aligner(data_dir):
    english = data_dir / "english"
    return kaldilat.ForcedAligner(english / "mfa-english.zip", dictionary=english / "mfa-english.dict")


def count_unspoken(alignment):
    return sum(word.word.startswith("<unspoken:") for word in alignment.words)


def test_omitted_speech_does_not_match_unspoken_text(aligner, timit):
    false_words = (
        "of course i dismissed him for the day and paid him well but they had a point to keep " * 2
    ).split()
    text = " ".join([*(text for text, _ in timit[:5]), *false_words])
    alignment = aligner.align(np.concatenate([samples for _, samples in timit]), text, 16000)
    assert count_unspoken(alignment) == len(false_words)


def test_noise_leaves_right_words_spoken(aligner, timit):
    generator = np.random.default_rng(0)
    noisy = [(text, x + generator.normal(0, x.std() / 5, len(x)).astype(np.float32)) for text, x in timit]
    assert sum(count_unspoken(aligner.align(samples, text, 16000)) for text, samples in noisy) == 0


def test_a_directory_that_mixes_bandwidths(aligner, timit, tmp_path):
    (corpus := tmp_path / "corpus").mkdir()
    for index, (text, samples) in enumerate(timit[:10]):
        narrowband = np.fft.irfft(np.fft.rfft(samples)[: len(samples) // 4]) / 2
        soundfile.write(corpus / f"{index}.wav", *((samples, 16000) if index else (narrowband, 8000)))
        (corpus / f"{index}.txt").write_text(text)
    expected = aligner.align(corpus / "0.wav", timit[0][0]).score
    assert aligner.align_corpus(corpus, tmp_path / "out")["0"] == pytest.approx(expected, abs=0.01)
