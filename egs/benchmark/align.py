"""Measures the word boundaries of `kaldilat align` on TIMIT, beside the Montreal Forced Aligner (MFA)."""

import json
import random
import shlex
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import numpy as np
import soundfile

from egs.benchmark.results import ResultTable, save_option
from egs.benchmark.workspace import Usage, Workspace
from kaldilat.formats.textgrid_reader import read_textgrid
from kaldilat.formats.timed_text import UNTRANSCRIBED, parse_unspoken
from kaldilat.tables.inputs import read_file

PATH = click.Path(exists=True, resolve_path=True, path_type=Path)
CLIPS_HEADER = """\
| Model | Program | Error, tuning half | other half | CPU s | Speed-up | Peak MB |
|---|---|--:|--:|--:|--:|--:|"""
JOINED_HEADER = """\
| Model | Minutes | Words within 50 ms | Edits reported | False reports | CPU s | Peak MB |
|---|--:|--:|--:|--:|--:|--:|"""
# MFA's first run in a new root directory is much slower, so the faster run counts.
NUM_RUNS = 2
SAMPLE_RATE = 16000
TOLERANCE_SECONDS = 0.0501
EDITED_SHARE = 0.1
MAX_FALSE_WORDS = 12
SEED = 2027

# The start and end of each word, by utterance.
type Times = dict[str, list[tuple[float, float]]]


@click.command()
@click.option("--mfa-model", type=PATH, required=True, help="The zip archive of english_mfa 3.1.0.")
@click.option("--mfa-bin", type=PATH, help="The directory of the mfa program, to measure it too.")
@click.option("--false-text", type=PATH, required=True, help="A Kaldi text file of sentences to insert.")
@click.option("--ctc-model", default="facebook/wav2vec2-base-960h", help="Empty to leave it out.")
@click.option("--copies", default=15, help="Also join this many copies of the clips, with the first model.")
@save_option
@click.argument("data", type=PATH)
def main(
    mfa_model: Path,
    mfa_bin: Path | None,
    false_text: Path,
    ctc_model: str,
    copies: int,
    save: bool,
    data: Path,
) -> None:
    """Print two Markdown tables for DATA, which has `timit`, `vosk`, and MFA's files."""
    mfa_models = {
        "english_mfa 3.1.0": (mfa_model, data / "mfa-us.dict"),
        "MFA's version 1 English": (data / "mfa-english.zip", data / "mfa-english.dict"),
    }
    models = {name: [model, "--dictionary", dictionary] for name, (model, dictionary) in mfa_models.items()}
    models |= {"Vosk's small English": [data / "vosk"]} | ({"wav2vec2": [ctc_model]} if ctc_model else {})
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = _Benchmark(Workspace(data / "timit", Path(scratch), None, cpu_limit_seconds=3600))
        clips, times_by_model = ResultTable("align clips", CLIPS_HEADER), {}
        for name, arguments in models.items():
            results, has_peer = {}, mfa_bin and name in mfa_models
            if has_peer:
                results["MFA"] = _run_fastest(partial(benchmark.run_mfa, mfa_bin, *mfa_models[name]))
            align_clips = partial(benchmark.align_clips, arguments)
            times, usage = results["kaldilat"] = _run_fastest(align_clips) if has_peer else align_clips()
            times_by_model[name] = times
            peer_seconds = results["MFA"][1].cpu_seconds if "MFA" in results else 0
            for program, (times, usage) in results.items():
                speed_up = f"{peer_seconds / usage.cpu_seconds:.1f}x" if peer_seconds else ""
                errors = (f"{error:.1f}" for error in benchmark.compute_errors(times))
                clips.add_row(
                    [
                        name,
                        program,
                        *errors,
                        f"{usage.cpu_seconds:.2f}",
                        speed_up,
                        f"{usage.peak_megabytes:.0f}",
                    ]
                )
        sentences = [
            line.lower().split()[1 : MAX_FALSE_WORDS + 1]
            for line in false_text.read_text("utf-8").splitlines()
        ]
        joined = ResultTable("align joined", JOINED_HEADER)
        for name, count in [*((name, 1) for name in models), (next(iter(models)), copies)]:
            joined.add_row(
                [name, *benchmark.align_joined(models[name], times_by_model[name], sentences, count)]
            )
        if save:
            clips.save()
            joined.save()


def _run_fastest(run: Callable[[], tuple[Times, Usage]]) -> tuple[Times, Usage]:
    return min((run() for _ in range(NUM_RUNS)), key=lambda result: result[1].cpu_seconds)


