"""Decodes a media file from its start, and finds where it is corrupt or truncated.

FFmpeg skips what it cannot decode and reports that only in a process-wide log, so defects are inferred from
rejected packets, from timestamps, and from the length that the headers declare.
"""

import itertools
import math
import os
from collections.abc import Iterator
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer

from kaldilat.audio.container import (
    BIG_ENDIAN_WAV_MAGIC,
    count_missing_bytes,
    count_trailing_bytes,
    decode_packet,
    find_next_ogg_stream,
    get_declared_duration,
    is_tag_or_padding,
    lacks_first_ogg_page,
    lacks_last_ogg_page,
    open_container,
    select_stream,
)
from kaldilat.audio.samples import BLOCK_FRAMES, MAX_AMPLITUDE, Samples, check_sample_rate, convert_blocks
from kaldilat.core.errors import FormatError

# Codec delay, padding and rounding make timestamps and durations differ by less than this many seconds.
TIME_TOLERANCE = 0.25
# Gaps are filled with silence up to this total. Beyond it, the timestamps are more likely to be wrong.
MAX_GAP_SECONDS = 3600
# In these containers audio may pause, as it does between joined clips or while a microphone is muted.
_FORMATS_WITH_PAUSES = ("matroska", "mov", "flv")
# The header of an Ogg page, a Matroska cluster or an FLV tag has fewer bytes than this.
_MAX_HEADER_SIZE = 300


class Defect(NamedTuple):
    """A corrupt or missing range of samples from `start` to `end`, in seconds."""

    start: float
    end: float
    description: str


class _PacketExtent:
    """The bytes and seconds that the packets of all streams have covered so far."""

    def __init__(self) -> None:
        self.last_offset = self.end_offset = self.offset_count = self.picture_size = 0
        self.end_time = 0.0
        self.has_lost_data = False  # since the last audio frame

    def add_packet(self, packet: av.Packet[av.stream.Stream]) -> None:
        self.end_time = max(self.end_time, _get_end_time(packet))
        if (offset := packet.pos) is None:
            self.picture_size += packet.size
        elif offset == self.last_offset:
            # The packets of one Ogg page or Matroska block have the same offset.
            self.end_offset += packet.size
        else:
            self.has_lost_data |= offset - self.end_offset > _MAX_HEADER_SIZE
            self.last_offset, self.end_offset = offset, max(self.end_offset, offset + packet.size)
            self.offset_count += 1


