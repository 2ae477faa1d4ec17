"""Kaldi's specifiers, such as `ark,s,cs:lat.ark` and `ark,scp,t:a.ark,a.scp`, and the file names in them."""

lazy from collections.abc import Sequence

from kaldilat.core.errors import KaldilatError
from kaldilat.core.stdlib import NamedTuple

# Each flag's field and value. Readers detect the format of every entry, and always read in large blocks.
_READ_FLAGS = {
    "p": ("permissive", True),
    "np": ("permissive", False),
    "s": ("sorted", True),
    "ns": ("sorted", False),
    "cs": ("called_sorted", True),
    "ncs": ("called_sorted", False),
    "o": ("once", True),
    "no": ("once", False),
}
_IGNORED_READ_FLAGS = ("t", "b", "bg")
_WRITE_FLAGS = {
    "b": ("binary", True),
    "t": ("binary", False),
    "f": ("flush", True),
    "nf": ("flush", False),
    "p": ("permissive", True),
}
_UNQUOTED = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789[]~#^_-+=:.,/")


class Rspecifier(NamedTuple):
    is_script: bool
    filename: str
    permissive: bool = False
    sorted: bool = False
    called_sorted: bool = False
    once: bool = False


class Wspecifier(NamedTuple):
    """With a `script` and no `archive`, the script is an input that gives each key's wxfilename."""

    archive: str | None
    script: str | None
    binary: bool = True
    flush: bool = False
    permissive: bool = False


class FilePath(str):
    """A literal path, from a path object or a key, which is never parsed as a command or specifier."""


def split_offset(rxfilename: str) -> tuple[str, int | None]:
    path, colon, offset = rxfilename.rpartition(":")
    if colon and offset.isascii() and offset.isdigit() and len(offset) < 19:
        return path, int(offset)
    return rxfilename, None


def check_wxfilename(name: str) -> None:
    """Raises, as Kaldi does, if `name` is more likely a typing error than a file name."""
    if isinstance(name, FilePath) or name.startswith("|"):
        return
    if is_specifier(name):
        reason = "a file name belongs here, without ark: or scp:"
    elif "|" in name:
        reason = "an output command starts with '|', with no space before it, and a file name holds no '|'"
    elif name != name.strip(" \t\n\r\v\f"):
        reason = "the name starts or ends with white space"
    elif name.rstrip("0123456789") != name and name.rstrip("0123456789").endswith(":"):
        reason = "a colon and a number give an offset, which only an input can have"
    else:
        return
    raise KaldilatError(f"cannot write {name!r}: {reason}")


def is_specifier(text: str) -> bool:
    """Returns whether `text` is a table specifier, rather than a file name or a command."""
    prefix, colon, _ = text.partition(":")
    return bool(colon) and not isinstance(text, FilePath) and not {"ark", "scp"}.isdisjoint(prefix.split(","))


def to_rspecifier(name: str) -> str:
    """Returns `name` with the prefix `scp:` if it ends in .scp, or else `ark:`, unless it has a prefix."""
    return name if is_specifier(name) else f"{'scp' if name.endswith('.scp') else 'ark'}:{name}"


def parse_rspecifier(text: str) -> Rspecifier:
    kinds, settings, filename = _split_specifier(text, "an rspecifier", _READ_FLAGS, _IGNORED_READ_FLAGS)
    if len(kinds) != 1:
        raise KaldilatError(f"{text!r} is not an rspecifier: it needs exactly one of ark and scp")
    return Rspecifier(kinds == ["scp"], filename, **settings)


def parse_wspecifier(text: str) -> Wspecifier:
    kinds, settings, filename = _split_specifier(text, "a wspecifier", _WRITE_FLAGS, ())
    if kinds == ["ark"]:
        return Wspecifier(filename, None, **settings)
    if kinds == ["scp"]:
        return Wspecifier(None, filename, **settings)
    archive, comma, script = filename.partition(",")
    if kinds != ["ark", "scp"] or not comma:
        raise KaldilatError(f"{text!r} is not a wspecifier: to write both files, use ark,scp:ARCHIVE,SCRIPT")
    return Wspecifier(archive, script, **settings)


def _split_specifier(
    text: str, kind_name: str, flag_settings: dict[str, tuple[str, bool]], ignored_flags: tuple[str, ...]
) -> tuple[list[str], dict[str, bool], str]:
    if not is_specifier(text):
        hint = "options go before the other arguments" if text.startswith("--") else f"try 'ark:{text}'"
        raise KaldilatError(f"{text!r} is not {kind_name}, which starts with ark: or scp: ({hint})")
    if text != text.rstrip():
        raise KaldilatError(f"{text!r} is not {kind_name}: it ends in a space")
    prefix, _, filename = text.partition(":")
    flags = prefix.split(",")
    for flag in flags:
        if flag not in (*flag_settings, *ignored_flags, "ark", "scp"):
            choices = ", ".join((*flag_settings, *ignored_flags))
            raise KaldilatError(f"{text!r} is not {kind_name}: {flag!r} is not one of its flags ({choices})")
    kinds = [flag for flag in flags if flag in ("ark", "scp")]
    return kinds, dict(flag_settings[flag] for flag in flags if flag in flag_settings), filename


def format_command_line(name: str, words: Sequence[str]) -> str:
    """Returns the command line of the program `name` with arguments `words`, as Kaldi logs it."""
    return " ".join([name, *map(_quote_word, words), ""])


def _quote_word(word: str) -> str:
    if word and _UNQUOTED.issuperset(word):
        return word
    return "'" + word.replace("'", "'\\''") + "'"
