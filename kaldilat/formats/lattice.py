"""Table codecs for lattices, and their binary form, which is OpenFst's vector format.

Every codec reads compact and non-compact lattices, binary or text. lattice_text.py has the text form.
"""

import cython
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.kaldilat.core.arc import EPSILON, Arc, get_total_cost, make_non_final
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.kaldilat.formats.fst_header import FstHeader
from cython.cimports.kaldilat.formats.raw import (
    ID_BLOCK,
    load_double,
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
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.string import memcpy

from kaldilat.core.errors import FormatError
from kaldilat.core.stdlib import Iterable, Iterator
from kaldilat.formats import lazy_imports
from kaldilat.formats.codec import BINARY_MARK, FST_MAGIC, Codec
from kaldilat.formats.fst_header import UNTIL_END, encode_header, read_header

_MAGIC_FIRST_BYTE = cython.declare(cython.uchar, FST_MAGIC[0])
# Whether each arc type is compact, and the bytes in one cost.
ARC_TYPES: dict[str, tuple[bool, int]] = {
    "compactlattice44": (True, 4),
    "compactlattice84": (True, 8),
    "lattice4": (False, 4),
    "lattice8": (False, 8),
}
# A lattice is written in chunks of about this size, which stay in the CPU cache.
CHUNK_SIZE = cython.declare(cython.Py_ssize_t, 1 << 18)
# Arcs are allocated in batches of this size, since a corrupt state may declare any count.
ARC_BATCH = cython.declare(cython.int, 256)


@cython.final
@cython.cclass
class _Coder:
    """Converts to the `compact` form on reading and writing, unless `compact` is None."""

    converts: cython.bint
    compact: cython.bint

    def __init__(self, *, compact: bool | None) -> None:
        self.converts, self.compact = compact is not None, bool(compact)

    def read(self, source: Source) -> Lattice:
        if source.fill(1) and source.data[source.position] & 255 == _MAGIC_FIRST_BYTE:
            return self.convert_lattice(read_binary_lattice(source))
        if source.skip(BINARY_MARK):
            raise FormatError("this is a matrix, vector or other Kaldi object, not a lattice")
        return self.convert_lattice(lazy_imports.read_text_lattice(source))

    def encode_chunks(self, lattice: Lattice, binary: cython.bint) -> Iterable[bytes]:
        lattice = self.convert_lattice(lattice)
        return encode_binary_lattice(lattice) if binary else lazy_imports.encode_text_chunks(lattice)

    def encode(self, lattice: Lattice, binary: cython.bint) -> bytes:
        return b"".join(self.encode_chunks(lattice, binary))

    @cython.cfunc
    def convert_lattice(self, lattice: Lattice) -> Lattice:
        if not self.converts or lattice.compact == self.compact:
            return lattice
        return lazy_imports.to_compact(lattice) if self.compact else lazy_imports.to_non_compact(lattice)


def _make_codec(*, compact: bool | None) -> Codec[Lattice]:
    coder = _Coder(compact=compact)
    return Codec("lattice", coder.read, coder.encode, encode_chunks=coder.encode_chunks)


LATTICE = _make_codec(compact=None)
COMPACT_LATTICE = _make_codec(compact=True)
NONCOMPACT_LATTICE = _make_codec(compact=False)


def get_lattice_codec(compact: cython.bint) -> Codec[Lattice]:
    return COMPACT_LATTICE if compact else NONCOMPACT_LATTICE


def read_binary_lattice(source: Source) -> Lattice:
    header: FstHeader = read_header(source)
    layout = ARC_TYPES.get(header.arc_type)
    if layout is None or header.fst_type != "vector":
        raise FormatError(f"this is a {header.fst_type!r} FST with {header.arc_type!r} arcs, not a lattice")
    reader: _Reader = _Reader.__new__(_Reader)
    reader.builder = LatticeBuilder.__new__(LatticeBuilder)
    reader.compact, reader.cost_size = layout
    num_states: cython.int = header.num_states
    reader.num_states = num_states
    if num_states == UNTIL_END:
        while source.fill(1):
            reader.read_state(source)
    else:
        capacity = source.clamp_count(min(num_states, 1 << 22), 16)
        reader.builder.reserve(capacity, (5 if reader.compact else 3) * capacity)
        reader.builder.ids.reserve(48 * min(capacity, 1 << 18) if reader.compact else 3 * capacity)
        for _ in range(num_states):
            reader.read_state(source)
    return reader.build_lattice(header.start)


def encode_binary_lattice(lattice: Lattice) -> Iterable[bytes]:
    arc_type = "compactlattice44" if lattice.compact else "lattice4"
    header: bytes = encode_header(arc_type, lattice.start, lattice.num_states)
    size: cython.Py_ssize_t = len(header)
    for state in range(lattice.num_states):
        size += _compute_state_size(lattice, state)
        if size > CHUNK_SIZE:
            return _encode_chunks(header, lattice)
    return [_encode_chunk(header, lattice, 0, lattice.num_states, size)]


def _encode_chunks(header: bytes, lattice: Lattice) -> Iterator[bytes]:
    state: cython.int = 0
    while header or state < lattice.num_states:
        first = state
        size: cython.Py_ssize_t = len(header)
        while state < lattice.num_states and size < CHUNK_SIZE:
            size += _compute_state_size(lattice, state)
            state += 1
        yield _encode_chunk(header, lattice, first, state, size)
        header = b""


@cython.final
@cython.no_gc
@cython.cclass
class _Reader:
    """Resizes the builder's arcs and ids in advance; `num_arcs` and `num_ids` count the valid ones."""

    builder: LatticeBuilder
    compact: cython.bint
    cost_size: cython.int
    num_states: cython.int  # as the header declares
    num_arcs: cython.size_t
    num_ids: cython.size_t

    @cython.cfunc
    @cython.exceptval(-1)
    def read_state(self, source: Source) -> cython.int:
        state: cython.int = self.builder.finals.size()
        self.builder.finals.push_back(make_non_final())
        weight = self.builder.finals.data() + state
        self.load_weight(_read_pointer(source, 2 * self.cost_size + 4 * self.compact), weight)
        num_arcs = load_long(_read_ids(self, source, weight[0].num_ids, 8))
        if get_total_cost(weight[0]) == INFINITY:
            weight[0] = make_non_final()
        if not 0 <= num_arcs < INT_MAX:
            raise FormatError(f"state {state} declares {num_arcs} arcs, expected 0 to {INT_MAX - 1}")
        while num_arcs:
            batch: cython.int = min(num_arcs, ARC_BATCH)
            if self.num_arcs + batch > self.builder.sources.size():
                self.grow_arcs(batch)
            if self.compact:
                self.read_compact_arcs(source, state, batch)
            else:
                self.read_noncompact_arcs(source, state, batch)
            num_arcs -= batch
        return 0

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def read_compact_arcs(self, source: Source, state: cython.int, count: cython.int) -> cython.int:
        for _ in range(count):
            arc = self.builder.arcs.data() + self.num_arcs
            fields = _read_pointer(source, 12 + 2 * self.cost_size)
            ilabel = load_int(fields)
            arc[0].word = load_int(fields + 4)
            self.load_weight(fields + 8, arc)
            arc[0].dest = load_int(_read_ids(self, source, arc[0].num_ids, 4))
            if ilabel != arc[0].word:
                _raise_label_error(state, ilabel, arc[0].word)
            self.commit_arc(state, arc)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def read_noncompact_arcs(self, source: Source, state: cython.int, count: cython.int) -> cython.int:
        """Reads `count` arcs without an unpredictable branch on whether each has a transition-id."""
        size: cython.int = 12 + 2 * self.cost_size
        fields = _read_pointer(source, count * size)
        if self.num_ids + count > self.builder.ids.size():
            self.grow_ids(count)
        for _ in range(count):
            arc = self.builder.arcs.data() + self.num_arcs
            ilabel = self.builder.ids[self.num_ids] = load_int(fields)
            has_id: cython.int = ilabel != EPSILON
            self.load_weight(fields + 8, arc)
            arc[0].word, arc[0].dest = load_int(fields + 4), load_int(fields + size - 4)
            arc[0].first_id, arc[0].num_ids = self.num_ids * has_id, has_id
            self.num_ids += has_id
            self.commit_arc(state, arc)
            fields += size
        return 0

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def commit_arc(self, state: cython.int, arc: cython.pointer[Arc]) -> cython.void:
        self.builder.sources[self.num_arcs] = state
        # An infinite cost is the same as no arc.
        self.num_arcs += get_total_cost(arc[0]) != INFINITY

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def load_weight(self, fields: cython.p_char, weight: cython.pointer[Arc]) -> cython.void:
        weight[0].graph = load_float(fields) if self.cost_size == 4 else load_double(fields)
        weight[0].acoustic = load_float(fields + 4) if self.cost_size == 4 else load_double(fields + 8)
        weight[0].first_id = self.num_ids if self.compact else 0
        weight[0].num_ids = load_int(fields + 2 * self.cost_size) if self.compact else 0

    @cython.cfunc
    @cython.exceptval(-1)
    def grow_ids(self, count: cython.size_t) -> cython.int:
        if self.num_ids + count > INT_MAX:
            raise FormatError(f"the lattice has {self.num_ids + count} transition-ids, expected under 2^31")
        size: cython.size_t = self.num_ids + count + min(self.num_ids + 32, 1024)
        if size > self.builder.ids.capacity():
            self.builder.ids.reserve(self.estimate_capacity(size))
        self.builder.ids.resize(size)
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def grow_arcs(self, count: cython.size_t) -> cython.int:
        size: cython.size_t = self.num_arcs + count + 2 + min(self.num_arcs, 512)
        self.builder.arcs.resize(size)
        self.builder.sources.resize(size)
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def estimate_capacity(self, size: cython.size_t) -> cython.size_t:
        """Extrapolates `size` from the states read so far to the entire lattice, to avoid reallocations."""
        growth: cython.double = 1.25 * self.num_states / (self.builder.finals.size() + 1)
        return cython.cast(cython.size_t, size * min(max(growth, 1.5), 8.0))

    @cython.cfunc
    def build_lattice(self, start: cython.int) -> Lattice:
        self.builder.arcs.resize(self.num_arcs)
        self.builder.sources.resize(self.num_arcs)
        self.builder.ids.resize(self.num_ids)
        all_bits: cython.int = 0
        for transition_id in self.builder.ids:
            all_bits |= transition_id
        if all_bits < 0:
            minimum = min([self.builder.ids[index] for index in range(self.num_ids)])
            raise FormatError(f"the transition-id {minimum} is negative, expected at least 1")
        return self.builder.to_lattice(start, self.compact, None)


# Not a method, since Cython checks for an exception after every call of a method that returns a pointer.
@cython.cfunc
@cython.inline
def _read_ids(
    reader: _Reader, source: Source, count: cython.Py_ssize_t, next_size: cython.int
) -> cython.p_char:
    """Reads `count` transition-ids, and returns the field of `next_size` bytes that follows them."""
    if count < 0:
        _raise_count_error(count)
    ids = _read_pointer(source, 4 * count + next_size)
    if count:
        if reader.num_ids + count + ID_BLOCK > reader.builder.ids.size():
            reader.grow_ids(count + ID_BLOCK)
        out = reader.builder.ids.data() + reader.num_ids
        copied: cython.Py_ssize_t = 0
        while copied < count:
            memcpy(out + copied, ids + 4 * copied, 4 * ID_BLOCK)
            copied += ID_BLOCK
        reader.num_ids += count
    return ids + 4 * count


@cython.cfunc
def _raise_label_error(state: cython.int, ilabel: cython.int, olabel: cython.int) -> cython.int:
    raise FormatError(f"a compact arc of state {state} has ilabel {ilabel}, expected its olabel {olabel}")


@cython.cfunc
def _raise_count_error(count: cython.int) -> cython.int:
    raise FormatError(f"a weight declares {count} transition-ids, expected at least 0")


@cython.cfunc
@cython.inline
def _read_pointer(source: Source, count: cython.Py_ssize_t) -> cython.p_char:
    """Inlines `Source.take` for bytes that are already buffered."""
    if source.end - source.position < count:
        return source.take(count)
    source.position += count
    return source.data + source.position - count


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _compute_state_size(lattice: Lattice, state: cython.int) -> cython.Py_ssize_t:
    num_arcs: cython.Py_ssize_t = lattice.first_arc[state + 1] - lattice.first_arc[state]
    if not lattice.compact:
        return 16 + 20 * num_arcs
    num_ids: cython.Py_ssize_t = lattice.finals[state].num_ids
    for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
        num_ids += lattice.arcs[index].num_ids
    return 20 + 24 * num_arcs + 4 * num_ids


@cython.cfunc
def _encode_chunk(
    header: bytes, lattice: Lattice, first: cython.int, end: cython.int, size: cython.Py_ssize_t
) -> bytes:
    """Encodes `header` and the states from `first` to before `end`, which together take `size` bytes."""
    chunk = PyBytes_FromStringAndSize(cython.NULL, size)
    out = store_bytes(cython.cast(cython.p_char, chunk), cython.cast(cython.p_char, header), len(header))
    with cython.nogil:
        for state in range(first, end):
            out = _store_weight(out, lattice, lattice.finals[state])
            out = store_long(out, lattice.first_arc[state + 1] - lattice.first_arc[state])
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                arc = lattice.arcs[index]
                if lattice.compact:
                    out = store_int(out, arc.word)
                else:
                    out = store_int(out, lattice.ids[arc.first_id] if arc.num_ids else EPSILON)
                out = store_int(_store_weight(store_int(out, arc.word), lattice, arc), arc.dest)
    return chunk


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _store_weight(out: cython.p_char, lattice: Lattice, weight: Arc) -> cython.p_char:
    out = store_float(store_float(out, weight.graph), weight.acoustic)
    if not lattice.compact:
        return out
    out = store_int(out, weight.num_ids)
    size: cython.size_t = 4 * cython.cast(cython.size_t, weight.num_ids)
    if size:
        memcpy(out, lattice.ids + weight.first_id, size)
    return out + size
