"""Compares `kaldilat decode` with steps/decode_fmllr.sh, on speakers that the models were not trained on."""

import re
import shlex
import tempfile
from pathlib import Path

import click

from egs.benchmark.recipe import copy_recipe
from egs.benchmark.results import ResultTable, get_data_name, save_option
from egs.benchmark.workspace import Workspace

DIRECTORY = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
TRAIN_SAT = Path(__file__).with_name("train_sat.sh")
FOLDS = (0, 1)
HEADER = "| Features | Program | WER | CPU s | Speed-up |\n|---|---|--:|--:|--:|"
# The speed-ups are relative to the first.
PROGRAMS = {
    "`steps/decode_fmllr.sh`": ". ./path.sh && "
    "steps/decode_fmllr.sh --nj 1 --skip-scoring true {model}/graph {data} {decode}",
    "`kaldilat decode`": "kaldilat decode {model}/graph {data} --out {decode}",
    "The same with `final.alimdl` alone": "kaldilat decode {model}/graph {data} --out {decode} "
    "--acoustic-model {model}/final.alimdl",
}


@click.command()
@click.option("--kaldi-bin", envvar="KALDI_BIN", type=DIRECTORY, required=True, help="Default: $KALDI_BIN.")
@click.option("--kaldi-root", envvar="KALDI_ROOT", type=DIRECTORY, required=True, help="Holds egs/wsj/s5.")
@save_option
@click.argument("data", type=DIRECTORY)
def main(kaldi_bin: Path, kaldi_root: Path, save: bool, data: Path) -> None:
    """Print a Markdown table for DATA, a recipe directory with `exp/tri` and `data/test`.

    Kaldi trains on each half of the speakers, and the other half is decoded. A WER is that of both halves,
    each at its best weight.
    """
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch, "recipe")
        copy_recipe(data, directory, kaldi_root, kaldi_bin, use_kaldilat=False)
        workspace = Workspace(directory, directory, kaldi_bin)
        for fold in FOLDS:
            workspace.run(f"{shlex.quote(str(TRAIN_SAT))} {fold}", "train", use_kaldilat=False)
        table = ResultTable(f"fmllr {get_data_name(data)}", HEADER)
        for features in ("deltas", "lda"):
            results = [_measure_program(workspace, features, index) for index in range(len(PROGRAMS))]
            for name, (wer, seconds) in zip(PROGRAMS, results, strict=True):
                speed_up = results[0][1] / seconds
                table.add_row([features, name, f"{wer:.2f}", f"{seconds:.2f}", f"{speed_up:.1f}x"])
        if save:
            table.save()


def _measure_program(workspace: Workspace, features: str, index: int) -> tuple[float, float]:
    """Returns the WER and the CPU seconds of program `index`, over all folds."""
    num_errors, num_words, seconds = 0, 0, 0.0
    for fold in FOLDS:
        model, data = f"exp/{features}{fold}", f"data/heldout{fold}"
        decode = f"{model}/decode{index}"
        command = list(PROGRAMS.values())[index].format(model=model, data=data, decode=decode)
        seconds += workspace.run(command, "decode", use_kaldilat=index > 0).cpu_seconds
        workspace.run(f"kaldilat score {data} {model}/graph {decode}", "score", use_kaldilat=True)
        best_line = (workspace.directory / decode / "scoring_kaldi/best_wer").read_text()
        errors, words = re.findall(r"\[ (\d+) / (\d+)", best_line)[0]
        num_errors, num_words = num_errors + int(errors), num_words + int(words)
    return 100 * num_errors / num_words, seconds


if __name__ == "__main__":
    main()
