"""Transcripts as lines of text, CTM or JSON."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kaldilat.core.text import to_bytes
from kaldilat.formats.segments import format_channel
lazy from kaldilat.formats.json_lines import encode_json_line

# A word, its start and end in seconds from the start of the recording, and its confidence.
type TimedWord = tuple[str, float, float, float]
type TimedPhone = tuple[str, float, float]

# In a forced alignment, this word marks speech that the transcript omits.
UNTRANSCRIBED = "<untranscribed>"
_UNSPOKEN_PREFIX = "<unspoken:"


class Transcript(NamedTuple):
    """`end` is that of the utterance within its recording, in seconds. `channel` is an index, if known.

    `phones` has a list for each word, if they are known. A forced alignment adds `score` and `speaker`.
    """

    utterance: str
    recording: str
    words: list[TimedWord]
    end: float
    channel: int | None = None
    phones: list[list[TimedPhone]] | None = None
    score: float | None = None
    speaker: str = ""

    @property
    def channel_name(self) -> str:
        """NIST's letter, or Kaldi's `1` if the channel is unknown."""
        return "1" if self.channel is None else format_channel(self.channel)


def format_unspoken(word: str) -> str:
    """Returns the marker of a forced alignment for a `word` of the transcript that was not spoken."""
    return f"{_UNSPOKEN_PREFIX}{word}>"


def parse_unspoken(marker: str) -> str | None:
    """Inverts `format_unspoken`, and returns None for any other word."""
    is_unspoken = marker.startswith(_UNSPOKEN_PREFIX) and marker.endswith(">")
    return marker[len(_UNSPOKEN_PREFIX) : -1] if is_unspoken else None


def group_by_channel(transcripts: Iterable[Transcript]) -> dict[str, list[Transcript]]:
    """Returns the `transcripts` of one recording under each channel name, in sorted order of the names."""
    groups: dict[str, list[Transcript]] = {}
    for transcript in transcripts:
        groups.setdefault(transcript.channel_name, []).append(transcript)
    return dict(sorted(groups.items()))


def encode_text(key: str, words: Iterable[str]) -> bytes:
    return to_bytes(" ".join([key, *words]) + "\n")


def encode_sorted_ctm(transcripts: Iterable[Transcript]) -> Iterator[bytes]:
    """Yields the lines of each channel in SCTK's order: by recording and channel as bytes, then by start."""
    chunks_by_channel: dict[tuple[bytes, str], list[bytes]] = {}
    for transcript in transcripts:
        key = to_bytes(transcript.recording), transcript.channel_name
        chunks_by_channel.setdefault(key, []).append(encode_ctm(transcript))
    for key in sorted(chunks_by_channel):
        chunks = chunks_by_channel[key]
        lines = [line + b"\n" for chunk in chunks for line in chunk.split(b"\n")[:-1]]
        yield b"".join(sorted(lines, key=lambda line: float(line.split(b" ", 3)[2])))


def encode_ctm(transcript: Transcript) -> bytes:
    """Encodes CTM lines, rounded as in Kaldi, but with a word shortened where it would overlap the next."""
    prefix = f"{transcript.recording} {transcript.channel_name}"
    lines, next_start = [], math.inf
    for word, start, end, confidence in reversed(transcript.words):
        start_text = f"{start:.2f}"
        max_duration, next_start = next_start - float(start_text), float(start_text)
        duration = end - start if end - start < max_duration else max(max_duration, 0)
        lines.append(f"{prefix} {start_text} {duration:.2f} {word} {confidence:.2f}\n")
    return to_bytes("".join(reversed(lines)))


def encode_json(transcript: Transcript) -> bytes:
    words: list[dict[str, object]] = [
        {"word": word, "start": round(start, 3), "end": round(end, 3), "confidence": round(confidence, 3)}
        for word, start, end, confidence in transcript.words
    ]
    for fields, phones in zip(words, transcript.phones or (), strict=False):
        fields["phones"] = [
            {"name": name, "start": round(start, 3), "end": round(end, 3)} for name, start, end in phones
        ]
    record = {
        "utterance": transcript.utterance,
        "recording": transcript.recording,
        **({} if transcript.channel is None else {"channel": transcript.channel_name}),
        **({"speaker": transcript.speaker} if transcript.speaker else {}),
        "text": " ".join(word for word, *_ in transcript.words),
        **({} if transcript.score is None else {"score": round(transcript.score, 3)}),
        "words": words,
    }
    return encode_json_line(record)
