"""`kaldilat` as a click program."""

import pytest

from tests.support.lattices import format_archive

ONE_LATTICE = format_archive(utt="0 1 7 1,2,3; 1")


@pytest.mark.parametrize("request_", ["", "-h", "--help", "help"])
def test_the_list_opens_with_the_tools_and_fits_two_screens(request_, sh):
    listing = sh(f"COLUMNS=80 kaldilat {request_}").out
    assert listing.index("transcribe") < listing.index("lattice-prune")
    assert len(listing.splitlines()) <= 72
    assert max(map(len, listing.splitlines())) <= 80


@pytest.mark.parametrize("request_", ["help {}", "{} -h", "{} --help"])
@pytest.mark.parametrize("name", ["score", "lattice-prune"])
def test_help_goes_to_standard_output(request_, name, sh):
    result = sh(f"kaldilat {request_.format(name)}")
    assert result.out.startswith(f"Usage: kaldilat {name} [OPTIONS]")
    assert result.err == ""


def test_help_takes_the_terminals_width(sh):
    narrow, wide = (sh(f"COLUMNS={width} kaldilat help score").out.splitlines() for width in (60, 160))
    assert max(map(len, wide)) > 100
    assert len(narrow) > len(wide)


def test_it_runs_the_commands_with_kaldis_names(sh):
    assert sh("kaldilat --version").out.startswith("kaldilat 0.")
    assert sh("kaldilat lattice-nbest ark:- ark,t:-", ONE_LATTICE).out.startswith("utt-1")
    assert "did you mean lattice-prune" in sh.get_error("kaldilat lattice-purne")
    assert "did you mean score" in sh.get_error("kaldilat help scor")


@pytest.mark.parametrize(
    ("prefix", "expected"),
    [
        ("transcri", {"transcribe", "transcripts-to-fsts"}),
        ("help sco", {"score"}),
        ("score --max", {"--max-lmwt"}),
        ("convert --to s", {"slf"}),
    ],
)
def test_shell_completion(prefix, expected, sh):
    request = (
        f"_KALDILAT_COMPLETE=bash_complete COMP_WORDS='kaldilat {prefix}' COMP_CWORD={len(prefix.split())}"
    )
    assert {line.partition(",")[2] for line in sh(f"{request} kaldilat").out.split()} == expected


@pytest.mark.parametrize(
    "options",
    ["--per-utterance {}", "{} --Per_Utterance", "--per-utterance true {}", "--config conf {}"],
)
def test_tools_take_options_as_recipes_write_them(options, sh):
    sh.write("one", ONE_LATTICE)
    sh.write("conf", "--per-utterance true  # a row each\n")
    expected = sh("kaldilat info --per-utterance=true one").out
    assert sh(f"kaldilat info {options.format('one')}").out == expected
    assert sh("kaldilat info --config=conf --per-utterance false one").out != expected


def test_tools_log_without_kaldis_prefix(sh):
    assert sh("kaldilat info nowhere", status=255).err.startswith("ERROR: ")
    assert sh("kaldilat info --verbose", status=255).err.startswith("ERROR: ")
    assert "put -- before" in sh.get_error("kaldilat info -odd.ark")
    assert "expected at least 1 arguments" in sh("kaldilat info", status=1).err


def test_a_tools_reader_may_stop_early(sh):
    assert sh("(sleep 0.2; kaldilat reference) | true", status=141).err == ""
