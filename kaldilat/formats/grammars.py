"""A grammar file: JSGF, a JSON array of phrases as in Vosk, or a list with a phrase on each line."""

import json
import re
from collections.abc import Iterable

from kaldilat.core.errors import FormatError
from kaldilat.core.text import to_bytes, to_text
from kaldilat.formats.jsgf import HEADER, parse_jsgf
from kaldilat.formats.source import BYTE_ORDER_MARK, Source
from kaldilat.lm.rules import Alternatives, RuleSet, Text

MAX_FILE_SIZE = 1 << 24
# The header, or the first rule of a file that lacks it.
_JSGF_START = re.compile(r"^[ \t]*(?:#JSGF\b|(?:public[ \t]*)?<[^\s<>]+>[ \t]*=)", re.I | re.M)
_JSON_START = re.compile(r'\s*\[\s*"')
_COMMENT = re.compile(r"(?:^\s*#|\s#(?!\S)).*")
# Ignoring these as punctuation would join the alternatives into one phrase.
_OPERATOR = re.compile(r"\||(?<=\w)/(?=\w)|\[(?!unk\])", re.I)


def read_grammar(source: Source) -> RuleSet:
    return parse_grammar_bytes(read_grammar_bytes(source))


def read_grammar_bytes(source: Source) -> bytes:
    if len(data := bytes(source.peek(MAX_FILE_SIZE + 1))) > MAX_FILE_SIZE:
        raise FormatError(f"the grammar has more than {MAX_FILE_SIZE} bytes")
    source.read(len(data))
    return data


def parse_grammar_bytes(data: bytes) -> RuleSet:
    """A file is UTF-8, unless its JSGF header names another encoding."""
    if b"\0" in data:
        raise FormatError("the grammar has zero bytes; the file is binary or UTF-16, not text")
    text = to_text(data.removeprefix(BYTE_ORDER_MARK))
    if (header := HEADER.match(text)) and (encoding := header["encoding"]):
        try:
            text = to_bytes(text).decode(encoding)
        except LookupError, ValueError:
            raise FormatError(
                f"the grammar cannot be decoded as {encoding!r}, which its header names"
            ) from None
    return parse_grammar((f"line {number}", line) for number, line in enumerate(text.splitlines(), 1))


def parse_grammar(lines: Iterable[tuple[str, str]]) -> RuleSet:
    """Parses `lines`, which holds the location, for error messages, and the text of each line."""
    lines = list(lines)
    if _JSGF_START.search(text := "\n".join(line for _, line in lines)):
        return parse_jsgf(text)
    if _JSON_START.match(text):
        lines = _parse_json_phrases(text)
    phrases = []
    for location, line in lines:
        if match := _OPERATOR.search(phrase := _COMMENT.sub("", line)):
            raise FormatError(
                f"{location}: a list of phrases has no operators such as {match[0]!r}; "
                "write each phrase on a line of its own, or use JSGF"
            )
        if phrase.strip():
            phrases.append((0, Text(phrase, location)))
    return RuleSet(Alternatives(tuple(phrases)), {})


def _parse_json_phrases(text: str) -> list[tuple[str, str]]:
    try:
        phrases = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"the grammar starts as a JSON array, but is not valid: {error}") from None
    if not all(isinstance(phrase, str) for phrase in phrases):
        raise FormatError("the grammar is a JSON array, but not only of strings")
    return [(f"phrase {number}", phrase) for number, phrase in enumerate(phrases, 1)]
