import re
import statistics
import tempfile
from pathlib import Path

import click

from egs.benchmark.measure import HEADER, Result, format_result, measure_row
from egs.benchmark.reshape import SHAPES, reshape_data
from egs.benchmark.results import ResultTable, get_data_name, save_option
from egs.benchmark.row import Row
from egs.benchmark.rows import ALL_ROWS
from egs.benchmark.workspace import MissingInput, RunFailed, Workspace

DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.option("--kaldi-bin", envvar="KALDI_BIN", type=DIRECTORY, required=True, help="Default: $KALDI_BIN.")
@click.option("--only", default="", help="Run the rows whose names match this regular expression.")
@click.option("--repeats", default=3, show_default=True, help="Runs per side; the fastest counts.")
@click.option(
    "--keep", type=click.Path(path_type=Path), help="Keep derived files and outputs in this directory."
)
@click.option("--shape", type=click.Choice(list(SHAPES)), help="Lattices as text, ten times over, or joined.")
@click.option("--cpu-limit", default=600, show_default=True, help="Seconds after which a process is stopped.")
@save_option
@click.argument("data", type=DIRECTORY)
def main(
    kaldi_bin: Path,
    only: str,
    repeats: int,
    keep: Path | None,
    shape: str | None,
    cpu_limit: int,
    save: bool,
    data: Path,
) -> None:
    """Print a Markdown table that compares each command with Kaldi's on DATA, a directory like egs/demo/data.

    The exit status is 1 if any run fails or any outputs disagree.
    """
    results = []
    failed = False
    data_name = get_data_name(data)
    with tempfile.TemporaryDirectory() as scratch:
        directory = keep or Path(scratch)
        if shape:
            original = Workspace(data, Path(scratch, "original"), kaldi_bin.resolve())
            data = reshape_data(original, shape, directory / "reshaped")
        workspace = Workspace(data, directory, kaldi_bin.resolve(), cpu_limit)
        table = ResultTable(f"commands {data_name} {shape or ''}".strip(), HEADER)
        for row in ALL_ROWS:
            if re.search(only, row.name):
                try:
                    results.append(measure_row(row, workspace, repeats))
                except MissingInput as name:
                    click.echo(f"Skipping {row.name}: the data has no {name}.", err=True)
                except RunFailed as failure:
                    click.echo(f"Skipping {row.name}: {failure}", err=True)
                    failed = True
                else:
                    table.add_row(format_result(results[-1]), "" if shape else get_section(row))
        if not results:
            raise click.UsageError("no row could be run")
        if save:
            table.save(is_partial=len(results) < len(ALL_ROWS))
        print(f"\n{format_summary(results)}\n{describe_start_up(workspace)}")
    raise SystemExit(failed or not all(result.agrees for result in results))


def get_section(row: Row) -> str:
    """Returns the section of results.md: `tools` (with the library), `tiny`, or an empty string."""
    if row.name.startswith("kaldilat") or row.label:
        return "tools"
    return "tiny" if row.variant.startswith("tiny") else ""


def format_summary(results: list[Result]) -> str:
    """Formats the mean speed-up, without the tools and the library, which have no one Kaldi counterpart."""
    counted = [result for result in results if get_section(result.row) != "tools"] or results
    real_sized = [result for result in counted if get_section(result.row) != "tiny"] or counted

    def format_mean(subset: list[Result]) -> str:
        return (
            f"{statistics.geometric_mean(result.speedup for result in subset):.1f}x over {len(subset)} rows"
        )

    return (
        f"Geometric mean: {format_mean(real_sized)}, and {format_mean(counted)} with those of tiny lattices."
    )


def describe_start_up(workspace: Workspace, runs: int = 50) -> str:
    def measure_milliseconds(command: str, use_kaldilat: bool) -> float:
        loop = f"for _ in {{1..{runs}}}; do {command}; done"
        return 1000 * min(workspace.run(loop, "start.out", use_kaldilat).cpu_seconds for _ in range(5)) / runs

    empty_command = "lattice-copy --ignore-missing ark:/dev/null ark:/dev/null"
    kaldilat_ms, kaldi_ms = (
        measure_milliseconds(empty_command, use_kaldilat=True),
        measure_milliseconds(empty_command, use_kaldilat=False),
    )
    python_ms = measure_milliseconds('"$KALDILAT_PYTHON" -c pass', use_kaldilat=True)
    return (
        f"Start-up: {kaldilat_ms:.1f} ms, which is {kaldilat_ms / kaldi_ms:.2f} times Kaldi's "
        f"{kaldi_ms:.1f} ms; Python alone takes {python_ms:.1f} ms."
    )


if __name__ == "__main__":
    main()
