"""Runs commands as a recipe does."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
DEMO = ROOT / "egs" / "demo" / "data"


class CommandResult(NamedTuple):
    status: int
    stdout: bytes
    err: str

    @property
    def out(self):
        return self.stdout.decode("utf-8", "surrogateescape")

    def get_messages(self, level):
        """Returns the messages of the log lines at a level such as WARNING."""
        return re.findall(rf"^{level}(?::| \(\S+\)) (.*)", self.err, re.M)


class Shell:
    """`$DEMO` is the demo set. A call checks the exit status, and that no traceback was printed."""

    def __init__(self, directory, bin_dirs):
        self.directory = directory
        path = os.pathsep.join([*map(str, bin_dirs), os.defpath, os.path.dirname(sys.executable)])
        self.env = {
            **os.environ,
            "PATH": path,
            "LC_ALL": "C",
            "DEMO": str(DEMO),
            "KALDILAT_PYTHON": sys.executable,
        }

    def __call__(self, command, stdin=b"", status=0, timeout=120):
        process = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            cwd=self.directory,
            env=self.env,
            capture_output=True,
            timeout=timeout,
            check=False,
        )
        result = CommandResult(
            process.returncode, process.stdout, process.stderr.decode("utf-8", "surrogateescape")
        )
        assert "Traceback" not in result.err, result.err
        assert status is None or result.status == status, result.err
        return result

    def get_error(self, command, stdin=b""):
        """Returns the one ERROR line of a command that must fail."""
        (message,) = self(command, stdin, status=255).get_messages("ERROR")
        return message

    def write(self, name, content):
        (self.directory / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, name):
        return (self.directory / name).read_text("utf-8", "surrogateescape")
