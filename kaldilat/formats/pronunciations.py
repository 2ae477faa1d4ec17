"""A lexicon in words: Kaldi's lexicon.txt and lexiconp.txt, CMUdict, and flashlight's lexicon."""

import math
import re
lazy from collections.abc import Container, Mapping

from kaldilat.core.errors import FormatError
from kaldilat.formats.lines import read_fields
from kaldilat.formats.source import Source
from kaldilat.hmm.pronunciation import Pronunciation
from kaldilat.runtime.reporter import warn

_VARIANT = re.compile(r"(?<=.)\([0-9]+\)$")
_PROBABILITY = re.compile(r"[0-9]*\.?[0-9]+(e-?[0-9]+)?")


def read_pronunciations(
    source: Source, columns: Mapping[str, int], *, strict: bool = False
) -> list[Pronunciation]:
    """Reads the entries whose units are all in `columns`. Most must be, or all of them with `strict`."""
    pronunciations = []
    skipped = []
    for line_number, fields in read_fields(source):
        if not (entry := split_entry(line_number, fields, columns, strict=strict)):
            continue
        word, numbers, units = entry
        if numbers and not 0 < numbers[0] <= 1:
            raise FormatError(f"line {line_number} has the probability {numbers[0]:g}, expected (0, 1]")
        cost = -math.log(numbers[0]) if numbers else 0.0
        try:
            pronunciations.append(Pronunciation(word, tuple(map(columns.__getitem__, units)), cost))
        except KeyError as error:
            if strict:
                hint = "; use lexiconp.txt, not lexiconp_silprob.txt" * bool(_PROBABILITY.fullmatch(units[0]))
                message = f"{word[:80]!r} has {error.args[0][:80]!r}, which is not a phone"
                raise FormatError(f"line {line_number}: {message}{hint}") from None
            skipped.append(f"{error.args[0][:80]!r} on line {line_number}")
    if skipped:
        message = f"{len(skipped)} pronunciations have units that are not tokens, such as {skipped[0]}"
        if len(skipped) > len(pronunciations):
            raise FormatError(f"{message}; is this the lexicon of another model?")
        warn(f"{message}; they are skipped")
    if not pronunciations:
        raise FormatError("the lexicon has 0 pronunciations, expected at least 1")
    return pronunciations


def split_entry(
    line_number: int, fields: list[str], known_units: Container[str], max_numbers: int = 1, *, strict: bool
) -> tuple[str, list[float], list[str]] | None:
    """Returns the word of a line, its numeric columns and its units; None for a comment."""
    word, *units = fields
    # `#` starts a comment, unless it is a unit or, with `strict`, a word of a Kaldi lexicon.
    if word.startswith(";;;") or (
        word == "#"
        and not (word in known_units or (strict and units and all(unit in known_units for unit in units)))
    ):
        return None
    if "#" in units and "#" not in known_units:
        units = units[: units.index("#")]
    numbers: list[float] = []
    while (
        len(units) > 1
        and units[0] not in known_units
        and len(numbers) < max_numbers
        and _PROBABILITY.fullmatch(units[0])
    ):
        numbers.append(float(units.pop(0)))
    if not units:
        raise FormatError(f"line {line_number} is {word[:80]!r}, expected a word and its tokens")
    return _VARIANT.sub("", word) if word[-1] == ")" else word, numbers, units
