"""Subtitles as SubRip (SRT) or WebVTT."""

import bisect
import functools
import html
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from kaldilat.core.text import to_bytes
from kaldilat.formats.timed_text import TimedWord, Transcript, group_by_channel

MAX_LINE_COLUMNS = 42
MAX_CUE_LINES = 2
MIN_CUE_SECONDS, MAX_CUE_SECONDS = 1, 7
# A shorter gap between two words is not a pause, and a longer pause ends a cue that is not full.
MIN_PAUSE_SECONDS, MAX_PAUSE_SECONDS = 0.1, 0.5
# In a written transcript, punctuation counts as a pause of this length, in addition to any real one.
SENTENCE_PAUSE_SECONDS, CLAUSE_PAUSE_SECONDS = 0.6, 0.25
_SENTENCE_ENDS = tuple(".!?…。！？｡؟۔।॥։።፧")  # noqa: RUF001
_CLAUSE_ENDS = tuple(",;:–—、，；：､،؛፣")  # noqa: RUF001
_CLOSING_MARKS = "\"')]»«›”“’」』）"  # noqa: RUF001
# Titles such as Mr., initials, and forms such as U.S.
_ABBREVIATION = re.compile(r"[A-Z](?:[b-df-hj-np-tv-xz]{0,2}|rof)\.|(?:\w\.){2,}")

# The Unicode blocks of the scripts that are written without spaces between words. Hangul is not among them.
_UNSPACED_RANGES = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x2E80, 0x312F),  # CJK radicals, CJK symbols and punctuation, Hiragana, Katakana, Bopomofo
    (0x31A0, 0x31FF),  # Bopomofo and Katakana extensions
    (0x3400, 0x9FFF),  # CJK unified ideographs
    (0xF900, 0xFAFF),  # CJK compatibility ideographs
    (0xFF01, 0xFF9F),  # fullwidth forms, halfwidth Katakana
    (0x20000, 0x3FFFF),  # the supplementary ideographic planes
)

# Players hide `<tag>` and `{\style}`, and may act on `&amp;`, `\N` and `-->`. SRT has no escapes that all
# of them read, so an invisible word joiner goes after the character that would start the markup.
_MARKUP = re.compile(r"[<{\\]|&(?=#?\w+;)|-(?=>)")
_ESCAPED_MARKUP = "\\g<0>\u2060"


class Cue(NamedTuple):
    """`channel` is the name to display, or empty if the recording has one channel."""

    start: float
    end: float
    lines: list[str]
    channel: str = ""


def make_recording_cues(transcripts: Sequence[Transcript]) -> list[Cue]:
    """Returns the cues of one recording's `transcripts`, sorted by start. No cue spans two utterances."""
    channels = group_by_channel(transcripts)
    cues = sorted(
        cue
        for channel, utterances in channels.items()
        for utterance in utterances
        for cue in make_cues(
            utterance.words,
            channel if len(channels) > 1 else "",
            uses_punctuation=utterance.score is not None,
        )
    )
    return _extend_short_cues(cues)


def make_cues(
    words: Iterable[TimedWord], channel: str = "", *, uses_punctuation: bool = False
) -> Iterator[Cue]:
    """Splits one utterance's `words` at each long pause, and at the longest pause in a cue that overflows."""
    timed_words, first = list(words), 0
    max_columns = MAX_LINE_COLUMNS - len(_format_label(channel))
    while first < len(timed_words):
        cue_words = timed_words[first : _find_cue_end(timed_words, first, max_columns, uses_punctuation)]
        lines: list[str] = []
        for word, *_ in cue_words:
            _append_word(lines, word, max_columns)
        yield Cue(cue_words[0][1], cue_words[-1][2], lines, channel)
        first += len(cue_words)


def encode_srt(cues: Iterable[Cue], first_number: int = 1) -> bytes:
    blocks = []
    for cue_number, cue in enumerate(sorted(cues), first_number):
        text = _format_label(cue.channel) + _MARKUP.sub(_ESCAPED_MARKUP, "\n".join(cue.lines))
        blocks.append(f"{cue_number}\n{_format_timing(cue, decimal_mark=',')}\n{text}\n\n")
    return to_bytes("".join(blocks))


