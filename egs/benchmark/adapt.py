"""Measures `kaldilat adapt` on the English, Breton and Korean Vosk models. It needs flite."""

import os
import random
import subprocess
import tempfile
from pathlib import Path

import click

import kaldilat
from egs.benchmark.results import ResultTable, save_option
from kaldilat.core.orthography import is_marker
from kaldilat.pipelines.sentences import TextNormalizer
from kaldilat.recipe.model_dir.layout import Layout, ModelOptions
from kaldilat.recipe.model_dir.parts import ModelParts

HEADER = "| Measure | Before | After |\n|---|--:|--:|"
PROGRAM = Path(__file__).parents[2] / "bin" / "kaldilat"
NUM_WORDS, NUM_SENTENCES = 60, 40
VOICES = ["slt", "rms", "awb"]
TEMPLATES = [
    "we talked about {} for a long time",
    "please tell me more about {} tomorrow",
    "she said that {} was very important",
    "i have never heard of {} before",
    "they wrote the word {} on the wall",
]
VOSK_SCRIPT = """
import json, sys, wave, vosk
vosk.SetLogLevel(-1)
model = vosk.Model(sys.argv[1])
for path in sys.argv[2:]:
    audio = wave.open(path)
    recognizer = vosk.KaldiRecognizer(model, audio.getframerate())
    texts = []
    while data := audio.readframes(4000):
        if recognizer.AcceptWaveform(data):
            texts.append(json.loads(recognizer.Result())["text"])
    print(*texts, json.loads(recognizer.FinalResult())["text"])
"""

# The reference transcript of each recording.
type Speech = dict[Path, str]


