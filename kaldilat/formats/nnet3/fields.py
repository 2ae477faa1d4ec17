"""Reads the named fields of a component generically, since most of them only serve training."""

import copy
import math
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaldilat.core.errors import FormatError
from kaldilat.core.text import to_bytes
from kaldilat.formats.matrix_binary import read_compressed
from kaldilat.formats.numbers import parse_floats, parse_ints
from kaldilat.formats.objects import ObjectReader

MAX_DIM = 1 << 18
MAX_NESTING = 40
# In binary, nothing but its name tells a list of integers from a number.
INTEGER_LISTS = {"<TimeOffsets>", "<RequiredTimeOffsets>", "<Sizes>", "<ColumnMap>"}
PAIR_LIST = ("TimeHeightConvolutionComponent", "<Offsets>")
ARRAY_TYPES = {b"FV ": "<f4", b"FM ": "<f4", b"DV ": "<f8", b"DM ": "<f8"}
COMPRESSED_LAYOUTS = {b"CM ": 1, b"CM2 ": 2, b"CM3 ": 3}


class Fields:
    """The fields of a component of type `kind`. A number is kept as bytes until a typed getter parses it."""

    def __init__(self, reader: ObjectReader, depth: int = 0) -> None:
        open_token = reader.read_token()
        if not (open_token.startswith("<") and open_token.endswith("Component>")) or depth > MAX_NESTING:
            raise FormatError(f"found {open_token[:40]!r} where a component should begin")
        self.kind = open_token[1:-1]
        self.members: list[Fields] = []
        self._binary = reader.binary
        self._values: dict[str, Any] = {}
        # Some old components close with their opening token.
        while (name := reader.read_token()) not in (f"</{self.kind}>", open_token):
            if not name.startswith("<") or name == "<ComponentName>":
                raise FormatError(f"found {name[:40]!r} where a field of the {self.kind} should be")
            self._values[name] = self._read_value(reader, name)
            if name == "<NumComponents>":
                self.members = [Fields(reader, depth + 1) for _ in range(self.get_dim(name))]

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def get_integer(self, name: str, minimum: int = 0, default: int | None = None) -> int:
        if default is not None and name not in self:
            return default
        data = self._get_value(name, bytes)
        value = int.from_bytes(data, "little", signed=True) if self._binary else parse_ints(data)[0]
        if not minimum <= value <= MAX_DIM:
            raise FormatError(f"its {name} is {value}, expected {minimum} to {MAX_DIM}")
        return value

    def get_dim(self, name: str, default: int | None = None) -> int:
        return self.get_integer(name, minimum=1, default=default)

    def get_float(self, name: str, default: float | None = None) -> float:
        if default is not None and name not in self:
            return default
        data = self._get_value(name, bytes)
        code = "<f" if len(data) == 4 else "<d"
        value = struct.unpack(code, data)[0] if self._binary else parse_floats(data)[0]
        if not math.isfinite(value):
            raise FormatError(f"its {name} is {value}, expected a finite number")
        return float(value)

    def get_bool(self, name: str) -> bool:
        return name in self and bool(self._get_value(name, bool))

    def get_integers(self, name: str) -> list[int]:
        return list(self._get_value(name, list))

    def get_vector(self, name: str, size: int | None = None) -> NDArray[np.float32]:
        values: NDArray[np.float32] = self._get_value(name, np.ndarray).reshape(-1)
        if not 0 < len(values) <= MAX_DIM or size not in (None, len(values)):
            raise FormatError(f"its {name} has {len(values)} elements" + (f", not {size}" if size else ""))
        return values

    def get_matrix(self, name: str) -> NDArray[np.float32]:
        values: NDArray[np.float32] = self._get_value(name, np.ndarray)
        if values.ndim != 2 or values.size == 0 or max(values.shape) > MAX_DIM:
            raise FormatError(f"its {name} is not a matrix with 1 to {MAX_DIM} rows and columns")
        return values

    def copy_with_parameters(self, weights: NDArray[np.float32], bias: NDArray[np.float32]) -> Fields:
        """Returns an affine component of the same kind with `weights` and `bias`."""
        result = copy.copy(self)
        result._values = {"<LinearParams>": weights, "<BiasParams>": bias}
        return result

    def is_empty(self, name: str) -> bool:
        return not self._get_value(name, np.ndarray).size

    def _get_value(self, name: str, kind: type) -> Any:
        if not isinstance(value := self._values.get(name), kind):
            raise FormatError(f"its field {name} is missing, or of the wrong kind")
        return value

    def _read_value(self, reader: ObjectReader, name: str) -> Any:
        """Reads the values up to the next field name, and returns the first, if there is one."""
        if name == "<ColumnMap>" and reader.binary and reader.source.peek(1) == b"F":
            return _read_float_column_map(reader)
        per_item = 2 if (self.kind, name) == PAIR_LIST else int(name in INTEGER_LISTS)
        if per_item:
            return _read_integers(reader, per_item)
        read = _read_binary_value if reader.binary else _read_text_value
        first = value = read(reader)
        while value is not None:
            value = read(reader)
        return first


def _read_integers(reader: ObjectReader, per_item: int) -> list[int]:
    if reader.binary:
        return list(np.frombuffer(reader.source.read(4 * per_item * reader.read_count()), "<i4").tolist())
    reader.expect_token("[")
    return parse_ints(to_bytes(" ".join(iter(reader.read_token, "]")).replace(",", " ")))


def _read_float_column_map(reader: ObjectReader) -> list[int]:
    """Reads the old PermuteComponent format. Its writer corrupted the last index, which Kaldi replaces."""
    values = np.array(reader.read_vector(), np.float64)
    indexes = np.nan_to_num(values[:-1] + 0.5, nan=-1).clip(-1, MAX_DIM).astype(int)
    return [*indexes.tolist(), len(values) - 1]


def _read_binary_value(reader: ObjectReader) -> Any:
    source = reader.source
    if (first := source.peek_byte()) == ord("<"):
        return None
    if dtype := ARRAY_TYPES.get(source.peek(3)):
        shape = [reader.read_count() for _ in range(2 if source.read(3)[1] == ord("M") else 1)]
        data = source.read(np.dtype(dtype).itemsize * min(math.prod(shape), 1 << 40))
        return np.frombuffer(data, dtype).astype(np.float32, copy=False).reshape(shape)
    for token, layout in COMPRESSED_LAYOUTS.items() if first == ord("C") else ():
        if source.skip(token):
            values, num_rows, num_columns = read_compressed(source, layout)
            return np.frombuffer(values, np.float32).reshape(num_rows, num_columns)
    source.read(1)
    if first in (4, 8):
        return bytes(source.read(first))
    if first not in b"TF":
        raise FormatError(f"found the byte {first} where a component's field should be")
    return first == ord("T")


def _read_text_value(reader: ObjectReader) -> Any:
    source = reader.source
    while source.peek(1).isspace():
        source.read(1)
    if source.peek_byte() == ord("<"):
        return None
    if source.peek_byte() == ord("["):
        rows = reader.read_matrix()
        return np.asarray(rows.values, np.float32).reshape(rows.num_rows, rows.num_columns)
    word = to_bytes(reader.read_token())
    return word == b"T" if word in (b"T", b"F") else word
