"""The command reference, generated from the declarations."""

from collections.abc import Iterator

from kaldilat.cli import catalog, help
from kaldilat.cli.command import STANDARD_OPTIONS, Command

_HEADER = """\
# Command reference

Generated from the declarations by `kaldilat reference > docs/commands.md`.
Every command also takes `--config`, `--print-args`, `--verbose`, `--help` and `--version`; see
[the conventions](command-line.md). Options are shown with their defaults.
"""


def render_reference_page() -> str:
    lines = [_HEADER]
    first_names: dict[Command, str] = {}
    for topic in (catalog.TOOLS_TOPIC, *catalog.list_program_topics()):
        lines += [f"## {catalog.get_topic_title(topic)}", ""]
        for name, command in _find_commands(topic):
            invocation = catalog.format_invocation(topic, name)
            lines += [f"### {invocation}", ""]
            if first_names.setdefault(command, name) == name:
                lines += _describe_command(command, invocation)
            else:
                lines += [f"The same command as [{first_names[command]}](#{first_names[command]}).", ""]
    return "\n".join(lines)


def _find_commands(topic: str) -> Iterator[tuple[str, Command]]:
    for name in catalog.list_commands(topic):
        if command := catalog.find_command(name):
            yield name, command


def _describe_command(command: Command, name: str) -> list[str]:
    lines = [_escape_markdown(help.get_description(command)), ""]
    lines += ["```", help.format_usage(command, name), f"{name} {command.example}".strip(), "```", ""]
    rows = [
        f"| `{help.format_with_default(option)}` | {_escape_markdown(help.format_option_help(option))} |"
        for key, option in command.options.items()
        if key not in STANDARD_OPTIONS
    ]
    return [*lines, "| Option | Meaning |", "|---|---|", *rows, ""] if rows else lines


def _escape_markdown(text: str) -> str:
    return text.replace("<", "&lt;").replace("|", "\\|").replace("*", "\\*").replace("\b\n", "")