class Benchmark:
    def __init__(self, data: Path, scratch: Path, seed: int, vosk_python: str | None) -> None:
        self.data, self.scratch, self.seed, self.vosk_python = data, scratch, seed, vosk_python
        self.table = ResultTable("adapt", HEADER)
        self.english = data / "english" / "vosk"
        self.timit = read_speech(data / "english/timit/text", data / "english/timit/audio")

    def adapt_model(self, name: str, model: Path, *options: object) -> Path:
        """Runs the command, and adds a row with its CPU time and peak memory."""
        output = self.scratch / f"model{len(list(self.scratch.glob('model*')))}"
        process = subprocess.Popen([PROGRAM, "adapt", model, "--out", output, *map(str, options)])
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise click.ClickException(f"kaldilat adapt failed on {model}")
        cost = f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss // 1024} MB"
        self.table.add_row([f"{name}: CPU time and memory", "", cost])
        return output

    def compare_wer(self, name: str, speech: Speech, *models: Path) -> None:
        rates = [compute_wer(speech, decode_speech(model, speech)) for model in models]
        self.table.add_row([f"{name}, WER", *(f"{rate:.2f}" for rate in rates)])

    def compare_recall(self, name: str, words: list[str], speech: Speech, *models: Path) -> None:
        recalls = [format_recall(words, speech, decode_speech(model, speech)) for model in models]
        self.table.add_row([f"{name} recognized", *recalls])
        if self.vosk_python:
            command = [self.vosk_python, "-c", VOSK_SCRIPT, str(models[-1]), *map(str, speech)]
            hypotheses = subprocess.run(
                command, check=True, capture_output=True, text=True
            ).stdout.splitlines()
            self.table.add_row(
                [f"{name} recognized by the vosk package", "", format_recall(words, speech, hypotheses)]
            )

    def synthesize_speech(self, name: str, sentences: list[str]) -> Speech:
        speech = {self.scratch / f"{name}{index}.wav": text for index, text in enumerate(sentences)}
        for index, (path, text) in enumerate(speech.items()):
            flite = ["flite", "-voice", VOICES[index % len(VOICES)], "-t", text, "-o", str(path)]
            subprocess.run(flite, check=True)
        return speech

    def write_lines(self, name: str, lines: list[str]) -> Path:
        (path := self.scratch / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
        return path

    def measure_english_words(self, *options: object) -> None:
        """The words are a random sample of those in LibriSpeech's lexicon that the model lacks."""
        lines = (self.data / "english" / "mfa-english.dict").read_text("utf-8").lower().splitlines()
        candidates = {word for line in lines if (word := line.split()[0]).isalpha() and 6 <= len(word) <= 12}
        words = random.Random(self.seed).sample(sorted(candidates - read_words(self.english)), NUM_WORDS)
        sentences = [TEMPLATES[index % len(TEMPLATES)].format(word) for index, word in enumerate(words)]
        speech = self.synthesize_speech("word", sentences)
        word_list = self.write_lines("words.txt", words)
        adapted = self.adapt_model("English, new words", self.english, "--words", word_list, *options)
        self.compare_recall("English, new words", words, speech, self.english, adapted)
        self.compare_wer("English, new words: TIMIT", self.timit, self.english, adapted)
        self.adapt_model(
            "English, given pronunciations", self.english, "--words", adapted / "pronunciations.txt"
        )

    def measure_english_text(self, path: Path, *options: object) -> None:
        """The held-out sentences are a random sample of those that have 6 to 30 words and no number."""
        corpus = TextNormalizer(read_words(self.english)).split_sentences(path.read_text("utf-8"))
        sentences = list(dict.fromkeys(" ".join(word or "0" for word in words) for words in corpus.sentences))
        candidates = [text for text in sentences if "0" not in text and 6 <= len(text.split()) <= 30]
        held_out = random.Random(self.seed).sample(candidates, NUM_SENTENCES)
        text = self.write_lines("text.txt", [sentence for sentence in sentences if sentence not in held_out])
        adapted = self.adapt_model("English, domain text", self.english, "--text", text, *options)
        speech = self.synthesize_speech("sentence", held_out)
        self.compare_wer("English, domain text: held-out sentences", speech, self.english, adapted)
        self.compare_wer("English, domain text: TIMIT", self.timit, self.english, adapted)

    def measure_language(self, name: str, model: Path, speech: Speech) -> None:
        """The words are those of `speech` that the model lacks."""
        rebuilt = self.adapt_model(f"{name}, nothing added", model)
        self.compare_wer(f"{name}, nothing added", speech, model, rebuilt)
        known = {word.lower() for word in read_words(model)}
        words = sorted({word for text in speech.values() for word in text.split() if word.isalpha()} - known)
        word_list = self.write_lines(f"{name}.txt", words)
        adapted = self.adapt_model(f"{name}, new words", model, "--words", word_list)
        with_words = {path: text for path, text in speech.items() if set(words) & set(text.split())}
        self.compare_recall(f"{name}, new words", words, with_words, model, adapted)


def read_words(model: Path) -> set[str]:
    return set(ModelParts(Layout(str(model), ModelOptions())).words.ids)


def read_speech(text: Path, audio: Path) -> Speech:
    rows = (line.split(maxsplit=1) for line in text.read_text("utf-8").splitlines())
    return {next(audio.glob(f"{key}.*")): reference.lower() for key, reference in rows}


def decode_speech(model: Path, speech: Speech) -> list[str]:
    recognizer = kaldilat.Recognizer(model)
    texts = (recognizer.recognize(path).text.lower() for path in speech)
    return [" ".join(word for word in text.split() if not is_marker(word)) for text in texts]


def compute_wer(speech: Speech, hypotheses: list[str]) -> float:
    references = {path.name: text for path, text in speech.items()}
    return kaldilat.error_rate(references, dict(zip(references, hypotheses, strict=True))).percent


def format_recall(words: list[str], speech: Speech, hypotheses: list[str]) -> str:
    results = [
        word in hypothesis.lower().split()
        for reference, hypothesis in zip(speech.values(), hypotheses, strict=True)
        for word in set(words) & set(reference.split())
    ]
    return f"{sum(results)} of {len(results)}"


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--text",
    default="/usr/share/common-licenses/GPL-3",
    type=click.Path(exists=True, path_type=Path),
    help="The text of a domain.",
)
@click.option("--seed", default=0, help="Selects the words and sentences. The defaults were chosen with 1.")
@click.option("--korean", type=click.Path(exists=True, path_type=Path), help="Korean `audio` and its `text`.")
@click.option("--vosk-python", help="A Python that has the vosk package.")
@save_option
def main(data: Path, text: Path, seed: int, korean: Path | None, vosk_python: str | None, save: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(data, Path(scratch), seed, vosk_python)
        rebuilt = benchmark.adapt_model("English, nothing added", benchmark.english)
        benchmark.compare_wer("English, nothing added: TIMIT", benchmark.timit, benchmark.english, rebuilt)
        benchmark.measure_english_words()
        benchmark.measure_english_text(text)
        breton = read_speech(data / "breton/data/test/text", data / "breton/wav")
        benchmark.measure_language("Breton", data / "breton" / "vosk", breton)
        if korean:
            speech = read_speech(korean / "text", korean / "audio")
            benchmark.measure_language("Korean", data / "korean" / "vosk", speech)
    if save:
        benchmark.table.save()


if __name__ == "__main__":
    main()
