"""Compares `Recognizer.stream` with the vosk package: accuracy, CPU time, delays, and growth over time."""

import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import soundfile

import kaldilat
from egs.benchmark.grammar import read_references
from egs.benchmark.results import ResultTable, save_option
from egs.benchmark.streaming_worker import CHUNK_SECONDS, SAMPLE_RATE, Utterance, load_kaldilat, split_chunks

DIRECTORY = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
WORKER = Path(__file__).with_name("streaming_worker.py")
HEADER = """\
| Input | Program | WER | CPU s | Speed-up | Target | Word ms, median | 95% | Final ms, median | 95% |
|---|---|--:|--:|--:|--:|--:|--:|--:|--:|"""
GROWTH_HEADER = """\
| Input | Hours | CPU ms per chunk, second tenth | last tenth | Resident MB, second tenth | last tenth |
|---|--:|--:|--:|--:|--:|"""
CLIPS, WITH_PAUSES, WITHOUT_PAUSES = "Clips", "One stream with pauses", "One stream without pauses"
TARGETS = {CLIPS: 8, WITH_PAUSES: 3, WITHOUT_PAUSES: 3}
PAUSE_SECONDS = 1.0, 2.0
PAUSE_AMPLITUDE = 8


class Event(NamedTuple):
    """What a recognizer did with one chunk."""

    cpu_seconds: float
    partial: str
    utterances: list[Utterance]


@click.command()
@click.option("--vosk-python", required=True, help="A Python that has the package vosk.")
@click.option("--hours", default=0.25, help="The length of the streams that measure growth; 0 for none.")
@click.option("--clips", default=40, help="The number of clips to use, evenly spaced.")
@save_option
@click.argument("model", type=DIRECTORY)
@click.argument("data", type=DIRECTORY)
def main(vosk_python: str, hours: float, clips: int, save: bool, model: Path, data: Path) -> None:
    """Print Markdown tables for the Vosk MODEL and DATA, which holds 16 kHz clips in audio/, and text."""
    references = read_references(data / "text")
    paths = sorted((data / "audio").iterdir())
    paths = paths[:: max(len(paths) // max(clips, 1), 1)]
    inputs = make_inputs(paths)
    texts = [references[path.stem.lower()] for path in paths]
    tables = [table := ResultTable(f"streaming {data.name}", HEADER)]
    for label, streams in inputs.items():
        vosk_logs = run_worker(vosk_python, "vosk", model, streams)
        logs = run_worker(sys.executable, "kaldilat", model, streams)
        for cells in compare_logs(label, texts, vosk_logs, logs):
            table.add_row(cells)
    if hours:
        print()
        tables.append(table := ResultTable(f"streaming {data.name} growth", GROWTH_HEADER))
        for label in WITH_PAUSES, WITHOUT_PAUSES:
            table.add_row([label, f"{hours:g}", *measure_growth(model, inputs[label][0], hours)])
    for table in tables if save else ():
        table.save()


def make_inputs(paths: Sequence[Path]) -> dict[str, list[bytes]]:
    """Returns the streams of each kind of input. A pause is weak noise."""
    clips = [soundfile.read(path, dtype="int16")[0].tobytes() for path in paths]
    generator = np.random.default_rng(0)
    sizes = (generator.uniform(*PAUSE_SECONDS, len(clips)) * SAMPLE_RATE).astype(int)
    pauses = [generator.normal(0, PAUSE_AMPLITUDE, size).astype(np.int16).tobytes() for size in sizes]
    with_pauses = b"".join(clip + pause for clip, pause in zip(clips, pauses, strict=True))
    return {CLIPS: clips, WITH_PAUSES: [with_pauses], WITHOUT_PAUSES: [b"".join(clips)]}


def run_worker(python: str, package: str, model: Path, streams: list[bytes]) -> list[list[Event]]:
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, str(index)) for index in range(len(streams))]
        for path, stream in zip(paths, streams, strict=True):
            path.write_bytes(stream)
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": str(WORKER.parents[2])}
        output = subprocess.check_output([python, "-P", WORKER, package, model, *paths], env=environment)
    return [[Event(*event) for event in json.loads(line)] for line in output.splitlines()]


