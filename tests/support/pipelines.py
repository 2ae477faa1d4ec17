"""Runs one shell pipeline with our commands and with Kaldi's, each in a directory of its own."""

from tests.support.shell import ROOT, Shell


class ShellPair:
    """`actual` has our commands in front of Kaldi's on PATH, as in a recipe. `expected` has Kaldi's only."""

    def __init__(self, directory, kaldi_bin, setup_command):
        self.actual = Shell(directory / "actual", [ROOT / "bin", kaldi_bin])
        self.expected = Shell(directory / "expected", [kaldi_bin])
        for shell in (self.actual, self.expected):
            shell.env["OPENBLAS_NUM_THREADS"] = "1"  # idle BLAS threads spin, which slows a busy machine
            shell.directory.mkdir()
            shell(setup_command)

    def run(self, command):
        """Returns the actual and the expected result, after checking which programs wrote each log."""
        actual, expected = self.actual(command), self.expected(command)
        assert "[kaldilat" in actual.err or "LOG (" not in actual.err, actual.err
        assert "[kaldilat" not in expected.err
        return actual, expected

    def assert_same_output(self, command):
        """Returns what `run` does, after checking that standard output is equal and not empty."""
        actual, expected = self.run(command)
        assert actual.out == expected.out != ""
        return actual, expected


def convert_ids_to_words(text, symbol_table_path, fields):
    """Returns the lines of `text` as lists, with words for the ids in the slice `fields`."""
    word_by_id = {id: word for word, id in map(str.split, symbol_table_path.read_text().splitlines())}
    rows = [line.split() for line in text.splitlines()]
    for row in rows:
        row[fields] = [word_by_id[id] for id in row[fields]]
    return rows
