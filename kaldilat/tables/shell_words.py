"""Parses a shell command for the files that it reads and writes."""

import os
lazy import glob

from kaldilat.core.stdlib import NamedTuple

OPERATORS = frozenset("();<>|&")
_GUNZIP_COMMANDS = (["gunzip", "-c"], ["zcat"], ["gzip", "-cd"], ["gzip", "-dc"], ["gzip", "-cdf"])
_GZIP_COMMANDS = (["gzip", "-c"], ["gzip"])


class _Operator(str):
    """A run of unquoted `OPERATORS` characters."""


class _Descriptor(str):
    """The file descriptor number that directly precedes a redirection operator, as in `2>log`."""


class Redirection(NamedTuple):
    """A file that a command truncates. With `is_log`, it receives diagnostics instead of the piped data."""

    path: str
    is_log: bool


class _SimpleCommand:
    """The arguments of one program, and the files that its redirections open."""

    def __init__(self) -> None:
        self.arguments: list[str] = []
        self.truncated_paths: list[str] = []
        self.path_by_descriptor: dict[str, str] = {}

    def add_redirection(self, descriptor: str, operator: str, target: str) -> None:
        if operator.endswith("<"):
            self.arguments.append(target)
        elif operator.endswith("&") and (target.isdigit() or target == "-"):
            self.path_by_descriptor[descriptor or "1"] = self.path_by_descriptor.get(target, "")
        else:
            path = target if "\0" in target else os.path.expanduser(os.path.expandvars(target))
            descriptors = ["1", "2"] if "&" in operator else [descriptor or "1"]
            self.path_by_descriptor |= dict.fromkeys(descriptors, path)
            if not operator.endswith((">>", "<>")):
                self.truncated_paths.append(path)

    def is_log(self, path: str) -> bool:
        """Standard output is a log if it shares `path` with standard error and an operand names the data."""
        if self.path_by_descriptor.get("1") != path:
            return True
        has_operand = any(not argument.startswith("-") for argument in self.arguments[1:])
        return has_operand and self.path_by_descriptor.get("2") == path


def split_command(text: str) -> list[str]:
    """Returns the unquoted words and the operators of the command `text`. shlex is slow to import."""
    tokens: list[str] = []
    token = quote = ""
    in_operator = False
    characters = iter(f"{text} ")
    for character in characters:
        is_operator = character in OPERATORS and not quote
        if is_operator != in_operator or (character.isspace() and not quote):
            if token.isdigit() and character in "<>":
                token = _Descriptor(token)
            tokens.append(_Operator(token) if in_operator else token)
            token, in_operator = "", is_operator
        if character == "\\" and quote != "'":
            token += next(characters, "")
        elif character == quote or (character in "'\"" and not quote):
            quote = "" if quote else character
        elif quote or not character.isspace():
            token += character
    return list(filter(None, tokens))


def list_arguments(text: str) -> list[str]:
    """Returns the words of the command `text` that can name an input file: all but output redirections."""
    return [argument for command in _parse_commands(text) for argument in command.arguments]


def list_redirections(text: str) -> list[Redirection]:
    """Returns the files that the command `text` truncates, omitting paths that only the shell can resolve."""
    redirections, has_changed_directory = [], False
    for command in _parse_commands(text):
        redirections += [
            Redirection(path, command.is_log(path))
            for path in command.truncated_paths
            if {"$", "`", "\0"}.isdisjoint(path) and (os.path.isabs(path) or not has_changed_directory)
        ]
        has_changed_directory |= command.arguments[:1] == ["cd"]
    return redirections


def _parse_commands(text: str) -> list[_SimpleCommand]:
    commands = [_SimpleCommand()]
    descriptor = operator = ""
    for token in split_command(text):
        if operator and not isinstance(token, _Operator):
            commands[-1].add_redirection(descriptor, operator, token)
            descriptor = operator = ""
        elif isinstance(token, _Descriptor):
            descriptor = token
        elif not isinstance(token, _Operator):
            commands[-1].arguments.append(token)
        elif token.endswith(("<", ">", ">|", ">&")):
            operator = token
        else:
            commands.append(_SimpleCommand())
            descriptor = operator = ""
    return commands


def expand_pattern(word: str) -> list[str]:
    """Returns the paths that the glob `word` matches. One `*` is matched here, as glob is slow to import."""
    directory, name = os.path.split(word)
    prefix, star, suffix = name.partition("*")
    if not {"*", "?", "["}.isdisjoint(directory + prefix + suffix) or (star and not prefix):
        return sorted(glob.glob(word))
    if not star:
        return [word]
    try:
        names = sorted(os.listdir(directory or "."))
    except OSError:
        return []
    matches = [name for name in names if name.startswith(prefix) and name[len(prefix) :].endswith(suffix)]
    return [os.path.join(directory, name) for name in matches]


def parse_gunzip_command(command: str) -> list[str]:
    """Returns the input paths if `command` only decompresses, as `gunzip -c lat.*.gz` does, or else []."""
    words = _split_at_spaces(command)
    count = next((len(start) for start in _GUNZIP_COMMANDS if words[: len(start)] == start), len(words))
    paths = []
    for word in words[count:]:
        # Some shells sort a pattern's files by the locale's rules.
        if not _is_literal_path(word.replace("*", "") if _has_c_collation() else word):
            return []
        paths += expand_pattern(word) or [word]
    return paths


def parse_gzip_command(command: str) -> str | None:
    """Returns the output path if `command` only compresses, as `gzip -c >lat.1.gz` does."""
    program, _, path = command.partition(">")
    path = path.strip(" ")
    return path if _split_at_spaces(program) in _GZIP_COMMANDS and _is_literal_path(path) else None


def _split_at_spaces(text: str) -> list[str]:
    return [word for word in text.split(" ") if word]


def _is_literal_path(word: str) -> bool:
    """Returns whether `word` is a path that the shell would not expand."""
    return word[:1] not in ("", "-") and all(char.isalnum() or char in "/._-+,=@%:" for char in word)


def _has_c_collation() -> bool:
    locale = os.environ.get("LC_ALL") or os.environ.get("LC_COLLATE") or os.environ.get("LANG") or "C"
    return locale.partition(".")[0] in ("C", "POSIX")
