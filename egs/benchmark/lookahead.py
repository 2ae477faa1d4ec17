"""Times decoding with a small Vosk model, which needs on-the-fly composition, beside Kaldi."""

import tempfile
from pathlib import Path

import click

from egs.benchmark.archives import Lattice
from egs.benchmark.compare import make_lattice_comparison
from egs.benchmark.measure import HEADER, format_result, measure_row
from egs.benchmark.nnet3 import CHAIN, DIRECTORY, FEATURES, NARROW
from egs.benchmark.results import ResultTable, get_data_name, save_option
from egs.benchmark.row import Row
from egs.benchmark.rows.decoding import compute_best_path
from egs.benchmark.workspace import Workspace

# OpenFst rounds its look-ahead to steps of 1/1024, and the errors add up along a path.
TOLERANCE = 0.1


@click.command()
@click.option("--kaldi-bin", envvar="KALDI_BIN", type=DIRECTORY, required=True, help="Default: $KALDI_BIN.")
@save_option
@click.argument("model", type=DIRECTORY)
@click.argument("data", type=DIRECTORY)
def main(kaldi_bin: Path, save: bool, model: Path, data: Path) -> None:
    """Print a Markdown row for MODEL, a small Vosk model, on the features of DATA, the breton set.

    A best path agrees if it costs no more than Kaldi's. Each search loses a few to its beam, so the exit
    status is 1 only if ours are the worse more often.
    """
    differences: list[float] = []

    def is_no_worse(actual: Lattice, expected: Lattice) -> bool:
        differences.append(compute_best_path(actual, 1)[0] - compute_best_path(expected, 1)[0])
        return differences[-1] <= TOLERANCE

    command = (
        f"nnet3-latgen-faster-lookahead {CHAIN} {NARROW} --acoustic-scale=1 --allow-partial=true "
        "small/am/final.mdl small/graph/HCLr.fst small/graph/Gr.fst small/graph/disambig_tid.int "
        f"{FEATURES} ark:{{out}}"
    )
    row = Row(
        command,
        make_lattice_comparison(is_no_worse),
        variant="beams 10, 3000, 2",
        # Kaldi loads both file types as plug-ins.
        kaldi_command=f"LD_LIBRARY_PATH=plugins {command}",
        min_agreement=0.8,
    )
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "small").symlink_to(model)
        Path(scratch, "plugins").symlink_to(kaldi_bin.parent / "lib/fst")
        table = ResultTable(f"lookahead {model.parent.name}/{model.name} {get_data_name(data)}", HEADER)
        table.add_row(format_result(measure_row(row, Workspace(data, Path(scratch), kaldi_bin))))
    if save:
        table.save()
    num_better, num_worse = (
        sum(sign * difference > TOLERANCE for difference in differences) for sign in (-1, 1)
    )
    print(f"\nOf {len(differences)} best paths, {num_better} cost less than Kaldi's and {num_worse} more.")
    print(f"Their total cost differs from Kaldi's by {sum(differences):+.1f}.")
    raise SystemExit(num_worse > num_better)


if __name__ == "__main__":
    main()
