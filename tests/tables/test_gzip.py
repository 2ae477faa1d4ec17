"""`gunzip -c FILE|` and `|gzip -c >FILE` are carried out in the process; the gzip program is the oracle."""

import gzip
import random
import shlex
import subprocess

import pytest

from kaldilat.core.errors import KaldilatError
from kaldilat.tables.inputs import Input
from kaldilat.tables.outputs import Output
from kaldilat.tables.shell_words import parse_gunzip_command, parse_gzip_command, split_command

SMALL = b"utt 1 2 3\n" * 1000
LARGE = random.Random(0).randbytes(400_000) + bytes(1_000_000)


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LC_ALL", "C")


def read_bytes(rxfilename):
    with Input(rxfilename) as file:
        return bytes(file.read_contents())


@pytest.mark.parametrize("data", [b"", SMALL, LARGE], ids=len)
@pytest.mark.parametrize("command", ["gunzip -c a.*.gz", " zcat a.2.gz ./a.1.gz ", "gzip -cd *.gz"])
def test_files_read_as_the_program_reads_them(data, command, tmp_path):
    (tmp_path / "a.1.gz").write_bytes(gzip.compress(data) + gzip.compress(b"") + gzip.compress(b"joined"))
    (tmp_path / "a.10.gz").write_bytes(gzip.compress(b"padded") + bytes(100_000))
    (tmp_path / "a.2.gz").write_bytes(gzip.compress(b"last"))
    assert parse_gunzip_command(command)
    assert read_bytes(command + "|") == subprocess.check_output(command, shell=True)


@pytest.mark.parametrize("data", [SMALL, LARGE], ids=len)
@pytest.mark.parametrize(
    "corrupt",
    [
        lambda z: z[:-1],
        lambda z: z[:20],
        lambda z: z[:-8] + bytes(8),
        lambda z: z + b"more",
        lambda z: z + z[:1],
    ],
)
def test_a_corruption_error_names_the_file(data, corrupt, tmp_path):
    (tmp_path / "bad.gz").write_bytes(corrupt(gzip.compress(data)))
    (tmp_path / "good.gz").write_bytes(gzip.compress(SMALL))
    for rxfilename in ("bad.gz", "gunzip -c good.gz bad.gz good.gz|"):
        with pytest.raises(KaldilatError, match=r"reading failed: .*'bad\.gz'"):
            read_bytes(rxfilename)


@pytest.mark.parametrize("name", ["missing.gz", "none.*.gz", "plain", "empty", "."])
def test_the_program_reports_what_is_not_a_gzip_file(name, tmp_path):
    (tmp_path / "plain").write_bytes(SMALL)
    (tmp_path / "empty").touch()
    with pytest.raises(KaldilatError, match="failed with status"):
        read_bytes(f"gunzip -c {name}|")


@pytest.mark.parametrize(
    "rest",
    [
        "",
        "-",
        "$a",
        "~/a",
        "a{1,2}",
        "'a b'",
        "a | cat",
        "a; b",
        "<a",
        "a #b",
        "-q a",
        "`a`",
        "a\nb",
        "a\u00a0b",
    ],
)
def test_anything_but_literal_paths_is_left_to_the_shell(rest):
    assert parse_gunzip_command(f"gunzip -c {rest}") == []
    assert parse_gzip_command(f"gzip -c >{rest}") is None
    assert (
        parse_gzip_command("gzip -c >>a")
        is parse_gzip_command("gzip -c 2>a")
        is parse_gzip_command("gzip -9c >a")
        is None
    )


@pytest.mark.parametrize("data", [b"", LARGE], ids=len)
def test_the_program_reads_what_is_written(data):
    with Output("| gzip -c > out.gz") as output:
        output.write(data[:5], data[5:])
    assert subprocess.check_output(["gzip", "-cd", "out.gz"]) == data


@pytest.mark.parametrize(
    "command", ["gzip -c>'a b'", r'x "ark:gunzip -c a|" ark:-|y 2>&1 >>a\ b', "(a;b)&&c 'it''s' \">\"x"]
)
def test_commands_split_as_shlex_splits_them(command):
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    assert split_command(command) == list(lexer)
