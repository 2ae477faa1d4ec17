"""FSTs in the tropical semiring: OpenFst's vector and const files, and tables of them in binary or text."""

import cython
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.kaldilat.core.arc import EPSILON, FstArc
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.formats.raw import (
    load_float,
    load_int,
    load_long,
    store_bytes,
    store_float,
    store_int,
    store_long,
)
from cython.cimports.kaldilat.formats.source import Source
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.string import memcpy

from kaldilat.core.convert import fst_to_lattice, lattice_to_fst
from kaldilat.core.errors import FormatError
from kaldilat.core.stdlib import Iterator
from kaldilat.formats import lazy_imports
from kaldilat.formats.codec import Codec
from kaldilat.formats.fst_header import (
    EXPANDED,
    FST_MAGIC,
    INPUT_SORTED,
    MUTABLE,
    UNTIL_END,
    FstHeader,
    encode_header,
    read_header,
)

ARCS_PER_READ = cython.declare(cython.longlong, 4096)
# A chunk of this many states and arcs stays in the cache until it is written.
ITEMS_PER_CHUNK = cython.declare(cython.int, 1 << 14)


def read_fst(source: Source) -> Fst:
    """Reads a binary FST with standard arcs."""
    return read_fst_with_header(source)[0]


def read_fst_with_header(source: Source, *, keep_words: bool = False) -> tuple[Fst, FstHeader]:
    origin = source.tell()
    header = read_fst_header(source, ("vector", "const"), keep_words=keep_words)
    return read_fst_body(source, header, origin), header


def read_fst_header(source: Source, fst_types: tuple[str, ...], *, keep_words: bool = False) -> FstHeader:
    """Reads the header of a binary FST, which must have standard arcs and one of `fst_types`."""
    if not (magic := source.peek(4)):
        raise FormatError("there is no data, expected a binary FST")
    if magic != FST_MAGIC:
        raise FormatError(f"the data starts with {magic!r}, expected a binary FST (fstcompile makes one)")
    header = read_header(source, keep_words)
    if header.arc_type != "standard" or header.fst_type not in fst_types:
        is_operand = header.fst_type in ("olabel_lookahead", "ngram")
        raise FormatError(
            f"this is a {header.fst_type!r} FST with {header.arc_type!r} arcs; "
            f"expected {' or '.join(map(repr, fst_types))}, with 'standard' arcs"
            + (" (on-the-fly composition takes HCLr.fst and then Gr.fst)" if is_operand else "")
        )
    return header


def read_fst_body(source: Source, header: FstHeader, origin: int) -> Fst:
    """Reads the states and arcs after a vector or const `header`. Alignment is relative to `origin`."""
    fst = Fst()
    if header.fst_type == "vector":
        _read_vector_states(source, header.num_states, fst)
    else:
        if header.aligned:
            source.read((origin - source.tell()) % 16)
        _read_const_states(source, header.num_states, header.num_arcs, fst)
        if header.aligned:
            source.read((origin - source.tell()) % 16)
        fst.reserve_arcs(source.clamp_count(header.num_arcs, cython.sizeof(FstArc)))
        _read_arcs(source, header.num_arcs, fst)
    fst.finalize(header.start)
    return fst


def encode_fst(fst: Fst, binary: bool = True) -> bytes:
    if not binary:
        return b"".join(lazy_imports.encode_text_chunks(fst_to_lattice(fst), single_cost=True))
    return _encode_vector_states(encode_header("standard", fst.start, fst.num_states), fst, 0, fst.num_states)


def encode_fst_chunks(
    fst: Fst,
    fst_type: str = "vector",
    *,
    input_table: bytes = b"",
    output_table: bytes = b"",
    properties: int = 0,
) -> Iterator[bytes]:
    """Yields a vector or const file in chunks, so that a large FST is never held twice."""
    is_const: cython.bint = fst_type == "const"
    yield encode_header(
        "standard",
        fst.start,
        fst.num_states,
        fst_type=fst_type.encode(),
        num_arcs=fst.num_arcs if is_const else 0,
        properties=properties
        | EXPANDED
        | (0 if is_const else MUTABLE)
        | (INPUT_SORTED if fst.input_sorted else 0),
        input_table=input_table,
        output_table=output_table,
    )
    begin: cython.int = 0
    while begin < fst.num_states:
        end: cython.int = begin + 1
        while (
            end < fst.num_states and end - begin + fst.first_arc[end] - fst.first_arc[begin] < ITEMS_PER_CHUNK
        ):
            end += 1
        yield (
            _encode_const_states(fst, begin, end) if is_const else _encode_vector_states(b"", fst, begin, end)
        )
        begin = end
    begin = 0
    while is_const and begin < fst.num_arcs:
        count: cython.int = min(fst.num_arcs - begin, ITEMS_PER_CHUNK)
        yield PyBytes_FromStringAndSize(
            cython.cast(cython.p_char, fst.arcs.data() + begin), count * cython.sizeof(FstArc)
        )
        begin += count


