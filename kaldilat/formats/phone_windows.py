"""The `ilabels` file of fstcomposecontext: a count, and a list of integers for each input label."""

import cython
from cython.cimports.kaldilat.formats.raw import load_int, store_byte, store_bytes, store_int
from cython.cimports.kaldilat.formats.source import Source
from cython.cimports.kaldilat.graph.context import PhoneWindows
from cython.cimports.libc.string import memcpy
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import FormatError
from kaldilat.formats.codec import BINARY_MARK
from kaldilat.formats.objects import ObjectReader
from kaldilat.hmm.tree import MAX_CONTEXT_WIDTH


def read_phone_windows(source: Source) -> PhoneWindows:
    reader = ObjectReader(source)
    count: cython.int = reader.read_count()
    if not reader.binary:
        return PhoneWindows([reader.read_int_list() for _ in range(count)])
    windows = PhoneWindows()
    window = vector[cython.int]()
    max_size: cython.uint = MAX_CONTEXT_WIDTH
    window.resize(max_size)
    for label in range(count):
        header = source.take(5)
        size: cython.uint = load_int(header + 1)
        if header[0] != 4 or size > max_size:
            raise FormatError(
                f"the window of label {label} is not a list of up to {max_size} 32-bit integers"
            )
        memcpy(window.data(), source.take(4 * size), 4 * size)
        windows.add_window(window.data(), size)
    return windows


def encode_phone_windows(windows: PhoneWindows, binary: bool) -> bytes:
    count: cython.int = len(windows)
    if not binary:
        lines = ["".join(["[ ", *[f"{value} " for value in windows[label]], "]\n"]) for label in range(count)]
        return f"{count} {''.join(lines)}".encode()
    data = bytearray(5 + 5 * cython.cast(cython.size_t, count) + 4 * windows.values.size())
    out = store_int(store_byte(cython.cast(cython.p_char, data), 4), count)
    for label in range(count):
        first = windows.first_value[label]
        size: cython.int = windows.first_value[label + 1] - first
        out = store_int(store_byte(out, 4), size)
        if size:
            out = store_bytes(out, cython.cast(cython.p_char, windows.values.data() + first), 4 * size)
    return BINARY_MARK + data
