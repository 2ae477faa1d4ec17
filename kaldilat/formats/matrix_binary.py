"""Binary matrices: their shape, checked before allocation, and Kaldi's three compressed layouts."""

import struct

import cython
from cython.cimports.kaldilat.formats.source import Source
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import FormatError
from kaldilat.formats.codec import BINARY_MARK
from kaldilat.formats.source import TRUNCATED

MAX_BYTES = 2**31 - 1
FLOAT_HEADER = BINARY_MARK + b"FM "
SHAPE = struct.Struct("<bibi")
_COMPRESSED_HEADER = struct.Struct("<ffii")


def check_shape(num_rows: int, num_columns: int, item_size: int) -> None:
    if min(num_rows, num_columns) < 0 or max(num_rows, 1) * max(num_columns, 1) * item_size > MAX_BYTES:
        raise FormatError(f"a matrix declares {num_rows} by {num_columns} elements, expected 0 to 2 GiB")


def peek_shape(source: Source, item_size: int) -> tuple[int, int]:
    """Returns the checked shape of the uncompressed binary matrix that comes next."""
    header = source.peek(len(FLOAT_HEADER) + SHAPE.size)[len(FLOAT_HEADER) :]
    if len(header) < SHAPE.size:
        raise FormatError(TRUNCATED)
    row_tag, num_rows, column_tag, num_columns = SHAPE.unpack(header)
    if (row_tag, column_tag) != (4, 4):
        raise FormatError(f"a matrix's dimensions have the size tags {row_tag} and {column_tag}, expected 4")
    check_shape(num_rows, num_columns, item_size)
    return num_rows, num_columns


def read_compressed(source: Source, layout: cython.int) -> tuple[bytearray, int, int]:
    """Reads a matrix after its token CM, CM2 or CM3, and returns its float32 values and shape."""
    # The mix of single and double precision is Kaldi's, so that values round identically.
    minimum: cython.float
    span: cython.float
    num_rows: cython.Py_ssize_t
    num_columns: cython.Py_ssize_t
    minimum, span, num_rows, num_columns = _COMPRESSED_HEADER.unpack(source.read(_COMPRESSED_HEADER.size))
    check_shape(num_rows, num_columns, item_size=4)
    count: cython.Py_ssize_t = num_rows * num_columns
    size: cython.Py_ssize_t = 8 * num_columns + count if layout == 1 else 2 * count if layout == 2 else count
    codes = cython.cast(cython.p_uchar, source.take(size))
    result = bytearray(4 * count)
    values = cython.cast(cython.p_float, cython.cast(cython.p_char, result))
    if layout == 1:
        levels = vector[cython.float]()
        levels.resize(256)
        for column in range(num_columns):
            _fill_levels(levels.data(), codes + 8 * column, minimum, span)
            column_codes = codes + 8 * num_columns + column * num_rows
            for row in range(num_rows):
                values[row * num_columns + column] = levels[column_codes[row]]
    else:
        step: cython.float = span * (1.0 / 65535.0 if layout == 2 else 1.0 / 255.0)
        for index in range(count):
            code: cython.float = _load_uint16(codes + 2 * index) if layout == 2 else codes[index]
            values[index] = minimum + code * step
    return result, num_rows, num_columns


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _load_uint16(data: cython.p_uchar) -> cython.float:
    return data[0] + 256 * data[1]


@cython.cfunc
@cython.exceptval(check=False)
def _fill_levels(
    levels: cython.p_float, percentiles: cython.p_uchar, minimum: cython.float, span: cython.float
) -> cython.void:
    """Interpolates a column's 256 `levels` between its four `percentiles`, at codes 0, 64, 192 and 255."""
    step: cython.float = span * cython.cast(cython.float, 1.0 / 65535.0)
    p0: cython.float = minimum + step * _load_uint16(percentiles)
    p25: cython.float = minimum + step * _load_uint16(percentiles + 2)
    p75: cython.float = minimum + step * _load_uint16(percentiles + 4)
    p100: cython.float = minimum + step * _load_uint16(percentiles + 6)
    code: cython.int
    for code in range(65):
        levels[code] = p0 + (p25 - p0) * code * (1 / 64.0)
    for code in range(65, 193):
        levels[code] = p25 + (p75 - p25) * (code - 64) * (1 / 128.0)
    for code in range(193, 256):
        levels[code] = p75 + (p100 - p75) * (code - 192) * (1 / 63.0)
