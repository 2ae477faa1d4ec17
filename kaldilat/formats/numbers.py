"""Sequences of numbers as Kaldi stores them: size-tagged in binary, or space-separated in text."""

import cython
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.cpython.unicode import PyUnicode_FromStringAndSize
from cython.cimports.kaldilat.core.int_arrays import append_ints, to_memoryview
from cython.cimports.kaldilat.formats.digits import put_float, put_ints, scan_float, scan_int, skip_blanks
from cython.cimports.kaldilat.formats.raw import (
    load_double,
    load_float,
    load_int,
    store_byte,
    store_bytes,
    store_float,
    store_int,
)
from cython.cimports.kaldilat.formats.source import Source
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import FormatError
from kaldilat.core.stdlib import Sequence
from kaldilat.formats.codec import BINARY_MARK

# Stack buffers, with the 16 bytes that each number's text needs.
_NumberBuffer = cython.struct(first=cython.longlong, second=cython.longlong)
_SumBuffer = cython.struct(
    graph=_NumberBuffer, acoustic=_NumberBuffer, total=_NumberBuffer, signs=_NumberBuffer
)


def read_int_array(source: Source) -> Sequence[int]:
    """Reads a table's integer vector, binary or text."""
    if not (source.fill(1) and source.data[source.position] == 0):
        return parse_ints(source.read_text_line())
    if (mark := source.read(2)) != BINARY_MARK:
        raise FormatError(f"found binary data that starts with {bytes(mark)!r}, expected an integer vector")
    return read_tagged_ints(source, read_tagged_int(source))


def read_tagged_float(source: Source) -> float:
    """Reads a float32 or a float64."""
    size = source.take(1)[0]
    if size != 4 and size != 8:
        raise FormatError(f"a floating-point number has the size tag {size & 255}, expected 4 or 8")
    return load_float(source.take(4)) if size == 4 else load_double(source.take(8))


def read_tagged_int(source: Source) -> int:
    field = source.take(5)
    if field[0] != 4:
        raise FormatError(f"a 32-bit integer has the size tag {field[0] & 255}, expected 4")
    return load_int(field + 1)


def read_tagged_ints(source: Source, count: cython.longlong) -> memoryview:
    """Reads `count` size-tagged integers into an int32 view."""
    if count < 0:
        raise FormatError(f"a count is {count}, expected at least 0")
    values = vector[cython.int]()
    while count:
        batch: cython.int = min(count, 4096)
        items = source.take(5 * batch)
        offset = values.size()
        values.resize(offset + batch)
        for index in range(batch):
            if items[5 * index] != 4:
                raise FormatError(f"a 32-bit integer has the size tag {items[5 * index] & 255}, expected 4")
            values[offset + index] = load_int(items + 5 * index + 1)
        count -= batch
    return to_memoryview(cython.address(values))


