"""Writes SLF with the nodes and links of Kaldi's utils/convert_slf.pl."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, Arc, is_final
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.kaldilat.core.times import StateTimes
from cython.cimports.kaldilat.formats.digits import put_float, put_int
from cython.cimports.kaldilat.formats.raw import store_byte, store_bytes
from cython.cimports.libc.math import rint
from cython.cimports.libcpp.vector import vector

from kaldilat.core.convert import to_compact
from kaldilat.core.errors import LatticeError
from kaldilat.core.symbols import SymbolTable
from kaldilat.core.times import find_state_times
from kaldilat.core.topology import top_sort, trim
from kaldilat.formats.slf.words import encode_word, escape_word

MAX_LINE_SIZE = cython.declare(cython.size_t, 112)  # excluding the word


def encode_slf(
    key: str,
    lattice: Lattice,
    symbols: SymbolTable | None = None,
    *,
    frame_shift: float = 0.01,
    words_on_nodes: bool = False,
) -> bytes:
    """Encodes `lattice`, which must be acyclic and have a complete path.

    Nodes have times if the transition-ids give them and `frame_shift` is not zero.
    """
    if frame_shift and not 1e-6 <= frame_shift <= 1:
        raise LatticeError(f"the frame shift is {frame_shift:g} seconds, expected 1e-06 to 1")
    lattice = top_sort(trim(to_compact(lattice)))
    if lattice.num_states == 0:
        raise LatticeError("SLF cannot hold a lattice without a complete path")
    writer = _Writer(lattice, symbols, frame_shift, words_on_nodes)
    with cython.nogil:
        writer.put_nodes()
        writer.put_links()
    header = b"VERSION=1.1\nUTTERANCE=%b\nN=%d\tL=%d\n" % (
        escape_word(key),
        writer.num_nodes,
        writer.num_links,
    )
    return header + cython.cast(bytes, writer.text.data()[: writer.out - writer.text.data()]) + b"\n"


@cython.final
@cython.cclass
class _Writer:
    """The states come first, then one end node, then, for words on nodes, a node for each arc."""

    lattice: Lattice
    times: StateTimes | None
    frame_shift: cython.double
    words_on_nodes: cython.bint
    word_indexes: IndexMap
    word_text: vector[cython.char]
    word_offsets: vector[cython.size_t]
    text: vector[cython.char]
    out: cython.p_char
    num_nodes: cython.int
    num_links: cython.int

    def __init__(
        self, lattice: Lattice, symbols: SymbolTable | None, frame_shift: float, words_on_nodes: bool
    ) -> None:
        self.lattice = lattice
        self.times = find_state_times(lattice) if frame_shift else None
        self.frame_shift = float(f"{frame_shift:.7g}")  # undoes the rounding of options to float32
        self.words_on_nodes = words_on_nodes
        self.word_indexes = IndexMap()
        self.word_offsets.push_back(0)
        size: cython.size_t = (
            2 * (MAX_LINE_SIZE + self._cache_word(EPSILON, symbols)) * (lattice.num_states + 1)
        )
        for arc in lattice.arcs:
            size += (3 if self.words_on_nodes else 1) * MAX_LINE_SIZE + self._cache_word(arc.word, symbols)
        self.text.resize(size)
        self.out = self.text.data()

    @cython.cfunc
    @cython.exceptval(-1)
    def _cache_word(self, word: cython.int, symbols: SymbolTable | None) -> cython.Py_ssize_t:
        """Caches the encoded text of `word`, and returns its length."""
        new_index: cython.int = self.word_offsets.size() - 1
        index = self.word_indexes.setdefault(word, new_index)
        if index == new_index:
            encoded = encode_word(word, symbols)
            first = cython.cast(cython.p_char, encoded)
            self.word_text.insert(self.word_text.end(), first, first + len(encoded))
            self.word_offsets.push_back(self.word_text.size())
        return self.word_offsets[index + 1] - self.word_offsets[index]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def put_nodes(self) -> cython.void:
        for state in range(self.lattice.num_states + 1):
            self._put_node(state, EPSILON)
        if self.words_on_nodes:
            for arc in self.lattice.arcs:
                self._put_node(arc.dest, arc.word)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def put_links(self) -> cython.void:
        end = self.lattice.num_states
        for state in range(end):
            for index in range(self.lattice.first_arc[state], self.lattice.first_arc[state + 1]):
                arc = self.lattice.arcs[index]
                if self.words_on_nodes:
                    self._put_link(state, end + 1 + index, arc)
                    arc.graph = arc.acoustic = 0
                    self._put_link(end + 1 + index, arc.dest, arc)
                else:
                    self._put_link(state, arc.dest, arc)
        for state in range(end):
            if is_final(self.lattice.finals[state]):
                self._put_link(state, end, self.lattice.finals[state])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _put_node(self, state: cython.int, word: cython.int) -> cython.void:
        out = put_int(_put_name(self.out, ord("I")), self.num_nodes)
        if self.words_on_nodes:
            out = self._put_word(out, word)
        if self.times is not None:
            frame: cython.int = self.times.num_frames
            if state < self.lattice.num_states:
                frame = self.times.times[state]
            out = _put_seconds(_put_next_name(out, ord("t")), frame * self.frame_shift)
        self.out = store_byte(out, ord("\n"))
        self.num_nodes += 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _put_link(self, source: cython.int, dest: cython.int, arc: Arc) -> cython.void:
        out = put_int(_put_name(self.out, ord("J")), self.num_links)
        out = put_int(_put_next_name(out, ord("S")), source)
        out = put_int(_put_next_name(out, ord("E")), dest)
        if not self.words_on_nodes:
            out = self._put_word(out, arc.word)
        out = put_int(_put_next_name(out, ord("v")), 0)
        out = put_float(_put_next_name(out, ord("a")), -arc.acoustic if arc.acoustic else 0, digits=7)
        out = put_float(_put_next_name(out, ord("l")), -arc.graph if arc.graph else 0, digits=7)
        self.out = store_byte(out, ord("\n"))
        self.num_links += 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _put_word(self, out: cython.p_char, word: cython.int) -> cython.p_char:
        index = self.word_indexes.get(word)
        length = self.word_offsets[index + 1] - self.word_offsets[index]
        out = _put_next_name(out, ord("W"))
        return store_bytes(out, self.word_text.data() + self.word_offsets[index], length)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _put_name(out: cython.p_char, name: cython.char) -> cython.p_char:
    return store_byte(store_byte(out, name), ord("="))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _put_next_name(out: cython.p_char, name: cython.char) -> cython.p_char:
    return _put_name(store_byte(out, ord("\t")), name)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _put_seconds(out: cython.p_char, seconds: cython.double) -> cython.p_char:
    """Writes `seconds` with two to six decimals."""
    microseconds = cython.cast(cython.longlong, rint(seconds * 1e6))
    point = put_int(out, microseconds // 1_000_000)
    out = put_int(point, 1_000_000 + microseconds % 1_000_000)
    point[0] = ord(".")
    while out - point > 3 and (out - 1)[0] == ord("0"):
        out -= 1
    return out
