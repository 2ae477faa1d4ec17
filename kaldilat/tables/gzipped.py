"""Gzip streams, read and written in this process.

Recipes keep lattices gzipped, and the gzip program would take longer than the rest of most commands.
"""

import io
import os
lazy import zlib
lazy from collections.abc import Sequence
lazy from typing import Any

lazy from zlib_ng import zlib_ng

LEVEL = 5  # zlib-ng's files are then within 2% of the size of the gzip program's
GZIP_WINDOW = 31  # zlib's code for a 32 KiB window within a gzip header and trailer
READ_SIZE = 1 << 15
# zlib-ng is twice as fast as zlib, and takes as long to import as zlib takes for this many bytes.
SMALL_SIZE = 300_000


class GzipReader:
    """Decompresses the file `first`, then the files at `later_paths`. Corrupt data raises an OSError."""

    def __init__(self, first: io.FileIO, later_paths: Sequence[str] = ()) -> None:
        self._file = first
        self._later_paths = list(later_paths)
        self._size = os.fstat(first.fileno()).st_size + sum(map(os.path.getsize, later_paths))
        self._consumed = 0
        self._zlib: Any = zlib_ng if self._size > SMALL_SIZE else zlib
        self._member: Any = None
        self._block = b""

    def readinto(self, buffer: memoryview) -> int:
        while not self._file.closed:
            if self._member is None and not self._start_member():
                break
            try:
                data = self._member.decompress(self._block, len(buffer))
            except self._zlib.error as error:
                raise OSError(f"{self._file.name!r} is corrupt ({error})") from None
            self._block = self._member.unconsumed_tail
            if self._member.eof:
                self._block, self._member = self._member.unused_data, None
            elif not (data or self._block or self._read_block()):
                raise OSError(f"the gzip data of {self._file.name!r} ends too early; is the file truncated?")
            if data:
                buffer[: len(data)] = data
                return len(data)
        return 0

    def get_fraction_read(self) -> float:
        return self._consumed / self._size

    def close(self) -> None:
        self._file.close()

    def _start_member(self) -> bool:
        """Returns whether another gzip member follows, skipping zero padding and opening the next file."""
        while not (block := self._block.lstrip(b"\0")):
            if not self._read_block():
                if not self._later_paths:
                    return False
                self._file.close()
                self._file = io.FileIO(self._later_paths.pop(0))
        self._block, self._member = block, self._zlib.decompressobj(GZIP_WINDOW)
        return True

    def _read_block(self) -> bool:
        self._block = self._file.read(READ_SIZE)
        self._consumed += len(self._block)
        return bool(self._block)


class GzipEncoder:
    def __init__(self) -> None:
        self._stream = zlib_ng.compressobj(LEVEL, wbits=GZIP_WINDOW)

    def encode(self, data: bytes | bytearray | memoryview) -> bytes:
        return bytes(self._stream.compress(data))

    def finish(self, *, complete: bool) -> bytes:
        """Returns the pending output. The trailer is omitted unless `complete`, so readers detect that."""
        return bytes(self._stream.flush(zlib_ng.Z_FINISH if complete else zlib_ng.Z_SYNC_FLUSH))
