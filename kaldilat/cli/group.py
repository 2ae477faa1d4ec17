"""`kaldilat` itself: a click group whose subcommands are built lazily from their declarations."""

import difflib
import shutil
import warnings
from collections.abc import Sequence

import click
from click.shell_completion import CompletionItem

from kaldilat import __version__
from kaldilat.cli import catalog, help, log
from kaldilat.cli.command import Command, WrongArgumentCount
from kaldilat.cli.command_line import make_unknown_option_error, parse_option_name, read_configs
from kaldilat.core.errors import KaldilatError
from kaldilat.formats.config import BOOLEAN_VALUES, Option

VERSION = click.version_option(__version__, message="kaldilat %(version)s", help="Show kaldilat's version.")


def run_group(words: Sequence[str]) -> int:
    """Returns the exit status. Usage errors are raised as `KaldilatError`."""
    log.kaldi_style = False
    warnings.showwarning = lambda message, *_, **__: log.warning(str(message))
    width = shutil.get_terminal_size().columns
    try:
        status = kaldilat.main(
            [*words] or ["--help"], "kaldilat", standalone_mode=False, max_content_width=width
        )
    except click.ClickException as error:
        raise KaldilatError(error.format_message()) from None
    return int(status)


class Subcommand(click.Command):
    def __init__(self, name: str, definition: Command) -> None:
        positionals = click.Argument(["positionals"], nargs=-1, type=click.Path(readable=False))
        super().__init__(
            name,
            params=[*map(_make_click_option, definition.options.values()), positionals],
            help=help.get_description(definition),
            epilog=f"\b\nExample:\n  kaldilat {name} {definition.example}",
        )
        VERSION(self)
        self.definition = definition

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["[OPTIONS]", *help.format_arguments(self.definition)]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["argv"] = [ctx.command_path, *args]
        try:
            return super().parse_args(ctx, self._normalize_args(args))
        except click.NoSuchOption as error:
            if error.option_name.startswith("--"):
                raise make_unknown_option_error(error.option_name[2:], self.definition.options) from None
            hint = "put -- before an argument that starts with a hyphen"
            raise KaldilatError(f"there is no option {error.option_name}; {hint}") from None

    def invoke(self, ctx: click.Context) -> int:
        log.program = ctx.command_path  # labels the progress bar
        options = self.definition.options
        texts_by_name = {name: ctx.params[option.keyword] for name, option in options.items()}
        settings = read_configs(texts_by_name["config"], options, is_tool=True)
        settings |= {name: texts[-1] for name, texts in texts_by_name.items() if texts}
        try:
            status = self.definition.call(settings, ctx.params["positionals"], ctx.meta["argv"])
        except WrongArgumentCount as error:
            log.write_line(f"{ctx.get_usage()}\nTry '{ctx.command_path} -h' for help.\n")
            log.error(str(error))
            status = 1
        except BrokenPipeError:
            # click would turn this into status 1.
            status = log.BROKEN_PIPE_STATUS
        return status

    def _normalize_args(self, words: list[str]) -> list[str]:
        """Rewrites the spellings of recipes for click: `--Min_Lmwt`, `--cer` and `--cer true`."""
        normalized: list[str] = []
        pending = words[::-1]
        while pending and pending[-1] != "--":
            word = pending.pop()
            if option := self.definition.options.get(parse_option_name(word)):
                word = f"--{option.name}" + "".join(word.partition("=")[1:])
                if option.kind is bool and "=" not in word:
                    has_value = pending and pending[-1].lower() in BOOLEAN_VALUES
                    word += f"={pending.pop() if has_value else 'true'}"
            normalized.append(word)
        return normalized + pending[::-1]


def _make_click_option(option: Option) -> click.Option:
    """Returns a click option that only collects text. `option` parses it, as for every other command."""

    def complete_value(_: click.Context, __: click.Parameter, prefix: str) -> list[CompletionItem]:
        choices = ("true", "false") if option.kind is bool else option.choices
        if option.kind is str and not choices:
            return [CompletionItem(prefix, type="file")]
        return [CompletionItem(choice) for choice in choices if choice and choice.startswith(prefix)]

    default_text = "" if option.default in (None, "") else f"  [default: {help.format_default(option)}]"
    return click.Option(
        [f"--{option.name}", option.keyword],
        multiple=True,
        metavar="[true|false]" if option.kind is bool else help.get_metavar(option),
        help=help.format_option_help(option) + default_text,
        shell_complete=complete_value,
    )


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        tools = catalog.list_commands(catalog.TOOLS_TOPIC)
        programs = [name for topic in catalog.list_program_topics() for name in catalog.list_commands(topic)]
        return [*tools, *self.commands, *programs]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        definition = catalog.find_command(cmd_name)
        return Subcommand(cmd_name, definition) if definition else self.commands.get(cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        names = self.list_commands(ctx)
        if args[0] not in names and not ctx.resilient_parsing:
            matches = difflib.get_close_matches(args[0], names, n=1)
            hint = f"did you mean {matches[0]}?" if matches else "'kaldilat' alone lists them"
            raise KaldilatError(f"there is no command {args[0]!r}; {hint}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        tools = [*catalog.list_commands(catalog.TOOLS_TOPIC), *self.commands]
        with formatter.section("Commands"):
            commands = [(name, self.get_command(ctx, name)) for name in tools]
            formatter.write_dl([(name, tool.get_short_help_str(200)) for name, tool in commands if tool])
        with formatter.section(
            "Drop-in replacements for Kaldi's programs, which also run by their own names"
        ):
            for topic in catalog.list_program_topics():
                # Non-breaking hyphens keep each name on one line.
                names = ", ".join(catalog.list_commands(topic)).replace("-", "\u2011")
                indent = " " * formatter.current_indent
                text = f"{catalog.get_topic_title(topic)}: {names}"
                lines = click.wrap_text(text, formatter.width, indent, indent + "    ")
                formatter.write(lines.replace("\u2011", "-") + "\n")


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@VERSION
def kaldilat() -> None:
    """Decode speech into lattices, and turn lattices into transcripts, scores and keyword hits."""


@kaldilat.command("help")
@click.argument(
    "command",
    required=False,
    shell_complete=lambda ctx, _, prefix: [
        name for name in kaldilat.list_commands(ctx) if name.startswith(prefix)
    ],
)
@click.pass_context
def show_help(ctx: click.Context, command: str | None) -> int:
    """Show the help of a command."""
    root = ctx.find_root()
    name, subcommand, _ = kaldilat.resolve_command(root, [command]) if command else (None, None, [])
    click.echo((click.Context(subcommand, root, name) if subcommand else root).get_help())
    return 0
