"""The output of `kaldilat decode` and of `Recognizer`."""

import io
import json
import re

import numpy as np
import pytest
import soxr

import kaldilat
from tests.support.recordings import CLIPS, RATE, read_clip, write_wav
from tests.support.shell import DEMO, ROOT, Shell

DECODE = "kaldilat decode $DEMO"
KALDI_WER = 9.84


def compute_wer(sh, reference, hypotheses):
    return float(sh(f"compute-wer ark:{reference} ark:-", stdin=hypotheses).out.split()[1])


@pytest.fixture(scope="module")
def decoded(tmp_path_factory):
    """A shell in which the demo's clips were decoded, and also the same joined into one file."""
    sh = Shell(tmp_path_factory.mktemp("decode"), [ROOT / "bin"])
    write_wav(sh.directory / "talk.wav", np.concatenate([read_clip(index) for index in range(len(CLIPS))]))
    sh.write(
        "talk.ref", " ".join(["talk", *re.sub(r"(?m)^\S+", "", (DEMO / "text").read_text()).split()]) + "\n"
    )
    sh(f"{DECODE} $DEMO/audio --out clips >clips.txt; {DECODE} talk.wav --out talk >talk.txt")
    return sh


@pytest.fixture(scope="module")
def recognizer():
    return kaldilat.Recognizer(DEMO)


def test_the_demo_reaches_kaldis_error_rate(decoded):
    assert compute_wer(decoded, "$DEMO/text", decoded.read("clips.txt")) < KALDI_WER + 1


def test_the_directory_needs_no_option_wherever_it_is(sh, decoded):
    sh(f"cp -r {decoded.directory}/clips moved")
    assert sh("kaldilat transcribe moved").out == decoded.read("clips.txt")
    assert "awb0-test0000" in sh("kaldilat search moved 'six seats'").out
    assert "vienna" in sh("kaldilat draw --format=dot --utterance=awb0-test0000 moved -").out
    assert "%WER" in sh("kaldilat score $DEMO/text moved").out


def test_a_long_recording_is_segmented_and_scores_like_its_clips(decoded):
    assert 15 < len(decoded.read("talk/segments").splitlines()) <= len(CLIPS)
    assert decoded("kaldilat transcribe talk").out == decoded.read("talk.txt")
    clips = compute_wer(decoded, "$DEMO/text", decoded.read("clips.txt"))
    assert compute_wer(decoded, "talk.ref", decoded.read("talk.txt")) < clips + 2


def test_word_times_are_relative_to_the_start_of_the_file(decoded):
    def read_words(directory):
        return [
            json.loads(line)["words"]
            for line in decoded(f"kaldilat transcribe --format=json {directory}").out.splitlines()
        ]

    offsets = np.cumsum([0] + [len(read_clip(index)) / RATE for index in range(len(CLIPS) - 1)])
    expected = [
        (word["word"], offset + word["start"])
        for offset, clip in zip(offsets, read_words("clips"), strict=True)
        for word in clip
    ]
    (joined,) = read_words("talk")
    is_matched = [
        any(word["word"] == text and abs(word["start"] - start) < 0.04 for word in joined)
        for text, start in expected
    ]
    assert np.mean(is_matched) > 0.9


def test_threads_and_reruns_change_no_byte(sh, decoded):
    assert sh(f"{DECODE} {decoded.directory}/talk.wav --num-threads 3 --out again").out == decoded.read(
        "talk.txt"
    )
    assert sh("gunzip -c again/lat.1.gz").stdout == decoded("gunzip -c talk/lat.1.gz").stdout


def test_jobs_write_to_one_directory(sh, decoded):
    sh(f"for job in 3 1; do {DECODE} $DEMO/audio --job $job/3 --out decode >$job.txt & done; wait")
    assert "unfinished" in sh.get_error("kaldilat transcribe decode")
    sh(f"{DECODE} $DEMO/audio --job 2/3 --out decode >2.txt")
    assert (
        sh("cat 1.txt 2.txt 3.txt").out == sh("kaldilat transcribe decode").out == decoded.read("clips.txt")
    )
    assert all(5 < len(sh.read(f"{job}.txt").splitlines()) < 9 for job in (1, 2, 3))


def test_a_job_may_have_an_empty_shard(sh, decoded):
    output = sh(f"for job in 1 2; do {DECODE} {CLIPS[0]} --job $job/2 --out decode || exit; done").out
    assert sh("kaldilat transcribe decode").out == output == decoded.read("clips.txt").splitlines(True)[0]


@pytest.mark.parametrize("job", ["0/3", "4/3", "3", "JOB/8", "1/2/3"])
def test_a_bad_job_is_refused(sh, job):
    assert "--job should be like 3/8" in sh.get_error(f"{DECODE} {CLIPS[0]} --job {job}")


def test_a_directory_is_not_overwritten_by_default(sh):
    first = sh(f"{DECODE} {CLIPS[0]} --out decode").out
    assert "--overwrite" in sh.get_error(f"{DECODE} {CLIPS[1]} --out decode")
    assert "no audio" in sh.get_error(f"mkdir empty; {DECODE} empty --out decode --overwrite")
    assert sh("kaldilat transcribe decode").out == first
    second = sh(f"{DECODE} {CLIPS[1]} --out decode --overwrite").out
    assert sh("kaldilat transcribe decode").out == second != first


