"""Reads a test set's references or hypotheses."""

import io

from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.core.text import to_bytes, to_text
from kaldilat.core.transcripts import Transcripts
from kaldilat.formats.basic import TEXT_LINE
from kaldilat.formats.regular_lines import read_regular_lines
from kaldilat.formats.source import BYTE_ORDER_MARK, Source
from kaldilat.tables.archive import Archive
from kaldilat.tables.inputs import Input
from kaldilat.tables.sequential import SequentialReader


def read_transcripts(
    rspecifier: str, like: Transcripts | None = None, *, allow_repeats: bool = False
) -> Transcripts:
    """Reads `rspecifier`. A duplicate key would be miscounted, so it needs `allow_repeats`."""
    transcripts = Transcripts(like)
    with SequentialReader(rspecifier, TEXT_LINE) as reader:
        for key, line in reader:
            transcripts.add_lines(b"%s %s" % (to_bytes(key), line))
            transcripts.add_lines(reader.read_bulk(read_regular_lines) or b"")
    return transcripts if allow_repeats else _require_unique_keys(transcripts, reader.file.name)


def read_transcript_lines(rxfilename: str) -> bytes:
    """Returns the bytes of `rxfilename` after the checks of `read_transcripts`, reading it only once."""
    with Input(rxfilename) as file:
        try:
            lines = bytes(file.read_contents())
        except KaldilatError as error:
            raise error.with_context(file.name) from None
    file.source = Source(io.BytesIO(lines), len(lines))
    for _ in Archive(file, TEXT_LINE, permissive=False):
        read_regular_lines(file.source)
    parse_transcripts(lines.replace(BYTE_ORDER_MARK, b""), file.name)
    return lines


def parse_transcripts(lines: bytes, name: str, like: Transcripts | None = None) -> Transcripts:
    """Parses `lines`, which error messages call `name`."""
    transcripts = Transcripts(like)
    transcripts.add_lines(lines)
    return _require_unique_keys(transcripts, name)


def _require_unique_keys(transcripts: Transcripts, name: str) -> Transcripts:
    if transcripts.duplicate_key is not None:
        raise FormatError(f"{name} holds the key {to_text(transcripts.duplicate_key)} twice")
    return transcripts
