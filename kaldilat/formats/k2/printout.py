"""Splits k2's printed output into FSAs, and finds the column that holds the words.

`print(fsa)` puts a heading before the arcs, and after them the properties and each attribute by name.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from kaldilat.core.errors import FormatError
from kaldilat.formats.source import BYTE_ORDER_MARK, Source

AUX_LABELS = b"aux_labels"
_HEADING = re.compile(rb"k2\.Fsa(?:Vec)?:")
_MEMBER = re.compile(rb"FsaVec\[\d+\]:")
_ATTRIBUTE = re.compile(rb"\n(\w+): ")
_RAGGED_VALUE = re.compile(rb"RaggedTensor\(|\[ \[")
_COLUMN = re.compile(rb"\[[^\[\]]*\]|[^\s\[]+")
_ARC = re.compile(rb"\s*\d+\s+\d+\s+-?\d+\s")
_FIRST_LINE = re.compile(rb"\S.*")


class Columns(NamedTuple):
    """`word_attribute` counts from the first attribute, and is -1 if the labels are the words."""

    num_attributes: int
    word_attribute: int
    needs_score: bool


class PrintedFsa(NamedTuple):
    """One printed FSA. `names` are those of its attribute columns, as far as the text gives them."""

    arcs: bytes
    first_line: int
    has_heading: bool
    names: list[bytes]

    def find_columns(self, *, acceptor: bool) -> Columns:
        """Finds the word column. Without `names` it is the first ragged one, as in icefall, or the first."""
        line = _FIRST_LINE.search(self.arcs)
        fields = _COLUMN.findall(line[0])[3:] if line else []
        ragged = [index for index, field in enumerate(fields) if field.startswith(b"[")]
        count = ragged[-1] + 1 if ragged else len(fields) - 1
        names = self.names if len(self.names) == count else []
        if acceptor:
            return Columns(0 if AUX_LABELS in names else len(names), -1, self.has_heading)
        if names and AUX_LABELS not in names:
            raise FormatError(f"the attributes are {names}, without aux_labels; is this an acceptor?")
        words = names.index(AUX_LABELS) if names else min(ragged, default=0)
        return Columns(max(count, 1), words, self.has_heading or count > 1)


def split_printout(source: Source) -> Iterator[PrintedFsa]:
    """Yields each FSA. Text without a heading is one FSA, as from `k2.to_str`; a preamble is skipped."""
    source.skip(BYTE_ORDER_MARK)
    text = b"".join(iter(lambda: source.read(len(source.peek(1 << 16))), b""))
    if b"\r" in text.strip() and b"\n" not in text.strip():
        raise FormatError("the text has carriage returns only; lines must end in a line feed")
    preamble, *printouts = _HEADING.split(text)
    if not printouts or _ARC.match(preamble):
        yield from _split_members(preamble, first_line=1, has_heading=False)
    first_line = 1 + preamble.count(b"\n")
    for printout in printouts:
        yield from _split_members(printout, first_line, has_heading=True)
        first_line += printout.count(b"\n")


def _split_members(text: bytes, first_line: int, *, has_heading: bool) -> Iterator[PrintedFsa]:
    body, _, attributes = text.partition(b"properties_str")
    names = _list_column_names(attributes)
    members = _MEMBER.split(body)
    for index, arcs in enumerate(members):
        if index > 0 or len(members) == 1 or arcs.strip():
            yield PrintedFsa(arcs, first_line, has_heading, names)
        first_line += arcs.count(b"\n")


def _list_column_names(attributes: bytes) -> list[bytes]:
    """Lists the attributes that have a column. Those of other types, such as lm_scores, have none."""
    _, *parts = _ATTRIBUTE.split(attributes)
    values = dict(zip(parts[::2], parts[1::2], strict=True))
    dense = [name for name, value in values.items() if value.startswith(b"tensor(") and b"int32" in value]
    return sorted(dense) + sorted(name for name, value in values.items() if _RAGGED_VALUE.match(value))
