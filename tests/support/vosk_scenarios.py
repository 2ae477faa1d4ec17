"""Calls of the vosk API, as its examples make them. It imports no part of kaldilat, so that Vosk can run it.

`PYTHON tests/support/vosk_scenarios.py MODEL` prints tests/recorded/vosk_comparison/english.json, if
that Python has the packages vosk and soundfile.
"""

import io
import json
import sys
from pathlib import Path

import soundfile

RATE = 16000
AUDIO_DIRECTORY = Path(__file__).parents[2] / "egs" / "demo" / "data" / "audio"
CLIP_NAMES = ("awb0-test0000", "awb1-test0004")
PHRASES = ["i need six seats in vienna tonight", "where does the ferry from", "houston stop on sunday night"]


def read_pcm(names=CLIP_NAMES):
    """Returns the clips, each followed by 1.5 s of silence."""
    clips = (soundfile.read(AUDIO_DIRECTORY / f"{name}.flac", dtype="int16")[0] for name in names)
    return b"".join(clip.tobytes() + bytes(3 * RATE) for clip in clips)


def collect_results(recognizer, data, chunk_size=8000, on_result=lambda: None):
    results = []
    for offset in range(0, len(data), chunk_size):
        if recognizer.AcceptWaveform(data[offset : offset + chunk_size]):
            results.append(recognizer.Result())
            on_result()
    return [*results, recognizer.FinalResult()]


def run_scenarios(vosk, model_path):
    """Returns the result strings of each scenario."""
    model, data, outputs = vosk.Model(str(model_path)), read_pcm(), {}

    def create_recognizer(*grammar, **settings):
        recognizer = vosk.KaldiRecognizer(model, RATE, *grammar)
        for name, value in settings.items():
            getattr(recognizer, f"Set{name}")(value)
        return recognizer

    for name, settings in {
        "text": {},
        "words": {"Words": True},
        "alternatives": {"MaxAlternatives": 1, "Words": True},
        "nlsml": {"MaxAlternatives": 1, "NLSML": True},
    }.items():
        recognizer = create_recognizer(**settings)
        outputs[f"{name} without input"] = [recognizer.PartialResult(), recognizer.FinalResult()]
        recognizer.AcceptWaveform(bytes(RATE * 2))
        outputs[f"{name} of silence"] = [recognizer.PartialResult(), recognizer.Result(), recognizer.Result()]
        outputs[name] = collect_results(create_recognizer(**settings), data)

    recognizer = create_recognizer(Words=True)
    outputs["one chunk"] = [str(recognizer.AcceptWaveform(data[: -3 * RATE])), recognizer.FinalResult()]
    recognizer = create_recognizer(PartialWords=True)
    recognizer.AcceptWaveform(data[: 7 * RATE])
    outputs["partial words"] = [recognizer.PartialResult()]
    outputs["subtitles"] = [create_recognizer(Words=True).SrtResult(io.BytesIO(data), words_per_line=4)]
    outputs["phrase list"] = collect_results(create_recognizer(json.dumps(PHRASES)), data)
    outputs["unknown word"] = collect_results(
        create_recognizer('["i need six", "[unk]"]'), read_pcm(CLIP_NAMES[:1])
    )
    changing = create_recognizer(json.dumps(PHRASES))
    outputs["grammar removed"] = collect_results(changing, data, on_result=lambda: changing.SetGrammar("[]"))
    recognizer = create_recognizer()
    recognizer.AcceptWaveform(read_pcm(CLIP_NAMES[:1]))
    recognizer.Reset()
    outputs["reset"] = [recognizer.PartialResult(), *collect_results(recognizer, read_pcm(CLIP_NAMES[1:]))]
    words = ("ferry", "Ferry", "[unk]", "<eps>")
    outputs["word ids"] = [str(model.vosk_model_find_word(word)) for word in words]
    return outputs


if __name__ == "__main__":
    import vosk

    vosk.SetLogLevel(-1)
    print(json.dumps(run_scenarios(vosk, sys.argv[1]), indent=1))
