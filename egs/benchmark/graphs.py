"""Times Kaldi's utils/mkgraph.sh, the same script with kaldilat on PATH, and `kaldilat mkgraph`."""

import re
import tempfile
from pathlib import Path

import click

from egs.benchmark import measure
from egs.benchmark.fst_paths import Graph, compare_fsts
from egs.benchmark.results import Cells, ResultTable, get_data_name, save_option
from egs.benchmark.rows import graphs
from egs.benchmark.workspace import Usage, Workspace

DIRECTORY = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
CPU_LIMIT_SECONDS = 3600
HEADER = """\
| Built by | CPU s | Speed-up | Peak MB | Arcs | State costs | Paths agree | Kaldi's decoder | Ours |
|---|--:|--:|--:|--:|--:|--:|--:|--:|"""
_MAKE_LANG = (
    "mkdir -p lang/phones && cp L_disambig.fst G.fst words.txt phones.txt lang && "
    "cp disambig.int silence.csl lang/phones"
)
_DECODE = (
    "gmm-latgen-faster --acoustic-scale=0.083333 --beam=13 --max-active=7000 --lattice-beam=6 "
    "--allow-partial=true final.mdl %s/HCLG.fst ark:feats.ark ark:/dev/null ark,t:{out}"
)


@click.command()
@click.option("--kaldi-bin", envvar="KALDI_BIN", type=DIRECTORY, required=True, help="Default: $KALDI_BIN.")
@click.option("--kaldi-root", envvar="KALDI_ROOT", type=DIRECTORY, required=True, help="Holds egs/wsj/s5.")
@click.option("--grammar", default="G.fst", show_default=True, help="The grammar in DATA, such as G_big.fst.")
@click.option("--commands", is_flag=True, help="Time each of the script's commands instead.")
@click.option("--repeats", default=1, show_default=True, help="Runs per side; the fastest counts.")
@save_option
@click.argument("data", type=DIRECTORY)
def main(
    kaldi_bin: Path, kaldi_root: Path, grammar: str, commands: bool, repeats: int, save: bool, data: Path
) -> None:
    """Print a Markdown table for DATA, a directory like egs/demo/data.

    The time is that of every process, and the memory that of the largest. Each decoder's cell has its word
    error rate and its CPU seconds with that graph.
    """
    with tempfile.TemporaryDirectory() as scratch:
        source = Workspace(data, Path(scratch, "source"), kaldi_bin)
        source.prepare_inputs(grammar)
        workspace = Workspace(data, Path(scratch, "work"), kaldi_bin, CPU_LIMIT_SECONDS)
        (workspace.directory / "G.fst").unlink()
        (workspace.directory / "G.fst").symlink_to((source.directory / grammar).resolve())
        name = f"{'graph commands' if commands else 'graphs'} {get_data_name(data)} {grammar}"
        table = ResultTable(name, measure.HEADER if commands else HEADER)
        if commands:
            measure_commands(workspace, table, repeats)
        else:
            measure_builds(workspace, table, kaldi_root / "egs/wsj/s5/utils/mkgraph.sh", repeats)
        if save:
            table.save()


def measure_commands(workspace: Workspace, table: ResultTable, repeats: int) -> None:
    """Measures the steps that depend on the grammar. Kaldi's output of one is the input of the next."""
    input_by_command = {command: name for name, command in graphs.INPUTS.items()}
    for row in graphs.ROWS:
        if re.search(r"LG\w*\.fst| G\.fst", row.command) and row.program != "compile-graph":
            table.add_row(measure.format_result(measure.measure_row(row, workspace, repeats)))
            if row.command in input_by_command:
                (workspace.directory / "kaldi.out").replace(
                    workspace.directory / input_by_command[row.command]
                )


def measure_builds(workspace: Workspace, table: ResultTable, script: Path, repeats: int) -> None:
    workspace.prepare_inputs(f"{_MAKE_LANG} text.int")
    workspace.run(_MAKE_LANG, "lang", use_kaldilat=False)
    builders = [
        ("`utils/mkgraph.sh`, Kaldi", str(script), False),
        ("`utils/mkgraph.sh`, kaldilat", str(script), True),
        ("`kaldilat mkgraph`", "kaldilat mkgraph", True),
    ]
    usages: list[Usage] = []
    for label, program, use_kaldilat in builders:
        directory = f"graph{len(usages)}"
        runs = []
        for _ in range(repeats):
            workspace.run(f"rm -rf lang/tmp {directory}", "clean", use_kaldilat=False)
            runs.append(workspace.run(f"{program} lang . {directory}", directory, use_kaldilat))
        usages.append(min(runs))
        seconds, _, megabytes = usages[-1]
        figures = [f"{seconds:.2f}", f"{usages[0].cpu_seconds / seconds:.1f}x", f"{megabytes:.0f}"]
        table.add_row([label, *figures, *describe_graph(workspace, directory, repeats)])


def describe_graph(workspace: Workspace, directory: str, repeats: int) -> Cells:
    path = workspace.directory / directory / "HCLG.fst"
    agreement = compare_fsts(path, workspace.directory / "graph0/HCLG.fst")
    workspace.run(f"fstisstochastic --delta=100 {path} >{{out}}", "costs", use_kaldilat=False)
    highest, lowest = map(float, (workspace.directory / "costs").read_text().split())
    cells = [
        f"{Graph(path).num_arcs:,}",
        f"{lowest:.3f} to {highest:.3f}",
        f"{agreement.same}/{agreement.total}",
    ]
    for use_kaldilat in (False, True):
        usage = min(workspace.run(_DECODE % directory, "words", use_kaldilat) for _ in range(repeats))
        workspace.run("compute-wer --mode=present ark:text.int ark:words >{out}", "wer", use_kaldilat=False)
        cells.append(f"{(workspace.directory / 'wer').read_text().split()[1]}, {usage.cpu_seconds:.2f} s")
    return cells


if __name__ == "__main__":
    main()
