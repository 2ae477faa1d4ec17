"""Audio files as recorders, editors, downloads and `cat` leave them."""

import io
import re
import struct

import av
import numpy as np
import pytest
import soundfile
import soxr

from kaldilat.audio.audio_file import AudioFile
from kaldilat.core.errors import FormatError
from tests.support.recordings import RATE, encode_media, read_clip

SPEECH = np.concatenate([read_clip(index) for index in range(4)])
SECONDS = len(SPEECH) / RATE
ID3_TAG = b"ID3\3\0\0\0\4\0\0" + bytes(1 << 16)


def encode_audio(kind, samples=SPEECH, rate=RATE):
    """Returns `samples` as a file of a format of libsndfile's, or of a container and codec of FFmpeg's."""
    if kind.islower():
        container, codec = kind.split("/")
        return encode_media(samples, container, codec, has_video=container in ("avi", "matroska"))
    format, _, subtype = kind.partition("/")
    soundfile.write(file := io.BytesIO(), samples, rate, subtype or None, format=format)
    return file.getvalue()


def read_audio(content, file=None, **options):
    """Returns the samples that can be decoded, and the message of the error that follows them, if any."""
    blocks = [np.empty(0)]
    try:
        blocks.extend((file or AudioFile("talk", [content])).read_samples(RATE, **options))
    except FormatError as error:
        return np.concatenate(blocks), str(error)
    return np.concatenate(blocks), None


MEDIA_FORMATS = ["WAV", "AIFF", "NIST", "W64", "CAF", "FLAC", "MP3", "OGG/VORBIS", "OGG/OPUS"]
MEDIA_FORMATS += ["webm/libopus", "matroska/aac", "avi/pcm_s16le", "adts/aac"]


@pytest.mark.parametrize("kind", [*MEDIA_FORMATS, "WAV/GSM610", "WAV/IMA_ADPCM", "ipod/aac"])
def test_an_intact_file_is_read_completely(kind):
    samples, error = read_audio(encode_audio(kind))
    assert (len(samples) / RATE, error) == (pytest.approx(SECONDS, abs=0.15), None)


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "MP3", "OGG/VORBIS"])
def test_samples_equal_those_of_libsndfile(kind):
    expected = soundfile.read(io.BytesIO(content := encode_audio(kind)))[0]
    np.testing.assert_allclose(read_audio(content)[0], expected, atol=1e-5)


@pytest.mark.parametrize("kind", MEDIA_FORMATS)
def test_a_truncated_file_is_partly_decoded_and_reported(kind):
    content = encode_audio(kind)
    samples, error = read_audio(content[: len(content) * 6 // 10])
    assert "truncated" in error
    assert 0.4 * SECONDS < len(samples) / RATE < 0.7 * SECONDS
    np.testing.assert_array_equal(samples[: 4 * RATE], read_audio(content)[0][: 4 * RATE])


@pytest.mark.parametrize("kind", ["FLAC", "OGG/VORBIS", "OGG/OPUS", "ipod/aac"])
def test_samples_after_a_damaged_range_keep_their_times(kind):
    content = encode_audio(kind)
    third = len(content) // 3
    corrupt = content[:third] + bytes(third) + content[2 * third :]
    samples, error = read_audio(corrupt)
    assert "are missing at" in error
    assert len(samples) / RATE == pytest.approx(SECONDS, abs=0.1)
    assert read_audio(corrupt, start=0.5, end=2)[1] is None
    assert read_audio(corrupt, start=5, end=6)[1] == error


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "MP3", "OGG/VORBIS", "OGG/OPUS", "ipod/aac"])
def test_segments_equal_slices_of_the_recording_in_any_order(kind):
    content = (
        encode_audio(kind)
        if kind.islower()
        else encode_audio(kind, soxr.resample(SPEECH, RATE, 48000), 48000)
    )
    expected, file = read_audio(content)[0], AudioFile("talk", [content])
    for start, end in [(5, 6), (9, None), (7, 8), (4, 8), (0, 1), (9, 10)]:
        segment, error = read_audio(None, file, start=start, end=end)
        assert error is None
        np.testing.assert_array_equal(segment, expected[start * RATE : end and end * RATE])


