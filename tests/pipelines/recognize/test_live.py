"""`kaldilat decode --live`, and the reader of its input."""

import contextlib
import io
import os
import signal
import struct
import subprocess

import numpy as np
import pytest
import soundfile
import soxr

from kaldilat.audio.live import LiveAudio
from tests.support.recordings import CLIPS, RATE, join_with_pauses
from tests.support.shell import DEMO

LIVE = "kaldilat decode $DEMO - --live"
TEXTS = ["i need six seats in vienna tonight", "where does the ferry from houston stop on sunday night"]
SAMPLES = join_with_pauses([0, 1])


def encode_wav(samples, rate=RATE, subtype="PCM_16", format="WAV"):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=format)
    return file.getvalue()


def replace_sizes(wav, size):
    field = struct.pack("<I", size)
    return wav[:4] + field + wav[8:40] + field + wav[44:]


def list_texts(output):
    return [line.partition(" ")[2] for line in output.splitlines()]


@contextlib.contextmanager
def start_command(sh, *arguments):
    command = ["bash", "-c", 'exec kaldilat decode "$@"', "-", DEMO, "--live", *arguments]
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    # A shell's background job ignores SIGINT, nohup ignores SIGHUP, and children inherit that.
    previous = {
        number: signal.signal(number, signal.default_int_handler) for number in (signal.SIGINT, signal.SIGHUP)
    }
    try:
        process = subprocess.Popen(command, cwd=sh.directory, env=sh.env, bufsize=0, **pipes)
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    with process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("size", [0, 1000, 0x7FFF_FFFF, 0xFFFF_FFFF])
def test_the_length_in_a_piped_header_is_ignored(sh, size):
    assert list_texts(sh(LIVE, stdin=replace_sizes(encode_wav(SAMPLES), size)).out) == TEXTS


def test_raw_pcm_gives_the_output_of_its_wav(sh):
    samples = soxr.resample(SAMPLES, RATE, 44100)
    actual = sh(f"{LIVE} --sample-rate=44100", stdin=samples.tobytes() + b"\1").out
    assert actual == sh(LIVE, stdin=encode_wav(samples, 44100)).out
    assert len(actual.splitlines()) == 2


def test_a_big_endian_wav_is_decoded(sh):
    soundfile.write(file := io.BytesIO(), SAMPLES, RATE, format="WAV", endian="BIG")
    assert list_texts(sh(LIVE, stdin=file.getvalue()).out) == TEXTS


def test_a_flac_file_is_keyed_by_its_name(sh):
    assert sh(f"kaldilat decode $DEMO {CLIPS[0]} --live").out.startswith("awb0-test0000-0000000-")


def test_a_channel_is_selected(sh):
    wav = encode_wav(np.stack([SAMPLES[::-1], SAMPLES], axis=1))
    assert list_texts(sh(f"{LIVE} --channel=B", stdin=wav).out) == TEXTS


