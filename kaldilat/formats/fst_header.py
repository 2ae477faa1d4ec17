"""The header of every binary OpenFst file, lattices included.

Compiled, since reading it in Python would take longer than reading the n-best entry that follows.
"""

import cython
from cython.cimports.cpython.bytearray import PyByteArray_Resize
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.kaldilat.formats.raw import load_int, load_long, store_bytes, store_int, store_long
from cython.cimports.kaldilat.formats.source import Source
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.string import memcmp

from kaldilat.core.errors import FormatError
from kaldilat.core.stdlib import Any, Mapping
from kaldilat.formats.codec import FST_MAGIC as FST_MAGIC

SYMBOL_TABLE_MAGIC = b"\x74\xfb\xb2\x7e"
HAS_INPUT_SYMBOLS, HAS_OUTPUT_SYMBOLS, IS_ALIGNED = 1, 2, 4
UNTIL_END = -1

# Readers trust the property bits. The first two assert nothing about structure.
EXPANDED, MUTABLE, INPUT_SORTED, OUTPUT_SORTED = 1, 2, 1 << 28, 1 << 30
_MAGIC = cython.declare(bytes, FST_MAGIC)
_VERSION = cython.declare(cython.int, 2)
_COMMON_NAMES = cython.declare(
    list, [(name.encode(), name) for name in ("vector", "compactlattice44", "lattice4")]
)


@cython.final
@cython.no_gc
@cython.cclass
class FstHeader:
    """`num_states` is UNTIL_END if the writer did not know it. Only const files fill in `num_arcs`."""

    fst_type: str
    arc_type: str
    aligned: cython.bint
    start: cython.longlong
    num_states: cython.longlong
    num_arcs: cython.longlong
    words: Any  # the table of output symbols, or None
    # The two symbol tables as they are encoded, or None.
    input_table: bytes
    output_table: bytes


def read_header(source: Source, keep_words: cython.bint = False) -> FstHeader:
    """Reads the header and its symbol tables. `keep_words` keeps the output symbols."""
    magic = source.take(4)
    if memcmp(magic, cython.cast(cython.p_char, _MAGIC), 4) != 0:
        raise FormatError(f"the data starts with {magic[:4]!r}, expected OpenFst's magic number")
    header: FstHeader = FstHeader.__new__(FstHeader)
    header.fst_type = _read_string(source)
    header.arc_type = _read_string(source)
    version = load_int(source.take(4))
    flags = load_int(source.take(4))
    source.take(8)  # the property bits
    header.start = start = load_long(source.take(8))
    header.num_states = num_states = load_long(source.take(8))
    header.num_arcs = load_long(source.take(8))
    if not -1 <= num_states < INT_MAX:
        raise FormatError(f"the header declares {num_states} states, expected 0 to {INT_MAX - 1}")
    if not -1 <= start < (INT_MAX - 1 if num_states < 0 else num_states):
        raise FormatError(f"the start state is {start}, but there are {num_states} states")
    if flags and flags & HAS_INPUT_SYMBOLS:
        header.input_table = _read_symbol_table(source)
    if flags and flags & HAS_OUTPUT_SYMBOLS:
        header.output_table = _read_symbol_table(source)
        if keep_words:
            header.words = _parse_symbol_table(header.output_table)
    header.aligned = header.fst_type == "const" and (version == 1 or bool(flags & IS_ALIGNED))
    return header


def encode_header(
    arc_type: str,
    start: cython.longlong,
    num_states: cython.longlong,
    *,
    fst_type: bytes = b"vector",
    num_arcs: cython.longlong = 0,
    properties: cython.longlong = EXPANDED | MUTABLE,
    input_table: bytes = b"",
    output_table: bytes = b"",
) -> bytes:
    """Encodes a header, followed by the symbol tables. Only const files store `num_arcs`."""
    name: bytes = arc_type.encode()
    header = PyBytes_FromStringAndSize(cython.NULL, 4 + 4 + len(fst_type) + 4 + len(name) + 40)
    out = store_bytes(cython.cast(cython.p_char, header), cython.cast(cython.p_char, _MAGIC), 4)
    out = store_bytes(store_int(out, len(fst_type)), cython.cast(cython.p_char, fst_type), len(fst_type))
    out = store_bytes(store_int(out, len(name)), cython.cast(cython.p_char, name), len(name))
    flags: cython.int = (len(input_table) > 0) + 2 * (len(output_table) > 0)
    out = store_long(store_int(store_int(out, _VERSION), flags), properties)
    store_long(store_long(store_long(out, start), num_states), num_arcs)
    return header + input_table + output_table if flags else header


