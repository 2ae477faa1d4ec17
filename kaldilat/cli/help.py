"""A command's help, for the terminal and for the reference page."""

import inspect

import click

from kaldilat.cli.command import Command
from kaldilat.cli.options import Argument
from kaldilat.formats.config import Option


def format_kaldi_help(command: Command, name: str) -> str:
    formatter = click.HelpFormatter(width=100)
    formatter.write_paragraph()
    formatter.write_text(get_description(command))
    formatter.write(f"\nUsage: {format_usage(command, name)}\n e.g.: {name} {command.example}\n")
    with formatter.section("Options"):
        rows = [
            (format_with_default(option), format_option_help(option)) for option in command.options.values()
        ]
        formatter.write_dl([*rows, ("--help", "Show this text."), ("--version", "Show kaldilat's version.")])
    return formatter.getvalue()


def get_description(command: Command) -> str:
    return inspect.cleandoc(command.function.__doc__ or "")


def format_usage(command: Command, name: str) -> str:
    return " ".join([name, "[options]", *format_arguments(command)])


def format_arguments(command: Command) -> list[str]:
    """Formats the arguments as Kaldi does (`<lattice-rspecifier>`), or as click does (`DECODE_DIR`)."""

    def format_argument(argument: Argument) -> str:
        if command.is_tool:
            name = argument.name.removesuffix("_wxfilename").removesuffix("_rxfilename").upper()
        else:
            name = f"<{argument.name}>".replace("_", "-")
        name += "..." if argument.is_list else ""
        return name if argument.is_required else f"[{name}]"

    return list(map(format_argument, command.arguments))


def format_default(option: Option) -> str:
    """Formats the default in command-line syntax, which also shows its type."""
    if option.default is None:
        return get_metavar(option)
    return str(option.default).lower() if option.kind is bool else str(option.default) or "''"


def get_metavar(option: Option) -> str:
    return {bool: "BOOL", int: "INTEGER", float: "NUMBER", str: "TEXT"}[option.kind]


def format_with_default(option: Option) -> str:
    return f"--{option.name}={format_default(option)}"


def format_option_help(option: Option) -> str:
    if option.choices:
        return f"{option.help} One of {', '.join(choice or repr('') for choice in option.choices)}."
    return option.help