@cython.cfunc
def _encode_vector_states(prefix: bytes, fst: Fst, begin: cython.int, end: cython.int) -> bytes:
    arc_size: cython.Py_ssize_t = cython.sizeof(FstArc)
    size: cython.Py_ssize_t = arc_size * (fst.first_arc[end] - fst.first_arc[begin])
    result = PyBytes_FromStringAndSize(
        cython.NULL, len(prefix) + 12 * cython.cast(cython.size_t, end - begin) + size
    )
    out = store_bytes(cython.cast(cython.p_char, result), cython.cast(cython.p_char, prefix), len(prefix))
    for state in range(begin, end):
        first, last = fst.first_arc[state], fst.first_arc[state + 1]
        out = store_long(store_float(out, fst.finals[state]), last - first)
        for index in range(first, last):
            out = store_bytes(out, cython.cast(cython.p_char, fst.arcs.data() + index), cython.sizeof(FstArc))
    return cython.cast(bytes, result)


@cython.cfunc
def _encode_const_states(fst: Fst, begin: cython.int, end: cython.int) -> bytes:
    result = PyBytes_FromStringAndSize(cython.NULL, 20 * (end - begin))
    out = cython.cast(cython.p_char, result)
    for state in range(begin, end):
        first, last = fst.first_arc[state], fst.first_arc[state + 1]
        num_input_epsilons: cython.int = 0
        num_output_epsilons: cython.int = 0
        for index in range(first, last):
            num_input_epsilons += fst.arcs[index].ilabel == EPSILON
            num_output_epsilons += fst.arcs[index].olabel == EPSILON
        out = store_int(store_int(store_float(out, fst.finals[state]), first), last - first)
        out = store_int(store_int(out, num_input_epsilons), num_output_epsilons)
    return cython.cast(bytes, result)


def _read_table_entry(source: Source) -> Fst:
    if source.peek(1) == FST_MAGIC[:1]:
        return read_fst(source)
    return lattice_to_fst(lazy_imports.read_text_lattice(source, single_cost=True))


FST = Codec("FST", _read_table_entry, encode_fst)


@cython.cfunc
def _read_vector_states(source: Source, num_states: cython.int, fst: Fst) -> cython.int:
    until_end: cython.bint = num_states == UNTIL_END
    is_large: cython.bint = num_states > 10_000
    # In a standalone file, the bytes that are not states are arcs. Small table entries grow on demand.
    if is_large and source.size >= 0:
        capacity = source.clamp_count(INT_MAX, cython.sizeof(FstArc))
        fst.reserve_arcs(min(capacity, 16 * cython.cast(cython.longlong, num_states)))
    while source.fill(1) > 0 if until_end else cython.cast(cython.int, fst.finals.size()) < num_states:
        state = source.take(12)
        count = load_long(state + 4)
        _add_state(source, load_float(state), num_states, fst)
        if is_large and 0 < count < INT_MAX and fst.arcs.size() + count > fst.arcs.capacity():
            _reserve_projected_arcs(source, num_states, fst)
        _read_arcs(source, count, fst)
        fst.first_arc.push_back(fst.arcs.size())
    return 0


@cython.cfunc
def _read_const_states(
    source: Source, num_states: cython.int, num_arcs: cython.longlong, fst: Fst
) -> cython.int:
    end: cython.longlong = 0
    for index in range(num_states):
        state = source.take(20)
        offset, count = load_int(state + 4), load_int(state + 8)
        if offset != end or count < 0 or end + count > min(num_arcs, INT_MAX):
            raise FormatError(f"state {index} has {count} arcs at {offset}, expected at {end} of {num_arcs}")
        end += count
        _add_state(source, load_float(state), num_states, fst)
        fst.first_arc.push_back(end)
    if end != num_arcs:
        raise FormatError(f"the header declares {num_arcs} arcs, but the states have {end}")
    return 0


@cython.cfunc
@cython.inline
def _add_state(source: Source, final_cost: cython.float, num_states: cython.int, fst: Fst) -> cython.int:
    if fst.finals.size() == fst.finals.capacity():
        fst.finals.reserve(_choose_capacity(source, num_states, 12))
        fst.first_arc.reserve(fst.finals.capacity() + 1)
    fst.finals.push_back(final_cost)
    return 0


@cython.cfunc
def _reserve_projected_arcs(source: Source, num_states: cython.int, fst: Fst) -> cython.int:
    """Extrapolates the arc count from the states read so far, since a vector file does not store it."""
    per_state: cython.double = min(1.5 * fst.arcs.size() / fst.finals.size(), 16)
    estimate = cython.cast(cython.longlong, per_state * num_states)
    projected = _choose_capacity(source, estimate, cython.sizeof(FstArc))
    fst.reserve_arcs(max(projected, 2 * cython.cast(cython.longlong, fst.arcs.size())))
    return 0


@cython.cfunc
def _choose_capacity(source: Source, expected: cython.longlong, item_size: cython.int) -> cython.longlong:
    """Returns `expected` if `source` can hold it, or else a fraction small enough to reallocate cheaply."""
    while expected > source.clamp_count(expected, item_size):
        expected //= 8
    return max(expected, 0)


@cython.cfunc
def _read_arcs(source: Source, count: cython.longlong, fst: Fst) -> cython.int:
    if not 0 <= count < INT_MAX - cython.cast(cython.longlong, fst.arcs.size()):
        raise FormatError(f"the FST declares {count} more arcs, expected at least 0 and under 2^31 in all")
    while count > 0:
        batch: cython.longlong = min(count, ARCS_PER_READ)
        arcs = source.take(batch * cython.sizeof(FstArc))
        fst.arcs.resize(fst.arcs.size() + batch)
        memcpy(fst.arcs.data() + fst.arcs.size() - batch, arcs, batch * cython.sizeof(FstArc))
        count -= batch
    return 0
