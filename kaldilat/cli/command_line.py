"""Parses a command line and its config files into settings and positionals, by Kaldi's rules."""

lazy import difflib
lazy from collections.abc import Iterable, Mapping, Sequence

from kaldilat.core.errors import KaldilatError
from kaldilat.formats.config import BOOLEAN_VALUES, Option, normalize_name, tokenize_config
from kaldilat.formats.source import Source
from kaldilat.tables.inputs import read_file


def parse_command_line(
    words: Sequence[str], options: Mapping[str, Option]
) -> tuple[dict[str, str], list[str]]:
    """Returns the text of each option that is set, and the positionals, the first of which ends options."""
    settings: dict[str, str] = {}
    positionals: list[str] = []
    config_paths: list[str] = []
    pending = [*reversed(words)]
    is_after_dashes = False
    while pending:
        word = pending.pop()
        name, value = parse_option_name(word), word.partition("=")[2]
        if word == "--" and not is_after_dashes:
            is_after_dashes = True
        elif word.startswith("--") and not (is_after_dashes or positionals):
            option = _get_option(name, options)
            value = settings[name] = value if "=" in word else _pop_value(option, pending)
        else:
            positionals.append(word)
        # Kaldi also reads a config file that is named among the positionals, and still counts the word.
        if name == "config" and not is_after_dashes:
            config_paths.append(value)
    return read_configs(config_paths, options) | settings, positionals


def parse_option_name(word: str) -> str:
    """Returns the name in `--Some_Name=value` as `some-name`, or '' if `word` is not an option."""
    return normalize_name(word[2:].partition("=")[0]) if word.startswith("--") else ""


def read_configs(
    rxfilenames: Iterable[str], options: Mapping[str, Option], is_tool: bool = False
) -> dict[str, str]:
    """Reads config files. With `is_tool`, `--stats false` is one option, as in scripts such as score.sh."""
    settings: dict[str, str] = {}
    for rxfilename in filter(None, map(str.strip, rxfilenames)):
        settings |= read_file(rxfilename, lambda source: _read_config(source, options, is_tool))
    return settings


def make_unknown_option_error(name: str, options: Mapping[str, Option]) -> KaldilatError:
    completions = [candidate for candidate in options if name and candidate.startswith(name)]
    matches = completions or difflib.get_close_matches(name, options, n=1, cutoff=0.5)
    hint = f"did you mean --{matches[0]}?" if matches else "--help lists the options"
    return KaldilatError(f"there is no option --{name}; {hint}")


def _get_option(name: str, options: Mapping[str, Option]) -> Option:
    if name not in options:
        raise make_unknown_option_error(name, options)
    return options[name]


def _pop_value(option: Option, pending: list[str]) -> str:
    """Returns the value of an `option` without '='. `pending` is a stack of the words after it."""
    if option.kind is bool:
        return "true"
    if not pending or pending[-1].startswith("--"):
        raise KaldilatError(f"--{option.name} needs a value, as in --{option.name}=VALUE")
    return pending.pop()


def _read_config(source: Source, options: Mapping[str, Option], is_tool: bool) -> dict[str, str]:
    settings = {}
    for line_number, text, value in tokenize_config(source):
        name, *pending = (text.split(maxsplit=1) if value is None else None) or [text]
        try:
            option = _get_option(normalize_name(name), options)
            value = _pop_value(option, pending) if value is None else value
            if pending and not (is_tool and pending[0].lower() in BOOLEAN_VALUES):
                raise KaldilatError(f"write --{option.name}={pending[0]}, with '='")
        except KaldilatError as error:
            raise error.with_context(f"line {line_number}") from None
        settings[option.name] = pending[0] if pending else value
    return settings
