"""An n-gram model in Kaldi's const-ARPA layout, read in place.

Checking a file of gigabytes would take as long as copying it, so each node is checked when it is reached.
"""

import cython
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.kaldilat.core.arc import NO_STATE
from cython.cimports.kaldilat.core.bits import prefetch
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.lm.language_model import LanguageModel, WordScorer
from cython.cimports.kaldilat.lm.ngram import (
    CHILD_CELLS,
    END_OF_SENTENCE,
    NO_NGRAM,
    NODE_CELLS,
    Address,
    Child,
    Ngram,
    Node,
    get_buffer_address,
)
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import FormatError
from kaldilat.core.stdlib import NamedTuple

MAX_ORDER = 100
ERROR_PREFIX = "the const-ARPA model is corrupt: "
NO_HISTORY = cython.declare(cython.int, 0)


class SpecialWords(NamedTuple):
    begin: int
    end: int
    unknown: int = -1


class ConstArpaParts(NamedTuple):
    """`cells` are 32 bits wide and hold the nodes; the other two are tables of addresses."""

    special: SpecialWords
    order: int
    cells: memoryview
    unigrams: memoryview
    overflow: memoryview


@cython.final
@cython.cclass
class ConstArpa(LanguageModel):
    """A word without a unigram is scored as the unknown word, if the model has one."""

    order = cython.declare(cython.int, visibility="readonly")
    begin: cython.int
    end: cython.int
    unknown: cython.int
    views: list[memoryview]  # private views, so that no caller can release the memory
    cells: cython.p_char
    num_cells: int64_t
    unigrams: cython.pointer[Address]
    num_words: int64_t
    overflow: cython.pointer[Address]
    num_overflows: int64_t

    def __init__(self, parts: ConstArpaParts) -> None:
        self.begin, self.end, self.unknown = parts.special
        self.order = parts.order
        if not 0 < self.order <= MAX_ORDER:
            raise FormatError(f"{ERROR_PREFIX}its order is {self.order}")
        if self.begin <= 0 or self.end <= 0:
            raise FormatError(f"{ERROR_PREFIX}its sentences begin with {self.begin} and end with {self.end}")
        self.views = [memoryview(view).cast("B") for view in (parts.cells, parts.unigrams, parts.overflow)]
        cells, unigrams, overflow = self.views
        self.cells = get_buffer_address(cells)
        self.num_cells = len(cells) // 4
        self.unigrams = cython.cast(cython.pointer[Address], get_buffer_address(unigrams))
        self.num_words = len(unigrams) // 8
        self.overflow = cython.cast(cython.pointer[Address], get_buffer_address(overflow))
        self.num_overflows = len(overflow) // 8

    @property
    def parts(self) -> ConstArpaParts:
        special = SpecialWords(self.begin, self.end, self.unknown)
        return ConstArpaParts(special, self.order, *[view.toreadonly() for view in self.views])

    def get_buffers(self) -> list[memoryview]:
        return [self.views[0].toreadonly()]

    def create_scorer(self) -> WordScorer:
        return _Scorer(self)

    def encode_ngrams(self) -> list[bytes]:
        """Returns each order's sorted `Ngram` records. A parent is a 1-based index into all records."""
        ngrams = vector[Ngram]()
        positions = vector[int64_t]()  # of each record's node, or NO_NGRAM
        for word in range(self.num_words):
            if self.has_unigram(word):
                positions.push_back(self.check_address(self.unigrams[word].value))
                node = self.get_node(positions.back())
                ngrams.push_back(
                    Ngram(parent=0, word=word, log_prob=node[0].log_prob, backoff=node[0].backoff)
                )
        orders = []
        first: cython.size_t = 0
        for _ in range(self.order):
            end: cython.size_t = ngrams.size()
            records = cython.cast(cython.p_char, ngrams.data() + first)
            orders.append(PyBytes_FromStringAndSize(records, (end - first) * cython.sizeof(Ngram)))
            for parent in range(first, end):
                if positions[parent] != NO_NGRAM:
                    self.append_children(parent, cython.address(ngrams), cython.address(positions))
            first = end
        return orders

    @cython.cfunc
    @cython.exceptval(-1)
    def append_children(
        self,
        parent: cython.int,
        ngrams: cython.pointer[vector[Ngram]],
        positions: cython.pointer[vector[int64_t]],
    ) -> cython.int:
        position: int64_t = positions[0][parent]
        children = cython.cast(cython.pointer[Child], self.get_node(position) + 1)
        for index in range(self.get_node(position)[0].num_children):
            if (
                not self.has_unigram(children[index].word)
                or cython.cast(int64_t, ngrams[0].size()) > self.num_cells
            ):
                raise FormatError(ERROR_PREFIX + "its n-grams do not form a tree over its unigrams")
            link: cython.int = children[index].link
            ngram = Ngram(parent=parent + 1, word=children[index].word, log_prob=0, backoff=0)
            child_position: int64_t = NO_NGRAM
            if link & 1 == 0:
                memcpy(cython.address(ngram.log_prob), cython.address(link), 4)
            else:
                child_position = self.follow_link(position, link)
                ngram.log_prob = self.get_node(child_position)[0].log_prob
                ngram.backoff = self.get_node(child_position)[0].backoff
            ngrams[0].push_back(ngram)
            positions[0].push_back(child_position)
        return 0

    def contains_word(self, word: cython.int) -> bool:
        return bool(self.has_unigram(word))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def can_score_word(self, word: cython.int) -> cython.bint:
        return self.has_unigram(word) or self.has_unigram(self.unknown)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def has_unigram(self, word: cython.int) -> cython.bint:
        return 0 <= word < self.num_words and self.unigrams[word].value != 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def get_node(self, position: int64_t) -> cython.pointer[Node]:
        return cython.cast(cython.pointer[Node], self.cells + 4 * position)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-2)
    def check_address(self, address: int64_t) -> int64_t:
        """Returns the position of the node at `address`, which must fit in `cells` with its children."""
        if 0 < address <= self.num_cells - NODE_CELLS + 1:
            count: int64_t = self.get_node(address - 1)[0].num_children
            if count >= 0 and address - 1 + NODE_CELLS + CHILD_CELLS * count <= self.num_cells:
                return address - 1
        raise FormatError(ERROR_PREFIX + "an n-gram lies outside the file")

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def find_child(self, position: int64_t, word: cython.int) -> cython.pointer[Child]:
        child = cython.cast(cython.pointer[Child], self.cells + 4 * (position + NODE_CELLS))
        count: cython.int = self.get_node(position)[0].num_children
        while count > 1:
            half: cython.int = count >> 1
            # Prefetching the four probes after the next hides most of a large model's memory latency.
            for eighths in range(1, 8, 2):
                prefetch(child + eighths * (count >> 3))
            child += half if child[half].word <= word else 0
            count -= half
        if count == 1 and child[0].word == word:
            return child
        return cython.NULL

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-2)
    def follow_link(self, position: int64_t, link: cython.int) -> int64_t:
        """Returns the position of the node that the odd `link` points to."""
        if link > 1:
            return self.check_address(position + (link >> 1) + 1)
        index: int64_t = -cython.cast(int64_t, link) // 2
        return self.check_address(self.overflow[index].value if index < self.num_overflows else 0)


