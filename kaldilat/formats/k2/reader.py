"""Reads FSAs in k2's text form: `source dest label [attribute...] [score]` lines, then the final state.

Integer attributes come first, then ragged ones such as `[ 7 9 ]`, each kind in the order of their names.
"""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_STATE, Arc, make_final_weight
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.kaldilat.formats.digits import scan_float, scan_int, skip_blanks
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.string import memchr
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import FormatError
from kaldilat.core.lattice import MAX_UNUSED_STATES
from kaldilat.core.stdlib import Iterator
from kaldilat.core.super_final import remove_super_final
from kaldilat.formats.k2.printout import Columns, PrintedFsa, split_printout
from kaldilat.formats.lines import make_line_error
from kaldilat.formats.source import Source
from kaldilat.runtime.reporter import format_parameter

FINAL_LABEL = cython.declare(cython.int, -1)


def read_k2(source: Source, *, acceptor: bool = True) -> Iterator[Lattice]:
    """Yields each FSA as a trimmed lattice, with its negated scores as graph costs.

    An acceptor's labels are words, and its lattice is compact. Otherwise the labels are transition-ids,
    `aux_labels` holds the words, and the lattice is non-compact.
    """
    for fsa in split_printout(source):
        yield _Parser(fsa.find_columns(acceptor=acceptor), acceptor).read(fsa)


@cython.final
@cython.cclass
class _Parser:
    """`arcs` holds a line's second and later words as arcs from NO_STATE; they get new states at the end."""

    acceptor: cython.bint
    num_attributes: cython.int
    word_attribute: cython.int
    needs_score: cython.bint
    builder: LatticeBuilder
    sources: vector[cython.int]
    arcs: vector[Arc]
    words: vector[cython.int]
    text: cython.p_char
    num_lines: cython.Py_ssize_t
    last_state: cython.int
    final_dest: cython.int
    final_state: cython.int

    def __init__(self, columns: Columns, acceptor: cython.bint) -> None:
        self.num_attributes, self.word_attribute, self.needs_score = columns
        self.acceptor = acceptor
        self.builder = LatticeBuilder()
        self.last_state = self.final_dest = self.final_state = NO_STATE

    def read(self, fsa: PrintedFsa) -> Lattice:
        text = fsa.arcs + b"\n"
        line = cython.cast(cython.p_char, text)
        stop = line + len(text)
        while line < stop:
            end = cython.cast(cython.p_char, memchr(line, ord("\n"), stop - line))
            try:
                self.parse_line(line)
            except FormatError as error:
                line_number = fsa.first_line + self.num_lines
                raise make_line_error(line_number, cython.cast(bytes, line[: end - line]), error) from None
            self.num_lines += 1
            line = end + 1
        return self.build_lattice()

    @cython.cfunc
    @cython.exceptval(-1)
    def parse_line(self, line: cython.p_char) -> cython.int:
        self.text = skip_blanks(line)
        if self.text[0] == ord("\n"):
            return 0
        if self.final_state != NO_STATE:
            raise FormatError("an arc follows the final state; without k2's headings, a file holds one FSA")
        source = self._read_int(minimum=0)
        if self.text[0] == ord("\n"):
            self.final_state = source
            return 0
        arc = make_final_weight(graph=0, acoustic=0)
        arc.dest = self._read_int(minimum=0)
        label = self._read_int(minimum=FINAL_LABEL)
        self._read_words(label)
        arc.graph = self._read_cost()
        if label == FINAL_LABEL:
            if self.final_dest != NO_STATE and self.final_dest != arc.dest:
                raise FormatError(f"label -1 leads to two states, {self.final_dest} and {arc.dest}")
            self.final_dest = arc.dest
        elif label != EPSILON and not self.acceptor:
            arc.first_id, arc.num_ids = self.builder.add_ids(cython.address(label), 1), 1
        self.last_state = max(self.last_state, source, arc.dest)
        return self._add_arcs(source, arc) if arc.graph != INFINITY else 0

    @cython.cfunc
    @cython.exceptval(-2, check=True)
    def _read_int(self, minimum: cython.int) -> cython.int:
        value: cython.int = 0
        end = scan_int(self.text, cython.address(value))
        if not end or value < minimum or (end[0] & 255 > ord(" ") and end[0] != ord("]")):
            raise self._make_syntax_error()
        self.text = skip_blanks(end)
        return value

    @cython.cfunc
    @cython.exceptval(-1)
    def _read_words(self, label: cython.int) -> cython.int:
        self.words.clear()
        if self.acceptor:
            self.words.push_back(label)
        for attribute in range(self.num_attributes):
            is_ragged: cython.bint = self.text[0] == ord("[")
            self.text = skip_blanks(self.text + is_ragged)
            while not is_ragged or self.text[0] != ord("]"):
                if attribute == self.word_attribute:
                    self.words.push_back(self._read_int(minimum=FINAL_LABEL))
                else:
                    self._read_int(minimum=-INT_MAX)
                if not is_ragged:
                    break
            self.text = skip_blanks(self.text + is_ragged)
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _read_cost(self) -> cython.float:
        score: cython.float = 0
        end = self.text
        if self.needs_score or end[0] != ord("\n"):
            end = scan_float(self.text, cython.address(score))
        if not end or skip_blanks(end)[0] != ord("\n") or not score < INFINITY:
            raise self._make_syntax_error()
        return -score if score else 0

    @cython.cfunc
    def _make_syntax_error(self) -> FormatError:
        if self.acceptor:
            option = format_parameter("acceptor", False)
            return FormatError(f"expected 'source dest label [score]'; is this a transducer ({option})?")
        return FormatError("expected 'source dest label aux_label... [score]'; is this an acceptor?")

    @cython.cfunc
    @cython.exceptval(-1)
    def _add_arcs(self, source: cython.int, arc: Arc) -> cython.int:
        for word in self.words:
            if word > EPSILON:
                if arc.word != EPSILON:
                    self.sources.push_back(source)
                    self.arcs.push_back(arc)
                    source = NO_STATE
                    arc.graph = arc.num_ids = 0
                arc.word = word
        self.sources.push_back(source)
        self.arcs.push_back(arc)
        return 0

    @cython.cfunc
    def build_lattice(self) -> Lattice:
        if self.last_state == NO_STATE:
            return Lattice()
        if self.final_state == NO_STATE:
            raise FormatError("the last line is an arc, expected the final state; is the file truncated?")
        if self.last_state > self.final_state:
            raise FormatError(f"the final state is {self.final_state}, expected state {self.last_state}")
        if self.final_dest != NO_STATE and self.final_dest != self.final_state:
            raise FormatError(f"the label -1 leads to state {self.final_dest}, expected {self.final_state}")
        if self.final_state > 2 * self.num_lines + MAX_UNUSED_STATES:
            raise FormatError(f"the state id {self.final_state} is too large for {self.num_lines} lines")
        self.builder.add_states(self.final_state + 1)
        self.builder.set_final(self.final_state, make_final_weight(graph=0, acoustic=0))
        for index in range(self.arcs.size()):
            source: cython.int = self.sources[index]
            arc = self.arcs[index]
            if source == NO_STATE:
                source = self.builder.finals.size() - 1
            if index + 1 < self.arcs.size() and self.sources[index + 1] == NO_STATE:
                arc.dest = self.builder.add_state()
            self.builder.add_arc(source, arc)
        return remove_super_final(self.builder.to_lattice(start=0, compact=self.acceptor, ids_of=None))
