import subprocess
import sys

from tests.fuzz.parsers import TARGETS
from tests.support.invocations import list_tested_commands
from tests.support.shell import ROOT


def run_fuzzer(tmp_path, *options):
    """Runs in a subprocess, so that a crash is reported with its case."""
    log = tmp_path / "last-case"
    command = [sys.executable, "-m", "tests.fuzz", f"--log={log}", *options]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert result.returncode == 0, f"{log.read_text()}\n{result.stderr}"
    return [int(line.split()[-2]) for line in result.stdout.splitlines()]


def test_parsers_and_algorithms_handle_mutated_input(tmp_path):
    num_parsed = run_fuzzer(tmp_path, "--parser-cases=30000")
    assert len(num_parsed) == len(TARGETS)
    assert min(num_parsed) > 20


def test_commands_handle_mutated_input(tmp_path):
    num_succeeded = run_fuzzer(tmp_path, "--parser-cases=0", "--command-cases=700")
    assert len(num_succeeded) == len(list_tested_commands())
    assert sum(num_succeeded) > 100
