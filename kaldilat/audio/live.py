"""Reads audio from a pipe as it arrives, with no seeking and no temporary file."""

import contextlib
import io
import math
import os
import select
import struct
from collections.abc import Iterator
from typing import Self

import av
import numpy as np
from av.container import InputContainer

from kaldilat.audio.container import (
    BIG_ENDIAN_WAV_MAGIC,
    MAX_GUESSED_PROBE_SCORE,
    OPEN_OPTIONS,
    decode_packet,
    select_stream,
)
from kaldilat.audio.samples import Samples, check_sample_rate, convert_chunk_to_mono, convert_pcm
from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.runtime.reporter import format_parameter
from kaldilat.tables.inputs import Input

MAX_WAV_HEADER_SIZE = 1 << 24
_RIFF_HEADER_SIZE = 12
_READ_SIZE = 1 << 16


class LiveAudio:
    """The audio at `rxfilename`. With a `raw_rate`, it is 16-bit little-endian mono PCM without a header."""

    def __init__(self, rxfilename: str, raw_rate: float | None) -> None:
        if raw_rate is not None:
            check_sample_rate(raw_rate)
        self._input, self._raw_rate = Input(rxfilename), raw_rate
        self._stop_reader, self._stop_writer = os.pipe()
        self._buffer = bytearray()
        self._is_stopped = self._has_ended = False

    def stop(self) -> None:
        """Ends the input after the bytes that have arrived. A signal handler or any thread may call it."""
        if not self._is_stopped:
            self._is_stopped = True
            os.write(self._stop_writer, b"\0")

    def read_blocks(self, channel: int | None) -> Iterator[tuple[float, Samples]]:
        """Yields the sample rate and the samples of one `channel`, or of the mean of all if that is None."""
        try:
            for rate, block in self._read_frames():
                yield rate, convert_chunk_to_mono(block, channel)
        except KaldilatError as error:
            raise error.with_context(self._input.name) from None

    def read(self, size: int, /) -> bytes:
        """Returns at most `size` bytes, and waits only for the first. FFmpeg calls this."""
        self._fill_buffer(1)
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_stopped = True
        os.close(self._stop_reader)
        os.close(self._stop_writer)
        self._input.abort()

    def _fill_buffer(self, min_size: int) -> int:
        """Waits for `min_size` bytes or the end of the input, and returns the number of buffered bytes."""
        while len(self._buffer) < min_size and not self._has_ended:
            readable = select.select([self._input.raw.fileno(), self._stop_reader], [], [])[0]
            self._has_ended = self._is_stopped
            if self._input.raw.fileno() in readable:
                chunk = bytearray(_READ_SIZE)
                # The interrupt that stops the input also reaches a command that produces it.
                with contextlib.suppress(*[KaldilatError] * self._is_stopped):
                    size = self._input.readinto(memoryview(chunk))
                    self._buffer += chunk[:size]
                    self._has_ended |= size == 0
        return len(self._buffer)

    def _read_frames(self) -> Iterator[tuple[float, Samples]]:
        self._fill_buffer(_RIFF_HEADER_SIZE)
        is_wav = self._buffer.startswith((b"RIFF", b"RF64")) and self._buffer[8:12] == b"WAVE"
        if not self._buffer:
            if not self._is_stopped:
                raise FormatError("it is empty")
        elif not self._raw_rate:
            yield from _convert_frames(self._decode_wav() if is_wav else self._decode_container())
        elif is_wav:
            raise FormatError(f"it has a WAV header, so omit {format_parameter('sample_rate')}")
        else:
            for data in self._read_units(2, math.inf):
                yield self._raw_rate, convert_pcm(data)[:, None]

    def _read_units(self, unit_size: int, max_size: float) -> Iterator[bytes]:
        """Yields up to `max_size` bytes as they arrive, in multiples of `unit_size`."""
        while size := int(min(self._fill_buffer(unit_size), max_size)) // unit_size * unit_size:
            max_size -= size
            yield self.read(size)

    def _decode_wav(self) -> Iterator[av.AudioFrame]:
        """FFmpeg gets the header alone, since its demuxer would wait for 64 KB of samples."""
        offset, block_size, buffer = _RIFF_HEADER_SIZE, 0, self._buffer
        while offset < MAX_WAV_HEADER_SIZE and self._fill_buffer(offset + 8) >= offset + 8:
            name, size = struct.unpack_from("<4sI", buffer, offset)
            offset += 8
            if name == b"data" and block_size:
                break
            if name == b"fmt " and self._fill_buffer(offset + 14) >= offset + 14:
                (block_size,) = struct.unpack_from("<H", buffer, offset + 12)
            offset += size + size % 2
        else:
            raise FormatError("its WAV header is corrupt or incomplete")
        with av.open(io.BytesIO(self.read(offset)), "r", "wav", container_options=OPEN_OPTIONS) as container:
            stream = _select_audio(container)
            # A program that writes to a pipe cannot know the size that its header declares.
            is_size_valid = self._input.size >= offset + size > offset
            for data in self._read_units(block_size, size if is_size_valid else math.inf):
                yield from stream.codec_context.decode(av.Packet(data))

    def _decode_container(self) -> Iterator[av.AudioFrame]:
        is_big_endian_wav = self._buffer.startswith(BIG_ENDIAN_WAV_MAGIC)
        container, options = None, OPEN_OPTIONS | {"max_probe_packets": "1", "probesize": "32"}
        with contextlib.suppress(av.FFmpegError):
            container = av.open(self, "r", container_options=options)
        with container or contextlib.nullcontext():
            if not container or container.probe_score <= MAX_GUESSED_PROBE_SCORE:
                raise FormatError(
                    "it is in no audio format that can be read as a stream; "
                    f"for raw 16-bit PCM, give {format_parameter('sample_rate')}"
                )
            try:
                for packet in container.demux(stream := _select_audio(container)):
                    yield from decode_packet(stream, packet, is_big_endian_wav=is_big_endian_wav)
            except av.FFmpegError:
                # A stopped input may end within a packet.
                if not self._is_stopped:
                    raise


def _select_audio(container: InputContainer) -> av.AudioStream:
    if not any(stream.codec_context for stream in container.streams.audio):
        raise FormatError("it has no audio stream that can be decoded")
    return select_stream(container)


def _convert_frames(frames: Iterator[av.AudioFrame]) -> Iterator[tuple[float, Samples]]:
    """Yields the sample rate and the frames by channels of each of `frames`."""
    converter = av.AudioResampler(format="flt")
    try:
        for frame in frames:
            check_sample_rate(frame.sample_rate)
            for block in converter.resample(frame):
                samples = np.asarray(block.to_ndarray(), np.float32).reshape(block.samples, -1)
                # Metadata after the samples of a float WAV can have any value.
                yield block.sample_rate, np.nan_to_num(samples).clip(-1, 1)
    except (av.FFmpegError, ValueError) as error:
        raise FormatError(f"it is corrupt or truncated ({getattr(error, 'strerror', error)})") from None
