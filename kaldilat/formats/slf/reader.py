"""Reads SLF: lines of `name=value` fields, which make a header and then nodes and links in any order."""

import math

import cython
from cython.cimports.kaldilat.core.arc import EPSILON
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.kaldilat.formats.digits import scan_float, scan_int, skip_blanks
from cython.cimports.kaldilat.formats.slf.network import Network
from cython.cimports.kaldilat.formats.slf.records import UNSET, Link, Node
from cython.cimports.kaldilat.formats.source import Source
from cython.cimports.kaldilat.formats.word_ids import WordIds
from cython.cimports.libc.math import INFINITY, log
from cython.cimports.libc.stdlib import strtod

from kaldilat.core.errors import FormatError, KaldilatError
from kaldilat.core.stdlib import Callable, Iterator
from kaldilat.core.text import to_text
from kaldilat.formats.lines import make_line_error
from kaldilat.formats.slf.header import Header, SlfOptions
from kaldilat.formats.source import BYTE_ORDER_MARK

_ABBREVIATIONS = {
    b"time": b"t",
    b"WORD": b"W",
    b"START": b"S",
    b"END": b"E",
    b"acoustic": b"a",
    b"language": b"l",
    b"ngram": b"n",
    b"posterior": b"p",
}


def read_slf(
    source: Source, word_id: Callable[[bytes], int], options: SlfOptions
) -> Iterator[tuple[str, Lattice]]:
    """Yields each lattice with its name, which may be empty. `word_id` is a `WordIdMapper`.

    The lattices are compact and trimmed, and topologically sorted unless they have cycles.
    """
    parser = _Parser(source, word_id)
    while parser.read_lattice(header_only=False):
        name = parser.header.name
        try:
            lattice = parser.network.to_lattice(parser.header, options)
        except KaldilatError as error:
            raise (error.with_context(f"utterance {name}") if name else error) from None
        yield name, lattice


def read_first_name(source: Source) -> str:
    """Returns the name of the first lattice, from its header alone."""
    parser = _Parser(source, lambda _: EPSILON)
    parser.read_lattice(header_only=True)
    return parser.header.name


