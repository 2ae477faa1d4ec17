"""A list of words and phrases to favour, one a line, each with an optional boost as in `new york :8`."""

import re
from collections.abc import Iterable

from kaldilat.core.errors import FormatError
from kaldilat.core.orthography import IDEOGRAPHIC
from kaldilat.core.text import to_text
from kaldilat.ctc.options import Hotword
from kaldilat.ctc.tokens import SENTENCEPIECE_SPACE
from kaldilat.formats.lines import read_lines
from kaldilat.formats.source import Source

MAX_BOOST = 100
# WeNet's examples use the weight 100, which as a boost would insert the hotword everywhere.
MAX_EXTERNAL_BOOST = 10
MAX_LENGTH = 1000

_NUMBER = r"([-+]?[0-9]*\.?[0-9]+)$"
# A tab comes before the boost when the list is saved from a spreadsheet.
_BOOST = re.compile(rf"(?:\s:\s*|\t){_NUMBER}")
# DeepSpeech's `word:7.5` and WeNet's `word: 100`, but not the time `10:30`.
_COLON_WEIGHT = re.compile(rf"(?:(?<![0-9])[:\uff1a]\s*|:\s+){_NUMBER}")
# FunASR's `word 20`.
_SPACE_WEIGHT = re.compile(rf" {_NUMBER}")


def read_hotwords(source: Source) -> list[Hotword]:
    lines = read_lines(source)
    return parse_hotwords(
        (f"line {line_number}", to_text(line)) for line_number, line in lines if line[:1] != b"#"
    )


def parse_hotwords(lines: Iterable[tuple[str, str]]) -> list[Hotword]:
    """Parses `lines`, which holds the location, for error messages, and the text of each line."""
    entries = [(location, entry.strip()) for location, line in lines for entry in _split_entries(line)]
    weight_pattern = _SPACE_WEIGHT if _has_space_weights([text for _, text in entries]) else _COLON_WEIGHT
    hotwords = []
    for location, text in entries:
        try:
            hotwords.append(_parse_hotword(text, weight_pattern))
        except FormatError as error:
            raise error.with_context(location) from None
    return hotwords


def _split_entries(line: str) -> list[str]:
    """DeepSpeech separates `word:weight` entries with commas."""
    entries = line.split(",")
    has_weights = all(len(entry) <= MAX_LENGTH and _COLON_WEIGHT.search(entry.strip()) for entry in entries)
    return entries if has_weights else [line]


def _has_space_weights(texts: list[str]) -> bool:
    """A final number is part of the phrase, as in `route 66`, unless each entry of a Chinese list has one."""
    if not all(len(text) <= MAX_LENGTH and _SPACE_WEIGHT.search(text) for text in texts):
        return False
    return any(re.search(f"[{IDEOGRAPHIC}] +{_NUMBER}", text) for text in texts)


def _parse_hotword(text: str, weight_pattern: re.Pattern[str]) -> Hotword:
    if len(text) > MAX_LENGTH:
        raise FormatError(f"the hotword has {len(text)} characters, expected at most {MAX_LENGTH}")
    phrase, boost = text, None
    if match := _BOOST.search(text):
        phrase, boost = text[: match.start()].removesuffix(":"), float(match[1])
    elif match := weight_pattern.search(text):
        # YAML may quote the key.
        phrase = re.sub(r"""^(["'])(.*)\1$""", r"\2", text[: match.start()])
        boost = min(float(match[1]), MAX_EXTERNAL_BOOST)
    if boost is not None and not 0 <= boost <= MAX_BOOST:
        raise FormatError(f"the boost {boost:g} is out of range, expected 0 to {MAX_BOOST}")
    if SENTENCEPIECE_SPACE in phrase:
        phrase = phrase.replace(" ", "").replace(SENTENCEPIECE_SPACE, " ")
    if not (words := tuple(phrase.split())):
        raise FormatError(f"the hotword {text!r} has no words")
    return Hotword(words, boost)