@pytest.mark.parametrize("kind", ["MP3", "OGG/VORBIS", "OGG/OPUS", "FLAC"])
def test_concatenated_files_are_read_completely(kind):
    parts = [encode_audio(kind, soxr.resample(SPEECH, RATE, rate), rate) for rate in (RATE, 48000, RATE)]
    if kind == "MP3":
        parts = [ID3_TAG + part + b"TAG".ljust(128) for part in parts]
    samples, error = read_audio(b"".join(parts))
    assert (len(samples) / RATE, error) == (pytest.approx(3 * SECONDS, abs=0.4), None)


@pytest.mark.parametrize("kind", ["WAV", "AIFF", "ipod/aac"])
def test_an_appended_file_that_the_demuxer_ignores_is_reported(kind):
    assert "another file was appended" in read_audio(2 * encode_audio(kind))[1]


def test_a_wav_header_with_a_stale_length_is_reported():
    content = bytearray(encode_audio("WAV"))
    content[4:8], content[40:44] = struct.pack("<I", 64036), struct.pack("<I", 64000)
    assert "its audio ends at 2.00 s" in read_audio(content)[1]


def make_chunk(name, body):
    return name + struct.pack("<I", len(body)) + body


def test_wav_chunks_before_and_after_the_samples_are_no_defect():
    content = encode_audio("WAV")
    head, data = content[8:36], content[44:]
    unfinished = (
        make_chunk(b"RIFF", head + make_chunk(b"FLLR", bytes(4044)) + make_chunk(b"data", b"")) + data
    )
    annotated = make_chunk(b"RIFF", head + make_chunk(b"data", data) + make_chunk(b"iXML", bytes(100_000)))
    for variant in (unfinished, annotated):
        samples, error = read_audio(variant)
        assert error is None
        np.testing.assert_array_equal(samples, read_audio(content)[0])


def test_mp3_with_leading_bytes_or_without_its_length_is_read_to_its_end():
    content = encode_audio("MP3")
    # The first frame, which holds the length, has 288 bytes at this rate.
    for variant in (
        ID3_TAG + bytes(512) + content,
        content[288:],
        content[100:],
        content + b"TAG".ljust(128),
    ):
        samples, error = read_audio(variant)
        assert (len(samples) / RATE, error) == (pytest.approx(SECONDS, abs=0.2), None)
        assert len(read_audio(variant, start=10, end=11)[0]) == RATE


def test_audio_that_starts_after_the_video_keeps_its_time():
    samples, error = read_audio(encode_media(SPEECH, "matroska", "pcm_f32le", has_video=True, delay=2))
    assert error is None
    np.testing.assert_array_equal(samples, np.pad(SPEECH, (2 * RATE, 0)))


@pytest.mark.parametrize("kind", ["webm/libopus", "matroska/aac", "ipod/aac", "flv/aac"])
def test_a_pause_in_the_timestamps_of_an_intact_file_is_silence_and_no_defect(kind):
    samples, error = read_audio(encode_media(SPEECH, *kind.split("/"), pause=3))
    assert (len(samples) / RATE, error) == (pytest.approx(SECONDS + 3, abs=0.15), None)
    assert not samples[5 * RATE : 6 * RATE].any()


@pytest.mark.parametrize("fill_size", [0, 3000])
def test_a_gap_after_lost_matroska_blocks_is_reported(fill_size):
    content = encode_media(SPEECH, "webm", "libopus", options={"cluster_time_limit": "2000"})
    third = len(content) // 3
    assert "are missing at" in read_audio(content[:third] + bytes(fill_size) + content[third + 3000 :])[1]


def split_ogg_pages(content):
    return [b"OggS" + page for page in content.split(b"OggS")[1:]]