def read_floats(source: Source, type_code: str, count: int) -> memoryview[float]:
    """Reads `count` untagged numbers as float32. `type_code` is their stored type, "f" or "d"."""
    if count >= 2**31:
        raise FormatError(f"an array declares {count} elements, expected fewer than 2^31")
    data: bytearray = source.read((4 if type_code == "f" else 8) * count)
    if type_code == "d":
        values = cython.cast(cython.p_char, data)
        for index in range(len(data) // 8):
            store_float(values + 4 * index, load_double(values + 8 * index))
        del data[len(data) // 2 :]
    return memoryview(data).cast("f")


def encode_tagged_ints(values: Sequence[int]) -> bytes:
    """Encodes `values` as a binary integer vector without its mark and length."""
    return encode_int_vector(values, binary=True)[len(BINARY_MARK) + 5 :]


def encode_int_vector(values: Sequence[int], binary: cython.bint) -> bytes:
    numbers = vector[cython.int]()
    append_ints(cython.address(numbers), values)
    data = vector[cython.char]()
    data.resize(12 * numbers.size() + 16)
    out = data.data()
    if binary:
        out = store_byte(store_byte(out, 0), ord("B"))
        out = store_int(store_byte(out, 4), numbers.size())
        for number in numbers:
            out = store_int(store_byte(out, 4), number)
    else:
        out = store_byte(put_ints(out, numbers.data(), numbers.size(), ord(" ")), ord("\n"))
    return cython.cast(bytes, data.data()[: out - data.data()])


def parse_ints(line: bytes) -> list[int]:
    values: list[int] = []
    value: cython.int = 0
    text = skip_blanks(cython.cast(cython.p_char, line))
    stop = cython.cast(cython.p_char, line) + len(line)
    while text < stop and text[0] != ord("\n"):
        end = scan_int(text, cython.address(value))
        text = _check_field(text, end, stop, "a 32-bit integer")
        values.append(value)
    return values


def format_int_pairs(values: Sequence[int]) -> bytes:
    """Formats `values`, each followed by a space, with a semicolon between pairs."""
    numbers = vector[cython.int]()
    append_ints(cython.address(numbers), values)
    text = vector[cython.char]()
    text.resize(13 * numbers.size() + 16)
    end = text.data()
    for pair in range(numbers.size() // 2):
        if pair:
            end = store_byte(store_byte(end, ord(";")), ord(" "))
        end = put_ints(end, numbers.data() + 2 * pair, count=2, separator=ord(" "))
    return cython.cast(bytes, text.data()[: end - text.data()])


def parse_floats(line: bytes) -> memoryview[float]:
    values = vector[cython.float]()
    value: cython.float = 0
    text = skip_blanks(cython.cast(cython.p_char, line))
    stop = cython.cast(cython.p_char, line) + len(line)
    while text < stop and text[0] != ord("\n"):
        end = scan_float(text, cython.address(value))
        text = _check_field(text, end, stop, "a number")
        values.push_back(value)
    return _copy_to_view(values.data(), values.size()).cast("f")


def pack_float(value: cython.float) -> bytes:
    return _copy_to_view(cython.address(value), 1).tobytes()


def format_cost_sum(graph: cython.float, acoustic: cython.float) -> str:
    """Formats a sum such as `1.5 + 2 = 3.5`, several times faster than Python does."""
    buffer = cython.declare(_SumBuffer)
    text = cython.cast(cython.p_char, cython.address(buffer))
    end = store_bytes(put_float(text, graph, 6), cython.cast(cython.p_char, b" + "), 3)
    end = store_bytes(put_float(end, acoustic, 6), cython.cast(cython.p_char, b" = "), 3)
    return PyUnicode_FromStringAndSize(text, put_float(end, graph + acoustic, 6) - text)


def format_floats(packed: bytes) -> bytes:
    """Formats each float32 of `packed` with Kaldi's seven digits, followed by a space."""
    values = cython.cast(cython.p_char, packed)
    count: cython.Py_ssize_t = len(packed) // 4
    text = vector[cython.char]()
    text.resize(16 * count + 16)
    out = text.data()
    for index in range(count):
        out = store_byte(put_float(out, load_float(values + 4 * index), digits=7), ord(" "))
    return cython.cast(bytes, text.data()[: out - text.data()])


@cython.cfunc
def _copy_to_view(numbers: cython.p_void, count: cython.Py_ssize_t) -> memoryview:
    """Returns a view of a copy of `count` 32-bit `numbers`. The array module is too slow to import."""
    return memoryview(PyBytes_FromStringAndSize(cython.cast(cython.p_char, numbers), 4 * count))


@cython.cfunc
def _check_field(
    text: cython.p_char, end: cython.p_char, stop: cython.p_char, expected: str
) -> cython.p_char:
    """Checks that the number from `text` to `end` fills its field, and returns the next field."""
    next_field = skip_blanks(end) if end else end
    if end and (next_field != end or end == stop or end[0] == ord("\n")):
        return next_field
    field = cython.cast(bytes, text[: min(stop - text, 40)]).partition(b" ")[0].strip()
    raise FormatError(f"found {field.decode('utf-8', 'replace')!r}, expected {expected}")
