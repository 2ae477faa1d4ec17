"""Lattices as text: one arc or final state a line, the start state first, and a blank line to end.

With `single_cost` the same code serves tropical FSTs, held as non-compact lattices with only graph costs.
"""

import cython
from cython.cimports.kaldilat.core.arc import (
    EPSILON,
    NO_STATE,
    Arc,
    get_total_cost,
    is_final,
    make_final_weight,
)
from cython.cimports.kaldilat.core.characters import is_space
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.kaldilat.formats.digits import (
    put_float,
    put_int,
    put_ints,
    scan_float,
    scan_ids,
    scan_int,
    skip_blanks,
    skip_field,
)
from cython.cimports.kaldilat.formats.raw import store_byte, store_bytes
from cython.cimports.kaldilat.formats.source import Source
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.stdlib import free, malloc
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import FormatError
from kaldilat.core.lattice import MAX_UNUSED_STATES
from kaldilat.core.stdlib import Iterator

# A lattice is written in chunks of at most about this size, so that a long one is never held twice.
CHUNK_SIZE = cython.declare(cython.size_t, 1 << 19)


def read_text_lattice(source: Source, single_cost: cython.bint = False) -> Lattice:
    """Reads the entry that follows a key."""
    length = source.buffer_line()
    if length == 0:
        raise FormatError("the data ends after the key; is the file truncated?")
    line = source.take(length)
    if skip_blanks(line)[0] != ord("\n"):
        if cython.cast(bytes, line[: min(length, 80)]).lstrip(b" \t").startswith(b"\r"):
            raise FormatError("the key is followed by a carriage return; lines must end in a line feed")
        kind = "an FST" if single_cost else "a lattice"
        raise FormatError(f"this is not {kind}: the key is followed by {line[: min(length, 20)]!r}")
    parser = _Parser(single_cost)
    while True:
        length = source.buffer_line()
        line = source.take(length)
        if length == 0:
            return parser.build_lattice_at_eof()
        if skip_blanks(line)[0] == ord("\n"):
            return parser.build_lattice()
        parser.num_lines += 1
        if not parser.parse_line(skip_blanks(line)):
            text = cython.cast(bytes, line[: min(length, 80)]).strip().decode("utf-8", "replace")
            raise FormatError(f"line {parser.num_lines} after the key, {text!r}, {parser.error}")


def encode_text_chunks(lattice: Lattice, single_cost: cython.bint = False) -> Iterator[bytes]:
    if lattice.num_states == 0:
        yield b"\n\n"
    position: cython.int = 0
    while position < lattice.num_states:
        first = position
        max_size: cython.size_t = 32
        while position < lattice.num_states and max_size < CHUNK_SIZE:
            max_size += _compute_max_size(lattice, _get_state_at(lattice, position))
            position += 1
        yield _encode_chunk(lattice, first, position, max_size, single_cost)


