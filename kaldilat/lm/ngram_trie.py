"""Collects n-grams, one order after another, and lays them out byte for byte as Kaldi's const-ARPA does.

Each order is sorted once it is complete, so that the next finds its parents by bisection, without a hash
table: an n-gram takes 16 bytes, 16 more while its order is sorted, and 12 unless it is of the highest order.
"""

import cython
from cython.cimports.kaldilat.lm.ngram import (
    CHILD_CELLS,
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

from kaldilat.core.errors import KaldilatError
from kaldilat.lm.const_arpa import ConstArpa, ConstArpaParts, SpecialWords

MAX_DISTANCE = 2**30 - 1
# <s> is never predicted. ARPA files give it -99 in base 10.
BEGIN_LOG_PROB = -227.956


@cython.final
@cython.cclass
class NgramTrie:
    """N-gram 0 is the empty one. The children of `n` are `ngrams[first_child[n]:first_child[n + 1]]`.

    The caller appends the n-grams of one order, in any sequence, and calls `finalize_order`.
    """

    ngrams: vector[Ngram]
    first_child: vector[cython.int]
    suffixes: vector[cython.int]  # each n-gram's longest proper suffix, once `link_suffixes` has run
    unigram_by_word: vector[cython.int]  # likewise; bisecting the unigrams would be most of a lookup
    num_sorted: cython.int
    order: cython.int

    def __cinit__(self) -> None:
        self.ngrams.push_back(Ngram(parent=NO_NGRAM, word=0, log_prob=0, backoff=0))
        self.first_child.push_back(1)
        self.num_sorted = 1

    def to_const_arpa(self, special: SpecialWords, max_distance: cython.int = MAX_DISTANCE) -> ConstArpa:
        """A child further than `max_distance` cells from its parent goes through the overflow table."""
        return ConstArpa(ConstArpaParts(special, self.order, *_Layout(self, max_distance).write_arrays()))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find_child(self, parent: cython.int, word: cython.int) -> cython.int:
        """Returns the child of `parent` with `word`, or NO_NGRAM. Its order must be finalized."""
        low = self.first_child[parent]
        count: cython.int = self.first_child[parent + 1] - low
        while count > 1:
            half: cython.int = count >> 1
            low += half if self.ngrams[low + half].word <= word else 0
            count -= half
        return low if count == 1 and self.ngrams[low].word == word else NO_NGRAM

    @cython.cfunc
    @cython.exceptval(-1)
    def link_suffixes(self) -> cython.int:
        """Extends `suffixes` to the n-grams of all finalized orders."""
        if self.order > 0 and self.unigram_by_word.empty():
            for index in range(1, self.first_child[1]):
                self.unigram_by_word.resize(self.ngrams[index].word, NO_NGRAM)
                self.unigram_by_word.push_back(index)
        log_prob: cython.double = 0
        for index in range(cython.cast(cython.int, self.suffixes.size()), self.num_sorted):
            ngram = self.ngrams[index]
            suffix: cython.int = 0
            if ngram.parent > 0:
                suffix = self.find_ngram(self.suffixes[ngram.parent], ngram.word, cython.address(log_prob))
            self.suffixes.push_back(suffix)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find_ngram(self, history: cython.int, word: cython.int, log_prob: cython.p_double) -> cython.int:
        """Returns the longest suffix of the n-gram `history` followed by `word`. Requires `link_suffixes`.

        Stores in `log_prob` the word's log-probability with backoff, which is -inf for an unknown word.
        """
        num_parents: cython.int = self.first_child.size() - 1
        log_prob[0] = 0
        while True:
            child: cython.int = NO_NGRAM
            if 0 < history < num_parents:
                child = self.find_child(history, word)
            elif history == 0 and cython.cast(cython.size_t, word) < self.unigram_by_word.size():
                child = self.unigram_by_word[word]
            if child != NO_NGRAM:
                log_prob[0] += self.ngrams[child].log_prob
                return child
            if history == 0:
                log_prob[0] = -INFINITY
                return 0
            log_prob[0] += self.ngrams[history].backoff
            history = self.suffixes[history]

    def find_costs(self, words: tuple[int, ...]) -> tuple[float, float] | None:
        """Returns the cost and the backoff cost of the n-gram `words`, if the model lists it."""
        index: cython.int = self._find_index(words)
        return None if index == NO_NGRAM else (-self.ngrams[index].log_prob, -self.ngrams[index].backoff)

    def list_next_costs(self, history: tuple[int, ...]) -> dict[int, float]:
        """Returns the cost of each word that the model lists after exactly `history`."""
        index: cython.int = self._find_index(history) if len(history) < self.order else NO_NGRAM
        costs = {}
        if index != NO_NGRAM:
            for child in range(self.first_child[index], self.first_child[index + 1]):
                costs[self.ngrams[child].word] = -self.ngrams[child].log_prob
        return costs

    def _find_index(self, words: tuple[int, ...]) -> int:
        index: cython.int = 0 if len(words) <= self.order else NO_NGRAM
        for word in words:
            if index != NO_NGRAM:
                index = self.find_child(index, word)
        return index

    def compute_costs(self, words: list[int] | tuple[int, ...]) -> list[float]:
        """Returns the cost of each word after those before it, which is infinite for an unknown word."""
        self.link_suffixes()
        history: cython.int = 0
        log_prob: cython.double = 0
        costs = []
        for word in words:
            history = self.find_ngram(history, word, cython.address(log_prob))
            costs.append(-log_prob)
        return costs

    def finalize_order(self, keep_duplicates: cython.bint) -> list[int]:
        """Returns the words of an n-gram that was added twice, if any. The last duplicate is kept."""
        self._sort_last_order()
        duplicate: cython.int = NO_NGRAM
        end = self.num_sorted
        for index in range(self.num_sorted, cython.cast(cython.int, self.ngrams.size())):
            if not _is_less(self.ngrams[end - 1], self.ngrams[index]):
                duplicate = end - 1
                end -= not keep_duplicates
            self.ngrams[end] = self.ngrams[index]
            end += 1
        self.ngrams.resize(end)
        child = self.num_sorted
        for parent in range(cython.cast(cython.int, self.first_child.size()) - 1, self.num_sorted):
            while child < end and self.ngrams[child].parent == parent:
                child += 1
            self.first_child.push_back(child)
        self.num_sorted = end
        self.order += 1
        return self.get_words(duplicate)

    @cython.cfunc
    @cython.exceptval(-1)
    def _sort_last_order(self) -> cython.int:
        ngrams = self.ngrams.data() + self.num_sorted
        count: cython.int = self.ngrams.size() - self.num_sorted
        num_ordered: cython.int = 1
        while num_ordered < count and _is_less(ngrams[num_ordered - 1], ngrams[num_ordered]):
            num_ordered += 1
        if num_ordered < count:
            by_word = vector[Ngram]()
            by_word.resize(count)
            _sort_by_counting(ngrams, count, by_word.data(), by_parent=False)
            _sort_by_counting(by_word.data(), count, ngrams, by_parent=True)
        return 0

    def get_words(self, ngram: cython.int) -> list[int]:
        words: list[int] = []
        while 0 < ngram < self.num_sorted:
            words.insert(0, self.ngrams[ngram].word)
            ngram = self.ngrams[ngram].parent
        return words


def check_boundaries(begin: int, end: int) -> None:
    if begin <= 0 or end <= 0 or begin == end:
        raise KaldilatError(
            f"<s> and </s> have the ids {begin} and {end}, expected two different ids above 0"
        )


def create_trie(model: ConstArpa) -> NgramTrie:
    """Inverts `NgramTrie.to_const_arpa`."""
    trie = NgramTrie()
    for records in model.encode_ngrams():
        first: cython.size_t = trie.ngrams.size()
        trie.ngrams.resize(first + len(records) // cython.sizeof(Ngram))
        memcpy(trie.ngrams.data() + first, get_buffer_address(records), len(records))
        trie.finalize_order(keep_duplicates=True)
    return trie


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_less(first: Ngram, second: Ngram) -> cython.bint:
    return first.parent < second.parent or (first.parent == second.parent and first.word < second.word)


@cython.cfunc
@cython.exceptval(-1)
def _sort_by_counting(
    ngrams: cython.pointer[Ngram], count: cython.int, result: cython.pointer[Ngram], by_parent: cython.bint
) -> cython.int:
    """Sorts stably into `result`, by the parent or by the last word."""
    starts = vector[cython.int]()
    for index in range(count):
        key: cython.size_t = ngrams[index].parent if by_parent else ngrams[index].word
        if key + 2 > starts.size():
            starts.resize(key + 2)
        starts[key + 1] += 1
    for key in range(1, starts.size()):
        starts[key] += starts[key - 1]
    for index in range(count):
        key = ngrams[index].parent if by_parent else ngrams[index].word
        result[starts[key]] = ngrams[index]
        starts[key] += 1
    return 0


@cython.final
@cython.cclass
class _Layout:
    """Nodes are in depth-first order. An n-gram with neither children nor a backoff weight needs none."""

    trie: NgramTrie
    max_distance: cython.int
    num_parents: cython.int
    sizes: vector[int64_t]  # in cells, of the nodes of each n-gram and all that extend it
    cells: cython.p_char
    overflow: vector[int64_t]
    stack: vector[cython.int]

    def __init__(self, trie: NgramTrie, max_distance: cython.int) -> None:
        self.trie = trie
        self.max_distance = min(max_distance, MAX_DISTANCE)
        # Unigrams always have nodes, even as the highest order.
        while (size := cython.cast(cython.int, trie.first_child.size())) <= 1 or size <= trie.first_child[1]:
            trie.first_child.push_back(trie.first_child.back())
        self.num_parents = trie.first_child.size() - 1
        self.sizes.resize(self.num_parents)
        for index in range(self.num_parents - 1, 0, -1):
            ngram = trie.ngrams[index]
            count: int64_t = trie.first_child[index + 1] - trie.first_child[index]
            if count > 0 or ngram.backoff != 0 or ngram.parent == 0:
                self.sizes[index] += NODE_CELLS + CHILD_CELLS * count
            self.sizes[ngram.parent] += self.sizes[index]

    def write_arrays(self) -> tuple[memoryview, memoryview, memoryview]:
        last_unigram: cython.int = self.trie.first_child[1] - 1
        cells = memoryview(bytearray(4 * self.sizes[0]))
        unigrams = memoryview(bytearray(8 * (self.trie.ngrams[last_unigram].word + 1)))
        addresses = cython.cast(cython.pointer[Address], get_buffer_address(unigrams))
        self.cells = get_buffer_address(cells)
        position: int64_t = 0
        with cython.nogil:
            for unigram in range(1, last_unigram + 1):
                addresses[self.trie.ngrams[unigram].word].value = position + 1
                self.stack.push_back(unigram)
                while not self.stack.empty():
                    index = self.stack.back()
                    self.stack.pop_back()
                    position = self.write_node(index, position)
        overflow = memoryview(bytearray(8 * self.overflow.size()))
        if not self.overflow.empty():
            memcpy(get_buffer_address(overflow), self.overflow.data(), len(overflow))
        return cells, unigrams, overflow

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def write_node(self, index: cython.int, position: int64_t) -> int64_t:
        """Also pushes the children that have nodes, and returns the position of the next node."""
        first, end = self.trie.first_child[index], self.trie.first_child[index + 1]
        node = cython.cast(cython.pointer[Node], self.cells + 4 * position)
        node[0].log_prob = self.trie.ngrams[index].log_prob
        node[0].backoff = self.trie.ngrams[index].backoff
        node[0].num_children = end - first
        children = cython.cast(cython.pointer[Child], node + 1)
        size: int64_t = NODE_CELLS + CHILD_CELLS * (end - first)
        distance = size
        for child in range(first, end):
            link: cython.int = 0
            if not self.has_node(child):
                memcpy(cython.address(link), cython.address(self.trie.ngrams[child].log_prob), 4)
                link &= ~1
            else:
                link = 2 * distance + 1
                if distance > self.max_distance:
                    link = -2 * cython.cast(cython.int, self.overflow.size()) - 1
                    self.overflow.push_back(position + distance + 1)
                distance += self.sizes[child]
            children[child - first] = Child(word=self.trie.ngrams[child].word, link=link)
        for child in range(end - 1, first - 1, -1):
            if self.has_node(child):
                self.stack.push_back(child)
        return position + size

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def has_node(self, index: cython.int) -> cython.bint:
        return index < self.num_parents and self.sizes[index] > 0
