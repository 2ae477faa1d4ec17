"""The tokens, numbers and arrays that Kaldi's models and small objects are made of."""

from __future__ import annotations

import cython
from cython.cimports.kaldilat.formats.raw import load_int
from cython.cimports.kaldilat.formats.source import Source
from cython.cimports.libc.string import memcmp

from kaldilat.core.errors import FormatError
from kaldilat.core.stdlib import NamedTuple
from kaldilat.core.text import to_text
from kaldilat.formats import numbers
from kaldilat.formats.codec import BINARY_MARK
from kaldilat.formats.source import BYTE_ORDER_MARK, TRUNCATED

_FLOAT_TOKENS = {"V": "FV", "M": "FM", "P": "FP"}


class FloatRows(NamedTuple):
    """A matrix in row-major order."""

    num_rows: int
    num_columns: int
    values: memoryview[float]


@cython.final
@cython.cclass
class ObjectReader:
    """Reads the fields of one object, which is binary if it starts with the binary mark."""

    source = cython.declare(Source, visibility="readonly")
    binary = cython.declare(cython.bint, visibility="readonly")

    def __init__(self, source: Source) -> None:
        self.source = source
        source.skip(BYTE_ORDER_MARK)
        self.binary = source.skip(BINARY_MARK)

    def read_token(self) -> str:
        return to_text(self._read_field())

    def expect_token(self, expected: str) -> None:
        if not self._skip_buffered_token(expected):
            self.read_choice(expected)

    def read_choice(self, *choices: str) -> str:
        """Reads a token, which must be one of `choices`."""
        for choice in choices:
            if self._skip_buffered_token(choice):
                return choice
        if (token := self.read_token()) not in choices:
            raise FormatError(f"found {token[:40]!r}, expected {' or '.join(choices)}")
        return token

    @cython.ccall
    def read_int(self) -> cython.int:
        source = self.source
        if self.binary and source.end - source.position >= 5 and source.data[source.position] == 4:
            return load_int(source.take(5) + 1)
        return numbers.read_tagged_int(self.source) if self.binary else self.read_ints(1)[0]

    def read_ints(self, count: int) -> list[int]:
        if self.binary:
            return numbers.read_tagged_ints(self.source, count).tolist()
        return numbers.parse_ints(b" ".join([self._read_field() for _ in range(count)]))

    @cython.ccall
    def read_count(self) -> cython.int:
        if (count := self.read_int()) < 0:
            raise FormatError(f"a count is {count}, expected at least 0")
        return count

    def read_float(self) -> float:
        return (
            numbers.read_tagged_float(self.source)
            if self.binary
            else numbers.parse_floats(self._read_field())[0]
        )

    def read_unsigned(self) -> int:
        """Reads a uint32, whose size tag is negative."""
        if not self.binary:
            return self.read_count()
        if (field := self.source.read(5))[0] != 256 - 4:
            raise FormatError(f"an unsigned 32-bit integer has the size tag {field[0]}, expected 252")
        return int.from_bytes(field[1:], "little")

    def read_int_list(self) -> list[int]:
        """Reads a list with one size tag for all its elements or, in text, within brackets."""
        if not self.binary:
            self.expect_token("[")
            return numbers.parse_ints(b" ".join(iter(self._read_field, b"]")))
        return (
            memoryview(self.source.read(4 * cython.cast(cython.longlong, self.read_count())))
            .cast("i")
            .tolist()
        )

    def read_vector(self) -> memoryview[float]:
        if not self.binary:
            return self._read_text_rows(ragged=True).values
        return numbers.read_floats(self.source, self.read_array_type("V"), self.read_count())

    def read_matrix(self) -> FloatRows:
        if not self.binary:
            return self._read_text_rows(ragged=False)
        type_code = self.read_array_type("M")
        num_rows, num_columns = self.read_count(), self.read_count()
        values = numbers.read_floats(
            self.source, type_code, cython.cast(cython.longlong, num_rows) * num_columns
        )
        # The constructor of a named tuple would take as long as reading a small matrix.
        return tuple.__new__(FloatRows, (num_rows, num_columns, values))

    @cython.cfunc
    def _skip_buffered_token(self, token: str) -> cython.bint:
        """A fast path for the many small fields of a binary model. False is not a mismatch."""
        encoded: bytes = token.encode()
        size: cython.Py_ssize_t = len(encoded)
        data = self.source.data + self.source.position
        if not self.binary or self.source.end - self.source.position <= size or data[size] != ord(" "):
            return False
        if memcmp(data, cython.cast(cython.p_char, encoded), size):
            return False
        self.source.position += size + 1
        return True

    def _read_field(self) -> bytes:
        field = self.source.read_token()
        if not field:
            raise FormatError(TRUNCATED)
        if self.binary:
            self.source.read(1)
        return field

    def read_array_type(self, kind: str) -> str:
        """Reads the token of a `kind` "V", "M" or "P" array, and returns its type code, "f" or "d"."""
        if self._skip_buffered_token(_FLOAT_TOKENS[kind]) or self.source.skip(f"F{kind} ".encode()):
            return "f"
        return self.read_choice("F" + kind, "D" + kind)[0].lower()

    def _read_text_rows(self, ragged: bool) -> FloatRows:
        line = b""
        while not line:
            line = self._read_line().lstrip()
        if not line.startswith(b"["):
            raise FormatError(f"found {to_text(line[:40].strip())!r}, expected the '[' of a matrix or vector")
        line = line[1:]
        values = bytearray()
        num_rows = num_columns = 0
        while True:
            row_text, bracket, rest = line.partition(b"]")
            if row := numbers.parse_floats(row_text):
                if num_rows and len(row) != num_columns and not ragged:
                    raise FormatError(f"row {num_rows + 1} has {len(row)} columns, expected {num_columns}")
                values += row
                num_rows, num_columns = num_rows + 1, len(row)
            if rest.strip():
                raise FormatError(f"found {to_text(rest[:40].strip())!r} after the closing ']'")
            if bracket:
                return FloatRows(num_rows, num_columns, memoryview(values).cast("f"))
            line = self._read_line()

    def _read_line(self) -> bytes:
        if line := self.source.read_line():
            return line
        raise FormatError(TRUNCATED)
