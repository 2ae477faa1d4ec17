"""The report.tsv of a forced alignment, which lists the likely errors of the transcripts."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from kaldilat.core.errors import FormatError
from kaldilat.core.text import to_bytes, to_text
from kaldilat.formats.lines import make_line_error, read_lines
from kaldilat.formats.source import Source

REPORT_FILE = "report.tsv"
SCORE_DECIMALS = 4


class ReportRow(NamedTuple):
    """A span of an utterance. `start` and `end` are in seconds."""

    utterance: str
    utterance_score: float
    kind: str
    start: float
    end: float
    text: str


type RowFields = tuple[str, float, str, float, float, str]


def encode_report(rows: Iterable[RowFields]) -> bytes:
    """Encodes a header and `rows`, with the lowest utterance score first."""
    rounded = sorted(
        (round(score, SCORE_DECIMALS), utterance, round(start, 3), round(end, 3), kind, text)
        for utterance, score, kind, start, end, text in rows
    )
    records = [
        (utterance, f"{score:.{SCORE_DECIMALS}f}", kind, f"{start:.3f}", f"{end:.3f}", text)
        for score, utterance, start, end, kind, text in rounded
    ]
    lines = ("\t".join(map(_quote_field, record)) + "\n" for record in [ReportRow._fields, *records])
    return to_bytes("".join(lines))


def read_report(source: Source) -> list[ReportRow]:
    rows = []
    for line_number, line in read_lines(source):
        fields = list(map(_unquote_field, to_text(line).split("\t")))
        if tuple(fields) == ReportRow._fields:
            continue
        try:
            # The tab before an empty text has been stripped.
            utterance, score, kind, start, end, text = fields + [""] * (len(fields) == 5)
            row = ReportRow(utterance, float(score), kind, float(start), float(end), text)
            if not all(map(math.isfinite, (row.utterance_score, row.start, row.end))):
                raise ValueError
        except ValueError:
            cause = FormatError(f"expected the tab-separated fields {', '.join(ReportRow._fields)}")
            raise make_line_error(line_number, line, cause) from None
        rows.append(row)
    return rows


def _quote_field(text: str) -> str:
    """Replaces tabs and line breaks by spaces, and quotes a field with quotes as CSV readers expect."""
    text = re.sub("[\0-\x1f\x85\u2028\u2029]+", " ", text)
    return '"' + text.replace('"', '""') + '"' if '"' in text else text


def _unquote_field(text: str) -> str:
    return text[1:-1].replace('""', '"') if len(text) > 1 and text[0] == text[-1] == '"' else text