@cython.final
@cython.cclass
class _Parser:
    """Infers from each line's fields whether the lattice is compact. Unweighted final states fit both."""

    builder: LatticeBuilder
    single_cost: cython.bint
    seen_compact: cython.bint
    seen_noncompact: cython.bint
    start: cython.int
    last_state: cython.int
    num_lines: cython.Py_ssize_t
    final_states: vector[cython.int]
    final_weights: vector[Arc]
    fields: vector[cython.int]
    error: str

    def __init__(self, single_cost: cython.bint) -> None:
        self.builder = LatticeBuilder()
        self.single_cost = self.seen_noncompact = single_cost
        self.start = self.last_state = NO_STATE
        self.fields.resize(4)
        self.error = "is neither an arc nor a final state (does a blank line end each entry?)"

    @cython.cfunc
    @cython.exceptval(-1)
    def parse_line(self, text: cython.p_char) -> cython.int:
        """Parses up to four integers and an optional weight, and returns whether the line is valid."""
        count: cython.int = 0
        while count < 4:
            if self.single_cost and count == 1 and skip_blanks(skip_field(text))[0] == ord("\n"):
                break  # a final cost, not a destination state
            end = scan_int(text, self.fields.data() + count)
            if not end or not is_space(end[0]):
                break
            if self.fields[count] < 0:
                self.error = "has a negative state or label"
                return False
            count += 1
            text = skip_blanks(end)
        arc = make_final_weight(graph=0, acoustic=0)
        if text[0] != ord("\n"):
            end = self.parse_weight(text, cython.address(arc))
            if not end or skip_blanks(end)[0] != ord("\n"):
                if (count == 2 or count == 3) and text[0] not in b"0123456789-.":
                    self.error = f"has a word, expected its id (see utils/sym2int.pl -f {count + 1})"
                return False
        if count == 0 or count == 2:
            return False
        self.add_line(count, arc)
        if self.seen_compact and self.seen_noncompact:
            self.error = "has the wrong number of fields or costs for this kind of entry"
            return False
        return True

    @cython.cfunc
    def parse_weight(self, text: cython.p_char, weight: cython.pointer[Arc]) -> cython.p_char:
        text = scan_float(text, cython.address(weight[0].graph))
        if not text or self.single_cost:
            return text
        if text[0] != ord(","):
            return cython.NULL
        text = scan_float(text + 1, cython.address(weight[0].acoustic))
        if not text or text[0] != ord(","):
            self.seen_noncompact = True
            return text
        self.seen_compact = True
        weight[0].first_id = self.builder.ids.size()
        text = scan_ids(text + 1, cython.address(self.builder.ids))
        weight[0].num_ids = self.builder.ids.size() - weight[0].first_id
        return text

    @cython.cfunc
    @cython.exceptval(-1)
    def add_line(self, count: cython.int, arc: Arc) -> cython.int:
        state = self.fields[0]
        if self.start == NO_STATE:
            self.start = state
        self.last_state = max(self.last_state, state)
        if count == 1:
            self.final_states.push_back(state)
            self.final_weights.push_back(arc)
            return 0
        self.seen_compact |= count == 3
        self.seen_noncompact |= count == 4
        arc.dest = self.fields[1]
        arc.word = self.fields[count - 1]
        self.last_state = max(self.last_state, arc.dest)
        if count == 4 and self.fields[2] != EPSILON:
            arc.first_id = self.builder.add_ids(self.fields.data() + 2, 1)
            arc.num_ids = 1
        return self.builder.add_arc(state, arc) if get_total_cost(arc) != INFINITY else 0

    @cython.cfunc
    def build_lattice(self) -> Lattice:
        if self.last_state > 2 * self.num_lines + MAX_UNUSED_STATES:
            raise FormatError(f"the state id {self.last_state} is too large for {self.num_lines} lines")
        self.builder.add_states(self.last_state + 1)
        for index in range(self.final_states.size()):
            if get_total_cost(self.final_weights[index]) != INFINITY:
                self.builder.set_final(self.final_states[index], self.final_weights[index])
        return self.builder.to_lattice(start=self.start, compact=not self.seen_noncompact, ids_of=None)

    @cython.cfunc
    def build_lattice_at_eof(self) -> Lattice:
        """Accepts an entry that lacks its blank line, unless it is truncated and also lacks some states."""
        lattice = self.build_lattice()
        is_listed = vector[cython.char]()
        is_listed.resize(lattice.num_states)
        for state in self.final_states:
            is_listed[state] = True
        is_complete: cython.bint = not self.final_states.empty()
        for arc in lattice.arcs:
            is_complete &= (
                is_listed[arc.dest] or lattice.first_arc[arc.dest] < lattice.first_arc[arc.dest + 1]
            )
        if not is_complete:
            raise FormatError("the text ends inside the entry; is the file truncated?")
        return lattice


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _get_state_at(lattice: Lattice, position: cython.int) -> cython.int:
    """Returns the state at `position` in the output: the start state first, then the others in order."""
    return lattice.start if position == 0 else position - (position <= lattice.start)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _compute_max_size(lattice: Lattice, state: cython.int) -> cython.size_t:
    size: cython.size_t = 48 + 11 * cython.cast(cython.size_t, lattice.finals[state].num_ids)
    for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
        size += 80 + 11 * cython.cast(cython.size_t, lattice.arcs[index].num_ids)
    return size


@cython.cfunc
def _encode_chunk(
    lattice: Lattice, first: cython.int, end: cython.int, max_size: cython.size_t, single_cost: cython.bint
) -> bytes:
    # Not a vector: the pages of this upper bound that are never written use no memory.
    text = cython.cast(cython.p_char, malloc(max_size))
    if not text:
        raise MemoryError
    try:
        with cython.nogil:
            out = store_byte(text, ord("\n")) if first == 0 else text
            for position in range(first, end):
                out = _put_state(out, lattice, _get_state_at(lattice, position), single_cost)
            if end == lattice.num_states:
                out = store_byte(out, ord("\n"))
        return cython.cast(bytes, text[: out - text])
    finally:
        free(text)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _put_state(
    out: cython.p_char, lattice: Lattice, state: cython.int, single_cost: cython.bint
) -> cython.p_char:
    for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
        arc = lattice.arcs[index]
        out = put_ints(out, cython.address(state), count=1, separator=ord("\t"))
        out = put_ints(out, cython.address(arc.dest), count=1, separator=ord("\t"))
        if not lattice.compact:
            out = store_byte(put_int(out, lattice.ids[arc.first_id] if arc.num_ids else EPSILON), ord("\t"))
        out = _put_weight(put_int(out, arc.word), lattice, arc, single_cost)
    if is_final(lattice.finals[state]) or lattice.first_arc[state] == lattice.first_arc[state + 1]:
        out = _put_weight(put_int(out, state), lattice, lattice.finals[state], single_cost)
    return out


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _put_weight(out: cython.p_char, lattice: Lattice, weight: Arc, single_cost: cython.bint) -> cython.p_char:
    """Writes `weight`, unless it is the semiring's One, and a newline."""
    has_ids: cython.bint = lattice.compact and weight.num_ids > 0
    if weight.graph != 0 or has_ids or (weight.acoustic != 0 and not single_cost):
        out = _put_cost(store_byte(out, ord("\t")), weight.graph)
        if not single_cost:
            out = _put_cost(store_byte(out, ord(",")), weight.acoustic)
        if lattice.compact:
            out = store_byte(out, ord(","))
        if has_ids:
            out = put_ints(out, lattice.ids + weight.first_id, weight.num_ids, ord("_")) - 1
    return store_byte(out, ord("\n"))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _put_cost(out: cython.p_char, cost: cython.float) -> cython.p_char:
    if cost != INFINITY:
        return put_float(out, cost, digits=6)
    return store_bytes(out, cython.cast(cython.p_char, b"Infinity"), 8)
