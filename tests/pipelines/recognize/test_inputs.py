"""`kaldilat decode` on audio formats, data directories and corrupt input."""

import shutil
import struct

import numpy as np
import pytest
import soxr

from tests.support.recordings import CLIPS, RATE, encode_media, read_clip, write_wav

DECODE = "kaldilat decode $DEMO"
FIRST_TEXT = "i need six seats in vienna tonight"


def parse_transcripts(finished):
    return {key: text for key, _, text in (line.partition(" ") for line in finished.out.splitlines())}


def test_every_encoding_gives_the_words_of_the_clean_file(sh):
    clean, directory = read_clip(0), sh.directory / "audio"
    (directory / "inner").mkdir(parents=True)
    at_44100 = soxr.resample(clean, RATE, 44100)
    for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW"):
        write_wav(directory / f"{subtype}.wav", clean, subtype=subtype)
    for name in ("a.flac", "b.ogg", "c.mp3", "d.aiff", "inner/my talk é.WAV"):
        write_wav(directory / name, np.stack([at_44100, at_44100], axis=1), 44100)
    write_wav(directory / "opus.opus", clean, format="OGG", subtype="OPUS")
    write_wav(directory / "misnamed.wav", clean, format="MP3")
    write_wav(directory / "dead-channel.wav", np.stack([0 * clean, clean], axis=1))
    write_wav(directory / "opposite-channels.wav", np.stack([clean, -clean], axis=1))
    wav = (directory / "PCM_16.wav").read_bytes()
    for length in (0, 0x7FFFF000, 0xFFFFFFFF):
        sh.write(f"audio/streamed-{length}.wav", wav[:40] + struct.pack("<I", length) + wav[44:])
    sh("mv audio/inner elsewhere; ln -s ../elsewhere audio/inner; ln -s . audio/loop")
    sh.write("audio/._a.flac", "what macOS leaves")
    sh.write("audio/notes.txt", "no audio")
    finished = sh(f"{DECODE} audio")
    assert list(parse_transcripts(finished).values()) == [FIRST_TEXT] * 19
    assert "my_talk_é" in parse_transcripts(finished)
    assert finished.get_messages("WARNING") == []


def test_a_directory_is_searched_by_content_and_skips_no_recording(sh):
    (directory := sh.directory / "audio").mkdir()
    for name, codec, container in [
        *[("a.m4a", "aac", "ipod"), ("b.webm", "libopus", "webm"), ("c.mov", "aac", "mov")],
        *[("d.unusual", "flac", "matroska"), ("no extension", "pcm_s16le", "wav")],
    ]:
        (directory / name).write_bytes(
            encode_media(read_clip(0), container, codec, has_video=name == "c.mov")
        )
    for name in ("e\x01f.flac", "g | h.flac", "i:2.flac"):
        shutil.copy(CLIPS[0], directory / name)
    sh("cp $DEMO/{final.mdl,text,lat.1.gz,feats.ark} audio; echo corrupt >audio/j.mkv")
    finished = sh(f"{DECODE} audio --out decode")
    keys = ["a", "b", "c", "d", "e_f", "g_|_h", "i:2", "no_extension"]
    assert parse_transcripts(finished) == dict.fromkeys(keys, FIRST_TEXT)
    assert [warning.partition(":")[0] for warning in finished.get_messages("WARNING")] == ["Utterance j"]


def test_silence_counts_as_an_empty_transcript(sh):
    clean = read_clip(0)
    write_wav(sh.directory / "talk.wav", np.concatenate([0 * clean, clean, 0 * clean]))
    seconds = len(clean) / RATE
    sh("mkdir data; echo talk talk.wav >data/wav.scp")
    sh.write(
        "data/segments", f"a talk 0 {seconds}\nb talk {seconds} {2 * seconds}\nc talk {2 * seconds} -1\n"
    )
    sh.write("data/text", f"a one two\nb {FIRST_TEXT}\nc three\n")
    output = sh(f"{DECODE} data --out decode").out
    assert output == sh("kaldilat transcribe decode").out == f"a\nb {FIRST_TEXT}\nc\n"
    assert "[ 3 / 10, 0 ins, 3 del, 0 sub ]" in sh("kaldilat score decode").out
    assert not sh("kaldilat transcribe decode talk.srt; kaldilat search decode vienna").get_messages(
        "WARNING"
    )


