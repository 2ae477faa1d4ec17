"""A command: its declarations, and the binding of settings and positionals to its function's parameters."""

lazy from collections.abc import Callable, Mapping, Sequence
lazy from typing import Any

from kaldilat.cli import log
from kaldilat.cli.command_line import parse_option_name
from kaldilat.cli.options import Argument, Record
from kaldilat.cli.run import Run
from kaldilat.core.errors import KaldilatError
from kaldilat.core.rounding import to_float32
from kaldilat.formats.config import Option
from kaldilat.tables.overwrite import check_outputs
from kaldilat.tables.specifiers import format_command_line, is_specifier

STANDARD_OPTIONS = ("config", "print-args", "verbose")

# The options whose names differ from those of the library's parameters.
_OPTIONS_BY_PARAMETER = {"symbols": "word-symbol-table", "word_penalty": "word-ins-penalty"}
_NUM_THREADS = "Utterances to process in parallel; the output keeps the input's order."


class WrongArgumentCount(KaldilatError):
    """As in Kaldi, this error prints the usage text and has its own exit status."""


def kaldi_command(
    *, example: str, threads: bool = True, is_tool: bool = False
) -> Callable[[Callable[..., int]], Command]:
    """Makes a command of a function that takes a `Run` and its parameters, and returns the exit status.

    The docstring is the help, and `example` the arguments of one real invocation. `threads` adds
    `--num-threads`, for `Run.map_utterances`. `is_tool` marks kaldilat's own tools, which click parses and
    which do not echo their command line.
    """
    standard_options = [
        *([Option("num-threads", 1, _NUM_THREADS, minimum=0, maximum=1024)] if threads else []),
        Option("config", "", "A file of options, one per line; the command line overrides it."),
        Option("print-args", not is_tool, "Echo the command line on standard error."),
        Option("verbose", 0, "Higher levels log more."),
    ]
    return lambda function: Command(function, standard_options, example, is_tool)


class Command:
    def __init__(
        self, function: Callable[..., int], standard_options: list[Option], example: str, is_tool: bool
    ) -> None:
        parameters = [*vars(function).get("parameters", ()), *standard_options]
        self.function = function
        self.options = {option.name: option for option in parameters if isinstance(option, Option)}
        self.arguments = [argument for argument in parameters if isinstance(argument, Argument)]
        self.records = [record for record in parameters if isinstance(record, Record)]
        self.example = example
        self.is_tool = is_tool

    def call(self, settings: Mapping[str, str], positionals: Sequence[str], argv: Sequence[str]) -> int:
        """Validates the values, calls the function and returns its exit status. `argv` is echoed."""
        values = self._bind_arguments(positionals)
        for name, option in self.options.items():
            value = option.parse_value(settings[name]) if name in settings else option.default
            if isinstance(value, float) and not self.is_tool:
                # Rounding as Kaldi does keeps the results equal to its own.
                value = to_float32(value)
            if option.is_used:
                values[option.keyword] = value
        if values.pop("print_args"):
            log.write_line(format_command_line(argv[0], argv[1:]))
        log.verbosity = values.pop("verbose")
        self._check_files(values)
        del values["config"]
        for record in self.records:
            fields = {field: values.pop(field) for field in record.fields if field in values}
            values[record.keyword] = record.factory(**fields)
        with Run(values.pop("num_threads", 1)) as run:
            return int(self.function(run, **values))

    def _bind_arguments(self, positionals: Sequence[str]) -> dict[str, Any]:
        """Assigns surplus `positionals` to the optional arguments in order, and the rest to the list."""
        num_surplus = len(positionals) - sum(argument.is_required for argument in self.arguments)
        num_optional = sum(not (argument.is_required or argument.is_list) for argument in self.arguments)
        if num_surplus < 0 or (
            num_surplus > num_optional and not any(argument.is_list for argument in self.arguments)
        ):
            raise WrongArgumentCount(self._format_count_error(positionals))
        words = iter(positionals)
        num_listed = max(num_surplus - num_optional, 0)
        values: dict[str, Any] = {}
        for argument in self.arguments:
            if argument.is_list:
                list_size = num_listed + argument.is_required
                values[argument.keyword] = tuple([next(words) for _ in range(list_size)])
            else:
                num_surplus -= not argument.is_required
                values[argument.keyword] = next(words) if argument.is_required or num_surplus >= 0 else ""
            if not (values[argument.keyword] or argument.may_be_empty):
                name = argument.name.replace("_", "-")
                raise KaldilatError(f"the output <{name}> is empty; to discard it, write ark:/dev/null")
        return values

    def _format_count_error(self, positionals: Sequence[str]) -> str:
        min_count, max_count = sum(argument.is_required for argument in self.arguments), len(self.arguments)
        expected = f"{min_count} to {max_count}" if max_count > min_count else str(min_count)
        if any(argument.is_list for argument in self.arguments):
            expected = f"at least {min_count}"
        message = f"expected {expected} arguments, but got {len(positionals)}"
        if misplaced := [word for word in positionals if parse_option_name(word) in self.options]:
            return f"{message}; options such as {misplaced[0]} go before the arguments"
        if positionals and positionals[0] in ("true", "false"):
            return f"{message}; write --option={positionals[0]}, with '='"
        return message

    def _check_files(self, values: dict[str, Any]) -> None:
        inputs: list[str] = []
        outputs: list[str] = []
        path_options = [
            option for option in self.options.values() if option.kind is str and not option.choices
        ]
        parameters: list[Option | Argument] = [*path_options, *self.arguments]
        for parameter in parameters:
            value = values.get(parameter.keyword)
            if isinstance(parameter, Argument) and parameter.may_be_replaced and not is_specifier(str(value)):
                continue
            names = outputs if parameter.is_output else inputs
            names += filter(None, value if isinstance(value, tuple) else [value])
        check_outputs(inputs, outputs)


def format_option(parameter: str, value: object) -> str:
    """Returns the option for a library `parameter`, with `=value` unless `value` is None or True."""
    option = f"--{_OPTIONS_BY_PARAMETER.get(parameter, parameter.replace('_', '-'))}"
    return option if value is None or value is True else f"{option}={'false' if value is False else value}"
