"""Keyword indexes: OpenFst vector files, or their text form, in a lexicographic semiring of three floats."""

import cython
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.kaldilat.core.arc import NO_STATE
from cython.cimports.kaldilat.core.pages import prefer_huge_pages
from cython.cimports.kaldilat.formats.raw import load_float, load_long, store_bytes, store_float, store_long
from cython.cimports.kaldilat.formats.source import Source
from cython.cimports.kaldilat.kws.index import Index
from cython.cimports.kaldilat.kws.weight import EXIT, IndexArc, Weight, add_weights
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.string import memcpy
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import FormatError
from kaldilat.core.lattice import MAX_UNUSED_STATES
from kaldilat.core.text import to_text
from kaldilat.formats.codec import Codec
from kaldilat.formats.fst_header import FST_MAGIC, UNTIL_END, encode_header, read_header
from kaldilat.formats.numbers import parse_floats, parse_ints
from kaldilat.formats.source import TRUNCATED

ARC_TYPE = "tropical_LT_tropical_LT_tropical"
# The key under which a table holds the index of all its utterances.
GLOBAL_KEY = "global"
ARCS_PER_READ = cython.declare(cython.longlong, 4096)
STATE_SIZE = cython.declare(cython.Py_ssize_t, 20)


def read_index(source: Source) -> Index:
    reader = _Reader()
    start = reader.read_binary(source) if source.peek(1) == FST_MAGIC[:1] else reader.read_text(source)
    reader.mark_exits()
    reader.index.finalize(start)
    return reader.index


def encode_index(index: Index, binary: bool) -> bytes:
    """Encodes `index`. Files have no EXIT destination, so those arcs lead to an extra final state."""
    if not binary:
        return _encode_text(index)
    header: bytes = encode_header(ARC_TYPE, index.start, index.num_states + (index.num_states > 0))
    if index.num_states == 0:
        return header
    arc_size: cython.Py_ssize_t = cython.sizeof(IndexArc)
    size: cython.Py_ssize_t = len(header) + STATE_SIZE * (index.num_states + 1) + arc_size * index.num_arcs
    data = PyBytes_FromStringAndSize(cython.NULL, size)
    out = store_bytes(cython.cast(cython.p_char, data), cython.cast(cython.p_char, header), len(header))
    for state in range(index.num_states):
        out = _store_state(out, INFINITY, index.first_arc[state + 1] - index.first_arc[state])
        for position in range(index.first_arc[state], index.first_arc[state + 1]):
            arc = index.arcs[position]
            if arc.dest == EXIT:
                arc.dest = index.num_states
            memcpy(out, cython.address(arc), arc_size)
            out += arc_size
    _store_state(out, 0, 0)
    return data


INDEX = Codec("keyword index", read_index, encode_index)


