"""`streaming_worker.py PACKAGE MODEL FILE...` streams raw 16 kHz PCM to vosk or kaldilat.

Each file gets a new recognizer and a line of JSON: for each chunk, its CPU seconds, its partial text, and the
words and end times of the utterances that it ended.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

SAMPLE_RATE = 16000
CHUNK_SECONDS = 0.2
CHUNK_SIZE = 2 * round(CHUNK_SECONDS * SAMPLE_RATE)

Utterance = list[tuple[str, float]]
# Takes a chunk, which is empty at the end of the input, and returns the partial text and the utterances.
Accept = Callable[[bytes], tuple[str, list[Utterance]]]


def load_vosk(directory: str) -> Callable[[], Accept]:
    import vosk

    vosk.SetLogLevel(-1)
    model = vosk.Model(directory)

    def create_stream() -> Accept:
        recognizer = vosk.KaldiRecognizer(model, SAMPLE_RATE)
        recognizer.SetWords(True)

        def accept(chunk: bytes) -> tuple[str, list[Utterance]]:
            if chunk and not recognizer.AcceptWaveform(chunk):
                return json.loads(recognizer.PartialResult())["partial"], []
            result = json.loads(recognizer.Result() if chunk else recognizer.FinalResult())
            return "", [[(word["word"], word["end"]) for word in result.get("result", [])]]

        return accept

    return create_stream


def load_kaldilat(directory: str) -> Callable[[], Accept]:
    import kaldilat

    recognizer = kaldilat.Recognizer(directory)
    recognizer.stream()  # plans the network, as Vosk does when it loads a model

    def create_stream() -> Accept:
        stream = recognizer.stream(SAMPLE_RATE)

        def accept(chunk: bytes) -> tuple[str, list[Utterance]]:
            results = stream.accept(chunk) if chunk else stream.finish()
            return stream.partial_text, [[(word.word, word.end) for word in item.words()] for item in results]

        return accept

    return create_stream


def split_chunks(data: bytes) -> Iterator[bytes]:
    return (data[offset : offset + CHUNK_SIZE] for offset in range(0, len(data), CHUNK_SIZE))


def main(package: str, directory: str, *files: str) -> None:
    create_stream = {"vosk": load_vosk, "kaldilat": load_kaldilat}[package](directory)
    for file in files:
        chunks = [*split_chunks(Path(file).read_bytes()), b""]
        events, start = [], time.process_time()
        accept = create_stream()
        for chunk in chunks:
            partial, utterances = accept(chunk)
            end = time.process_time()
            events.append((end - start, partial, utterances))
            start = end
        print(json.dumps(events))


if __name__ == "__main__":
    main(*sys.argv[1:])
