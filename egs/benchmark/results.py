"""Prints a benchmark's Markdown table and, with `--save`, writes it between its markers in results.md."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import click

RESULTS_PATH = Path(__file__).with_name("results.md")
SAVE_HELP = "Write the rows of this run to egs/benchmark/results.md."

type Cells = Sequence[str]

save_option = click.option("--save", is_flag=True, help=SAVE_HELP)


def get_data_name(directory: Path) -> str:
    """Returns the name of the data set in `directory`, which is `demo` for egs/demo/data."""
    directory = directory.resolve()
    return directory.parent.name if directory.name == "data" else directory.name


def format_cells(cells: Cells) -> str:
    return f"| {' | '.join(cells)} |"


class ResultTable:
    """The rows of one run. `name` identifies the module, the data set and the shape.

    `compute_total` returns a last row that depends on all the others.
    """

    def __init__(
        self, name: str, header: str, compute_total: Callable[[list[Cells]], Cells] | None = None
    ) -> None:
        self._name = name
        self._header = header
        self._compute_total = compute_total
        self._rows_by_marker: dict[str, list[Cells]] = {}
        print(header, flush=True)

    def add_row(self, cells: Cells, section: str = "") -> None:
        """Prints a row. The rows of each `section` are saved as a table of their own."""
        self._rows_by_marker.setdefault(f"{self._name} {section}".strip(), []).append(cells)
        print(format_cells(cells), flush=True)

    def save(self, *, is_partial: bool = False) -> None:
        """Replaces the saved tables or, if `is_partial`, only the rows with the same first cell.

        A table that has no markers yet is appended under a heading of its own.
        """
        text = RESULTS_PATH.read_text("utf-8")
        for marker, rows in self._rows_by_marker.items():
            begin, end = f"<!-- begin {marker} -->", f"<!-- end {marker} -->"
            if begin not in text and end not in text:
                text += f"\n## `{marker}`\n\n{begin}\n{end}\n"
            # A table never extends past another marker, even if its own is missing.
            match = re.search(f"{re.escape(begin)}((?:(?!<!--).)*){re.escape(end)}", text, re.S)
            if not match:
                raise click.ClickException(f"{RESULTS_PATH}: expected a table between {begin} and {end}")
            if is_partial:
                rows = self._merge_rows(match[1], rows)
            if self._compute_total:
                rows = [*rows, self._compute_total(rows)]
            table = "\n".join([self._header, *map(format_cells, rows)])
            text = f"{text[: match.start(1)]}\n\n{table}\n\n{text[match.end(1) :]}"
        temporary_path = RESULTS_PATH.with_suffix(".tmp")
        temporary_path.write_text(text, "utf-8")
        temporary_path.replace(RESULTS_PATH)

    def _merge_rows(self, saved_table: str, new_rows: list[Cells]) -> list[Cells]:
        lines = saved_table.strip().splitlines()[2 : -1 if self._compute_total else None]
        saved_rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
        return list({cells[0]: cells for cells in [*saved_rows, *new_rows]}.values())
