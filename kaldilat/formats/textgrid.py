"""Praat's TextGrid, in its long text form."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kaldilat.core.text import to_bytes
from kaldilat.formats.timed_text import TimedPhone, Transcript, group_by_channel, parse_unspoken


class _Interval(NamedTuple):
    """A labelled interval in milliseconds."""

    start: int
    end: int
    text: str


class _Tiers(NamedTuple):
    words: list[_Interval]
    phones: list[_Interval]


def encode_textgrid(transcripts: Sequence[Transcript]) -> bytes:
    """Encodes one recording's words in a tier named `words`, or `words-A` and so on for several channels.

    Each such tier is followed by its `phones`, if those are known. Point tiers of `unspoken` words come last.
    With several speakers, each has its own tiers, such as `Ann - words`.
    """
    has_phones = any(transcript.phones is not None for transcript in transcripts)
    tiers: dict[str, list[_Interval]] = {}
    point_tiers: dict[str, dict[int, list[str]]] = {}
    for (prefix, channel_suffix), utterances in _group_by_source(transcripts).items():
        separator = "-" if channel_suffix else ""
        for tier_number, (words, phones) in enumerate(_assign_tiers(utterances), 1):
            suffix = channel_suffix if tier_number == 1 else f"{channel_suffix}{separator}{tier_number}"
            tiers[f"{prefix}words{suffix}"] = words
            if has_phones:
                tiers[f"{prefix}phones{suffix}"] = phones
        if points := _collect_unspoken_words(utterances):
            point_tiers[f"{prefix}unspoken{channel_suffix}"] = points
    ends = [round(transcript.end * 1000) for transcript in transcripts]
    end = max([1, *ends, *(tier[-1].end for tier in tiers.values() if tier), *map(max, point_tiers.values())])
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *_format_extent(0, end, indent="")]
    lines += ["tiers? <exists>", f"size = {len(tiers) + len(point_tiers)}", "item []:"]
    for tier_number, (name, tier) in enumerate(tiers.items(), 1):
        lines += _format_tier_header(tier_number, "IntervalTier", name, end)
        lines += _format_intervals(list(_insert_pauses(tier, end)))
    for tier_number, (name, points) in enumerate(point_tiers.items(), len(tiers) + 1):
        lines += _format_tier_header(tier_number, "TextTier", name, end)
        lines += _format_points(points)
    return to_bytes("\n".join(lines) + "\n")


def parse_tier_name(name: str) -> str | None:
    """Returns `words` or `phones` for a tier that `encode_textgrid` could have named, and otherwise None."""
    match = re.fullmatch(r"(?:.+ - )?(words|phones)(?:-[A-Z\d]+)?(?:-?\d+)?", name)
    return match[1] if match else None


def _group_by_source(transcripts: Sequence[Transcript]) -> dict[tuple[str, str], list[Transcript]]:
    """Groups `transcripts` by the prefix of their speaker and the suffix of their channel."""
    channels = group_by_channel(transcripts)
    has_speakers = len({transcript.speaker for transcript in transcripts}) > 1
    groups: dict[tuple[str, str], list[Transcript]] = {}
    for channel, utterances in channels.items():
        for transcript in utterances:
            speaker = transcript.speaker.removeprefix(f"{transcript.recording}-")
            key = f"{speaker} - " if has_speakers else "", f"-{channel}" if len(channels) > 1 else ""
            groups.setdefault(key, []).append(transcript)
    return groups


def _assign_tiers(transcripts: Sequence[Transcript]) -> list[_Tiers]:
    """A tier's intervals cannot overlap, so each utterance goes in the first tier that ends before it."""
    pairs = [_Tiers([], [])]
    for words, phones in sorted(pair for pair in map(_make_intervals, transcripts) if pair.words):
        free_pairs = [pair for pair in pairs if not pair.words or pair.words[-1].end <= words[0].start]
        if free_pairs:
            free_pairs[0].words.extend(words)
            free_pairs[0].phones.extend(phones)
        else:
            pairs.append(_Tiers(words, phones))
    return pairs


def _make_intervals(transcript: Transcript) -> _Tiers:
    """Gives each spoken word an interval, at least 1 ms long since Praat drops empty intervals."""
    tiers, end = _Tiers([], []), 0
    for index, (word, start_seconds, end_seconds, _) in enumerate(transcript.words):
        if parse_unspoken(word) is None:
            start = max(round(start_seconds * 1000), end)
            end = max(round(end_seconds * 1000), start + 1)
            tiers.words.append(_Interval(start, end, word))
            tiers.phones.extend(
                _nest_phones(transcript.phones[index] if transcript.phones else [], start, end)
            )
    return tiers


def _nest_phones(phones: Sequence[TimedPhone], start: int, word_end: int) -> Iterator[_Interval]:
    """Yields intervals that fill the word's from `start` to `word_end`. Empty ones are dropped."""
    for number, (name, _, end_seconds) in enumerate(phones, 1):
        end = word_end if number == len(phones) else min(round(end_seconds * 1000), word_end)
        if end > start:
            yield _Interval(start, end, name)
            start = end


def _collect_unspoken_words(transcripts: Sequence[Transcript]) -> dict[int, list[str]]:
    """Groups the words by their time in milliseconds, since Praat keeps one point for each time."""
    points: dict[int, list[str]] = {}
    for transcript in transcripts:
        for marker, start_seconds, *_ in transcript.words:
            if (word := parse_unspoken(marker)) is not None:
                points.setdefault(round(start_seconds * 1000), []).append(word)
    return points


def _insert_pauses(words: list[_Interval], end: int) -> Iterator[_Interval]:
    previous_end = 0
    for word in words:
        if word.start > previous_end:
            yield _Interval(previous_end, word.start, "")
        yield word
        previous_end = word.end
    if end > previous_end:
        yield _Interval(previous_end, end, "")


def _format_tier_header(tier_number: int, tier_class: str, name: str, end: int) -> Iterator[str]:
    yield f"    item [{tier_number}]:"
    yield f'        class = "{tier_class}"'
    yield f"        name = {_quote_text(name)}"
    yield from _format_extent(0, end, indent=" " * 8)


def _format_intervals(intervals: list[_Interval]) -> Iterator[str]:
    yield f"        intervals: size = {len(intervals)}"
    for index, (start, end, text) in enumerate(intervals, 1):
        yield f"        intervals [{index}]:"
        yield from _format_extent(start, end, indent=" " * 12)
        yield f"            text = {_quote_text(text)}"


def _format_points(points: dict[int, list[str]]) -> Iterator[str]:
    yield f"        points: size = {len(points)}"
    for index, (time, words) in enumerate(sorted(points.items()), 1):
        yield f"        points [{index}]:"
        yield f"            number = {time / 1000}"
        yield f"            mark = {_quote_text(' '.join(words))}"


def _quote_text(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _format_extent(start: int, end: int, indent: str) -> list[str]:
    return [f"{indent}xmin = {start / 1000}", f"{indent}xmax = {end / 1000}"]