def encode_vtt(cues: Iterable[Cue], *, with_header: bool = True) -> bytes:
    blocks = ["WEBVTT\n\n"] if with_header else []
    for cue in sorted(cues):
        voice_tag = f"<v {cue.channel}>" if cue.channel else ""
        text = html.escape("\n".join(cue.lines), quote=False)
        blocks.append(f"{_format_timing(cue, decimal_mark='.')}\n{voice_tag}{text}\n\n")
    return to_bytes("".join(blocks))


def _find_cue_end(words: Sequence[TimedWord], first: int, max_columns: int, uses_punctuation: bool) -> int:
    """Returns the index after the last word of the cue that starts at `words[first]`."""
    cue_start, lines = words[first][1], [words[first][0]]
    longest_pause, pause_index = MIN_PAUSE_SECONDS, None
    for index in range(first + 1, len(words)):
        word, start, end, _ = words[index]
        pause = round(start - words[index - 1][2], 3)
        if uses_punctuation:
            pause += _get_punctuation_pause(words[index - 1][0], word)
        # An earlier break would leave the cue no time to be displayed.
        if pause >= longest_pause and round(start - cue_start, 3) >= MIN_CUE_SECONDS:
            longest_pause, pause_index = pause, index
        _append_word(lines, word, max_columns)
        is_overflowing = len(lines) > MAX_CUE_LINES or end - cue_start > MAX_CUE_SECONDS
        if is_overflowing or longest_pause > MAX_PAUSE_SECONDS:
            return pause_index or index
    return len(words)


def _get_punctuation_pause(word: str, next_word: str) -> float:
    word = word.rstrip(_CLOSING_MARKS)
    if _ABBREVIATION.fullmatch(word):
        return 0
    if word.endswith(_SENTENCE_ENDS) and not next_word[0].islower():
        return SENTENCE_PAUSE_SECONDS
    return CLAUSE_PAUSE_SECONDS if word.endswith(_SENTENCE_ENDS + _CLAUSE_ENDS) else 0


def _extend_short_cues(cues: list[Cue]) -> list[Cue]:
    """Delays the ends of the sorted `cues` up to MIN_CUE_SECONDS after their starts, adding no overlap."""
    starts = [*(cue.start for cue in cues), math.inf]
    next_start_by_channel: dict[str, float] = {}
    extended = []
    for index, cue in reversed(list(enumerate(cues))):
        next_start = starts[bisect.bisect_left(starts, cue.end, lo=index + 1)]
        max_end = min(next_start, next_start_by_channel.get(cue.channel, math.inf))
        min_end = round(cue.start, 3) + MIN_CUE_SECONDS
        extended.append(cue._replace(end=max(cue.end, min(min_end, max_end))))
        next_start_by_channel[cue.channel] = cue.start
    return extended[::-1]


def _append_word(lines: list[str], word: str, max_columns: int) -> None:
    if lines:
        line = lines[-1] + _choose_separator(lines[-1][-1], word[0]) + word
        if _count_columns(line) <= max_columns:
            lines[-1] = line
            return
    lines.append(word)


def _choose_separator(left: str, right: str) -> str:
    """Returns no space between two characters of unspaced scripts, or next to their punctuation."""
    unspaced = list(filter(_is_unspaced, (left, right)))
    has_punctuation = any(unicodedata.category(character).startswith("P") for character in unspaced)
    return "" if len(unspaced) == 2 or has_punctuation else " "


@functools.cache
def _is_unspaced(character: str) -> bool:
    return any(low <= ord(character) <= high for low, high in _UNSPACED_RANGES)


def _count_columns(text: str) -> int:
    return len(text) if text.isascii() else sum(map(_get_character_width, text))


@functools.cache
def _get_character_width(character: str) -> int:
    if unicodedata.category(character) == "Mn":
        return 0
    return 2 if unicodedata.east_asian_width(character) in ("W", "F") else 1


def _format_label(channel: str) -> str:
    """SubRip has no voice tag, so the channel is part of the text."""
    return f"[{channel}] " if channel else ""


def _format_timing(cue: Cue, decimal_mark: str) -> str:
    """Formats the timing line of `cue`. WebVTT requires the end to be after the start."""
    start = round(cue.start * 1000)
    end = max(round(cue.end * 1000), start + 1)
    return f"{_format_timestamp(start, decimal_mark)} --> {_format_timestamp(end, decimal_mark)}"


def _format_timestamp(milliseconds: int, decimal_mark: str) -> str:
    seconds, thousandths = divmod(milliseconds, 1000)
    minutes, seconds = divmod(seconds, 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}{decimal_mark}{thousandths:03}"
