"""Tables of matrices. Binary float, compressed and text ones are read without numpy."""

from kaldilat.core.stdlib import Any
from kaldilat.formats.codec import BINARY_MARK, FST_MAGIC, Codec, is_binary
from kaldilat.formats.matrix_binary import FLOAT_HEADER, SHAPE, peek_shape, read_compressed
from kaldilat.formats.objects import ObjectReader
from kaldilat.formats.source import Source
lazy from kaldilat.formats.matrix_numpy import encode_matrix, read_matrix, select_range

# Contiguous float32 rows, as a memoryview or a numpy array. `numpy.asarray` takes either without a copy.
Matrix = Any

_COMPRESSED_LAYOUTS = {BINARY_MARK + b"CM ": 1, BINARY_MARK + b"CM2 ": 2, BINARY_MARK + b"CM3 ": 3}


def _read_entry(source: Source) -> Matrix:
    for header, layout in _COMPRESSED_LAYOUTS.items():
        if source.skip(header):
            return _view_as_matrix(*read_compressed(source, layout))
    if is_binary(source) and source.peek(len(FLOAT_HEADER)) == FLOAT_HEADER:
        num_rows, num_columns = peek_shape(source, 4)
        source.read(len(FLOAT_HEADER) + SHAPE.size)
        return _view_as_matrix(source.read(4 * num_rows * num_columns), num_rows, num_columns)
    if source.peek(1) not in (BINARY_MARK[:1], FST_MAGIC[:1]):
        rows = ObjectReader(source).read_matrix()
        return _view_as_matrix(bytearray(rows.values), rows.num_rows, rows.num_columns)
    return read_matrix(source)


def _view_as_matrix(values: bytearray, num_rows: int, num_columns: int) -> Matrix:
    # A memoryview cannot be cast to an empty shape, but it can be sliced to one.
    if not values:
        return memoryview(bytes(4)).cast("f", (1, 1))[:0]
    return memoryview(values).cast("f", (num_rows, num_columns))


# The lambdas defer the lazy import of numpy until they are called.
MATRIX: Codec[Matrix] = Codec(
    "matrix", _read_entry, lambda *args: encode_matrix(*args), select=lambda *args: select_range(*args)
)