class AudioDecoder:
    """One pass over the file at `descriptor`. `defects` grows as the samples are read."""

    def __init__(self, descriptor: int) -> None:
        self.defects: list[Defect] = []
        self._descriptor = descriptor
        self._seconds = 0.0  # of the frames so far
        self._block_seconds = 0.0  # of the blocks so far, which lag behind the frames
        self._filled_seconds = 0.0
        self._next_origin: int | None = 0  # the offset of the next container to open

    def read_samples(self, sample_rate: int, channel: int | None) -> Iterator[Samples]:
        """Yields blocks of one `channel`, or of the mean of all if that is None, at `sample_rate`."""
        while self._next_origin is not None:
            origin, self._next_origin = self._next_origin, None
            with open_container(self._descriptor, origin) as container:
                is_lossy = not select_stream(container).codec_context.codec.lossless
                # The parts of a concatenated file may differ in rate, layout and format.
                parts = itertools.groupby(self._read_frames(container, origin), _get_frame_format)
                for (rate, *_), frames in parts:
                    blocks = _convert_frames(frames)
                    blocks = self._clip_overflow(blocks, rate) if is_lossy else blocks
                    yield from convert_blocks(blocks, rate, sample_rate, channel)

    def _clip_overflow(self, blocks: Iterator[Samples], sample_rate: int) -> Iterator[Samples]:
        """Yields `blocks`, clipped where a lossy decoder has turned a corrupt packet into huge values."""
        for block in blocks:
            if not np.abs(block).max() <= MAX_AMPLITUDE:
                indexes = np.flatnonzero(~(np.abs(block) <= MAX_AMPLITUDE).all(axis=1))
                start, end = self._block_seconds + indexes[[0, -1]] / sample_rate
                description = f"it is corrupt at {start:.2f} s (its samples are far beyond full scale)"
                self.defects.append(Defect(start, end, description))
                block = np.nan_to_num(block).clip(-1, 1)
            self._block_seconds += len(block) / sample_rate
            yield block

    def _read_frames(self, container: InputContainer, origin: int) -> Iterator[av.AudioFrame]:
        """Yields the audio frames, with silence in gaps so that later samples keep their times."""
        # The audio of a video may start after its picture.
        expected_time = (container.start_time or 0) / av.time_base
        extent = _PacketExtent()
        allows_pauses = container.format.name.startswith(_FORMATS_WITH_PAUSES)
        is_vorbis = container.format.name == "ogg" and select_stream(container).codec_context.name == "vorbis"
        for frame in self._decode_packets(container, origin, extent):
            check_sample_rate(frame.sample_rate)
            time = expected_time if frame.time is None else frame.time
            # FFmpeg times the first Vorbis page from 0, even in a broadcast that was joined later.
            is_late_start = is_vorbis and extent.offset_count == 2 and not extent.has_lost_data
            if (gap := time - expected_time) > TIME_TOLERANCE and not is_late_start:
                yield from self._fill_gap(gap, frame, is_defect=extent.has_lost_data or not allows_pauses)
            extent.has_lost_data = False
            expected_time = time + frame.samples / frame.sample_rate
            self._seconds += frame.samples / frame.sample_rate
            yield frame

    def _fill_gap(
        self, seconds: float, template: av.AudioFrame, *, is_defect: bool
    ) -> Iterator[av.AudioFrame]:
        """Yields `seconds` of silence in the format of `template`. A gap at the start is never a defect."""
        filled = seconds if self._filled_seconds + seconds <= MAX_GAP_SECONDS else 0
        if is_defect and (start := self._seconds):
            description = f"it is corrupt: {seconds:.2f} s are missing at {start:.2f} s"
            self.defects.append(Defect(start, start + filled, description))
        self._filled_seconds += filled
        self._seconds += filled
        for remaining in range(round(filled * template.sample_rate), 0, -BLOCK_FRAMES):
            yield _make_silence(min(remaining, BLOCK_FRAMES), template)

    def _decode_packets(
        self, container: InputContainer, origin: int, extent: _PacketExtent
    ) -> Iterator[av.AudioFrame]:
        stream, descriptor = select_stream(container), self._descriptor
        is_big_endian_wav = os.pread(descriptor, 4, origin) == BIG_ENDIAN_WAV_MAGIC
        is_skipping = False
        try:
            # The declared duration and the file's size cover every stream.
            for packet in container.demux():
                offset = packet.pos or 0
                if not extent.offset_count and lacks_first_ogg_page(container, descriptor, origin, offset):
                    self._report_packet("its first Ogg page of audio is unreadable")
                extent.add_packet(packet)
                if packet.stream_index != stream.index:
                    continue
                # The last packet of a WAV file of unknown length is always marked as corrupt.
                cause = "incomplete packet" if packet.is_corrupt and container.format.name != "wav" else ""
                try:
                    frames = decode_packet(stream, packet, is_big_endian_wav=is_big_endian_wav)
                except av.FFmpegError as error:
                    frames = []
                    is_audio = not is_tag_or_padding(container, descriptor, packet)
                    cause = str(error.strerror) if is_audio and not is_skipping else ""
                    is_skipping = extent.has_lost_data = True
                if cause:
                    self._report_packet(cause)
                is_skipping = is_skipping and not frames
                yield from frames
        except av.FFmpegError as error:
            # FFmpeg follows a chain of Ogg streams only while their parameters stay the same.
            start = origin + extent.last_offset + 1
            self._next_origin = find_next_ogg_stream(container, descriptor, start) or None
            if not (self._next_origin and isinstance(error, av.error.PatchWelcomeError)):
                self._report_end(f"it cannot be read past {self._seconds:.2f} s ({error.strerror})")
        else:
            self._check_end(container, extent)

    def _check_end(self, container: InputContainer, extent: _PacketExtent) -> None:
        """Reports truncation or trailing data, given the `extent` of all the packets."""
        declared = get_declared_duration(container)
        end_offset = extent.end_offset + extent.picture_size
        if max(self._seconds, extent.end_time) < declared - TIME_TOLERANCE:
            self._report_end(f"it is truncated or corrupt: it has {self._seconds:.2f} s of {declared:.2f} s")
        elif count := count_missing_bytes(self._descriptor):
            self._report_end(f"it is truncated at {self._seconds:.2f} s: {count:,} bytes are missing")
        elif lacks_last_ogg_page(container, self._descriptor):
            self._report_end(f"it is truncated at {self._seconds:.2f} s: its last Ogg page is missing")
        elif count := count_trailing_bytes(container, self._descriptor, end_offset):
            self._report_end(
                f"its audio ends at {self._seconds:.2f} s, but {count:,} more bytes follow; "
                "its header is out of date, or another file was appended"
            )

    def _report_packet(self, cause: str) -> None:
        description = f"it is corrupt or truncated at {self._seconds:.2f} s ({cause})"
        self.defects.append(Defect(self._seconds, self._seconds, description))

    def _report_end(self, description: str) -> None:
        # A packet that the truncation has corrupted is not a separate defect.
        self.defects[:] = [defect for defect in self.defects if defect.start < self._seconds]
        self.defects.append(Defect(self._seconds, math.inf, description))


def _get_end_time(packet: av.Packet[av.stream.Stream]) -> float:
    if packet.dts is None or not packet.time_base:
        return 0
    return (max(packet.dts, packet.pts or 0) + (packet.duration or 0)) * float(packet.time_base)


def _get_frame_format(frame: av.AudioFrame) -> tuple[int, str, str]:
    return frame.sample_rate, frame.layout.name, frame.format.name


def _make_silence(num_samples: int, template: av.AudioFrame) -> av.AudioFrame:
    frame = av.AudioFrame(template.format, template.layout, num_samples)
    frame.sample_rate = template.sample_rate
    for plane in frame.planes:
        plane.update((b"\x80" if template.format.name.startswith("u8") else b"\0") * plane.buffer_size)
    return frame


def _convert_frames(frames: Iterator[av.AudioFrame]) -> Iterator[Samples]:
    """Yields `frames` as float blocks of frames by channels."""
    converter = av.AudioResampler(format="flt", frame_size=BLOCK_FRAMES)
    try:
        for frame in itertools.chain(frames, [None]):
            for block in converter.resample(frame):
                yield np.asarray(block.to_ndarray(), np.float32).reshape(block.samples, -1)
    except av.FFmpegError as error:
        raise FormatError(f"its samples cannot be converted ({error.strerror})") from None
