"""A pronunciation dictionary for alignment: MFA's, Kaldi's lexicon.txt and lexiconp.txt, or CMUdict.

An alignment uses few of the entries, so each is parsed only when it is requested.
"""

import math
import unicodedata
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kaldilat.core.errors import FormatError
from kaldilat.core.text import to_bytes, to_text
from kaldilat.formats.dictionary_index import MAX_NUMBERS, NUM_PROBABILITIES, index_lines
from kaldilat.formats.lines import split_words
from kaldilat.formats.pronunciations import split_entry
from kaldilat.formats.source import Source
from kaldilat.formats.unicode_text import decode_text, read_contents
from kaldilat.runtime.reporter import warn

# MFA rounds probabilities to two decimals, so 0 stands for a rare pronunciation.
ZERO_PROBABILITY_SUBSTITUTE = 0.01
# After this many entries with unknown phones, reading stops if they are the majority.
MAX_SKIPPED_ENTRIES = 2000


class DictionaryEntry(NamedTuple):
    """The numbers are positive. A silence field is None if its column is absent or 0."""

    phones: tuple[int, ...]
    probability: float = 1.0
    silence_after_probability: float | None = None
    silence_before_correction: float | None = None
    non_silence_before_correction: float | None = None


class Dictionary:
    """`words` holds each spelling in NFC, with its case. Iteration yields each word and its phone ids."""

    def __init__(self, text: str, phone_ids: Mapping[str, int]) -> None:
        self._lines = text.encode().split(b"\n")
        self._phone_ids = {unicodedata.normalize("NFC", name): phone for name, phone in phone_ids.items()}
        skipped: list[str] = []

        def parse_word(index: int) -> str | None:
            try:
                parsed = self._parse_line(index)
            except KeyError as error:
                skipped.append(f"{error.args[0][:80]!r} on line {index + 1}")
                if len(skipped) > max(MAX_SKIPPED_ENTRIES, index // 2):
                    raise _make_phone_set_error(skipped[0], phone_ids) from None
                return None
            return parsed[0] if parsed else None

        phones = [
            to_bytes(unicodedata.normalize(form, name)) for name in phone_ids for form in ("NFC", "NFD")
        ]
        self._last_lines, self._previous_lines = index_lines(self._lines, phones, parse_word)
        self.words = self._last_lines.keys()
        if skipped:
            if len(skipped) > len(self.words) + len(self._lines) - self._previous_lines.count(-1):
                raise _make_phone_set_error(skipped[0], phone_ids)
            warn(f"skipped {len(skipped)} entries with phones that the model lacks, such as {skipped[0]}")
        if not self.words:
            raise FormatError("the dictionary has 0 pronunciations, expected at least 1")

    def find_entries(self, word: str) -> list[DictionaryEntry]:
        """Returns the entries of the exact spelling `word` in file order, without repeated pronunciations."""
        indices = [self._last_lines.get(word, -1)]
        while indices[-1] >= 0:
            indices.append(self._previous_lines[indices[-1]])
        entries: dict[tuple[int, ...], DictionaryEntry] = {}
        for _, entry in filter(None, map(self._parse_line, indices[-2::-1])):
            entries.setdefault(entry.phones, entry)
        return list(entries.values())

    def __iter__(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        return ((word, entry.phones) for word in self.words for entry in self.find_entries(word))

    def _parse_line(self, index: int) -> tuple[str, DictionaryEntry] | None:
        """Returns None for a blank line or a comment, and raises KeyError for an unknown phone."""
        # Concatenated files may each start with a byte-order mark.
        fields = split_words(
            to_bytes(unicodedata.normalize("NFC", to_text(self._lines[index]).lstrip("\ufeff")))
        )
        if not (
            fields and (entry := split_entry(index + 1, fields, self._phone_ids, MAX_NUMBERS, strict=True))
        ):
            return None
        word, numbers, names = entry
        phones = tuple(map(self._phone_ids.__getitem__, names))
        if not numbers:
            return word, DictionaryEntry(phones)
        if (probability := max(numbers[:NUM_PROBABILITIES])) > 1:
            raise FormatError(f"line {index + 1} has the probability {probability:g}, expected 0 to 1")
        if math.inf in numbers:
            raise FormatError(f"line {index + 1} has an infinite correction, expected a finite number")
        silence_fields = [number or None for number in numbers[1:]]
        return word, DictionaryEntry(phones, numbers[0] or ZERO_PROBABILITY_SUBSTITUTE, *silence_fields)


def read_dictionary(source: Source, phone_ids: Mapping[str, int]) -> Dictionary:
    """Reads the entries whose phones are all in `phone_ids`, as most must be."""
    return Dictionary(decode_text(read_contents(source)), phone_ids)


def _make_phone_set_error(example: str, phone_ids: Mapping[str, int]) -> FormatError:
    names = " ".join(list(phone_ids)[:12]) + " ..." * (len(phone_ids) > 12)
    return FormatError(
        f"most pronunciations have phones that the model lacks, such as {example}; "
        f"is this the dictionary of another model? The model's phones are {names}"
    )
