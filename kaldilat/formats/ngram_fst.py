"""OpenFst's `ngram` files, such as Gr.fst: a backoff model whose arcs store no destination states.

The states form a tree in breadth-first order. A state's parent is its backoff state, and it adds one older
word to its parent's history. State 0 has the unigrams and state 1 is the start. Two bit strings give, for
each state, the number of its children and of its arcs, as that many ones and then a zero.
"""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_STATE, FstArc
from cython.cimports.kaldilat.core.bits import count_trailing_zeros
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.formats.raw import load_float, load_int, load_long
from cython.cimports.kaldilat.formats.source import Source
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import FormatError
from kaldilat.core.symbols import SymbolTable
from kaldilat.formats.fst import read_fst_body, read_fst_header

CORRUPT = "the ngram FST is corrupt: "
MAX_HISTORY = cython.declare(cython.size_t, 100)


def read_grammar_fst(source: Source, *, keep_words: bool = False) -> tuple[Fst, SymbolTable | None]:
    """Reads an ngram, vector or const file and, with `keep_words`, its output symbol table if any."""
    origin = source.tell()
    header = read_fst_header(source, ("ngram", "vector", "const"), keep_words=keep_words)
    fst = _Reader(source).read() if header.fst_type == "ngram" else read_fst_body(source, header, origin)
    return fst, header.words


@cython.final
@cython.cclass
class _Reader:
    source: Source
    num_states: cython.int
    first_child: vector[cython.int]
    parents: vector[cython.int]
    oldest_words: vector[cython.int]
    state_of_word: vector[cython.int]  # the children of state 0, which are too many to bisect each time
    history: vector[cython.int]  # oldest word first

    def __init__(self, source: Source) -> None:
        self.source = source

    def read(self) -> Fst:
        num_states = load_long(self.source.take(8))
        num_words = load_long(self.source.take(8))
        num_finals = load_long(self.source.take(8))
        if not 2 <= num_states < INT_MAX or not 0 <= num_finals <= num_states:
            raise FormatError(f"{CORRUPT}it declares {num_states} states, of which {num_finals} are final")
        if not 0 <= num_words < INT_MAX - num_states:
            raise FormatError(f"{CORRUPT}it declares {num_words} arcs, expected 0 to {INT_MAX - num_states}")
        self.num_states = num_states
        # The tree's bit string starts with the root itself, and that of the arcs with an empty run.
        self.read_runs(num_states, cython.address(self.first_child))
        first_word = vector[cython.int]()
        self.read_runs(num_words, cython.address(first_word))
        if self.first_child[0] != 1 or first_word[0] != 0:
            raise FormatError(f"{CORRUPT}it starts at {self.first_child[0], first_word[0]}, expected (1, 0)")
        is_final = self.read_bits(num_states)
        self.read_tree(num_words)
        words = self.source.read(4 * num_words)
        backoffs = self.source.read(4 * (num_states + 1))
        fst = Fst()
        self.read_finals(is_final, num_finals, fst)
        fst.reserve_arcs(num_states + num_words)
        for state in range(self.num_states):
            if state > 0:
                cost = load_float(cython.cast(cython.p_char, backoffs) + 4 * cython.cast(int64_t, state))
                parent = self.parents[state]
                fst.arcs.push_back(FstArc(ilabel=EPSILON, olabel=EPSILON, cost=cost, dest=parent))
            self.find_history(state)
            for index in range(cython.cast(int64_t, first_word[state]), first_word[state + 1]):
                word = load_int(cython.cast(cython.p_char, words) + 4 * index)
                if word <= EPSILON:
                    raise FormatError(f"{CORRUPT}state {state} has the word id {word}, expected at least 1")
                cost = load_float(self.source.take(4))
                fst.arcs.push_back(
                    FstArc(ilabel=word, olabel=word, cost=cost, dest=self.find_next_state(word))
                )
            fst.first_arc.push_back(fst.arcs.size())
        self.source.take(4)  # an unused trailing cost
        fst.finalize(1)
        return fst

    def read_bits(self, count: int64_t) -> bytearray:
        return self.source.read(8 * ((count + 63) // 64))

    @cython.cfunc
    @cython.exceptval(-1)
    def read_runs(self, num_ones: int64_t, ones_before: cython.pointer[vector[cython.int]]) -> cython.int:
        """Appends to `ones_before` the number of ones before each zero. There are `num_states + 1` zeros."""
        num_bits: int64_t = num_ones + self.num_states + 1
        bits = self.read_bits(num_bits)
        for first in range(cython.cast(int64_t, 0), num_bits, 64):
            zeros: uint64_t = ~load_long(cython.cast(cython.p_char, bits) + first // 8)
            while zeros and first + count_trailing_zeros(zeros) < num_bits:
                ones_before[0].push_back(first + count_trailing_zeros(zeros) - ones_before[0].size())
                zeros &= zeros - 1
        num_runs: int64_t = ones_before[0].size()
        if num_runs != self.num_states + 1 or ones_before[0].back() != num_ones:
            raise FormatError(f"{CORRUPT}expected {num_ones} ones in {self.num_states + 1} runs of bits")
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def read_tree(self, num_words: cython.int) -> cython.int:
        for _ in range(self.num_states + 1):
            self.oldest_words.push_back(load_int(self.source.take(4)))
        self.parents.resize(self.num_states, NO_STATE)
        for state in range(self.num_states):
            previous: cython.int = -1
            for child in range(self.first_child[state], self.first_child[state + 1]):
                if child <= state or self.oldest_words[child] <= previous:
                    raise FormatError(f"{CORRUPT}the histories that extend state {state} are out of order")
                self.parents[child] = state
                previous = self.oldest_words[child]
        for child in range(self.first_child[0], self.first_child[1]):
            if self.oldest_words[child] <= num_words:
                self.state_of_word.resize(self.oldest_words[child], NO_STATE)
                self.state_of_word.push_back(child)
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def read_finals(self, is_final: bytearray, count: cython.int, fst: Fst) -> cython.int:
        fst.finals.resize(self.num_states, INFINITY)
        bits = cython.cast(cython.p_char, is_final)
        for state in range(self.num_states):
            if (bits[state >> 3] >> (state & 7)) & 1:
                fst.finals[state] = load_float(self.source.take(4))
                count -= 1
        if count != 0:
            raise FormatError(f"{CORRUPT}the final state count and the final bits differ by {count}")
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def find_history(self, state: cython.int) -> cython.int:
        self.history.clear()
        while state > 0:
            if self.history.size() == MAX_HISTORY:
                raise FormatError(f"{CORRUPT}a history is longer than {MAX_HISTORY} words")
            self.history.push_back(self.oldest_words[state])
            state = self.parents[state]
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def find_next_state(self, word: cython.int) -> cython.int:
        """Returns the state of the longest suffix of `history` followed by `word`."""
        is_listed: cython.bint = cython.cast(cython.size_t, word) < self.state_of_word.size()
        child: cython.int = self.state_of_word.data()[word] if is_listed else self.find_child(0, word)
        state: cython.int = 0
        remaining: cython.size_t = self.history.size()
        while child != NO_STATE:
            state = child
            if remaining == 0:
                break
            remaining -= 1
            child = self.find_child(state, self.history[remaining])
        return state

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def find_child(self, state: cython.int, word: cython.int) -> cython.int:
        low = self.first_child[state]
        count: cython.int = self.first_child[state + 1] - low
        while count > 1:
            half: cython.int = count >> 1
            low += half if self.oldest_words[low + half] <= word else 0
            count -= half
        return low if count == 1 and self.oldest_words[low] == word else NO_STATE