@pytest.mark.parametrize("kind", ["OGG/VORBIS", "OGG/OPUS"])
def test_an_ogg_broadcast_that_was_joined_late_is_no_defect(kind):
    pages = split_ogg_pages(encode_audio(kind))
    content = b"".join(pages[:2] + pages[5:])
    samples, error = read_audio(content)
    assert (len(samples), error) == (
        pytest.approx(len(soundfile.read(io.BytesIO(content))[0]), abs=2000),
        None,
    )


@pytest.mark.parametrize("kind", ["OGG/VORBIS", "OGG/OPUS"])
@pytest.mark.parametrize("page_index", [2, 3, 4])
@pytest.mark.parametrize("offset", [0, 500], ids=["header", "body"])
def test_a_damaged_ogg_page_is_reported(kind, page_index, offset):
    pages = split_ogg_pages(encode_audio(kind))
    pages[page_index] = pages[page_index][:offset] + bytes(8) + pages[page_index][offset + 8 :]
    assert "corrupt" in read_audio(b"".join(pages))[1]


def test_a_frame_that_decodes_to_huge_values_does_not_end_the_recording():
    content = bytearray(encode_media(SPEECH, "mp3", "libmp3lame"))
    with av.open(io.BytesIO(content)) as container:
        offset = next(packet.pos for packet in container.demux() if packet.pts * packet.time_base > 5)
    # Bits 30 to 37 of the side information are the global gain of a mono MPEG-2 frame.
    content[offset + 7] |= 0x03
    content[offset + 8] |= 0xFC
    samples, error = read_audio(content)
    assert float(re.search(r"it is corrupt at (\S+) s", error)[1]) == pytest.approx(5, abs=0.1)
    assert len(samples) / RATE == pytest.approx(SECONDS, abs=0.1)
    assert np.abs(samples).max() <= 1
    assert read_audio(content, start=6, end=8)[1] is None


@pytest.mark.parametrize(
    "trailer",
    [bytes(2000), b"LYRICSBEGININD0000210000021LYRICS200" + b"TAG".ljust(128)],
    ids=["padding", "lyrics"],
)
def test_padding_or_lyrics_after_the_last_mp3_frame_is_no_defect(trailer):
    samples, error = read_audio(encode_audio("MP3") + trailer)
    assert (len(samples) / RATE, error) == (pytest.approx(SECONDS, abs=0.1), None)


def test_a_transport_stream_that_does_not_declare_its_codec_is_probed():
    samples, error = read_audio(encode_media(SPEECH, "mpegts", "mp2", options={"mpegts_m2ts_mode": "1"}))
    assert (len(samples) / RATE, error) == (pytest.approx(SECONDS, abs=0.15), None)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
def test_a_big_endian_wav_file_gives_its_samples(subtype):
    soundfile.write(file := io.BytesIO(), SPEECH, RATE, subtype, format="WAV", endian="BIG")
    samples, error = read_audio(file.getvalue())
    assert error is None
    np.testing.assert_allclose(samples, SPEECH, atol=1e-4)


def test_a_truncated_big_endian_wav_file_is_reported():
    soundfile.write(file := io.BytesIO(), SPEECH, RATE, format="WAV", endian="BIG")
    assert "truncated" in read_audio(file.getvalue()[:100_000])[1]


def test_samples_behind_a_header_that_declares_none_are_reported():
    content = bytearray(encode_audio("RF64"))
    content[20:44] = bytes(24)  # the sizes in the ds64 chunk, as a writer to a pipe leaves them
    assert "its audio ends at 0.00 s" in read_audio(content)[1]


def test_a_git_lfs_pointer_is_named():
    assert "Git LFS pointer" in read_audio(b"version https://git-lfs.github.com/spec/v1\noid sha256:07\n")[1]


def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.wav").write_bytes(encode_audio("WAV"))
    samples, error = read_audio(b"ffconcat version 1.0\nfile other.wav\n")
    assert len(samples) == 0
    assert "no known audio format" in error
