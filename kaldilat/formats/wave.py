"""The entries of Kaldi's audio tables: WAV files of 16-bit samples."""

import wave
from typing import NamedTuple, Never

import numpy as np
from numpy.typing import NDArray

from kaldilat.core.errors import FormatError
from kaldilat.formats.codec import Codec
from kaldilat.formats.source import Source
from kaldilat.runtime.reporter import warn

BLOCK_SIZE = 1 << 16
# The sizes that programs declare when they write to a pipe. The data then extends to the end of the file.
_PLACEHOLDER_SIZES = (0, 0x7FFF_F000, 0xFFFF_FFFF)


class Wave(NamedTuple):
    sample_rate: int
    samples: NDArray[np.int16]  # frames by channels


class _HeaderReader:
    """Gives the wave module the bytes of `source`, with the RIFF size at its maximum, as it may be wrong."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._position = 0
        self.last_field = b""

    def read(self, size: int, /) -> bytes:
        self.last_field = bytes(self._source.read(size))
        is_riff_size = self._position == 4
        self._position += size
        return b"\xff" * size if is_riff_size else self.last_field


def read_wave(source: Source) -> Wave:
    """Reads up to the end of the data chunk, where an archive's next entry starts."""
    reader = _HeaderReader(source)
    try:
        num_channels, sample_size, sample_rate, *_ = wave.Wave_read(reader).getparams()  # type: ignore[arg-type]
    except (wave.Error, EOFError) as error:
        raise FormatError(
            f"it is not a WAV file of PCM samples ({str(error) or 'a chunk is too short'})"
        ) from None
    if sample_size != 2:
        raise FormatError(f"a sample has {8 * sample_size} bits, expected 16")
    declared_size = int.from_bytes(reader.last_field, "little")
    size = 1 << 62 if declared_size in _PLACEHOLDER_SIZES else declared_size
    data = bytearray()
    while block_size := len(source.peek(min(size - len(data), BLOCK_SIZE))):
        data += source.read(block_size)
    if len(data) < size == declared_size:
        warn(f"a WAV file has {len(data)} bytes of samples, but its header declares {size}")
    samples = np.frombuffer(data, "<i2", len(data) // (2 * num_channels) * num_channels)
    return Wave(sample_rate, samples.reshape(-1, num_channels))


def _refuse_encoding(_wave: Wave, _binary: bool) -> Never:
    raise NotImplementedError("audio tables are read-only")


WAVE = Codec("WAV file", read_wave, _refuse_encoding)