def test_an_interrupted_run_does_not_look_complete(sh):
    sh.write("wav.scp", f"a {CLIPS[0]}\nb {CLIPS[1]}\nc kill -KILL $PPID |\n")
    sh(f"{DECODE} wav.scp --out decode; test $? = 137")
    assert "unfinished" in sh.get_error("kaldilat transcribe decode")


def test_the_library_gives_the_commands_words_and_times(decoded, recognizer):
    result = recognizer.recognize(decoded.directory / "talk.wav", num_threads=2)
    assert f"talk {result.text}\n" == decoded.read("talk.txt")
    expected = json.loads(decoded("kaldilat transcribe --format=json talk").out)["words"]
    assert [word.word for word in result.words()] == [word["word"] for word in expected]
    assert [word.start for word in result.words()] == pytest.approx(
        [word["start"] for word in expected], abs=0.011
    )
    assert len(result.lattices) == len(result.starts) == len(decoded.read("talk/segments").splitlines())
    assert result.text.startswith(result.lattices[0].best_path().text)


def test_the_library_writes_the_same_directory(sh, decoded):
    """Commands give BLAS one thread, and the library's products round as theirs do if it does the same."""
    texts = f"kaldilat.Recognizer({str(DEMO)!r}).decode({str(DEMO / 'audio')!r}, 'decode')"
    sh.write("script.py", f"import kaldilat\nfor key, text in {texts}.items(): print(key, text)")
    assert sh('OPENBLAS_NUM_THREADS=1 "$KALDILAT_PYTHON" script.py').out == decoded.read("clips.txt")
    assert sh("gunzip -c decode/lat.1.gz").stdout == decoded("gunzip -c clips/lat.1.gz").stdout


def test_arrays_of_every_supported_dtype_and_shape(recognizer):
    clean = read_clip(0)
    expected = recognizer.recognize(CLIPS[0]).text
    stereo = np.stack([clean, clean], axis=1)
    arrays = [clean, clean.tolist(), stereo, stereo.T, clean[None], (clean * 32768).astype(np.int16)]
    arrays += [(clean * 2**31).astype(np.int32), (clean * 128 + 128.5).astype(np.uint8)]
    assert [recognizer.recognize(array, RATE).text for array in arrays] == [expected] * len(arrays)
    assert recognizer.recognize(soxr.resample(clean, RATE, 48000), 48000).text == expected


def test_bytes_and_file_objects(recognizer):
    content, expected = CLIPS[0].read_bytes(), recognizer.recognize(CLIPS[0]).text
    with open(CLIPS[0], "rb") as file:
        sources = [content, bytearray(content), io.BytesIO(content), file]
        assert [recognizer.recognize(source).text for source in sources] == [expected] * 4
        assert not file.closed


def test_the_library_selects_channels(recognizer, tmp_path):
    stereo = np.stack([np.pad(read_clip(0), (0, 3 * RATE))[: len(read_clip(1))], read_clip(1)], axis=1)
    write_wav(path := tmp_path / "call.wav", stereo)
    first, second = (recognizer.recognize(clip).text for clip in CLIPS[:2])
    assert recognizer.recognize(stereo, RATE, channel=0).text == first
    assert recognizer.recognize(path.read_bytes(), channel="b").text == second
    assert recognizer.decode(path, channel="each") == {"call-A": first, "call-B": second}
    with pytest.raises(ValueError, match="several results"):
        recognizer.recognize(path, channel="each")
    with pytest.raises(ValueError, match="`channel` is 'left'"):
        recognizer.decode(path, channel="left")


@pytest.mark.parametrize("samples", [np.zeros(RATE), np.zeros(0), np.zeros((0, 2))])
def test_silence_is_a_warning_and_no_words(recognizer, samples):
    with pytest.warns(kaldilat.KaldilatWarning, match="it is silent"):
        result = recognizer.recognize(samples, RATE)
    assert (result.text, result.words(), result.lattices) == ("", [], [])


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ([np.zeros(100)], TypeError, "needs its sample_rate"),
        ([CLIPS[0], RATE], TypeError, "a file states its own"),
        ([[1, 2, 3], RATE], TypeError, "not int64"),
        ([b"RIFF", RATE], TypeError, "numpy.frombuffer reads raw samples"),
        ([b"RIFF"], kaldilat.FormatError, "in no known audio format"),
        ([io.StringIO("RIFF")], TypeError, "binary mode"),
        ([np.zeros((100, 100)), RATE], ValueError, "not the shape"),
        ([np.full(100, 3000.0), RATE], kaldilat.FormatError, "divide 16-bit values by 32768"),
        ([np.zeros(100), 16], kaldilat.FormatError, "the sample rate is 16 Hz"),
        ([read_clip(0)[:100], RATE], kaldilat.LatticeError, "shorter than a frame"),
        ([DEMO / "audio"], ValueError, "holds 20 recordings"),
        (["missing.wav"], kaldilat.KaldilatError, "No such file"),
    ],
)
def test_invalid_library_arguments(recognizer, arguments, error, cause):
    with pytest.raises(error, match=cause):
        recognizer.recognize(*arguments)


def test_the_lattices_of_a_recognition_have_true_word_times():
    recognition = kaldilat.Recognizer(DEMO).recognize(DEMO / "audio/awb0-test0000.flac")
    (lattice,) = recognition.lattices
    offset = recognition.starts[0]
    starts = [offset + span.start * lattice.frame_shift for span in lattice.best_path().word_times(None)]
    assert starts == pytest.approx([word.start for word in recognition.words()], abs=0.02)
