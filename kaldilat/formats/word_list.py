"""The word list of `kaldilat adapt`, and plain text.

A line of the list is a word or phrase. After `=` or a tab, a word may have `/phones/` or words that sound
like it. A `#` at the start of a line or between spaces starts a comment.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kaldilat.core.errors import FormatError
from kaldilat.formats.lines import read_lines
from kaldilat.formats.source import Source

_COMMENT = re.compile(r"^#.*|\s#(?:\s.*)?$")
# A line of a Kaldi lexicon or of CMUdict.
_LEXICON_LINE = re.compile(r"\S+(?: [A-Z]{1,2}[0-2]?){3,}")


class ListEntry(NamedTuple):
    """At most one of `phones` and `sounds_like` is set."""

    text: str
    phones: tuple[str, ...] = ()
    sounds_like: str = ""
    line_number: int = 0


def read_word_list(source: Source) -> list[ListEntry]:
    entries = []
    for line_number, line in _decode_lines(source):
        try:
            if content := _COMMENT.sub("", unicodedata.normalize("NFC", line)).strip():
                entries.append(_parse_entry(content)._replace(line_number=line_number))
        except FormatError as error:
            raise error.with_context(f"line {line_number}, {line[:80]!r}") from None
    return entries


def format_word_list(entries: Iterable[ListEntry]) -> str:
    return "".join(
        f"{entry.text} = /{' '.join(entry.phones)}/\n" if entry.phones else f"{entry.text}\n"
        for entry in entries
    )


def read_plain_text(source: Source) -> str:
    """Returns the text with its line breaks, and one blank line between paragraphs."""
    lines, previous = [], 0
    for line_number, line in _decode_lines(source):
        lines += ["", line] if line_number > previous + 1 else [line]
        previous = line_number
    return "\n".join(lines)


def _parse_entry(line: str) -> ListEntry:
    text, *rest = (" ".join(field.split()) for field in re.split(r"\s*=\s*|\t\s*", line, maxsplit=1))
    if not text:
        raise FormatError("there is no word before the pronunciation")
    if not any(rest):
        if _LEXICON_LINE.fullmatch(text) and not text.isupper():
            raise FormatError("write phones as 'word = /P H O N E S/', or else the phrase in lower case")
        return ListEntry(text)
    if " " in text:
        raise FormatError("a phrase cannot have a pronunciation; give one to each new word on its own line")
    pronunciation = rest[0]
    if "/" not in (pronunciation[0], pronunciation[-1]):
        return ListEntry(text, sounds_like=pronunciation)
    if pronunciation[0] != pronunciation[-1] or not (phones := pronunciation[1:-1].split()):
        raise FormatError("expected phones between two slashes")
    return ListEntry(text, tuple(phones))


def _decode_lines(source: Source) -> Iterator[tuple[int, str]]:
    for line_number, line in read_lines(source):
        try:
            text = line.decode("utf-8")
        except UnicodeDecodeError:
            raise FormatError(f"line {line_number} is not UTF-8; save the file in that encoding") from None
        yield from ((line_number, part.strip("\ufeff")) for part in text.splitlines())