@pytest.mark.parametrize("format", ["ctm", "srt", "vtt", "textgrid"])
def test_a_format_equals_that_of_transcribe(sh, format):
    actual = sh(f"{LIVE} --out=out --format={format}", stdin=encode_wav(SAMPLES)).out
    assert actual == sh(f"kaldilat transcribe --format={format} out").out
    assert "houston" in actual


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("name", ["-", "cat |"])
def test_an_interrupt_finishes_the_utterance_and_the_directory(sh, name, signal_number):
    with start_command(sh, name, "--out=out", "--sample-rate=16000") as process:
        process.stdin.write(SAMPLES[: -RATE * 7 // 5].tobytes())
        # The input is still open, so this line was flushed.
        assert list_texts(process.stdout.readline().decode()) == TEXTS[:1]
        process.send_signal(signal_number)
        (text,) = list_texts(process.stdout.read().decode())
        assert process.wait() == 0
    assert text.startswith("where does")
    assert sh("kaldilat transcribe out").out == f"stdin {TEXTS[0]} {text}\n"


def test_a_closed_output_pipe_ends_the_input_and_completes_the_directory(sh):
    with start_command(sh, "-", "--out=out", "--sample-rate=16000") as process:
        process.stdout.close()
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(SAMPLES.tobytes())
        assert process.wait() == -signal.SIGPIPE
    assert sh("kaldilat transcribe out").out.startswith(f"stdin {TEXTS[0]}")


def test_an_unwritable_output_is_an_error_after_the_directory_is_complete(sh):
    sh.write("a.wav", encode_wav(SAMPLES))
    assert "cannot write standard output" in sh.get_error(f"{LIVE} --out=out <a.wav >&-")
    assert sh("kaldilat transcribe out").out.startswith(f"stdin {TEXTS[0]}")


def test_silence_gives_an_empty_transcript(sh):
    result = sh(f"{LIVE} --out=out --sample-rate=16000", stdin=bytes(2 * RATE))
    assert (result.out, result.get_messages("WARNING")) == (
        "",
        ["Utterance stdin: no words were recognized."],
    )
    assert sh("kaldilat transcribe out").out == "stdin\n"


def test_silence_gives_a_textgrid_of_its_duration(sh):
    sh.write("a.wav", encode_wav(np.zeros(2 * RATE)))
    actual = sh(f"{LIVE} --format=textgrid <a.wav").out
    assert actual == sh("kaldilat decode $DEMO a.wav --format=textgrid").out
    assert "xmax = 2.0" in actual


def test_a_failed_command_is_an_error_after_its_audio_is_saved(sh):
    sh.write("a.wav", encode_wav(SAMPLES))
    result = sh("kaldilat decode $DEMO 'cat a.wav; false |' --live --out=out", status=255)
    assert list_texts(result.out) == TEXTS
    assert "failed with status 1" in result.get_messages("ERROR")[0]
    assert sh("kaldilat transcribe out").out == f"stdin {' '.join(TEXTS)}\n"


def test_a_failed_command_overwrites_a_directory_only_if_it_gave_words(sh):
    sh.write("a.wav", encode_wav(SAMPLES))
    sh(f"kaldilat decode $DEMO {CLIPS[0]} --out=out")
    command = "kaldilat decode $DEMO '{} false |' --live --out=out --overwrite"
    sh(command.format(""), status=255)
    assert sh("kaldilat transcribe out").out.startswith("awb0-test0000 ")
    sh(command.format("cat a.wav;"), status=255)
    assert sh("kaldilat transcribe out").out == f"stdin {' '.join(TEXTS)}\n"


@pytest.mark.parametrize(
    ("options", "content", "expected"),
    [
        ("", b"", "standard input: it is empty"),
        ("", bytes(5000), "for raw 16-bit PCM, give --sample-rate"),
        ("", encode_wav(SAMPLES)[:30], "its WAV header is corrupt or incomplete"),
        ("--sample-rate=8000", encode_wav(SAMPLES[:9]), "it has a WAV header, so omit --sample-rate"),
        ("--channel=1", encode_wav(SAMPLES[:9]), "it has no channel 1"),
        ("--channel=each", b"", "--channel=each cannot be given"),
        ("--job=1/2", b"", "--job cannot be given"),
        ("other.wav", b"", "--live takes one input, not 2"),
        ("--live=false --sample-rate=8000", b"", "--sample-rate needs --live"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_input_is_an_error_and_writes_no_lattices(sh, options, content, expected):
    assert expected in sh.get_error(f"{LIVE} --out=out {options}", stdin=content)
    assert not list(sh.directory.glob("out/lat*"))


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "PCM_U8", "FLOAT", "ULAW"])
def test_wav_samples_are_given_as_soon_as_they_arrive(subtype):
    wav = encode_wav(SAMPLES[8000:8100] / 32768, subtype=subtype)
    reader, writer = os.pipe()
    os.write(writer, wav)
    with open(reader), open(writer, "wb"), LiveAudio(f"/dev/fd/{reader}", None) as audio:
        rate, samples = next(audio.read_blocks(None))
    assert rate == RATE
    assert samples == pytest.approx(soundfile.read(io.BytesIO(wav))[0], abs=1e-6)
