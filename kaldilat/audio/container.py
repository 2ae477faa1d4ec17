"""Opens a media file with PyAV, and reads what its headers declare."""

import mmap
import os
import re
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from kaldilat.core.errors import FormatError

# The demuxers of playlists would open other files and URLs. No protocol has this name.
OPEN_OPTIONS = {"protocol_whitelist": "none"}
# Searching many packets of PCM for a disguised codec takes longer than decoding a short recording.
_RIFF_OPEN_OPTIONS = OPEN_OPTIONS | {"max_probe_packets": "1"}
# At or below this score, FFmpeg's identification of a format is a guess (AVPROBE_SCORE_RETRY).
MAX_GUESSED_PROBE_SCORE = 25
BIG_ENDIAN_WAV_MAGIC = b"RIFX"
# Padding, an ID3v1 tag and writers' miscounts make declared sizes differ by less than this many bytes.
_SIZE_TOLERANCE = 4096
_ID3V1_SIZE = 128
# The MP3 demuxer passes on the tags between and after the frames as packets.
_TAG_SIGNATURES = (b"ID3", b"TAG", b"APETAGEX")
_OGG_MAX_PAGE_SIZE = 65_307
_OGG_HEADER_SIZE = 27
_OGG_END_OF_STREAM = 4


class _Reader:
    """A file object with its own position and no name, so that FFmpeg identifies it by content alone."""

    def __init__(self, descriptor: int, origin: int) -> None:
        self._descriptor = descriptor
        self._origin = origin
        self._position = 0

    def read(self, size: int, /) -> bytes:
        data = os.pread(self._descriptor, size, self._origin + self._position)
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int, /) -> int:
        size = os.fstat(self._descriptor).st_size - self._origin
        self._position = offset + (0, self._position, size)[whence]
        return self._position

    def tell(self) -> int:
        return self._position


def open_container(descriptor: int, origin: int = 0) -> InputContainer:
    """Opens the file at `descriptor`, from the offset `origin`. Raises a FormatError unless it has audio."""
    if not os.fstat(descriptor).st_size:
        raise FormatError("it is empty")
    options = _RIFF_OPEN_OPTIONS if os.pread(descriptor, 4, origin) == b"RIFF" else OPEN_OPTIONS
    try:
        container = av.open(_Reader(descriptor, origin), "r", container_options=options)
    except av.FFmpegError as error:
        raise FormatError(f"it is corrupt, or in no known audio format ({error.strerror})") from None
    if not any(stream.codec_context for stream in container.streams.audio):
        container.close()
        raise FormatError("it has no audio stream that can be decoded")
    return container


def select_stream(container: InputContainer) -> av.AudioStream:
    """Returns the audio stream that a player would play: the default one, or else the first."""
    streams = (stream for stream in container.streams.audio if stream.codec_context)
    return max(streams, key=lambda stream: av.stream.Disposition.default in stream.disposition)


def decode_packet(
    stream: av.AudioStream, packet: av.Packet[Any], *, is_big_endian_wav: bool
) -> list[av.AudioFrame]:
    """Returns the frames of `packet`. FFmpeg assigns a little-endian codec even to a big-endian WAV file."""
    if is_big_endian_wav and (match := re.fullmatch(r"pcm_[sf](\d+)le", stream.codec_context.name)):
        sample_size = int(match[1]) // 8
        if packet.size >= sample_size:
            data = np.frombuffer(bytes(packet), np.uint8, packet.size - packet.size % sample_size)
            packet = av.Packet(data.reshape(-1, sample_size)[:, ::-1].tobytes())
    return stream.decode(packet)


def get_declared_duration(container: InputContainer) -> float:
    """Returns the seconds that the headers of `container` declare, or 0 if FFmpeg only estimates them."""
    is_declared = container.duration_estimation_method == "stream"
    seconds = (container.duration or 0) / av.time_base if is_declared else 0
    bit_rate = select_stream(container).codec_context.bit_rate or 0
    return 0 if _is_placeholder(seconds * bit_rate / 8) else seconds


