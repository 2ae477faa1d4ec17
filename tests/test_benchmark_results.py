"""`--save` rewrites one run's tables in results.md. The measurements are stubs, so nothing is timed."""

import re

import click
import pytest
from click.testing import CliRunner

from egs.benchmark import __main__ as commands
from egs.benchmark import nnet3, results, scripts
from egs.benchmark.measure import Result
from egs.benchmark.results import ResultTable
from egs.benchmark.row import Agreement
from egs.benchmark.workspace import RunFailed, Usage

HEADER = "| Name | Value |\n|---|--:|"
COMMITTED_TEXT = results.RESULTS_PATH.read_text()


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "RESULTS_PATH", tmp_path / "results.md")
    results.RESULTS_PATH.write_text(COMMITTED_TEXT)
    return results.RESULTS_PATH


@pytest.fixture
def run_module(path, tmp_path, monkeypatch):
    """Runs a module, with 8 s for Kaldi and 2 s for kaldilat in every row. Returns the changed lines."""

    def measure_stub(row, *_):
        if row.name == "lattice-prune":
            raise RunFailed("stub")
        return Result(row, Usage(2, 2, 10), Usage(8, 8, 10), Agreement(777, 777))

    for module in (commands, nnet3):
        monkeypatch.setattr(module, "measure_row", measure_stub)
    monkeypatch.setattr(commands, "describe_start_up", lambda _: "")
    monkeypatch.setattr(commands, "reshape_data", lambda original, *_: original.directory)
    monkeypatch.setattr(nnet3, "train_network", lambda *_: None)
    monkeypatch.setattr(scripts, "copy_recipe", lambda _, directory, *__, **___: directory.mkdir())
    monkeypatch.setattr(
        scripts,
        "_measure_script",
        lambda _, side, __: (Usage(8 if side.directory.name == "kaldi" else 2, 0, 0), [b"line"]),
    )

    def run(module, data_name, *options):
        (tmp_path / data_name / "exp").mkdir(parents=True)
        environment = {"KALDI_BIN": str(tmp_path), "KALDI_ROOT": str(tmp_path)}
        arguments = [*options, str(tmp_path / data_name)]
        CliRunner().invoke(module.main, arguments, env=environment, catch_exceptions=False)
        pairs = zip(COMMITTED_TEXT.splitlines(), path.read_text().splitlines(), strict=True)
        return [(old, new) for old, new in pairs if old != new]

    return run


def format_table(marker, *rows):
    return "\n".join([f"<!-- begin {marker} -->\n", HEADER, *rows, f"\n<!-- end {marker} -->\n"])


def save_rows(marker, *rows, is_partial=False):
    table = ResultTable(marker, HEADER)
    for cells in rows:
        table.add_row(cells)
    table.save(is_partial=is_partial)


def get_first_cell(line):
    return line.split("|")[1].strip()


@pytest.mark.parametrize(
    ("is_partial", "expected"),
    [(False, ["| c | 4 |", r"| a | \1 |"]), (True, [r"| a | \1 |", "| b |  |", "| c | 4 |"])],
)
def test_only_the_marked_table_changes(path, is_partial, expected):
    suffix = "Text\n" + format_table("x y", "| a | 1 |")
    path.write_text("Title\n" + format_table("x", "| a | 1 |", "| b |  |") + suffix)
    save_rows("x", ["c", "4"], ["a", r"\1"], is_partial=is_partial)
    assert path.read_text() == "Title\n" + format_table("x", *expected) + suffix


def test_a_table_without_markers_is_appended_once(path):
    for value in "12":
        save_rows("x", ["a", value], is_partial=True)
    assert path.read_text() == COMMITTED_TEXT + "\n## `x`\n\n" + format_table("x", "| a | 2 |")


@pytest.mark.parametrize("marker", ["<!-- begin x -->", "<!-- end x -->"])
def test_an_unpaired_marker_is_an_error_and_changes_nothing(path, marker):
    path.write_text(text := format_table("x", "| a | 1 |").replace(marker, ""))
    with pytest.raises(click.ClickException, match="expected a table between"):
        save_rows("x", ["a", "2"])
    assert path.read_text() == text


def test_nothing_is_written_without_save(run_module):
    assert run_module(commands, "books") == []


def test_every_row_has_its_line_and_a_failed_row_keeps_its_result(run_module):
    changes = run_module(commands, "books", "--save")
    assert len(changes) == len(commands.ALL_ROWS) - 1
    assert all(get_first_cell(old) == get_first_cell(new) for old, new in changes)


@pytest.mark.parametrize(
    ("module", "arguments", "marker"),
    [
        (commands, ["books", "--only=^lattice-depth$"], "commands books"),
        (commands, ["books", "--only=^lattice-depth$", "--shape=hour"], "commands books hour"),
        (commands, ["books", "--only=^lattice-depth$", "--shape=tenfold"], "commands books tenfold"),
        (commands, ["books", "--only=tiny, text"], "commands books tiny"),
        (commands, ["books", "--only=Lattice.mbr"], "commands books tools"),
        (nnet3, ["breton", "--only=beams 10"], "nnet3 breton"),
        (nnet3, ["breton", "--only=likelihoods.*gru"], "nnet3 breton networks"),
    ],
)
def test_only_replaces_the_selected_row(run_module, path, module, arguments, marker):
    ((_, line),) = run_module(module, *arguments, "--save")
    assert line.endswith("| 8.00 | 2.00 | 4.0x | 10 | 10 | 777/777 |  |")
    assert re.findall("<!-- begin (.*) -->", path.read_text().partition(line)[0])[-1] == marker


def test_the_total_of_the_scripts_includes_the_rows_that_were_not_run(run_module, path):
    (_, row), (_, total) = run_module(scripts, "an4-recipe", "--only=oracle", "--save")
    assert row == "| `steps/oracle_wer.sh` | 8.00 | 2.00 | 4.00x | 1/1 |"
    table = path.read_text().partition("begin scripts an4-recipe")[2].partition(total)[0]
    expected = sum(map(float, re.findall(r"sh` \| (\S+)", table)))
    assert total.startswith(f"| All | {expected:.2f} |")
