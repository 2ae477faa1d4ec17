"""Targets for recordings, and for the files of a data directory that list them."""

import io
import tempfile
from pathlib import Path

import soundfile

from kaldilat.audio.audio_file import AudioFile
from kaldilat.audio.live import LiveAudio
from kaldilat.formats.wave import WAVE
from kaldilat.pipelines.recognize.recordings import find_recordings
from tests.support.lattices import make_source
from tests.support.recordings import RATE, encode_media, read_clip


def encode_audio(kind):
    soundfile.write(file := io.BytesIO(), read_clip(0)[8000:9600], RATE, format=kind)
    return file.getvalue()


def read_audio(data):
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(data)
        audio = AudioFile(file.name)
        return (
            audio.probe_duration(),
            list(audio.read_samples(RATE)),
            list(audio.read_samples(RATE, end=0.05)),
        )


def read_live_audio(data):
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(data)
        with LiveAudio(file.name, None) as audio:
            return list(audio.read_blocks(None))


def make_data_dir_target(name):
    """Nothing is read from the recordings, since a corrupt wav.scp could name a command."""
    files = {"wav.scp": b"r a.wav\n", "segments": b"u r 0 1\nv r 1 -1 0\n", "utt2spk": b"u s\nv s\n"}

    if name in ("feats.scp", "cmvn.scp"):
        del files["wav.scp"]
        files |= {"feats.scp": b"u a.ark:2\nv a.ark:99[0:9]\n", "cmvn.scp": b"s b.ark:2\n"}

    def parse(data):
        with tempfile.TemporaryDirectory() as directory:
            for filename, content in (files | {name: data}).items():
                Path(directory, filename).write_bytes(content)
            return find_recordings([directory], RATE)

    return [files[name]], parse, [len]


ID3_TAG = b"ID3\3\0\0\0\0\0\x10" + bytes(16)

AUDIO_TARGETS = {
    "audio": (
        [
            encode_audio("WAV"),
            2 * encode_audio("FLAC"),
            2 * encode_audio("OGG"),
            2 * (ID3_TAG + encode_audio("MP3")),
            encode_media(read_clip(0)[8000:9600], "ipod", "aac"),
            encode_media(read_clip(0)[8000:9600], "webm", "libopus"),
        ],
        read_audio,
        [len],
    ),
    "live-audio": ([encode_audio(kind) for kind in ("WAV", "WAVEX", "FLAC")], read_live_audio, [len]),
    "wave": ([encode_audio("WAV"), encode_audio("WAVEX")], lambda data: WAVE.read(make_source(data)), [len]),
    "wav-scp": make_data_dir_target("wav.scp"),
    "feats-scp": make_data_dir_target("feats.scp"),
    "cmvn-scp": make_data_dir_target("cmvn.scp"),
    "utt2spk": make_data_dir_target("utt2spk"),
}
