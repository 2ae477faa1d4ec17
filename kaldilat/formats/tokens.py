"""The token lists of Hugging Face, k2, WeNet, NeMo, ESPnet, SentencePiece, DeepSpeech and fairseq."""

import itertools
import json
import re
lazy from collections.abc import Iterable
lazy from typing import Any

from kaldilat.core.errors import FormatError
from kaldilat.core.text import to_text
from kaldilat.ctc.tokens import ADDED_BLANK, BLANK_NAMES, find_blank, has_word_marks
from kaldilat.formats.source import BYTE_ORDER_MARK, Source

MAX_TOKENS = 1 << 20
MAX_BYTES = 1 << 28

_JSON_PREFIX = re.compile(rb'\s*(\{\s*["}]|\[\s*"[^\n]*"|\[\s*\])')
_SCORED = re.compile(r"([^\t]+)\t(-?0|-[0-9.e+-]+)\s*")
_DISAMBIGUATION = re.compile(r"#[0-9]+")
_FIELD = re.compile(r"[^ \t]+")
# A comment in DeepSpeech's alphabet.txt, as opposed to `#`, `#0`, `##s`, `#@@` or a token with a number.
_COMMENT = re.compile(r"#\S*[ \t]+[^-0-9\s].*")
# This is a comment among single characters, and a token among subword tokens.
_ONE_WORD_COMMENT = re.compile(r"#[A-Za-z]{2,}.*")
ESCAPED_HASH = "\\#"
# fairseq's dictionary omits these columns. Its CTC criterion uses the first, <s>, as the blank.
FAIRSEQ_SPECIAL_TOKENS = (ADDED_BLANK, "<pad>", "</s>", "<unk>")
# A number above this multiple of the token count cannot be a column with a typing error.
MIN_COUNT_RATIO = 10


def read_token_names(source: Source) -> list[str]:
    """Reads the token of each column of the scores."""
    data = bytes(source.peek(MAX_BYTES + 1)).removeprefix(BYTE_ORDER_MARK)
    if len(data) > MAX_BYTES:
        raise FormatError(f"the token list is larger than the limit of {MAX_BYTES} bytes")
    if 0 in data:
        raise FormatError("the file has zero bytes; it is binary or UTF-16, not a vocab.json or tokens.txt")
    return check_token_names(_parse_json(data) if _JSON_PREFIX.match(data) else _parse_lines(to_text(data)))


def check_token_names(names: list[str]) -> list[str]:
    if not 0 < len(names) <= MAX_TOKENS:
        raise FormatError(f"there are {len(names)} tokens, expected 1 to {MAX_TOKENS}")
    for name in names:
        if re.search("[\ud800-\udfff]", name):
            raise FormatError(f"the token {name!r} is not valid UTF-8")
    return names


def sort_by_column(entries: Iterable[tuple[str, int]]) -> list[str]:
    """Returns the tokens of `entries` sorted by id. Ids that start at 1 leave column 0 to the blank."""
    names: dict[int, str] = {}
    for name, token_id in entries:
        if names.setdefault(token_id, name) != name:
            raise FormatError(f"the tokens {names[token_id]!r} and {name!r} both have the id {token_id}")
    if names and 0 not in names:
        names[0] = "<eps>" if _has_blank(names.values()) else ADDED_BLANK
    for column in range(len(names)):
        if column not in names:
            raise FormatError(f"no token has the id {column}; the ids must be the columns of the scores")
    ordered = [names[column] for column in range(len(names))]
    # The input symbols of a TLG graph: epsilon, the columns, and then disambiguation symbols.
    while ordered and _DISAMBIGUATION.fullmatch(ordered[-1]):
        ordered.pop()
    return ordered[1:] if ordered[:1] == ["<eps>"] and _has_blank(ordered[1:]) else ordered


def _has_blank(names: Iterable[str]) -> bool:
    return any(name.lower() in BLANK_NAMES and "b" in name.lower() for name in names)