@pytest.mark.parametrize("seconds", [3, 70])
def test_digital_silence_changes_no_word_or_time(sh, seconds):
    clean, silence = read_clip(0), np.zeros(seconds * RATE)
    write_wav(sh.directory / "talk.wav", np.concatenate([silence, clean, silence, clean, silence]))
    assert parse_transcripts(sh(f"{DECODE} talk.wav --out decode")) == {"talk": f"{FIRST_TEXT} {FIRST_TEXT}"}
    hits = sh("kaldilat search decode vienna").out.splitlines()[1:]
    expected = [seconds + 1.43, 2 * seconds + len(clean) / RATE + 1.43]
    assert sorted(float(hit.split()[1]) for hit in hits) == pytest.approx(expected, abs=0.04)


def test_a_click_in_digital_silence_is_no_utterance(sh):
    write_wav(sh.directory / "talk.wav", np.concatenate([read_clip(0), np.zeros(2 * RATE), [0.5, -0.5]]))
    result = sh(f"{DECODE} talk.wav")
    assert parse_transcripts(result) == {"talk": FIRST_TEXT}
    assert not result.get_messages("WARNING")


def test_empty_jobs_leave_a_directory_without_warnings(sh):
    sh(f"for job in 1 2 3; do {DECODE} {CLIPS[0]} --job $job/3 --out decode || exit; done")
    assert not sh("kaldilat transcribe decode").get_messages("WARNING")


def test_bad_files_are_reported_and_skipped(sh):
    clean = read_clip(0)
    write_wav(sh.directory / "good.wav", clean)
    write_wav(sh.directory / "silent.wav", 0 * clean)
    write_wav(sh.directory / "moment.wav", clean[8000:8100])
    write_wav(sh.directory / "unscaled.wav", clean * 32768, subtype="FLOAT")
    write_wav(sh.directory / "nan.wav", clean * np.nan, subtype="FLOAT")
    sh(f"head -c 40000 good.wav >half.wav; head -c 30000 {CLIPS[0]} >cut.flac")
    sh(": >empty.wav; cat good.wav{,} >twice.wav; echo hello >text.m4a")
    causes = {
        "silent.wav": "it is silent",
        "moment.wav": "shorter than a frame",
        "unscaled.wav": "divide 16-bit values by 32768",
        "nan.wav": "a sample reaches nan",
        "half.wav": "it is decoded only in part: 'half.wav': it is truncated at 1.25 s",
        "cut.flac": "'cut.flac': it is truncated",
        "twice.wav": "another file was appended",
        "empty.wav": "'empty.wav': it is empty",
        "text.m4a": "'text.m4a': it is corrupt, or in no known audio format",
        "missing.wav": "No such file",
    }
    finished = sh(f"{DECODE} {' '.join(causes)} good.wav --out decode")
    partial = {"half": "i need six seats", "cut": "i need six", "twice": FIRST_TEXT}
    assert parse_transcripts(finished) == {"silent": "", **partial, "good": FIRST_TEXT}
    for (name, cause), warning in zip(causes.items(), finished.get_messages("WARNING"), strict=True):
        assert warning.startswith(f"Utterance {name.partition('.')[0]}: ")
        assert cause in warning
    assert sh("kaldilat transcribe decode").out == finished.out
    sh(f"{DECODE} empty.wav missing.wav", status=1)


def test_standard_input_and_pipes(sh):
    finished = sh(f"cat {CLIPS[0]} | {DECODE} - <(cat {CLIPS[0]})")
    assert list(parse_transcripts(finished).values()) == [FIRST_TEXT, FIRST_TEXT]
    assert "stdin" in parse_transcripts(finished)


@pytest.fixture
def data(sh):
    """A data directory: a command with two utterances, and a stereo file with one in each channel."""
    first, second = read_clip(0), read_clip(1)
    write_wav(sh.directory / "one.wav", np.concatenate([first, second]))
    write_wav(
        sh.directory / "two.wav", np.stack([np.pad(first, (0, len(second) - len(first))), second], axis=1)
    )
    (sh.directory / "data").mkdir()
    middle = len(first) / RATE
    sh.write("data/wav.scp", "one echo >>runs; cat one.wav |\ntwo two.wav\n")
    sh.write("data/segments", f"a one 0 {middle}\nb one {middle} -1\nc two 0 {middle} 0\nd two 0 -1 1\n")
    sh.write("data/utt2spk", "a a\nb b\nc c\nd d\n")
    return middle


def test_a_data_directory_with_commands_segments_and_channels(sh, data):
    first, second = parse_transcripts(sh(f"{DECODE} {CLIPS[0]} {CLIPS[1]}")).values()
    finished = sh(f"{DECODE} data --out decode")
    assert parse_transcripts(finished) == {"a": first, "b": second, "c": first, "d": second}
    assert sh.read("runs") == "\n"
    assert sh("kaldilat transcribe decode").out == finished.out
    lines = [line.split() for line in sh("kaldilat transcribe --format=ctm --only=b decode").out.splitlines()]
    assert {fields[0] for fields in lines} == {"one"}
    assert data < float(lines[0][2]) < data + 0.5


