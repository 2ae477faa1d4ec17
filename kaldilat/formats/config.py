"""Options in the syntax of Kaldi's ParseOptions, on a command line or in a config file such as mfcc.conf."""

lazy import re
lazy from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
lazy from typing import Any

from kaldilat.core.errors import FormatError
from kaldilat.core.rounding import INT_MAX
from kaldilat.core.text import to_text
from kaldilat.formats.source import Source
lazy from kaldilat.formats.lines import read_lines

# Option values by `Option.keyword`.
type Config = dict[str, Any]

BOOLEAN_VALUES = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
# Every Kaldi program registers these. A config file may set `--config`, but Kaldi does not read that file.
_STANDARD_OPTIONS = ("config", "help", "print_args", "verbose")


class Option:
    """`--name`, whose type is that of `default`, or `kind` if `default` is None.

    An `output` option names a file to write. An option that is not `used` is validated and then discarded.
    A `fixed` option of a model's config file supports only its default.
    """

    def __init__(
        self,
        name: str,
        default: bool | float | str | None,
        help: str = "",
        *,
        kind: type | None = None,
        minimum: float = float("-inf"),
        maximum: float = float("inf"),
        choices: Sequence[str] = (),
        output: bool = False,
        used: bool = True,
        fixed: bool = False,
    ) -> None:
        self.name = name
        self.keyword = name.replace("-", "_")
        self.kind = kind or type(default)
        self.default = default
        self.help = help
        self.minimum = max(minimum, -INT_MAX - 1) if self.kind is int else minimum
        self.maximum = min(maximum, INT_MAX) if self.kind is int else maximum
        self.choices = choices
        self.is_output = output
        self.is_used = used
        self.is_fixed = fixed

    def parse_value(self, text: str | None) -> Any:
        """Parses the `text` after '=', which is None if there is no '='. An optional float may be empty."""
        if text is None and self.kind is not bool:
            raise FormatError(f"--{self.name} needs a value, as in --{self.name}=VALUE")
        if text == "" and self.default is None and self.kind is float:
            return None
        try:
            return self.parse_text("true" if text is None else text.strip())
        except FormatError as error:
            raise error.with_context(f"--{self.name}") from None

    def parse_text(self, text: str) -> bool | float | str:
        if self.kind is bool:
            if text.lower() not in BOOLEAN_VALUES:
                raise FormatError(f"{text[:80]!r} is not true or false")
            return BOOLEAN_VALUES[text.lower()]
        if self.kind is not str:
            return self._parse_number(text)
        if not self.choices or text == self.default:
            return text
        for choice in self.choices:
            if choice.lower() == text.lower():
                return choice
        raise FormatError(f"{text[:80]!r} is not one of {', '.join(map(repr, self.choices))}")

    def _parse_number(self, text: str) -> float:
        try:
            # Unlike C, Python also accepts underscores and non-ASCII digits.
            number: float = self.kind(text) if text.isascii() and "_" not in text else float("nan")
        except ValueError:
            number = float("nan")
        if number != number:
            raise FormatError(f"{text[:80]!r} is not {'an integer' if self.kind is int else 'a number'}")
        if number < self.minimum:
            raise FormatError(f"{text[:80]} is less than {self.minimum}, the minimum")
        if number > self.maximum:
            raise FormatError(f"{text[:80]} is more than {self.maximum}, the maximum")
        return number


def normalize_name(name: str) -> str:
    return name.lower().replace("_", "-")


def tokenize_config(
    source: Source, *, inline_comments: bool = True, split_lines: bool = False
) -> Iterator[tuple[int, str, str | None]]:
    """Yields the line number, name and value of each `--name=value`. The value is None if there is no '='.

    Without `inline_comments`, only a leading '#' starts a comment. With `split_lines`, a line may hold
    several options, as in splice_opts.
    """
    for line_number, line in read_lines(source):
        text = to_text(line)
        if inline_comments or text.startswith("#"):
            text = text.partition("#")[0]
        for token in filter(None, map(str.strip, re.split(r"\s(?=--)", text) if split_lines else [text])):
            if not token.startswith("--"):
                raise FormatError(f"line {line_number}: {token[:80]!r} should have the form --name=value")
            name, equals, value = token[2:].partition("=")
            yield line_number, name.rstrip(), value.strip() if equals else None


class ConfigFormat:
    """The `options` of one Kaldi program or component. The keywords in `unused` are accepted and ignored."""

    def __init__(self, subject: str, options: Iterable[Option], unused: Collection[str] = ()) -> None:
        self.subject = subject
        self.options = {option.keyword: option for option in options}
        self.unused = unused

    def get_defaults(self) -> Config:
        return {keyword: option.default for keyword, option in self.options.items() if not option.is_fixed}

    def read(self, source: Source) -> Config:
        """Reads the options that a config file sets. As in Kaldi, the last of several settings counts."""
        return dict(self._parse_options(source, self.options))

    def read_arguments(self, source: Source) -> tuple[list[str], Config]:
        """Reads a file that scripts expand on a command line, such as cmvn_opts.

        Returns the values of its `--config` options, and its other options, which override those files.
        """
        settings = list(self._parse_options(source, {**self.options, "config": Option("config", "")}))
        config_paths = [value for keyword, value in settings if keyword == "config"]
        return config_paths, {keyword: value for keyword, value in settings if keyword != "config"}

    def _parse_options(self, source: Source, options: Mapping[str, Option]) -> Iterator[tuple[str, Any]]:
        for line_number, name, text in tokenize_config(source, split_lines=True):
            keyword = name.lower().replace("-", "_")
            try:
                if len(name.split()) > 1:
                    raise FormatError(f"'--{name[:80]}' should have the form --name=value")
                if option := options.get(keyword):
                    value = option.parse_value(text)
                    if not option.is_fixed:
                        yield keyword, value
                    elif value != option.default:
                        actual, expected = str(value).lower(), str(option.default).lower()
                        raise FormatError(f"--{name}={actual} is not supported, expected --{name}={expected}")
                elif keyword not in self.unused and keyword not in _STANDARD_OPTIONS:
                    raise FormatError(f"--{name[:80]} is not a supported option of {self.subject}")
            except FormatError as error:
                raise error.with_context(f"line {line_number}") from None
