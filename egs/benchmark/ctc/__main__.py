"""Times `kaldilat decode` on CTC scores beside pyctcdecode and flashlight-text."""

import json
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click

import kaldilat
from egs.benchmark.ctc.word_starts import TOLERANCE_FRAMES, compute_start_accuracy
from egs.benchmark.results import ResultTable, get_data_name, save_option
from egs.benchmark.workspace import Usage, Workspace

PEERS_SCRIPT = Path(__file__).with_name("peers.py")
PEER_PACKAGES = ["pyctcdecode==0.5.0", "kenlm==0.3.0", "flashlight-text==0.0.7"]
# The tuned settings are the best that were found on the `ctc` set with the `books` 4-gram.
PEERS = {
    "pyctcdecode": ("pyctcdecode", {}),
    "pyctcdecode, tuned": ("pyctcdecode", {"weight": 0.5, "bonus": 0.5, "unknown": -6}),
    "flashlight-text, 50 hypotheses": ("flashlight", {"weight": 1.4, "bonus": -1.5, "hypotheses": 50}),
    "flashlight-text, 150 hypotheses": ("flashlight", {"weight": 1.4, "bonus": -1.5, "hypotheses": 150}),
}
HEADER = """\
| Decoder | WER | Decoding, CPU s | times kaldilat's | Whole run, CPU s | times kaldilat's | Peak MB |
|---|--:|--:|--:|--:|--:|--:|"""


class Measurement(NamedTuple):
    wer: str
    decoding_seconds: float
    usage: Usage


@click.command()
@click.option("--peers-python", help="A Python that has the peers. By default a temporary one is made.")
@click.option("--repeats", default=3, show_default=True, help="Runs of each decoder; the fastest counts.")
@save_option
@click.argument("data", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.argument("lm", type=click.Path(exists=True, dir_okay=False, resolve_path=True))
def main(peers_python: str | None, repeats: int, save: bool, data: Path, lm: str) -> None:
    """Print a Markdown table for DATA, with its vocab.json, emissions/*.npy and text, and the ARPA file LM.

    kaldilat runs with its defaults, and its times include making lattices, which the peers do not.
    """
    with tempfile.TemporaryDirectory() as scratch:
        python = peers_python or install_peers(Path(scratch, "peers"))
        workspace = Workspace(data, Path(scratch, "work"), kaldi_bin=None)
        seconds, start_accuracy = measure_library(data, lm, repeats)
        command = f"kaldilat decode vocab.json emissions --lm {shlex.quote(lm)} --out decode --overwrite"
        usage = min(workspace.run(f"{command} >{{out}}", "words", use_kaldilat=True) for _ in range(repeats))
        baseline = Measurement(compute_wer(workspace), seconds, usage)
        table = ResultTable(f"ctc {get_data_name(data)} {Path(lm).name}", HEADER)
        table.add_row(format_row("kaldilat", baseline, baseline))
        for label, (peer, settings) in PEERS.items():
            command = shlex.join([python, "-P", str(PEERS_SCRIPT), peer, ".", lm, json.dumps(settings)])
            measurement = min(measure_peer(workspace, command) for _ in range(repeats))
            table.add_row(format_row(label, measurement, baseline))
        if save:
            table.save()
        workspace.run("kaldilat decode vocab.json emissions >{out}", "words", use_kaldilat=True)
        print(f"\nGreedy decoding has a WER of {compute_wer(workspace)}.")
        print(
            f"{start_accuracy:.2%} of kaldilat's words start within {TOLERANCE_FRAMES} frames "
            "of a forced alignment."
        )


def install_peers(directory: Path) -> str:
    subprocess.run([sys.executable, "-m", "venv", directory], check=True)
    python = str(directory / "bin" / "python")
    subprocess.run([python, "-m", "pip", "install", "--quiet", *PEER_PACKAGES], check=True)
    return python


def measure_library(data: Path, lm: str, repeats: int) -> tuple[float, float]:
    """Returns the CPU seconds of decoding alone, and the fraction of word starts within the tolerance."""
    seconds = []
    for _ in range(repeats):
        recognizer = kaldilat.Recognizer(data / "vocab.json", lm=lm, frame_shift=1)
        started = time.process_time()
        results = [recognizer.recognize(path) for path in sorted((data / "emissions").glob("*.npy"))]
        seconds.append(time.process_time() - started)
    starts = {result.key: [(word.word, word.start) for word in result.words()] for result in results}
    return min(seconds), compute_start_accuracy(data, starts)


def measure_peer(workspace: Workspace, command: str) -> Measurement:
    usage = workspace.run(f"{command} >{{out}}", "words", use_kaldilat=True)
    seconds = float((workspace.directory / "words.log").read_text().split()[-1])
    return Measurement(compute_wer(workspace), seconds, usage)


def compute_wer(workspace: Workspace) -> str:
    command = "compute-wer 'ark:tr A-Z a-z <text|' 'ark:tr A-Z a-z <words|' >{out}"
    workspace.run(command, "wer", use_kaldilat=True)
    return (workspace.directory / "wer").read_text().split()[1]


def format_row(label: str, measurement: Measurement, baseline: Measurement) -> list[str]:
    wer, decoding, usage = measurement
    return [
        label,
        wer,
        f"{decoding:.2f}",
        f"{decoding / baseline.decoding_seconds:.1f}x",
        f"{usage.cpu_seconds:.2f}",
        f"{usage.cpu_seconds / baseline.usage.cpu_seconds:.1f}x",
        f"{usage.peak_megabytes:.0f}",
    ]


if __name__ == "__main__":
    main()
