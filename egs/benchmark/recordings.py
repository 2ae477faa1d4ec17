"""Times `kaldilat decode` beside the vosk package, from audio files to transcripts, loading included."""

import re
import shlex
import tempfile
from pathlib import Path

import click
import numpy as np
import soundfile

from egs.benchmark.results import ResultTable, get_data_name, save_option
from egs.benchmark.workspace import Workspace

DIRECTORY = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
PEER = Path(__file__).with_name("vosk_peer.py")
TARGET = 5
HEADER = """\
| Input | Program | WER | CPU s | Wall s | Peak MB | Speed-up | Target |
|---|---|--:|--:|--:|--:|--:|--:|"""


@click.command()
@click.option("--vosk-python", required=True, help="A Python that has the packages vosk and soundfile.")
@save_option
@click.argument("data", type=DIRECTORY)
def main(vosk_python: str, save: bool, data: Path) -> None:
    """Print a Markdown table for DATA, which holds a model in vosk/, clips in audio/, and data/test/text.

    Both programs take their beams from the model. The clips are decoded separately, and then as one file.
    """
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(data, Path(scratch), kaldi_bin=None)
        seconds = join_clips(workspace.directory)
        programs = {
            "vosk": f"{shlex.quote(vosk_python)} -P {shlex.quote(str(PEER))} vosk",
            "kaldilat": "kaldilat decode --out=decode --overwrite vosk",
        }
        table = ResultTable(f"recordings {get_data_name(data)}", HEADER)
        inputs = [("Clips", "audio/*", "data/test/text"), ("One file", "joined.wav", "joined.text")]
        for label, files, text in inputs:
            usages = {
                name: workspace.run(f"{command} {files} >{{out}}", name + ".txt", use_kaldilat=True)
                for name, command in programs.items()
            }
            for name, (cpu, wall, peak) in usages.items():
                cells = [
                    label,
                    name,
                    compute_wer(workspace, text, f"{name}.txt"),
                    f"{cpu:.1f}",
                    f"{wall:.1f}",
                    f"{peak:.0f}",
                ]
                ratio = (
                    [f"{usages['vosk'].cpu_seconds / cpu:.1f}x", f"{TARGET}x"]
                    if name == "kaldilat"
                    else ["", ""]
                )
                table.add_row(cells + ratio)
        if save:
            table.save()
        print(f"\nThe audio lasts {seconds:.0f} seconds.")


def join_clips(directory: Path) -> float:
    """Writes joined.wav and joined.text, and returns the length in seconds."""
    references = dict(
        line.partition(" ")[::2] for line in (directory / "data/test/text").read_text().splitlines()
    )
    clips = sorted((directory / "audio").iterdir())
    waves, (rate, *_) = zip(*(soundfile.read(clip, dtype="int16") for clip in clips), strict=True)
    soundfile.write(directory / "joined.wav", np.concatenate(waves), rate)
    (directory / "joined.text").write_text(
        " ".join(["joined", *(references[clip.stem] for clip in clips)]) + "\n"
    )
    return float(sum(map(len, waves)) / rate)


def compute_wer(workspace: Workspace, text: str, hypotheses: str) -> str:
    """Normalizes `hypotheses` like the references: lower case, without markers such as <UNK> or !SIL."""
    path = workspace.directory / hypotheses
    lines = (line.partition(" ") for line in path.read_text().splitlines())
    path.write_text(
        "".join(
            key + re.sub(r" [<!]\S+", "", separator + words).lower() + "\n" for key, separator, words in lines
        )
    )
    workspace.run(f"compute-wer --mode=all ark:{text} ark:{hypotheses} >{{out}}", "wer", use_kaldilat=True)
    return (workspace.directory / "wer").read_text().split()[1]


if __name__ == "__main__":
    main()
