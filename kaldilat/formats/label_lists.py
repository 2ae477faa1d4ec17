"""Text files of integer labels, such as phones/disambig.int."""

lazy from collections.abc import Iterable

from kaldilat.core.errors import FormatError
from kaldilat.core.rounding import INT_MAX
from kaldilat.formats.lines import read_fields
from kaldilat.formats.source import Source


def read_label_list(source: Source) -> list[int]:
    labels = []
    for line_number, fields in read_fields(source):
        for field in fields:
            if not (field.isascii() and field.isdigit() and len(field) <= 10 and int(field) <= INT_MAX):
                raise FormatError(f"line {line_number} has {field[:40]!r}, expected a symbol id")
            labels.append(int(field))
    return labels


def encode_label_list(labels: Iterable[int]) -> bytes:
    return b"".join([b"%d\n" % label for label in labels])