def _parse_lines(text: str) -> list[str]:
    """Parses lines of `token column`, `token count`, `token<TAB>score` or a token alone."""
    lines = re.split(r"\r\n?|\n", text)
    nonblank = [line for line in lines if line.strip(" \t")]
    scored = [_SCORED.fullmatch(line) for line in nonblank]
    if all(scored):
        return [match[1] for match in scored if match]
    has_comments = _has_comments(nonblank)
    if all(len(_FIELD.findall(line)) == 1 or (has_comments and line[0] == "#") for line in nonblank):
        return _parse_token_lines(lines, has_comments)
    entries = [_parse_entry(line.removesuffix(" #fairseq:overwrite")) for line in nonblank]
    if _has_counts(entries):
        return [*FAIRSEQ_SPECIAL_TOKENS, *(name for name, _ in entries)]
    return sort_by_column(entries)


def _has_comments(lines: list[str]) -> bool:
    if any(_COMMENT.fullmatch(line) or line == ESCAPED_HASH for line in lines):
        return True
    is_alphabet = all(len(line.strip(" \t")) == 1 or line[0] == "#" for line in lines)
    return is_alphabet and any(map(_ONE_WORD_COMMENT.fullmatch, lines))


def _parse_token_lines(lines: list[str], has_comments: bool) -> list[str]:
    """A line's position is its column, so an empty line is skipped only where it cannot be a token."""
    entries = [
        (line_number, line if line == " " else line.strip(" \t"))
        for line_number, line in enumerate(lines, 1)
        if not (has_comments and line.startswith("#"))
    ]
    while entries and not entries[-1][1]:
        entries.pop()
    names = ["#" if name == ESCAPED_HASH else name for _, name in entries]
    empty_lines = [line_number for line_number, name in entries if not name]
    is_double_spaced = len(empty_lines) > 1 and not any(names[1::2])
    # DeepSpeech ignores empty lines.
    if not empty_lines or is_double_spaced or (has_comments and " " in names):
        return [name for name in names if name]
    # Editors that trim trailing white space leave an empty line in place of the space.
    if len(empty_lines) == 1 and not has_word_marks(names):
        return [name or " " for name in names]
    raise FormatError(
        f"line {empty_lines[0]} is empty, so the columns of the following tokens are ambiguous; "
        "delete the line, or write its token, such as <space> or <blank>"
    )


def _has_counts(entries: list[tuple[str, int]]) -> bool:
    """Returns whether the numbers are the frequencies of a fairseq dictionary, which lists no blank."""
    numbers = [number for _, number in entries]
    if find_blank([name for name, _ in entries]) is not None:
        return False
    if min(numbers) <= 1 and sorted(numbers) == list(range(min(numbers), min(numbers) + len(numbers))):
        return False
    is_descending = numbers[0] > 0 and all(first >= second for first, second in itertools.pairwise(numbers))
    return is_descending or max(numbers) > MIN_COUNT_RATIO * len(numbers)


def _parse_entry(line: str) -> tuple[str, int]:
    *names, number = _FIELD.findall(line) or [""]
    if len(names) > 1 or not re.fullmatch("[0-9]{1,18}", number):
        raise FormatError(f"the line {line[:80]!r} should be a token and its id")
    return names[0] if names else " ", int(number)


def _parse_json(data: bytes) -> list[str]:
    try:
        content = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"this is not valid JSON: {error}") from None
    content = _find_vocabulary(content)
    if isinstance(content, list) and all(isinstance(name, str) for name in content):
        return content
    if not isinstance(content, dict):
        raise FormatError("the JSON is neither a list of tokens nor an object that maps tokens to ids")
    for name, token_id in content.items():
        if type(token_id) is not int or token_id < 0:
            raise FormatError(f"{name[:80]!r} has the value {json.dumps(token_id)[:80]}, expected a token id")
    return sort_by_column(content.items())


def _find_vocabulary(content: Any) -> Any:
    """Finds the tokens in a tokenizer.json, in pyctcdecode's alphabet.json, or under a language's name."""
    if not isinstance(content, dict):
        return content
    if isinstance(content.get("labels"), list):
        return content["labels"]
    if isinstance(content.get("model"), dict) and "vocab" in content["model"]:
        vocabulary = content["model"]["vocab"]
        if isinstance(vocabulary, list):
            return [entry[0] if isinstance(entry, list) and entry else None for entry in vocabulary]
        return vocabulary
    if content and all(isinstance(value, dict) for value in content.values()):
        if len(content) > 1:
            raise FormatError(f"the file has the tokens of {len(content)} languages; save only one")
        return next(iter(content.values()))
    return content