def test_channels_are_selected_by_letter_or_number_or_decoded_separately(sh, data):
    first, second = parse_transcripts(sh(f"{DECODE} {CLIPS[0]} {CLIPS[1]}")).values()
    assert parse_transcripts(sh(f"{DECODE} two.wav --channel A")) == {"two": first}
    assert parse_transcripts(sh(f"{DECODE} two.wav --channel 1")) == {"two": second}
    separate = sh(f"cat two.wav | {DECODE} two.wav - --channel each --out decode")
    assert parse_transcripts(separate) == {
        "two-A": first,
        "two-B": second,
        "stdin-A": first,
        "stdin-B": second,
    }
    assert [line.split()[1::3] for line in sh.read("decode/segments").splitlines()][2:] == [
        ["two", "0"],
        ["two", "1"],
    ]
    sh.write("data/segments", "c two 0 -1 a\nd two 0 -1 B\n")
    assert parse_transcripts(sh(f"{DECODE} data")) == {"c": first, "d": second}
    assert "--channel is 'left'" in sh.get_error(f"{DECODE} two.wav --channel left")
    assert "line 1: the channel is 'left'" in sh.get_error(
        f"echo c two 0 1 left >data/segments; {DECODE} data"
    )


def test_segments_that_alternate_between_files_run_each_command_once(sh):
    sh("mkdir data")
    sh.write("data/wav.scp", "".join(f"r{n} echo {n} >>runs; cat {CLIPS[0]} |\n" for n in range(6)))
    sh.write("data/segments", "".join(f"u{n:02} r{n % 6} 0 1\n" for n in range(12)))
    assert len(parse_transcripts(sh(f"{DECODE} data"))) == 12
    assert sh.read("runs").split() == list("012345")


def test_a_wav_scp_by_itself_may_point_into_an_archive(sh):
    write_wav(sh.directory / "a.wav", read_clip(0))
    sh("{ printf 'a '; cat a.wav; printf 'b '; cat a.wav; } >wav.ark; echo 'a wav.ark:2' >list.scp")
    assert sh(f"{DECODE} list.scp").out == sh(f"{DECODE} scp:list.scp").out == f"a {FIRST_TEXT}\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a one 2 1", "not after its start"),
        ("a one 100 101", "before the segment starts"),
        ("a one 0 100", "but the segment ends at 100 s"),
        ("a one 0 1 1", "it has no channel 1"),
    ],
)
def test_a_bad_segment_is_reported(sh, data, line, cause):
    sh.write("data/segments", f"{line}\nd two 0 -1 1\n")
    finished = sh(f"{DECODE} data")
    assert "d" in parse_transcripts(finished)
    assert any(
        warning.startswith("Utterance a: ") and cause in warning
        for warning in finished.get_messages("WARNING")
    )


@pytest.mark.parametrize(
    ("change", "inputs", "cause"),
    [
        ("echo 'e three 0 1' >>data/segments", "data", "utterance e is in three, which 'data/wav.scp' lacks"),
        ("sed -i 1d data/utt2spk", "data", "'data/utt2spk' has no speaker for utterance a"),
        ("echo 'a b c' >data/utt2spk", "data", "line 1 should be an utterance and its speaker"),
        (": >data/wav.scp", "data", "lists no recordings"),
        ("rm data/wav.scp", "data", "holds no wav.scp and no audio files"),
        ("cp one.wav one.flac", "one.wav one.flac", "'one.wav' and 'one.flac' both give the key one"),
    ],
)
def test_invalid_inputs_are_errors(sh, data, change, inputs, cause):
    assert cause in sh.get_error(f"{change}; {DECODE} {inputs}")


def test_segments_that_alternate_between_many_files_run_each_command_once(sh):
    indexes = range(6)
    sh.write("wav.scp", "".join(f"r{index} echo >>calls; cat {CLIPS[index]} |\n" for index in indexes))
    segments = [(f"u{start}-{index}", index, start) for start in (0, 1) for index in indexes]
    sh.write("segments", "".join(f"{key} r{index} {start} {start + 1}\n" for key, index, start in segments))
    sh.write("utt2spk", "".join(f"{key} speaker\n" for key, *_ in segments))
    assert len(sh("kaldilat decode $DEMO .").out.splitlines()) == 12
    assert (sh.directory / "calls").read_text() == 6 * "\n"


def test_a_full_temporary_directory_is_named(sh):
    finished = sh(f"cat {CLIPS[0]} | (ulimit -f 8; kaldilat decode $DEMO -); test $? = 1")
    assert "cannot write a temporary file in" in finished.get_messages("WARNING")[0]
