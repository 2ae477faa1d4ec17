"""A scratch directory that links to a data directory's files and derives the others on demand."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from egs.benchmark.rows import ALL_INPUTS

OUR_BIN = Path(__file__).parents[2] / "bin"
MEMORY_LIMIT_KILOBYTES = 8_000_000

# A child inherits its parent's peak memory, so a bare interpreter does the measuring.
_MEASURE = """
import os, sys, time
start = time.perf_counter()
shell = os.posix_spawnp("bash", ["bash", "-o", "pipefail", "-c", sys.argv[1]], os.environ)
_, status, usage = os.wait4(shell, 0)
print(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""


class Usage(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float


class MissingInput(Exception):
    """The data directory lacks a file, and what it would be derived from."""


class RunFailed(Exception):
    """A command failed, or exceeded the limit on time or memory."""


class Workspace:
    """Without `kaldi_bin`, our own commands derive the files."""

    def __init__(
        self, data: Path, directory: Path, kaldi_bin: Path | None, cpu_limit_seconds: int = 600
    ) -> None:
        self.limits = f"ulimit -t {cpu_limit_seconds} -v {MEMORY_LIMIT_KILOBYTES}"
        self.directory = directory
        self.kaldi_bin = kaldi_bin
        directory.mkdir(parents=True, exist_ok=True)
        for file in data.resolve().iterdir():
            if not (directory / file.name).exists():
                (directory / file.name).symlink_to(file)

    def build_environment(self, use_kaldilat: bool) -> dict[str, str]:
        """Puts Kaldi's programs on PATH, after ours if `use_kaldilat`. BLAS gets one thread."""
        directories = [OUR_BIN] * use_kaldilat + [self.kaldi_bin or OUR_BIN, os.environ["PATH"]]
        settings = {"LC_ALL": "C", "OPENBLAS_NUM_THREADS": "1", "KALDILAT_PYTHON": sys.executable}
        return {**os.environ, **settings, "PATH": os.pathsep.join(map(str, directories))}

    def prepare_inputs(self, command: str) -> None:
        """Derives the files that the command names."""
        for name in re.findall(r"[\w.-]+", command):
            if (self.directory / name).exists():
                continue
            if name in ALL_INPUTS:
                self.derive_input(name)
            elif name in ("feats.ark", "big.arpa.gz", "HCLG.fst.gz", "tree"):
                raise MissingInput(name)

    def derive_input(self, name: str) -> None:
        self.prepare_inputs(ALL_INPUTS[name])
        self.run(ALL_INPUTS[name], "partial", use_kaldilat=not self.kaldi_bin)
        (self.directory / "partial").rename(self.directory / name)

    def run(self, command: str, output: str, use_kaldilat: bool) -> Usage:
        script = f"{self.limits}; {{ {command.replace('{out}', output)}\n}} >{output}.log 2>&1"
        result = subprocess.run(
            [sys.executable, "-S", "-c", _MEASURE, script],
            cwd=self.directory,
            env=self.build_environment(use_kaldilat),
            stdout=subprocess.PIPE,
            check=False,
        )
        if result.returncode:
            log = (self.directory / f"{output}.log").read_text(errors="replace")
            raise RunFailed(f"{'our' if use_kaldilat else 'the Kaldi'} side failed: {command}\n{log[-2000:]}")
        return Usage(*map(float, result.stdout.split()))