def encode_embedded_table(name: str, symbols: Mapping[int, str]) -> bytes:
    """Encodes the symbol table `name` for `encode_header`."""

    def encode_string(text: str) -> bytes:
        data = text.encode("utf-8", "surrogateescape")
        return len(data).to_bytes(4, "little") + data

    counts = [count.to_bytes(8, "little") for count in (max(symbols, default=-1) + 1, len(symbols))]
    entries = [encode_string(symbol) + key.to_bytes(8, "little") for key, symbol in symbols.items()]
    return b"".join([SYMBOL_TABLE_MAGIC, encode_string(name), *counts, *entries])


def check_matching_tables(output_table: bytes, input_table: bytes) -> None:
    """Raises if two FSTs that are to be composed both embed a table, and the two name a label differently."""
    if output_table and input_table:
        left, right = _parse_symbol_table(output_table).symbols, _parse_symbol_table(input_table).symbols
        for label, symbol in left.items():
            if label and right.get(label, symbol) != symbol:
                raise FormatError(
                    f"the label {label} is {symbol!r} among the first FST's output symbols, "
                    f"but {right[label]!r} among the second one's input symbols"
                )


@cython.cfunc
def _read_length(source: Source) -> cython.uint:
    length: cython.uint = load_int(source.take(4))
    if length > 65536:
        raise FormatError(f"the header declares a string of {length} bytes, expected at most 65536")
    return length


@cython.cfunc
def _read_string(source: Source) -> str:
    length = _read_length(source)
    text = source.take(length)
    name: bytes
    for name, decoded in _COMMON_NAMES:
        if len(name) == length and memcmp(text, cython.cast(cython.p_char, name), length) == 0:
            return cython.cast(str, decoded)
    return cython.cast(bytes, text[:length]).decode("utf-8", "replace")


def _read_symbol_table(source: Source) -> bytes:
    if (data := source.read(4)) != SYMBOL_TABLE_MAGIC:
        raise FormatError(f"found {bytes(data)!r}, expected the symbol table that the header declares")
    # The name is followed by the next free key and the count, and each symbol by its key.
    _copy_entry(source, data, 16)
    for _ in range(load_long(cython.cast(cython.p_char, data) + len(data) - 8)):
        _copy_entry(source, data, 8)
    return bytes(data)


@cython.cfunc
@cython.exceptval(-1)
def _copy_entry(source: Source, data: bytearray, extra_size: cython.int) -> cython.int:
    """Appends to `data` a string with its length, and the `extra_size` bytes after it."""
    length = _read_length(source)
    size: cython.Py_ssize_t = len(data)
    PyByteArray_Resize(data, size + 4 + length + extra_size)
    out = store_int(cython.cast(cython.p_char, data) + size, length)
    store_bytes(out, source.take(length + extra_size), length + extra_size)
    return 0


def _parse_symbol_table(table: bytes) -> Any:
    ids: dict[str, int] = {}
    symbols: dict[int, str] = {}
    entry = cython.cast(cython.p_char, table)
    end = entry + len(table)
    entry += 8 + load_int(entry + 4) + 16
    while entry < end:
        length = load_int(entry)
        symbol = cython.cast(bytes, entry[4 : 4 + length]).decode("utf-8", "surrogateescape")
        symbol_id: int = load_long(entry + 4 + length)
        has_separator: cython.bint = " " in symbol or "\t" in symbol or "\n" in symbol
        if has_separator or not symbol or not 0 <= symbol_id <= INT_MAX:
            raise FormatError(f"the symbol table entry {symbol[:40]!r} {symbol_id} is invalid")
        symbols.setdefault(symbol_id, symbol)
        ids.setdefault(symbol, symbol_id)
        entry += 4 + length + 8
    from kaldilat.core.symbols import SymbolTable

    return SymbolTable(ids, symbols)
