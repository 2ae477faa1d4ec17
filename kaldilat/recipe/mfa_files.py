"""Reads the files of an MFA model from its directory or, without unpacking it, from its zip archive."""

import copy
import os
import posixpath
from collections.abc import Callable
lazy import zipfile
lazy from typing import IO, Any

lazy from zlib_ng import zlib_ng

from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.formats.source import Source
from kaldilat.runtime.reporter import WarningContext
from kaldilat.tables.inputs import check_lfs_pointer, read_file

ZIP_MAGIC = b"PK\x03\x04"
MODEL_FILE = "final.mdl"
METADATA_FILES = ("meta.json", "meta.yaml")
# The largest published models have 50 MB in a file.
MAX_MEMBER_SIZE = 1 << 30
READ_SIZE = 1 << 16


class ModelDirectory:
    def __init__(self, path: str) -> None:
        self.path = path

    def contains_file(self, name: str) -> bool:
        return os.path.isfile(os.path.join(self.path, name))

    def get_paths(self, names: list[str]) -> list[str]:
        """Returns the files on disk that hold `names`."""
        return [os.path.join(self.path, name) for name in names]

    def parse_file[T](self, name: str, parse: Callable[[Source], T]) -> T:
        return read_file(os.path.join(self.path, name), parse)


class ModelArchive:
    """The files beside the archive's final.mdl, at any depth."""

    def __init__(self, path: str) -> None:
        self.path = path
        try:
            with zipfile.ZipFile(path) as archive:
                members = archive.infolist()
        except _get_zip_errors() as error:
            raise FormatError(f"{path!r} is not a valid zip archive ({error}); is it truncated?") from None
        if len({member.header_offset for member in members}) < len(members):
            raise FormatError(f"{path!r} is not a valid zip archive: several files have the same offset")
        directories: dict[str, dict[str, zipfile.ZipInfo]] = {}
        for member in members:
            directory, name = posixpath.split(member.filename.replace("\\", "/"))
            if "__MACOSX" not in directory.split("/"):
                directories.setdefault(directory, {})[name] = member
        models = [directory for directory, names in directories.items() if MODEL_FILE in names]
        if len(models) != 1:
            raise FormatError(
                f"{path!r} has {len(models)} files named {MODEL_FILE}, expected 1; is it an acoustic model?"
            )
        self._members = directories[models[0]]

    def contains_file(self, name: str) -> bool:
        return name in self._members

    def get_paths(self, names: list[str]) -> list[str]:
        return [self.path]

    def parse_file[T](self, name: str, parse: Callable[[Source], T]) -> T:
        member = self._members[name]
        location = f"{member.filename!r} in {self.path!r}"
        try:
            if member.file_size > MAX_MEMBER_SIZE:
                raise FormatError(f"it has {member.file_size} bytes, expected at most {MAX_MEMBER_SIZE}")
            if member.flag_bits & 1:
                raise FormatError("it is encrypted; unpack the archive with its password")
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise FormatError(
                    f"its compression method is {member.compress_type}, expected deflate; unpack the archive"
                )
            with zipfile.ZipFile(self.path) as archive, WarningContext(location):
                stream = _MemberReader(archive, member)
                value = parse(Source(stream, member.file_size))
                # The checksum is verified at the end of the member.
                while stream.readinto(memoryview(bytearray(READ_SIZE))):
                    pass
                return value
        except KaldilatError as error:
            raise error.with_context(location) from None
        except _get_zip_errors() as error:
            raise FormatError(f"{location}: the archive is corrupt ({error})") from None


type ModelFiles = ModelDirectory | ModelArchive


def open_model_files(path: str) -> ModelFiles:
    if os.path.isdir(path):
        return ModelDirectory(path)
    check_lfs_pointer(read_header(path), repr(path))
    return ModelArchive(path)


def read_header(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(64)
    except OSError as error:
        raise KaldilatError(f"cannot read {path!r}: {error.strerror}") from None


class _MemberReader:
    """Inflates with zlib-ng, which is faster than the zlib that `zipfile` uses."""

    def __init__(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> None:
        self._member, self._size, self._checksum = member, 0, 0
        self._inflater = zlib_ng.decompressobj(-15) if member.compress_type == zipfile.ZIP_DEFLATED else None
        if self._inflater:
            # Opened as a stored member without a checksum, it yields its compressed bytes.
            member = copy.copy(member)
            member.compress_type, member.file_size = zipfile.ZIP_STORED, member.compress_size
            del member.CRC
        self._file: IO[bytes] = archive.open(member)

    def readinto(self, buffer: memoryview) -> int:
        data = self._read_data(min(len(buffer), READ_SIZE))
        self._size += len(data)
        self._checksum = zlib_ng.crc32(data, self._checksum)
        if self._size > self._member.file_size or (not data and self._checksum != self._member.CRC):
            raise FormatError("the data does not match its size or checksum; the archive is corrupt")
        buffer[: len(data)] = data
        return len(data)

    def _read_data(self, max_size: int) -> bytes:
        if not self._inflater:
            return self._file.read(max_size)
        while not self._inflater.eof:
            block = self._inflater.unconsumed_tail or self._file.read(READ_SIZE // 2)
            if (data := self._inflater.decompress(block, max_size)) or not block:
                return data
        return b""


def _get_zip_errors() -> tuple[type[Exception], ...]:
    """Returns what `zipfile` and zlib-ng raise for corrupt or unsupported data."""
    inflate_error: Any = zlib_ng.error
    return (zipfile.BadZipFile, inflate_error, OSError, EOFError, ValueError, OverflowError, RuntimeError)