@cython.final
@cython.cclass
class _Scorer(WordScorer):
    """A history is the index in `suffixes` of its nodes, longest first and terminated by NO_NGRAM.

    As in Kaldi, a history is the longest n-gram that has children, and an unknown word leaves none.
    """

    model: ConstArpa
    suffixes: vector[int64_t]
    history_ids: IndexMap
    log_prob: cython.float

    def __init__(self, model: ConstArpa) -> None:
        self.model = model
        self.history_ids = IndexMap()
        self.suffixes.push_back(NO_NGRAM)
        begin = model.begin if model.has_unigram(model.begin) else model.unknown
        if model.order > 1 and model.has_unigram(begin):
            self.start = self.find_or_add_history(
                model.check_address(model.unigrams[begin].value), NO_NGRAM, begin
            )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-2, check=True)
    def score_word(self, history: cython.int, word: cython.int) -> cython.int:
        resets_history: cython.bint = word == END_OF_SENTENCE
        word = self.model.end if resets_history else word
        if not self.model.has_unigram(word):
            word, resets_history = self.model.unknown, True
            if not self.model.has_unigram(word):
                return NO_STATE
        suffix = history
        position = self.extend_suffix(suffix, word)
        while position == NO_NGRAM and self.log_prob == INFINITY:
            self.backoffs.push_back(-self.model.get_node(self.suffixes[suffix])[0].backoff)
            suffix += 1
            position = self.extend_suffix(suffix, word)
        self.finalize_cost(-self.log_prob)
        if not self.cost > -INFINITY:
            raise FormatError(ERROR_PREFIX + "a probability is not a number")
        if self.cost == INFINITY:
            return NO_STATE
        while not resets_history:
            is_last: cython.bint = self.suffixes[suffix] == NO_NGRAM
            if position != NO_NGRAM and self.model.get_node(position)[0].num_children > 0:
                return self.find_or_add_history(position, NO_NGRAM if is_last else suffix + 1, word)
            if is_last:
                break
            suffix += 1
            position = self.extend_suffix(suffix, word)
        return NO_HISTORY

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-2)
    def extend_suffix(self, suffix: cython.int, word: cython.int) -> int64_t:
        """Returns the node of `suffix` + `word`, if any. Sets `log_prob`, to infinity for no n-gram."""
        position = self.suffixes[suffix]
        if position == NO_NGRAM:
            position = self.model.check_address(self.model.unigrams[word].value)
        else:
            child = self.model.find_child(position, word)
            if not child:
                self.log_prob = INFINITY
                return NO_NGRAM
            link: cython.int = child[0].link
            if link & 1 == 0:
                memcpy(cython.address(self.log_prob), cython.address(link), 4)
                return NO_NGRAM
            position = self.model.follow_link(position, link)
        self.log_prob = self.model.get_node(position)[0].log_prob
        return position

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_or_add_history(self, position: int64_t, suffix: cython.int, word: cython.int) -> cython.int:
        """Returns the history of a node. Its shorter suffixes are those from `suffix` on, plus `word`."""
        new_history: cython.int = self.suffixes.size()
        history = self.history_ids.setdefault(position, new_history)
        if history == new_history:
            self.suffixes.push_back(position)
            while suffix != NO_NGRAM:
                position = self.extend_suffix(suffix, word)
                if position != NO_NGRAM:
                    self.suffixes.push_back(position)
                suffix = NO_NGRAM if self.suffixes[suffix] == NO_NGRAM else suffix + 1
            if cython.cast(cython.int, self.suffixes.size()) - new_history > self.model.order:
                raise FormatError(f"{ERROR_PREFIX}an n-gram is longer than its order, {self.model.order}")
            self.suffixes.push_back(NO_NGRAM)
        return history
