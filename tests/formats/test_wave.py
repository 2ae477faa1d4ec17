"""WAV files as entries of Kaldi's tables."""

import io
import struct

import numpy as np
import pytest

from kaldilat.core.errors import FormatError
from kaldilat.formats.wave import read_wave
from kaldilat.runtime.reporter import WarningCollector
from tests.support.lattices import make_source
from tests.support.recordings import write_wav

SAMPLES = np.array([[1, -1], [2, -32768], [3, 32767]], np.int16)


def encode_wav(samples=SAMPLES, **options):
    write_wav(file := io.BytesIO(), samples, 8000, **{"format": "WAV"} | options)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["WAV", "WAVEX"])
def test_reading_stops_after_the_samples(kind):
    source = make_source(encode_wav(format=kind) + b"next")
    sample_rate, samples = read_wave(source)
    assert (sample_rate, samples.tolist(), source.peek(9)) == (8000, SAMPLES.tolist(), b"next")


@pytest.mark.parametrize("size", [0, 0x7FFF_F000, 0xFFFF_FFFF])
def test_placeholder_sizes_extend_to_the_end(size):
    data, field = encode_wav(), struct.pack("<I", size)
    samples = read_wave(make_source(data[:4] + field + data[8:40] + field + data[44:])).samples
    assert samples.tolist() == SAMPLES.tolist()


def test_truncated_samples_give_a_warning():
    with WarningCollector() as warnings:
        assert read_wave(make_source(encode_wav()[:-1])).samples.tolist() == SAMPLES[:2].tolist()
    assert "11 bytes of samples, but its header declares 12" in str(warnings)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"format": "FLAC"}, "not a WAV file"),
        ({"subtype": "FLOAT"}, "not a WAV|32 bits"),
        ({"subtype": "PCM_24"}, "24 bits"),
    ],
)
def test_other_formats_are_errors(options, cause):
    with pytest.raises(FormatError, match=cause):
        read_wave(make_source(encode_wav(**options)))
