"""Runs Kaldi's unmodified scripts, with our commands or with Kaldi's alone."""

from egs.benchmark.recipe import copy_recipe
from tests.support.shell import Shell


class RecipeMaker:
    def __init__(self, directory, data_dir, kaldi_root, kaldi_bin):
        self.directory = directory
        self.data_dir = data_dir
        self.kaldi_root = kaldi_root
        self.kaldi_bin = kaldi_bin

    def __call__(self, use_kaldilat, source="an4-recipe"):
        """Returns a shell in a new copy of the data set `source`, which is a recipe directory."""
        directory = self.directory / ("ours" if use_kaldilat else "kaldi")
        copy_recipe(
            self.data_dir / source, directory, self.kaldi_root, self.kaldi_bin, use_kaldilat=use_kaldilat
        )
        return Shell(directory, [])

    def assert_same_files(self, command, pattern, source="an4-recipe"):
        """Runs `command` on both sides and compares the files that match `pattern`. Returns our shell."""
        shells = [self(use_kaldilat=True, source=source), self(use_kaldilat=False, source=source)]
        contents = []
        for shell in shells:
            shell(f". ./path.sh && {command}", timeout=600)
            paths = sorted(shell.directory.glob(pattern))
            contents.append({path.relative_to(shell.directory): path.read_bytes() for path in paths})
        assert contents[0]
        assert contents[0] == contents[1]
        return shells[0]
