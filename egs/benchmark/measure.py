"""Measures one row with Kaldi and with kaldilat."""

from dataclasses import dataclass

from egs.benchmark.row import Agreement, Row
from egs.benchmark.workspace import Usage, Workspace

# A run that Kaldi finishes in less than this is not real-sized, so it has no target.
REAL_SIZED_SECONDS = 0.1
MEMORY_ALLOWANCE_MEGABYTES = 40
# A run this long varies little, so it is not repeated.
LONG_RUN_SECONDS = 2

HEADER = """\
| Command | CPU s, Kaldi | ours | Speed-up | Peak MB, Kaldi | ours | Agree | Short on |
|---|--:|--:|--:|--:|--:|--:|---|"""


@dataclass(frozen=True)
class Result:
    row: Row
    kaldilat: Usage
    kaldi: Usage
    agreement: Agreement

    @property
    def speedup(self) -> float:
        return self.kaldi.cpu_seconds / self.kaldilat.cpu_seconds

    @property
    def agrees(self) -> bool:
        return (
            self.agreement.total > 0 and self.agreement.same >= self.row.min_agreement * self.agreement.total
        )

    @property
    def missed_targets(self) -> list[str]:
        checks = {
            "output": self.agrees,
            "speed": self.speedup >= self.row.target or self.kaldi.cpu_seconds < REAL_SIZED_SECONDS,
            "memory": self.kaldilat.peak_megabytes <= self.kaldi.peak_megabytes + MEMORY_ALLOWANCE_MEGABYTES,
        }
        return [name for name, passed in checks.items() if not passed]


def measure_row(row: Row, workspace: Workspace, repeats: int = 1) -> Result:
    """Takes each side's run with the least CPU time."""
    workspace.prepare_inputs(f"{row.command} {row.kaldi_command}")

    def measure_fastest(command: str, output: str, use_kaldilat: bool) -> Usage:
        runs: list[Usage] = []
        while len(runs) < repeats and not (runs and runs[0].cpu_seconds > LONG_RUN_SECONDS):
            # Overwriting would charge the run for freeing the last output.
            (workspace.directory / output).unlink(missing_ok=True)
            runs.append(workspace.run(command, output, use_kaldilat))
        return min(runs)

    kaldi = measure_fastest(row.kaldi_command or row.command, "kaldi.out", False)
    kaldilat = measure_fastest(row.command, "ours.out", True)
    return Result(
        row, kaldilat, kaldi, row.compare(workspace.directory / "ours.out", workspace.directory / "kaldi.out")
    )


def format_result(result: Result) -> list[str]:
    usages = result.kaldi, result.kaldilat
    return [
        f"`{result.row.program}` {result.row.variant}".strip(),
        *(f"{usage.cpu_seconds:.2f}" for usage in usages),
        f"{result.speedup:.1f}x",
        *(f"{usage.peak_megabytes:.0f}" for usage in usages),
        f"{result.agreement.same}/{result.agreement.total}",
        ", ".join(result.missed_targets),
    ]