@cython.final
@cython.cclass
class _Parser:
    """The current field is `name[:name_length]`, abbreviated to `letter`, and `value[:end - value]`."""

    source: Source
    word_ids: WordIds
    line_number: cython.longlong
    header: Header
    network: Network
    num_nodes: cython.int
    num_links: cython.int
    log_base: cython.double  # zero if the scores are not logarithms
    name: cython.p_char
    name_length: cython.Py_ssize_t
    letter: cython.char
    value: cython.p_char
    end: cython.p_char

    def __init__(self, source: Source, word_id: Callable[[bytes], int]) -> None:
        self.source = source
        self.word_ids = WordIds(word_id)

    @cython.cfunc
    @cython.exceptval(-1)
    def read_lattice(self, header_only: cython.bint) -> cython.int:
        """Reads up to the next header, and returns whether there was a lattice."""
        self.header, self.network = Header(), Network()
        self.num_nodes = self.num_links = UNSET
        while not header_only or (self.network.nodes.empty() and self.network.links.empty()):
            length = self.source.buffer_line()
            line = self.source.data + self.source.position
            if length == 0 or (self._is_complete() and self._is_header_start(line)):
                break
            self.line_number += 1
            try:
                self._parse_line(line)
            except KaldilatError as error:
                raise make_line_error(self.line_number, cython.cast(bytes, line[:length]), error) from None
            self.source.take(length)
        if not self.header.is_empty and min(self.num_nodes, self.num_links) == UNSET:
            raise FormatError("a header lacks N= or L=; is the file truncated?")
        return not self.header.is_empty

    @cython.cfunc
    @cython.exceptval(check=False)
    def _is_complete(self) -> cython.bint:
        """Returns whether all links have been read, and either all nodes or none."""
        num_nodes: cython.int = self.network.nodes.size()
        num_links: cython.int = self.network.links.size()
        if self.num_nodes == UNSET or num_links != self.num_links:
            return False
        return num_nodes == self.num_nodes or (num_nodes == 0 and num_links > 0)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _is_header_start(self, line: cython.p_char) -> cython.bint:
        """Returns whether `line` starts a header. A comment does, unless nodes may still follow it."""
        line = skip_blanks(line)
        if line[0] == ord("#"):
            return not self.network.nodes.empty()
        return line[0] != ord("\n") and ((line[0] != ord("I") and line[0] != ord("J")) or line[1] != ord("="))

    @cython.cfunc
    @cython.exceptval(-1)
    def _parse_line(self, line: cython.p_char) -> cython.int:
        if line[0] & 255 == 0xEF and self.source.peek(3) == BYTE_ORDER_MARK:
            line += 3
        self.end = skip_blanks(line)
        if self.end[0] == ord("#"):
            self.header.add_comment(self.source.peek(self.source.buffer_line()))
        elif self.end[0] == ord(".") and skip_blanks(self.end + 1)[0] == ord("\n"):
            pass  # some writers end every lattice as a sub-lattice ends
        elif self._read_field():
            if self.letter != ord("I") and self.letter != ord("J"):
                return self._parse_header()
            if min(self.num_nodes, self.num_links) == UNSET:
                raise FormatError("nodes and links must follow a header with N= and L=")
            return self._parse_node() if self.letter == ord("I") else self._parse_link()
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _parse_header(self) -> cython.int:
        if not (self.network.nodes.empty() and self.network.links.empty()):
            raise FormatError("the lattice before this header field lacks some of its nodes or links")
        while True:
            self.header.add_field(self._get_name(), self._get_value())
            if not self._read_field():
                break
        self.num_nodes, self.num_links = self.header.num_nodes, self.header.num_links
        self.log_base = math.log(self.header.base) if self.header.base else 0
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _parse_node(self) -> cython.int:
        node = Node(id=self._parse_index(self.num_nodes), word=EPSILON, graph=0, acoustic=0, time=UNSET)
        while self._read_field():
            if self.letter == ord("t"):
                node.time = self._parse_float()
                # Sphinx4 writes -0.001 for a word that starts before the first frame.
                if node.time < -0.1:
                    raise FormatError(f"node time t={node.time:g} is negative, expected t >= 0")
                node.time = max(node.time, 0)
            elif self.letter == ord("W"):
                node.word = self._parse_word()
            elif self.letter == ord("a"):
                node.acoustic = self._parse_cost()
            elif self.letter == ord("r"):
                node.graph = self._parse_cost()
            elif self.letter == ord("L"):
                raise FormatError("sub-lattices are not supported")
        self.network.nodes.push_back(node)
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _parse_link(self) -> cython.int:
        link_id = self._parse_index(self.num_links)
        link = Link(link_id, source=UNSET, dest=UNSET, word=UNSET, graph=0, acoustic=0, posterior=UNSET)
        has_language: cython.bint = False
        pronunciation: cython.float = 0
        while self._read_field():
            if self.letter == ord("S"):
                link.source = self._parse_index(self.num_nodes)
            elif self.letter == ord("E"):
                link.dest = self._parse_index(self.num_nodes)
            elif self.letter == ord("W"):
                link.word = self._parse_word()
            elif self.letter == ord("a"):
                link.acoustic = self._parse_cost()
            elif self.letter == ord("l") or (self.letter == ord("n") and not has_language):
                link.graph = self._parse_cost()
                has_language = self.letter == ord("l")
            elif self.letter == ord("r"):
                pronunciation = self._parse_cost()
            elif self.letter == ord("p") and not self.network.has_language_scores:
                link.posterior = strtod(self.value, cython.NULL) if self.end != self.value else UNSET
        if link.source == UNSET or link.dest == UNSET:
            raise FormatError(f"link {link_id} needs both S= and E=")
        self.network.has_language_scores |= link.graph != 0
        link.graph += pronunciation
        self.network.links.push_back(link)
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _read_field(self) -> cython.int:
        """Advances to the line's next field, and returns whether there is one."""
        text = self.name = skip_blanks(self.end)
        if text[0] == ord("\n") or text[0] == ord("#"):
            return False
        while _is_visible(text[0]) and text[0] != ord("="):
            text += 1
        self.name_length = text - self.name
        if text[0] != ord("=") or self.name_length == 0:
            raise FormatError(f"found {to_text(self._get_name()[:40])!r}, expected a name=value field")
        self.letter = self.name[0] if self.name_length == 1 else _ABBREVIATIONS.get(self._get_name(), b" ")[0]
        self.value = text + 1
        self.end = _find_value_end(self.value)
        if self.end[0] == ord("\r") and skip_blanks(self.end)[0] != ord("\n"):
            raise FormatError("the line has a carriage return; lines must end in a line feed")
        return True

    @cython.cfunc
    def _get_name(self) -> bytes:
        return cython.cast(bytes, self.name[: self.name_length])

    @cython.cfunc
    def _get_value(self) -> bytes:
        return cython.cast(bytes, self.value[: self.end - self.value])

    @cython.cfunc
    def _make_value_error(self, expected: str) -> FormatError:
        return FormatError(
            f"{to_text(self._get_name() + b'=' + self._get_value()[:40])}, expected {expected}"
        )

    @cython.cfunc
    @cython.exceptval(-1)
    def _parse_index(self, count: cython.int) -> cython.int:
        index: cython.int = 0
        if scan_int(self.value, cython.address(index)) != self.end or not 0 <= index < count:
            raise self._make_value_error(f"0 to {count - 1} according to the header")
        return index

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _parse_float(self) -> cython.double:
        end = self.value
        number: cython.double = strtod(self.value, cython.address(end)) if self.end != self.value else 0
        if end != self.end or end == self.value or number != number:
            raise self._make_value_error("a number")
        return number

    @cython.cfunc
    @cython.exceptval(-1, check=True)
    def _parse_cost(self) -> cython.float:
        """Parses a score as a cost, which is infinite for a likelihood of zero."""
        score: cython.float = 0
        if self.log_base == 0:
            score = log(self._parse_float())
        elif self.log_base != 1 or scan_float(self.value, cython.address(score)) != self.end:
            score = self.log_base * self._parse_float()
        if not score < INFINITY:
            raise self._make_value_error("a valid score")
        return -score if score else 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _parse_word(self) -> cython.int:
        if self.end == self.value:
            raise self._make_value_error("a word")
        return self.word_ids.find_id(self.value, self.end - self.value)


@cython.cfunc
@cython.exceptval(check=False)
def _find_value_end(value: cython.p_char) -> cython.p_char:
    """Returns the end of `value`. An unclosed quote is literal, as in 'em from a writer without escaping."""
    end: cython.p_char = value
    if value[0] == ord('"') or value[0] == ord("'"):
        end += 1
        while end[0] != value[0] and end[0] != ord("\n"):
            end += 2 if end[0] == ord("\\") and end[1] != ord("\n") else 1
        if end[0] == value[0] and not _is_visible(end[1]):
            return end + 1
        end = value
    while _is_visible(end[0]):
        end += 1
    return end


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_visible(byte: cython.char) -> cython.bint:
    return byte & 255 > ord(" ")
