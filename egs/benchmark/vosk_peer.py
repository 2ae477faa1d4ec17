"""The peer of `kaldilat decode`: `vosk_peer.py MODEL FILE...` prints each recording's key and words."""

import json
import sys
from pathlib import Path

import soundfile
import vosk

# The block size of Vosk's own examples.
BLOCK_SAMPLES = 4000


def transcribe(model: vosk.Model, path: Path) -> str:
    results = []
    with soundfile.SoundFile(path) as audio:
        recognizer = vosk.KaldiRecognizer(model, audio.samplerate)
        recognizer.SetWords(True)
        for block in audio.blocks(BLOCK_SAMPLES, dtype="int16"):
            if recognizer.AcceptWaveform(block.tobytes()):
                results.append(recognizer.Result())
        results.append(recognizer.FinalResult())
    return " ".join(json.loads(result)["text"] for result in results)


def main(directory: str, *files: str) -> None:
    vosk.SetLogLevel(-1)
    model = vosk.Model(directory)
    for path in map(Path, files):
        print(path.stem, transcribe(model, path))


if __name__ == "__main__":
    main(*sys.argv[1:])
