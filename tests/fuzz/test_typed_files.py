"""The compiled readers of symbol tables and scripts, on random lines, against regular expressions."""

import random
import re

import pytest

from kaldilat.core.errors import FormatError
from kaldilat.core.text import to_text
from kaldilat.formats.symbols import read_symbol_table
from kaldilat.tables.script import list_files, read_script
from kaldilat.tables.specifiers import split_offset
from tests.support.lattices import make_source

FRAGMENTS = [
    b"a",
    b"\xe9",
    b"7",
    b"12",
    b"2147483648",
    b" ",
    b" ",
    b"\t",
    b"\r",
    b"\0",
    b":",
    b"\xef\xbb\xbf",
]


def generate_lines():
    """Yields each line as it is saved, and without a byte-order mark."""
    rng = random.Random(0)
    for _ in range(5000):
        line = b"".join(rng.choices(FRAGMENTS, k=rng.randint(0, 6))) + rng.choice([b"", b"\n", b"\r\n"])
        yield line, line.removeprefix(FRAGMENTS[-1])


def test_symbol_tables():
    num_read = 0
    for line, text in generate_lines():
        match = re.fullmatch(rb"[ \t]*([^ \t\0]+)[ \t]+(\d+)\s*", text)
        if match and int(match[2]) < 2**31:
            assert read_symbol_table(make_source(line)).ids == {to_text(match[1]): int(match[2])}
            num_read += 1
        elif text.strip():
            with pytest.raises(FormatError, match="line 1"):
                read_symbol_table(make_source(line))
    assert num_read > 100


def test_scripts():
    num_read = 0
    for line, text in generate_lines():
        if match := re.fullmatch(rb"\s*([^\s\0]+)[ \t]+([^\s\0][^\r\0]*?)\s*", text):
            key, rxfilename = map(to_text, match.groups())
            assert list(read_script(make_source(line))) == [(key, rxfilename)]
            assert list_files(make_source(line)) == {split_offset(rxfilename)[0]}
            num_read += 1
        elif text.strip():
            with pytest.raises(FormatError, match="line 1"):
                list(read_script(make_source(line)))
    assert num_read > 100
