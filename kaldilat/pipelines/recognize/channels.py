"""Selects one channel of each recording, or splits it into one recording per channel."""

import itertools
from collections.abc import Iterable, Iterator

from kaldilat.core.errors import KaldilatError
from kaldilat.formats.segments import format_channel, parse_channel
from kaldilat.pipelines.recognize.segments import Recording
from kaldilat.runtime.reporter import format_parameter

EACH_CHANNEL = "each"

# An index from 0, EACH_CHANNEL, or None for the mean of all channels.
type ChannelSelection = int | str | None


def parse_channel_selection(name: str) -> ChannelSelection:
    """Returns the selection that `name` denotes: an index from 0, a letter from A, or `each`."""
    try:
        return EACH_CHANNEL if name.lower() == EACH_CHANNEL else parse_channel(name)
    except KaldilatError:
        raise KaldilatError(
            f"{format_parameter('channel')} is {name[:80]!r}, expected a number from 0, a letter from A, "
            f"or {EACH_CHANNEL!r}"
        ) from None


def select_channels(recordings: Iterable[Recording], selection: ChannelSelection) -> Iterator[Recording]:
    """Yields `recordings` with `selection` applied, except where a segments file names the channel.

    Each channel counts as a separate speaker. Files are opened only as the result is consumed.
    """
    if selection is None:
        yield from recordings
        return
    recordings = map(_check_has_audio, recordings)
    if isinstance(selection, int):
        for recording in recordings:
            yield recording._replace(channel=selection) if recording.channel is None else recording
    else:
        for _, group in itertools.groupby(recordings, lambda recording: recording.speaker):
            split = itertools.chain.from_iterable(map(_split_channels, group))
            yield from sorted(split, key=lambda recording: recording.speaker)


def _check_has_audio(recording: Recording) -> Recording:
    if not recording.has_audio:
        raise KaldilatError(
            f"{format_parameter('channel')} applies to audio, not to the features of {recording.key}"
        )
    return recording


def _split_channels(recording: Recording) -> list[Recording]:
    if recording.channel is not None:
        return [recording]
    try:
        num_channels = recording.count_channels()
    except KaldilatError:
        return [recording]  # reading it reports the error
    return [
        recording._replace(
            channel=channel,
            key=f"{recording.key}-{format_channel(channel)}",
            speaker=f"{recording.speaker}-{format_channel(channel)}",
            file_key=recording.file_key or recording.key,
        )
        for channel in range(num_channels)
    ]
