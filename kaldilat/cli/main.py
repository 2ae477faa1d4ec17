"""The entry point of every command, which `sys.argv[0]` selects."""

import os
import stat
import sys
lazy from collections.abc import Sequence
lazy from typing import NoReturn

from kaldilat import __version__
from kaldilat.cli import catalog, command_line, log, process
from kaldilat.cli.command import Command, WrongArgumentCount, format_option
from kaldilat.core.errors import KaldilatError
from kaldilat.runtime.reporter import Progress, Reporter, set_reporter
from kaldilat.tables.outputs import print_text
lazy from kaldilat.cli import group
lazy from kaldilat.cli.help import format_kaldi_help
lazy from kaldilat.cli.progress import ProgressBar


def main() -> NoReturn:
    process.prepare_process()
    status = run_command(os.path.basename(sys.argv[0]), sys.argv[1:])
    if status == log.BROKEN_PIPE_STATUS:
        process.exit_by_sigpipe()
    # Every output is closed by now, and tearing down the interpreter costs more than a small job.
    os._exit(status)


def run_command(program: str, words: Sequence[str]) -> int:
    """Runs a command, reports any failure in one line, and returns the exit status."""
    previous_reporter = set_reporter(LogReporter())
    try:
        return _dispatch_command(program, words)
    except BrokenPipeError:
        return log.BROKEN_PIPE_STATUS
    except KaldilatError as error:
        log.error(str(error))
    except OSError as error:
        log.error(f"{error.filename!r}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        log.error("out of memory")
    finally:
        set_reporter(previous_reporter)
    return log.ERROR_STATUS


def _dispatch_command(program: str, words: Sequence[str]) -> int:
    is_group = program in ("kaldilat", "__main__.py")
    argv = [*words] if is_group else [program, *words]
    is_click_help = is_group and not {"-h", "--help"}.isdisjoint(words)
    command = catalog.find_command(argv[0]) if argv and not is_click_help else None
    if command and not command.is_tool:
        return _run_kaldi_style(command, argv[0], argv[1:])
    return group.run_group(argv)


def _run_kaldi_style(command: Command, name: str, words: Sequence[str]) -> int:
    log.program, log.kaldi_style = name, True
    names = set(map(command_line.parse_option_name, words[: words.index("--") if "--" in words else None]))
    if "version" in names and "help" not in names:
        print_text(f"kaldilat {__version__}\n")
        return 0
    if "help" not in names:
        try:
            return command.call(*command_line.parse_command_line(words, command.options), [name, *words])
        except WrongArgumentCount as error:
            if words:
                log.error(str(error))

    log.write_line(format_kaldi_help(command, name))
    return 0 if "help" in names else 1


def _is_last_in_pipeline() -> bool:
    """Returns whether this command, of those that share a terminal, draws the progress bar."""
    return os.isatty(2) and not stat.S_ISFIFO(os.fstat(1).st_mode)


class LogReporter(Reporter):
    def warn(self, message: str) -> None:
        log.warning(f"{message[0].upper()}{message[1:]}{'' if message.endswith('?') else '.'}")

    def note(self, message: str) -> None:
        log.info(message)

    def start_progress(self) -> Progress:
        if not _is_last_in_pipeline() or ProgressBar.is_any_open:
            return Progress()
        return ProgressBar(log.program)

    def format_parameter(self, name: str, value: object) -> str:
        return format_option(name, value)
