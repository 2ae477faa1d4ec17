"""`wav_archive.py SPK2UTT OUTPUT` writes the demo's recordings of those utterances as a Kaldi archive."""

import io
import sys
import wave
from pathlib import Path

import numpy as np

from kaldilat.audio.audio_file import AudioFile

AUDIO_DIRECTORY = Path(__file__).parents[1] / "demo/data/audio"
SAMPLE_RATE = 16000


def encode_wav(key: str) -> bytes:
    samples = np.concatenate([*AudioFile(str(AUDIO_DIRECTORY / f"{key}.flac")).read_samples(SAMPLE_RATE)])
    with wave.open(file := io.BytesIO(), "wb") as output:
        output.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        output.writeframes((samples * 32768).astype("<i2").tobytes())
    return file.getvalue()


if __name__ == "__main__":
    keys = [key for line in Path(sys.argv[1]).read_text().splitlines() for key in line.split()[1:]]
    Path(sys.argv[2]).write_bytes(b"".join(f"{key} ".encode() + encode_wav(key) for key in keys))
