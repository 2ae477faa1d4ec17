"""The matrix operations that need numpy: reading double precision, scp ranges, and writing."""

import contextlib
import functools
import io
import os
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaldilat.core.errors import FormatError
from kaldilat.formats.codec import BINARY_MARK, FST_MAGIC
from kaldilat.formats.matrix_binary import peek_shape
from kaldilat.formats.numbers import format_floats
from kaldilat.formats.source import Source

type Matrix = NDArray[np.float32]

# Kaldi lets a range overshoot the last row, since segment times are rounded.
ROW_TOLERANCE = 3

DOUBLE_HEADER = BINARY_MARK + b"DM "


def read_matrix(source: Source) -> Matrix:
    if source.peek(1) == FST_MAGIC[:1]:
        raise FormatError("this is a lattice or an FST, not a matrix")
    if not DOUBLE_HEADER.startswith(header := source.peek(len(DOUBLE_HEADER))):
        raise FormatError(f"this is a Kaldi object that starts with {header!r}, not a matrix")
    peek_shape(source, 8)  # kaldi-io trusts the header
    # Values past float32's range become infinite, which the caller reports.
    with np.errstate(all="ignore"):
        return np.asarray(_import_kaldi_io().read_mat(source), np.float32)


def encode_matrix(matrix: Matrix, binary: bool) -> bytes:
    matrix = np.asarray(matrix, np.float32)
    if matrix.size == 0:
        matrix = matrix.reshape(0, 0)
    if binary:
        file = _MemoryFile()
        _import_kaldi_io().write_mat(file, matrix)
        return file.getvalue()
    if matrix.size == 0:
        return b" [ ]\n"
    return b" [" + b"".join(b"\n  " + format_floats(row.tobytes()) for row in matrix) + b"]\n"


def select_range(matrix: Matrix, selection: str) -> Matrix:
    """Applies `rows` or `rows,columns`, each `first:last` with both ends included, or `:` for all."""
    matrix = np.asarray(matrix)
    parts = selection.split(",")
    if len(parts) > 2:
        raise FormatError(f"the range [{selection}] has {len(parts)} parts, expected 1 or 2")
    rows = _parse_slice(parts[0], matrix.shape[0], ROW_TOLERANCE, "rows")
    columns = _parse_slice(parts[1] if len(parts) == 2 else ":", matrix.shape[1], 0, "columns")
    return np.ascontiguousarray(matrix[rows, columns])


class _MemoryFile(io.BytesIO):
    mode = "wb"


@functools.cache
def _import_kaldi_io() -> Any:
    """Imports kaldi_io without its banner and its change to PATH, which would affect piped commands."""
    saved = {name: os.environ.get(name) for name in ("PATH", "KALDI_ROOT")}
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            import kaldi_io
    finally:
        for name, value in saved.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
    return kaldi_io


def _parse_slice(part: str, size: int, tolerance: int, axis_name: str) -> slice:
    if part == ":":
        return slice(None)
    match = re.fullmatch(r"([0-9]{1,10}):([0-9]{1,10})", part)
    if not match or not int(match[1]) <= int(match[2]) < size + tolerance or int(match[1]) >= size:
        raise FormatError(f"the range {part!r} does not fit the matrix's {size} {axis_name}")
    return slice(int(match[1]), int(match[2]) + 1)