def compare_logs(
    label: str, texts: list[str], vosk_logs: list[list[Event]], kaldilat_logs: list[list[Event]]
) -> Iterator[list[str]]:
    """Yields a row for each program. Only pauses give endpoints that a speaker would wait for."""
    vosk_seconds = sum(event.cpu_seconds for log in vosk_logs for event in log)
    for name, logs in ("vosk", vosk_logs), ("kaldilat", kaldilat_logs):
        seconds = sum(event.cpu_seconds for log in logs for event in log)
        ratio = [f"{vosk_seconds / seconds:.1f}x", f"{TARGETS[label]}x"] if name == "kaldilat" else ["", ""]
        word_delays, final_delays = compute_delays(logs[0])
        yield [
            *(label, name, f"{compute_wer(texts, logs):.2f}", f"{seconds:.1f}", *ratio),
            *format_percentiles([] if label == CLIPS else word_delays),
            *format_percentiles(final_delays if label == WITH_PAUSES else []),
        ]


def compute_wer(texts: list[str], logs: list[list[Event]]) -> float:
    """Ignores letter case, and markers such as <UNK> or !SIL."""
    references = texts if len(logs) > 1 else [" ".join(texts)]
    words = ((word for event in log for item in event.utterances for word, _ in item) for log in logs)
    hypotheses = [re.sub(r"[<!\[]\S+", "", " ".join(stream_words)).lower() for stream_words in words]
    keys = list(map(str, range(len(logs))))
    by_key = (dict(zip(keys, values, strict=True)) for values in (references, hypotheses))
    return kaldilat.error_rate(*by_key).percent


def compute_delays(log: list[Event]) -> tuple[list[float], list[float]]:
    """Returns the seconds from each word's end to its first appearance, and from the last's to its result.

    Chunks arrive in real time, and the recognizer has a core to itself. Word ends are its own.
    """
    word_delays, final_delays, clock = [], [], 0.0
    partials: list[tuple[float, list[str]]] = []
    for count, event in enumerate(log, 1):
        clock = max(clock, count * CHUNK_SECONDS) + event.cpu_seconds
        for utterance in filter(None, event.utterances):
            words = [word for word, _ in utterance]
            for index, (word, end) in enumerate(utterance):
                occurrences = words[: index + 1].count(word)
                appearances = (when for when, partial in partials if partial.count(word) >= occurrences)
                word_delays.append(next(appearances, clock) - end)
            final_delays.append(clock - utterance[-1][1])
            partials.clear()
        partials.append((clock, event.partial.split()))
    return word_delays, final_delays


def format_percentiles(delays: list[float]) -> list[str]:
    return [f"{1000 * np.percentile(delays, percent):.0f}" if delays else "" for percent in (50, 95)]


def measure_growth(model: Path, stream: bytes, hours: float) -> list[str]:
    """Repeats `stream`. The first tenth is left out, since it fills the caches."""
    accept, chunks = load_kaldilat(str(model))(), itertools.cycle(list(split_chunks(stream)))
    num_chunks = max(round(hours * 3600 / CHUNK_SECONDS / 10), 1)
    milliseconds, megabytes = [], []
    for _ in range(10):
        start = time.thread_time()
        for chunk in itertools.islice(chunks, num_chunks):
            accept(chunk)
        milliseconds.append(1000 * (time.thread_time() - start) / num_chunks)
        num_pages = int(Path("/proc/self/statm").read_text().split()[1])
        megabytes.append(num_pages * os.sysconf("SC_PAGE_SIZE") / 1e6)
    return [f"{values[index]:.1f}" for values in (milliseconds, megabytes) for index in (1, -1)]


if __name__ == "__main__":
    main()