@cython.final
@cython.cclass
class _Reader:
    """Builds an index. `read_binary` and `read_text` return the start state."""

    index: Index
    finals: vector[Weight]

    def __init__(self) -> None:
        self.index = Index()

    @cython.cfunc
    @cython.exceptval(-2)
    def read_binary(self, source: Source) -> cython.int:
        header = read_header(source)
        if (header.fst_type, header.arc_type) != ("vector", ARC_TYPE):
            raise FormatError(f"a {header.fst_type!r} {header.arc_type!r} FST is not a keyword index")
        if header.num_states == UNTIL_END:
            raise FormatError("the header declares -1 states, expected the index's state count")
        num_states: cython.int = header.num_states
        # A large index fills its file, so the bytes that are not states are arcs. Small ones grow on demand.
        if num_states > 10_000:
            max_arcs: cython.longlong = 64 * cython.cast(cython.longlong, num_states)
            capacity = source.clamp_count(max_arcs, cython.sizeof(IndexArc))
            self.index.arcs.reserve(capacity)
            prefer_huge_pages(self.index.arcs.data(), capacity * cython.sizeof(IndexArc))
        for _ in range(num_states):
            state = source.take(STATE_SIZE)
            weight = Weight(cost=load_float(state), start=load_float(state + 4), end=load_float(state + 8))
            self.finals.push_back(weight)
            self.read_arcs(source, load_long(state + 12))
            self.index.end_state()
        return header.start

    @cython.cfunc
    @cython.exceptval(-1)
    def read_arcs(self, source: Source, count: cython.longlong) -> cython.int:
        if not 0 <= count < INT_MAX:
            raise FormatError(f"a state declares {count} arcs, expected 0 to {INT_MAX - 1}")
        while count:
            batch: cython.size_t = min(count, ARCS_PER_READ)
            data = source.take(batch * cython.sizeof(IndexArc))
            offset = self.index.arcs.size()
            self.index.arcs.resize(offset + batch)
            memcpy(self.index.arcs.data() + offset, data, batch * cython.sizeof(IndexArc))
            count -= batch
        return 0

    @cython.cfunc
    @cython.exceptval(-2)
    def read_text(self, source: Source) -> cython.int:
        if (line := source.read_line()).strip(b" \t\r") != b"\n":
            raise FormatError(f"this is not a keyword index: the key is followed by {line[:20]!r}")
        lines = []
        while (line := source.read_line()).strip():
            lines.append(_parse_line(line))
        if not line:
            raise FormatError(TRUNCATED)
        if not lines:
            return NO_STATE
        start: cython.int = lines[0][0][0]
        lines.sort(key=lambda entry: entry[0][0])
        if (last_state := lines[len(lines) - 1][0][0]) > len(lines) + MAX_UNUSED_STATES:
            raise FormatError(f"the state id {last_state} is too large for {len(lines)} lines")
        for ids, weight in lines:
            self.add_line(ids, Weight(cost=weight[0], start=weight[1], end=weight[2]))
        self.index.end_state()
        return start

    @cython.cfunc
    @cython.exceptval(-1)
    def add_line(self, ids: list[int], weight: Weight) -> cython.int:
        while self.finals.size() <= ids[0]:
            if not self.finals.empty():
                self.index.end_state()
            self.finals.push_back(Weight(cost=INFINITY, start=INFINITY, end=INFINITY))
        if len(ids) == 1:
            self.finals[ids[0]] = weight
        else:
            arc = IndexArc(word=ids[2], utterance=ids[3], weight=weight, dest=ids[1])
            self.index.arcs.push_back(arc)
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def mark_exits(self) -> cython.int:
        num_states: cython.int = self.finals.size()
        # A byte per state, since nearly every arc reads it and the weights would not stay in the cache.
        is_final = vector[cython.char]()
        for weight in self.finals:
            is_final.push_back(weight.cost != INFINITY)
        for position in range(self.index.arcs.size()):
            arc = self.index.arcs.data() + position
            if not 0 <= arc[0].dest < num_states:
                raise FormatError(f"an arc leads to state {arc[0].dest}, but there are {num_states} states")
            if is_final[arc[0].dest] != (arc[0].utterance != 0):
                raise FormatError(
                    f"an arc to state {arc[0].dest} has the utterance id {arc[0].utterance}, expected a "
                    "nonzero id on exactly the arcs to final states; was an utterance numbered 0?"
                )
            if is_final[arc[0].dest]:
                arc[0].weight = add_weights(arc[0].weight, self.finals[arc[0].dest])
                arc[0].dest = EXIT
        return 0


def _parse_line(line: bytes) -> tuple[list[int], list[float]]:
    fields = line.split()
    weight = list(parse_floats(fields.pop().replace(b",", b" "))) if len(fields) in (2, 5) else [0.0] * 3
    ids = parse_ints(b" ".join(fields))
    if len(ids) not in (1, 4) or len(weight) != 3 or min(ids) < 0:
        raise FormatError(f"{to_text(line[:80].strip())!r} is neither an arc nor a final state of an index")
    return ids, weight


@cython.cfunc
def _encode_text(index: Index) -> bytes:
    if index.num_states == 0:
        return b"\n\n"
    text = bytearray(b"\n")
    for rank in range(index.order.size(), 0, -1):
        state = index.order[rank - 1]
        if index.first_arc[state] == index.first_arc[state + 1]:
            text += b"%d\tInfinity,Infinity,Infinity\n" % state
        for position in range(index.first_arc[state], index.first_arc[state + 1]):
            arc = index.arcs[position]
            dest: cython.int = index.num_states if arc.dest == EXIT else arc.dest
            text += b"%d\t%d\t%d\t%d" % (state, dest, arc.word, arc.utterance)
            weight = (arc.weight.cost, arc.weight.start, arc.weight.end)
            text += b"\t%.7g,%.7g,%.7g\n" % weight if any(weight) else b"\n"
    return bytes(text + b"%d\n\n" % index.num_states)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _store_state(out: cython.p_char, final: cython.float, num_arcs: cython.int) -> cython.p_char:
    return store_long(store_float(store_float(store_float(out, final), final), final), num_arcs)