def is_tag_or_padding(
    container: InputContainer, descriptor: int, packet: av.Packet[av.stream.Stream]
) -> bool:
    """Returns whether a `packet` that the decoder rejected never held audio."""
    # A single byte is the padding of a chunk.
    if packet.size <= 1 or bytes(packet).startswith(_TAG_SIGNATURES):
        return True
    # The MP3 decoder accepts a truncated frame, so a rejected last packet is not one.
    is_last = (packet.pos or 0) + packet.size + _ID3V1_SIZE >= os.fstat(descriptor).st_size
    return container.format.name == "mp3" and is_last and packet.size <= _SIZE_TOLERANCE


def count_missing_bytes(descriptor: int) -> int:
    """Returns by how much a RIFF or AIFF file is shorter than it declares, which FFmpeg does not expose."""
    count = _read_outer_chunk_size(descriptor) - os.fstat(descriptor).st_size
    return count if count > _SIZE_TOLERANCE else 0


def count_trailing_bytes(container: InputContainer, descriptor: int, packets_end: int) -> int:
    """Returns the size of what follows the offset `packets_end`, or 0 if metadata can account for it.

    Demuxers stop silently at a stale length, and before a second file that was appended with `cat`.
    """
    size = os.fstat(descriptor).st_size
    if (chunk_size := _read_outer_chunk_size(descriptor)) >= packets_end:
        count, tolerance = size - chunk_size, _SIZE_TOLERANCE
    else:
        # Other containers may end in an index.
        count, tolerance = size - packets_end, 4 * _SIZE_TOLERANCE + size // 10
    # An Ogg packet has the offset of its page, and that demuxer always reads to the end.
    return count if count > tolerance and container.format.name != "ogg" else 0


def lacks_last_ogg_page(container: InputContainer, descriptor: int) -> bool:
    """Returns whether an Ogg file, which declares no length, lacks a whole end-of-stream page (RFC 3533)."""
    if container.format.name != "ogg":
        return False
    tail = os.pread(descriptor, _OGG_MAX_PAGE_SIZE, max(os.fstat(descriptor).st_size - _OGG_MAX_PAGE_SIZE, 0))
    page = tail[tail.rfind(b"OggS\0") :]
    has_end_flag = len(page) >= _OGG_HEADER_SIZE and page[5] & _OGG_END_OF_STREAM
    return not has_end_flag or len(page) < _get_ogg_page_size(page)


def lacks_first_ogg_page(container: InputContainer, descriptor: int, origin: int, packets_start: int) -> bool:
    """Returns whether anything but header pages precedes the first packet of the Ogg file at `origin`.

    Timestamps cannot show this loss, since a recorded broadcast also starts later than 0.
    """
    offset = 0
    while container.format.name == "ogg" and offset < packets_start:
        page = os.pread(descriptor, _OGG_HEADER_SIZE + 255, origin + offset)
        granule_position = int.from_bytes(page[6:14], "little", signed=True)
        if len(page) < _OGG_HEADER_SIZE or not page.startswith(b"OggS") or granule_position > 0:
            return True
        offset += _get_ogg_page_size(page)
    return False


def find_next_ogg_stream(container: InputContainer, descriptor: int, offset: int) -> int:
    """Returns the offset of the first Ogg page from `offset` on that begins a stream, or 0."""
    if container.format.name != "ogg":
        return 0
    with mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) as content:
        return max(content.find(b"OggS\0\2", offset), 0)


def _get_ogg_page_size(page: bytes) -> int:
    body_start = _OGG_HEADER_SIZE + page[_OGG_HEADER_SIZE - 1]
    return body_start + sum(page[_OGG_HEADER_SIZE:body_start])


def _read_outer_chunk_size(descriptor: int) -> int:
    """Returns the file size that a RIFF or AIFF header declares, or 0 if there is none."""
    header = os.pread(descriptor, 8, 0)
    size = 8 + int.from_bytes(header[4:], "little" if header.startswith(b"RIFF") else "big")
    return size if header.startswith((b"RIFF", b"RIFX", b"FORM")) and not _is_placeholder(size) else 0


def _is_placeholder(size: float) -> bool:
    """Returns whether `size` is about 2 or 4 GiB, as programs that write to a pipe declare it."""
    return 0x7E00_0000 <= size <= 0x8100_0000 or 0xFF00_0000 <= size <= 0x1_0100_0000
