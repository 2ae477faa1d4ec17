"""One valid invocation of every command, taken from its first benchmark row, on three small utterances."""

import atexit
import contextlib
import functools
import gzip
import os
import re
import shutil
import signal
import sys
import tempfile
import traceback
from dataclasses import dataclass, replace
from pathlib import Path

from egs.benchmark.compare import compare_bytes
from egs.benchmark.row import Row
from egs.benchmark.rows import ALL_ROWS
from egs.benchmark.workspace import RunFailed, Workspace
from kaldilat.cli import catalog, main
from tests.support.shell import DEMO, ROOT, CommandResult, Shell

OUT = "{out}"
TIMEOUT_SECONDS = 60
RECORDED_INPUTS = ROOT / "tests/recorded/inputs"

# These read nothing, or take directories or models and have bad-input tests of their own.
WITHOUT_INPUT = (
    *("align", "serve"),
    *("adapt", "decode", "env", "lattice-lmrescore-transformer", "mkgraph", "reference", "rescore", "score"),
)

# Kaldi has nothing to time this against. It stops reading at its utterance, so that is the second.
UNTIMED_ROWS = [
    Row(
        "kaldilat draw --utterance=$(sed -n '2s/ .*//p' text) --word-symbol-table=words.txt "
        "--frame-shift=0.01 --align=false --format=dot ark:lat.ark {out}",
        compare_bytes,
    )
]


def list_tested_commands():
    """Lists each command once, under its shortest name."""
    names = sorted(
        (name for topic in catalog.list_topics() for name in catalog.list_commands(topic)), key=len
    )
    unique = {catalog.find_command(name): name for name in reversed(names) if name not in WITHOUT_INPUT}
    return sorted(unique.values())


class SmallWorkspace(Workspace):
    """Three utterances of the demo set. Our own commands derive the other inputs, so that it works anywhere.

    The few that need OpenFst or Kaldi are recorded; RECORD=1 makes those that are missing.
    """

    def __init__(self, directory):
        data = directory / "data"
        shutil.copytree(DEMO, data)
        features = (DEMO / "feats.ark").read_bytes()
        fourth_key = (DEMO / "text").read_bytes().splitlines()[3].split()[0]
        (data / "feats.ark").write_bytes(features[: features.index(fourth_key + b" \0B")])
        Shell(data, [ROOT / "bin"])(
            "head -n 3 $DEMO/text >text && lattice-copy --include=text ark:$DEMO/lat.1.gz ark:- |"
            "lattice-prune --acoustic-scale=0.0714 --beam=2 ark:- 'ark:|gzip -c >lat.1.gz'"
        )
        for file in RECORDED_INPUTS.glob("*.gz"):
            (data / file.stem).write_bytes(gzip.decompress(file.read_bytes()))
        super().__init__(data, directory / "work", kaldi_bin=None)

    def derive_input(self, name):
        try:
            super().derive_input(name)
        except RunFailed:
            if not os.environ.get("RECORD"):
                raise
            Workspace(self.directory, self.directory, Path(os.environ["KALDI_BIN"])).derive_input(name)
            compressed = gzip.compress((self.directory / name).read_bytes(), mtime=0)
            (RECORDED_INPUTS / f"{name}.gz").write_bytes(compressed)


@functools.cache
def get_invocations():
    """Returns one invocation per command. This runs during collection: the cases depend on the files."""
    directory = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, directory)
    workspace = SmallWorkspace(Path(directory))
    return [Invocation.from_benchmark(name, workspace) for name in list_tested_commands()]


@dataclass(frozen=True)
class Invocation:
    """Words may hold `{out}`. Standard output is an output too."""

    name: str
    words: tuple[str, ...]
    directory: Path

    @classmethod
    def from_benchmark(cls, name, workspace):
        command = catalog.find_command(name)
        rows = [*ALL_ROWS, *UNTIMED_ROWS]
        row = next(row for row in rows if catalog.find_command(row.program.split()[-1]) is command)
        workspace.prepare_inputs(row.command)
        # The shell expands the words, up to any redirection or pipe.
        arguments = re.split(r" (?:2?>|\| )", row.command.removeprefix(row.program))[0]
        expanded = Shell(workspace.directory, [])(f"printf '%s\\0' {arguments}").out
        return cls(name, tuple(expanded.split("\0")[:-1]), workspace.directory)

    @property
    def inputs(self):
        """The index and file of each word that names an input."""
        files = (
            (index, self.directory / re.sub(r"^(--[\w-]+=)?(ark[a-z,]*:)?", "", word))
            for index, word in enumerate(self.words)
        )
        return [(index, file) for index, file in files if file.is_file()]

    def is_table(self, index):
        return "ark" in self.words[index].rpartition(":")[0]

    def with_word(self, index, word):
        return replace(self, words=(*self.words[:index], word, *self.words[index + 1 :]))

    def with_input(self, index, name):
        """Returns the invocation that reads `name` instead of the file at `index`."""
        old = dict(self.inputs)[index].relative_to(self.directory)
        return self.with_word(index, self.words[index].removesuffix(str(old)) + str(name))

    def with_options(self, *options):
        return replace(self, words=(*options, *self.words))

    def run(self, out, stdout=None):
        """Runs in a forked copy of this process, which is ten times faster than a new interpreter."""
        with tempfile.TemporaryFile() as captured, tempfile.TemporaryFile() as err:
            if (child := os.fork()) == 0:
                os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
                os.dup2(os.open(stdout, os.O_WRONLY) if stdout else captured.fileno(), 1)
                os.dup2(err.fileno(), 2)
                self._run_and_exit(out)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            captured.seek(0)
            err.seek(0)
            finished = CommandResult(status, captured.read(), err.read().decode("utf-8", "surrogateescape"))
        assert status in (0, 1, 255), f"status {status} from {self.words}: {finished.err}"
        return finished

    def run_in_process(self, out):
        with contextlib.chdir(self.directory):
            return main.run_command(self.name, [word.replace(OUT, str(out)) for word in self.words])

    def get_output(self, scratch):
        """Runs the command, asserts success, and returns all of its output."""
        out = scratch / "result"
        out.unlink(missing_ok=True)
        finished = self.run(out)
        assert finished.status == 0, finished.err
        return finished.stdout + (out.read_bytes() if out.is_file() else b"")

    def get_error(self, out, stdout=None):
        """Runs the command, asserts failure, and returns its single ERROR line."""
        finished = self.run(out, stdout)
        assert finished.status == 255, f"status {finished.status} from {self.words}: {finished.err}"
        (message,) = finished.get_messages("ERROR")
        return message

    def _run_and_exit(self, out):
        status = 99
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(TIMEOUT_SECONDS)
            status = self.run_in_process(out)
        except BaseException:
            traceback.print_exc(file=sys.__stderr__)
        finally:
            os._exit(status)