class _Benchmark:
    """The defaults were tuned on every second speaker, from the first."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._directory = workspace, workspace.directory
        self._texts = {key: words for key, *words in self._read_fields("text")}
        self._speakers = dict(self._read_fields("utt2spk"))
        self._reference: Times = {}
        for key, _, start, duration, _ in self._read_fields("words.ctm"):
            self._reference.setdefault(key, []).append((float(start), float(start) + float(duration)))
        for key, words in self._texts.items():
            (speaker_directory := self._directory / "corpus" / self._speakers[key]).mkdir(
                parents=True, exist_ok=True
            )
            shutil.copy(self._directory / f"audio/{key}.flac", speaker_directory)
            (speaker_directory / f"{key}.lab").write_text(" ".join(words))

    def run_mfa(self, mfa_bin: Path, model: Path, dictionary: Path) -> tuple[Times, Usage]:
        environment = f"PATH={shlex.quote(str(mfa_bin))}:$PATH MFA_ROOT_DIR=$PWD/mfa"
        paths = shlex.join(map(str, ["corpus", dictionary, model, "textgrids"]))
        command = f"{environment} mfa align --clean --overwrite -j 1 {paths}"
        usage = self._workspace.run(command, "mfa", use_kaldilat=False)
        times = {
            path.stem: [
                (start, end) for start, end, text in read_file(str(path), read_textgrid)[0].intervals if text
            ]
            for path in self._directory.glob("textgrids/*/*.TextGrid")
        }
        return times, usage

    def align_clips(self, model: list) -> tuple[Times, Usage]:
        transcripts, usage = self._run_kaldilat(model, "corpus")
        return {
            key: [(word["start"], word["end"]) for word in words if word["word"] != UNTRANSCRIBED]
            for key, words in transcripts.items()
        }, usage

    def compute_errors(self, times: Times) -> list[float]:
        """Returns the mean absolute error of starts and ends, in ms, for each half of the speakers."""
        speakers = sorted(set(self._speakers.values()))
        halves = (
            [key for key in self._texts if self._speakers[key] in speakers[first::2]] for first in (0, 1)
        )
        return [
            1000
            * np.abs(np.concatenate([np.subtract(times[key], self._reference[key]) for key in keys])).mean()
            for keys in halves
        ]

    def align_joined(
        self, model: list, times: Times, false_sentences: list[list[str]], copies: int
    ) -> list[str]:
        """Joins the clips, removes sentences from the text and inserts others. The text is one line."""
        keys, generator = list(self._texts) * copies, random.Random(SEED)
        removed, inserted = (
            set(generator.sample(range(len(keys)), round(EDITED_SHARE * len(keys)))) for _ in "ab"
        )
        clips = [soundfile.read(self._directory / f"audio/{key}.flac", dtype="int16")[0] for key in keys]
        offsets = np.cumsum([0, *map(len, clips)]) / SAMPLE_RATE
        words, expected, false_ranges, omitted_spans = [], {}, [], []
        for index, key in enumerate(keys):
            if index in inserted:
                sentence = generator.choice(false_sentences)
                false_ranges.append(range(len(words), len(words) + len(sentence)))
                words += sentence
            if index in removed:
                omitted_spans.append(offsets[index] + np.array([times[key][0][0], times[key][-1][1]]))
            else:
                expected |= dict(enumerate(offsets[index] + np.array(times[key]), len(words)))
                words += self._texts[key]
        soundfile.write(self._directory / "joined.wav", np.concatenate(clips), SAMPLE_RATE)
        (self._directory / "joined.txt").write_text(" ".join(words))
        transcripts, usage = self._run_kaldilat(model, "joined.wav")
        spans = [
            (word["start"], word["end"]) for word in transcripts["joined"] if word["word"] == UNTRANSCRIBED
        ]
        tokens = [word for word in transcripts["joined"] if word["word"] != UNTRANSCRIBED]
        is_unspoken = np.array([parse_unspoken(token["word"]) is not None for token in tokens])
        is_close = [
            not is_unspoken[index]
            and np.abs(span - (tokens[index]["start"], tokens[index]["end"])).max() < TOLERANCE_SECONDS
            for index, span in expected.items()
        ]
        overlaps = np.array(
            [
                [max(min(end, last) - max(start, first), 0) for start, end in spans]
                for first, last in omitted_spans
            ]
        )
        # An edit is reported if most of it is marked.
        is_reported = [is_unspoken[indexes].mean() > 0.5 for indexes in false_ranges]
        is_reported += list(overlaps.sum(axis=1) > np.diff(omitted_spans)[:, 0] / 2)
        num_false_reports = is_unspoken[list(expected)].sum() + (overlaps.sum(axis=0) == 0).sum()
        return [
            f"{offsets[-1] / 60:.0f}",
            f"{np.mean(is_close):.1%}",
            f"{sum(is_reported)}/{len(is_reported)}",
            str(num_false_reports),
            f"{usage.cpu_seconds:.1f}",
            f"{usage.peak_megabytes:.0f}",
        ]

    def _run_kaldilat(self, model: list, source: str) -> tuple[dict[str, list[dict]], Usage]:
        """The time includes writing the words and phones, as MFA's does."""
        arguments = shlex.join(map(str, [*model, source]))
        command = (
            f"kaldilat align {arguments} --out aligned --overwrite && kaldilat transcribe aligned words.json"
        )
        usage = self._workspace.run(command, "align", use_kaldilat=True)
        records = map(json.loads, (self._directory / "words.json").read_text("utf-8").splitlines())
        return {record["utterance"]: record["words"] for record in records}, usage

    def _read_fields(self, name: str) -> list[list[str]]:
        return [line.split() for line in (self._directory / name).read_text("utf-8").splitlines()]


if __name__ == "__main__":
    main()
