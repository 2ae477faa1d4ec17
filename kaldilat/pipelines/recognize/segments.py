"""Recordings, and the segments that they are decoded in."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple


class AudioSegment(NamedTuple):
    """An interval of a recording, in seconds from the start of its file."""

    start: float
    end: float
    data: Any  # float32 samples of one channel within [-1, 1], `StoredFeatures`, or a matrix of CTC scores


class Recording(NamedTuple):
    """The unit that has one transcript: a file, an array, or an utterance of a data directory.

    `read_segments` takes a `channel` and omits silence. Its `KaldilatError` fails only this recording.
    """

    key: str
    speaker: str
    duration: float  # in seconds; zero if unknown
    read_segments: Callable[[int | None], Iterator[AudioSegment]]
    file_key: str = ""  # the key of the file that this is a segment of, if it is one
    start: float = 0  # in that file
    channel: int | None = None  # None is the mean of all channels
    count_channels: Callable[[], int] = lambda: 1
    has_audio: bool = True  # false if the data of its segments are `StoredFeatures`


class Utterance(NamedTuple):
    """A segment with its `key`, which is that of `recording` if it is the only segment."""

    key: str
    recording: Recording
    start: float
    end: float
    data: Any


def make_empty_recording(key: str) -> Recording:
    """Returns a recording that only gives its `key` to the utterances of a stream."""
    return Recording(key, key, 0, lambda _: iter(()))


def format_segment_key(key: str, start: float, end: float) -> str:
    """Kaldi's recipes name a segment by its times in hundredths of a second, which sorts by time."""
    return f"{key}-{round(100 * start):07d}-{round(100 * end):07d}"
