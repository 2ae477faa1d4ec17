"""The files that map an utterance to its span in a recording, its speaker, its job or its parent."""

from collections.abc import Mapping
from typing import NamedTuple

from kaldilat.core.errors import FormatError
from kaldilat.core.text import to_bytes
from kaldilat.formats.lines import read_fields
from kaldilat.formats.source import Source

MAX_SECONDS = 1e6
# The start, end and channel of an utterance that is a recording of its own.
WHOLE_RECORDING = (0.0, -1.0, None)


class Segment(NamedTuple):
    """A span in seconds. As in Kaldi, an `end` of -1 is the end of the recording. Channels count from 0."""

    recording: str
    start: float
    end: float = -1
    channel: int | None = None


def read_segments(source: Source) -> dict[str, Segment]:
    """Reads `utterance recording start end [channel]` lines."""
    segments: dict[str, Segment] = {}
    for line_number, fields in read_fields(source):
        try:
            start, end = map(float, fields[2:4])
        except ValueError:
            start = end = -1
        if len(fields) > 5 or not (0 <= start <= MAX_SECONDS and end <= MAX_SECONDS):
            raise FormatError(
                f"line {line_number} should be an utterance, a recording, and a start and end in seconds: "
                f"{' '.join(fields)[:80]!r}"
            )
        if fields[0] in segments:
            raise FormatError(f"line {line_number} repeats utterance {fields[0]}")
        try:
            channel = parse_channel(fields[4]) if len(fields) == 5 else None
        except FormatError as error:
            raise error.with_context(f"line {line_number}") from None
        segments[fields[0]] = Segment(fields[1], start, end, channel)
    return segments


def parse_channel(name: str) -> int:
    """Returns the index of a channel that `name` gives as Kaldi does, from 0, or as NIST does, from A."""
    if name.isascii() and name.isdigit() and len(name) < 5:
        return int(name)
    if name.isascii() and name.isalpha() and len(name) == 1:
        return ord(name.upper()) - ord("A")
    raise FormatError(f"the channel is {name[:80]!r}, expected a number from 0 or a letter from A")


def format_channel(index: int) -> str:
    """Returns NIST's letter for the channel at `index`, or the index itself past Z."""
    return chr(ord("A") + index) if index < 26 else str(index)


def encode_segments(segments: Mapping[str, Segment]) -> bytes:
    lines = (
        f"{key} {recording} {start:.3f} {end:.3f}{'' if channel is None else f' {channel}'}\n"
        for key, (recording, start, end, channel) in segments.items()
    )
    return b"".join(sorted(map(to_bytes, lines)))


def read_segment_parents(source: Source) -> dict[str, str]:
    """Reads the file `pieces`, which maps the key of each segment to that of its utterance."""
    return _read_mapping(source, "a segment and its utterance")


def read_utt2spk(source: Source) -> dict[str, str]:
    return _read_mapping(source, "an utterance and its speaker")


def read_utt2job(source: Source) -> dict[str, str]:
    return _read_mapping(source, "an utterance and its job")


def encode_mapping(mapping: Mapping[str, str]) -> bytes:
    """Returns `mapping` in the form of utt2spk: a sorted line for each key and its value."""
    return b"".join(sorted(to_bytes(f"{key} {value}\n") for key, value in mapping.items()))


def _read_mapping(source: Source, expected: str) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for number, fields in read_fields(source):
        if len(fields) != 2 or mapping.setdefault(fields[0], fields[1]) != fields[1]:
            raise FormatError(f"line {number} should be {expected}, once per key: {' '.join(fields)[:80]!r}")
    return mapping
