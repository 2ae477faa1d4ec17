"""A recording in a file, a pipe or an archive, which can be read in full or by segments."""

import contextlib
import io
import math
import os
import tempfile
from collections.abc import Iterable, Iterator

import av
import numpy as np

from kaldilat.audio.container import MAX_GUESSED_PROBE_SCORE, open_container, select_stream
from kaldilat.audio.decoding import AudioDecoder
from kaldilat.audio.samples import BLOCK_FRAMES, Samples
from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.tables.inputs import Input, check_lfs_pointer
from kaldilat.tables.specifiers import split_offset

# A segment may end this many seconds after its recording, as in Kaldi's extract-segments.
MAX_OVERSHOOT = 0.5

_SAMPLE_SIZE = np.dtype(np.float32).itemsize


class AudioFile:
    """The audio at the rxfilename `name`, or else in the chunks of `content`.

    Many formats need seeking, so anything but a regular file is first copied to a temporary one.
    """

    def __init__(self, name: str, content: Iterable[bytes] | None = None) -> None:
        self._name = name
        self._content = content
        self._file: io.FileIO | None = None
        self._caches: dict[tuple[int, int | None], _SampleCache] = {}

    def __del__(self) -> None:
        if self._file:
            self._file.close()

    def probe_duration(self) -> float:
        """Returns the approximate seconds, or 0 unless this is a readable regular file."""
        if self._content is None and os.path.isfile(self._name):
            with contextlib.suppress(KaldilatError), open_container(self._open()) as container:
                return max(container.duration or 0, 0) / av.time_base
        return 0

    def count_channels(self) -> int:
        """Returns the number of channels at the start of the recording."""
        descriptor = self._open()
        with self._add_error_context(), open_container(descriptor) as container:
            return max(select_stream(container).codec_context.channels, 1)

    def read_samples(
        self, sample_rate: int, *, start: float = 0, end: float | None = None, channel: int | None = None
    ) -> Iterator[Samples]:
        """Yields the samples from `start` to `end`, in seconds: of one `channel`, or the mean of all.

        If that range is corrupt, a FormatError follows all the samples that could be decoded.
        """
        descriptor = self._open()
        with self._add_error_context():
            if end is None and not start:
                decoder = AudioDecoder(descriptor)
                yield from decoder.read_samples(sample_rate, channel)
                _raise_defect(decoder, start, math.inf)
                return
            cache = self._caches.get((sample_rate, channel))
            if cache is None or start < cache.start:
                # After one backward step, the cache holds the recording from its start.
                cache = _SampleCache(descriptor, sample_rate, channel, 0 if cache else start)
                self._caches[sample_rate, channel] = cache
            yield from cache.read_segment(start, end)

    def _open(self) -> int:
        try:
            if self._file is None:
                is_regular = self._content is None and os.path.isfile(self._name)
                chunks = _read_chunks(self._name) if self._content is None else self._content
                self._file = io.FileIO(self._name) if is_regular else _create_temporary_file(chunks)
            check_lfs_pointer(os.pread(self._file.fileno(), 64, 0), repr(self._name))
        except OSError as error:
            raise KaldilatError(f"cannot read {self._name!r}: {error.strerror or error}") from None
        return self._file.fileno()

    @contextlib.contextmanager
    def _add_error_context(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise KaldilatError(f"cannot read {self._name!r}: {error.strerror}") from None
        except KaldilatError as error:
            raise error.with_context(repr(self._name)) from None


def contains_audio(path: str) -> bool:
    """Returns whether the content of the regular file at `path` shows an audio stream."""
    try:
        with io.FileIO(path) as file, open_container(file.fileno()) as container:
            return container.probe_score > MAX_GUESSED_PROBE_SCORE
    except FormatError, OSError:
        return False


class _SampleCache:
    """Holds decoded samples from `start` seconds on in a temporary file, which grows on demand.

    Seeking in a compressed stream is inexact, so segments are always cut from one sequential pass.
    """

    def __init__(self, descriptor: int, sample_rate: int, channel: int | None, start: float) -> None:
        self.start = start
        self._file = _create_temporary_file([])
        self._sample_rate = sample_rate
        self._decoder = AudioDecoder(descriptor)
        self._blocks = self._decoder.read_samples(sample_rate, channel)
        self._num_samples = 0
        self._error: Exception | None = None

    def __del__(self) -> None:
        self._file.close()

    def read_segment(self, start: float, end: float | None) -> Iterator[Samples]:
        rate = self._sample_rate
        position = first = round(start * rate)
        last = math.inf if end is None else round(end * rate)
        while count := max(self._decode_until(min(position + BLOCK_FRAMES, last)) - position, 0):
            data = os.pread(self._file.fileno(), count * _SAMPLE_SIZE, position * _SAMPLE_SIZE)
            yield np.frombuffer(data, np.float32)
            position += count
        if position < last and self._error:
            raise self._error
        _raise_defect(self._decoder, start, last / rate)
        seconds = self._num_samples / rate
        if first >= self._num_samples:
            raise FormatError(f"it ends at {seconds:.2f} s, before the segment starts")
        if end is not None and seconds < end - MAX_OVERSHOOT:
            raise FormatError(f"it ends at {seconds:.2f} s, but the segment ends at {end:g} s")

    def _decode_until(self, index: float) -> int:
        """Returns the sample `index`, or the number of samples if the recording ends before it."""
        try:
            while self._num_samples < index and not self._error:
                if (block := next(self._blocks, None)) is None:
                    break
                if self._num_samples + len(block) >= self.start * self._sample_rate - 1:
                    self._file.seek(self._num_samples * _SAMPLE_SIZE)
                    _write_temporary_file(self._file, block.tobytes())
                self._num_samples += len(block)
        except (KaldilatError, OSError) as error:
            self._error = error
        return int(min(self._num_samples, index))


def _raise_defect(decoder: AudioDecoder, start: float, end: float) -> None:
    """Raises a FormatError for the longest defect between `start` and `end` seconds, if there is one."""
    if overlapping := [defect for defect in decoder.defects if start <= defect.end and defect.start < end]:
        raise FormatError(max(overlapping, key=lambda defect: defect.end - defect.start).description)


def _read_chunks(rxfilename: str) -> Iterator[bytearray]:
    with Input(rxfilename) as stream:
        source = stream.source
        if split_offset(rxfilename)[1] is None:
            yield from (source.read(len(chunk)) for chunk in iter(lambda: source.peek(1 << 16), b""))
        else:
            # In an archive, the next entry follows the RIFF chunk.
            yield (header := source.read(8))
            yield source.read(int.from_bytes(header[4:], "little"))


def _create_temporary_file(chunks: Iterable[bytes | bytearray]) -> io.FileIO:
    with tempfile.TemporaryFile(buffering=0) as file:
        for chunk in chunks:
            _write_temporary_file(file, chunk)
        return io.FileIO(os.dup(file.fileno()), "r+")


def _write_temporary_file(file: io.FileIO, data: bytes | bytearray) -> None:
    """Writes `data` through a buffer, which raises where a raw file would write only a part."""
    try:
        with open(file.fileno(), "wb", closefd=False) as buffered:
            buffered.write(data)
    except OSError as error:
        raise KaldilatError(
            f"cannot write a temporary file in {tempfile.gettempdir()!r}: {error.strerror}; "
            "set TMPDIR to another directory"
        ) from None
