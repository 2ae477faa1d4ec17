"""The right operand of on-the-fly composition: an FST that sums the probability of a set of words."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_STATE
from cython.cimports.kaldilat.core.bits import prefetch
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.core.pages import prefer_huge_pages
from cython.cimports.kaldilat.decoder.lookahead import CacheEntry, History, Match, to_probability
from cython.cimports.kaldilat.decoder.tuning import SCAN_SIZE
from cython.cimports.kaldilat.fst.backoff_model import find_unigram_state
from cython.cimports.kaldilat.fst.label_set import WordSet
from cython.cimports.kaldilat.fst.reachability import ReachableWords
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.stdint import uintptr_t
from cython.cimports.libcpp.vector import vector

BLOCK_BITS = cython.declare(cython.int, 3)
ARCS_PER_BUCKET = cython.declare(cython.uint, 2)  # the least average, except in the unigram state
UNINDEXED_SHIFT = cython.declare(cython.int, 31)  # of a history with one bucket, which is not stored
BATCH_SIZE = cython.declare(cython.int, 32)  # interleaved searches; also the length of their arrays


@cython.final
@cython.cclass
class Grammar:
    """Threads share one. `fst` must come from `to_backoff_form`, with the word indexes of `reachable`.

    With `exact_backoff` a backoff arc is taken only where no arc has the word; otherwise it is an epsilon.
    """

    fst: Fst
    reachable: ReachableWords
    exact_backoff: cython.bint
    histories: vector[History]
    words: vector[cython.int]  # of the arcs, packed closely for bisection
    unigram_state: cython.int
    unigram_first_arc: cython.int
    word_limit: cython.uint  # exceeds every word
    # Each history divides the words into equal ranges. This is the first arc of each range, and the end.
    buckets: vector[cython.int]
    # The probabilities of the arcs, and then levels that each sum aligned blocks of the one before.
    sums: vector[vector[cython.float]]

    def __init__(self, fst: Fst, reachable: ReachableWords, exact_backoff: cython.bint) -> None:
        self.fst = fst
        self.reachable = reachable
        self.exact_backoff = exact_backoff
        self._index_histories()
        self._index_words()
        self._sum_probabilities()

    @cython.cfunc
    @cython.exceptval(-1)
    def _index_histories(self) -> cython.int:
        self.histories.reserve(self.fst.num_states)
        prefer_huge_pages(self.histories.data(), self.histories.capacity() * cython.sizeof(History))
        for state in range(self.fst.num_states):
            first, end = self.fst.first_arc[state], self.fst.first_arc[state + 1]
            history = History(
                first_arc=first,
                end_arc=end,
                backoff=NO_STATE,
                backoff_cost=INFINITY,
                final_cost=self.fst.finals[state],
                first_bucket=0,
                shift=0,
            )
            if first < end and self.fst.arcs[first].ilabel == EPSILON:
                history.first_arc += 1
                history.backoff = self.fst.arcs[first].dest
                history.backoff_cost = self.fst.arcs[first].cost
            self.histories.push_back(history)
        self.words.reserve(self.fst.num_arcs + SCAN_SIZE)
        prefer_huge_pages(self.words.data(), self.words.capacity() * cython.sizeof(cython.int))
        for arc in self.fst.arcs.data()[: self.fst.num_arcs]:
            self.words.push_back(arc.ilabel)
        self.words.resize(self.fst.num_arcs + SCAN_SIZE)  # so that a scan can start at any history's end
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _index_words(self) -> cython.int:
        self.unigram_state = find_unigram_state(self.fst)
        self.unigram_first_arc = self.histories[self.unigram_state].first_arc
        words = self.words.data()
        for word in words[: self.fst.num_arcs]:
            self.word_limit = max(self.word_limit, cython.cast(cython.uint, word) + 1)
        num_buckets: cython.size_t = 0
        for state in range(self.fst.num_states):
            history = self.histories.data() + state
            max_buckets: cython.uint = history[0].end_arc - history[0].first_arc
            # Nearly every search ends in the unigram state, so dense words get a bucket each there.
            max_buckets = 2 * max_buckets if state == self.unigram_state else max_buckets // ARCS_PER_BUCKET
            is_short: cython.bint = history[0].end_arc - history[0].first_arc <= SCAN_SIZE
            shift: cython.int = UNINDEXED_SHIFT if is_short else 0
            while self.word_limit >> shift > max(max_buckets, 1):
                shift += 1
            history[0].first_bucket, history[0].shift = num_buckets, shift
            if shift != UNINDEXED_SHIFT:
                num_buckets += (self.word_limit >> shift) + 2
        self.buckets.reserve(num_buckets)
        prefer_huge_pages(self.buckets.data(), num_buckets * cython.sizeof(cython.int))
        self.buckets.resize(num_buckets)
        for state in range(self.fst.num_states):
            history = self.histories.data() + state
            if history[0].shift == UNINDEXED_SHIFT:
                continue
            buckets = self.buckets.data() + history[0].first_bucket
            buckets[0] = history[0].first_arc
            for word in words[history[0].first_arc : history[0].end_arc]:
                buckets[(word >> history[0].shift) + 1] += 1
            for bucket in range((self.word_limit >> history[0].shift) + 1):
                buckets[bucket + 1] += buckets[bucket]
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def _sum_probabilities(self) -> cython.int:
        self.sums.resize(1)
        self.sums[0].reserve(self.fst.num_arcs)
        prefer_huge_pages(self.sums[0].data(), self.fst.num_arcs * cython.sizeof(cython.float))
        for arc in self.fst.arcs.data()[: self.fst.num_arcs]:
            self.sums[0].push_back(to_probability(arc.cost))
        while self.sums.back().size() > 1:
            level: cython.size_t = self.sums.size()
            self.sums.resize(level + 1)
            self.sums[level].resize((self.sums[level - 1].size() >> BLOCK_BITS) + 1)
            for item in range(self.sums[level - 1].size()):
                self.sums[level][item >> BLOCK_BITS] += self.sums[level - 1][item]
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def prefetch_arcs(
        self,
        queries: cython.pointer[CacheEntry],
        indices: cython.p_int,
        count: cython.int,
        buckets: cython.pointer[vector[cython.p_int]],
    ) -> cython.int:
        """Prefetches what `sum_probability` reads for `queries` at `indices`. `buckets` is scratch."""
        buckets[0].clear()
        for index in indices[:count]:
            history = self.histories.data() + queries[index].history
            words = queries[index].words
            if words.begin >= 0:
                buckets[0].push_back(self._get_bucket(history, words.begin))
                buckets[0].push_back(self._get_bucket(history, words.end))
                prefetch(self._get_bucket(history, words.begin))
                prefetch(buckets[0].back())
            elif words.end - ~words.begin < history[0].end_arc - history[0].first_arc:
                for interval in self.reachable.pool.data()[~words.begin : words.end]:
                    buckets[0].push_back(self._get_bucket(history, interval.begin))
                    prefetch(buckets[0].back())
            else:
                prefetch(self.words.data() + history[0].first_arc)
                prefetch(self.sums[0].data() + history[0].first_arc)
        for bucket in buckets[0]:
            prefetch(self.words.data() + bucket[0])
            prefetch(self.sums[0].data() + bucket[0])
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_matches(
        self,
        queries: cython.pointer[CacheEntry],
        indices: cython.p_int,
        count: cython.int,
        matches: cython.pointer[vector[Match]],
    ) -> cython.int:
        """Fills `matches` with the paths that read the one word of each resolved query at `indices`."""
        matches[0].clear()
        histories = self.histories.data()
        unigram_history = histories + self.unigram_state
        for index in indices[:count]:
            word = queries[index].words.begin
            prefetch(self._get_bucket(histories + queries[index].lookahead.history, word))
            prefetch(self._get_bucket(unigram_history, word))
        for index in indices[:count]:
            word = queries[index].words.begin
            prefetch(
                self.words.data() + self._get_bucket(histories + queries[index].lookahead.history, word)[0]
            )
            prefetch(self.words.data() + self._get_bucket(unigram_history, word)[0])
        for index in indices[:count]:
            word, state = queries[index].words.begin, queries[index].history
            backoff_cost: cython.float = 0
            while state != queries[index].lookahead.history:
                backoff_cost += histories[state].backoff_cost
                state = histories[state].backoff
            first_match = matches[0].size()
            while state != NO_STATE and (matches[0].size() == first_match or not self.exact_backoff):
                arc = self._find_arc(histories + state, word)
                while (arc < histories[state].end_arc) & (self.words[arc] == word):
                    prefetch(self.fst.arcs.data() + arc)
                    matches[0].push_back(Match(candidate=index, arc=arc, backoff_cost=backoff_cost))
                    arc += 1
                backoff_cost += histories[state].backoff_cost
                state = histories[state].backoff
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def compute_final_cost(self, state: cython.int) -> cython.float:
        best: cython.float = INFINITY
        backoff_cost: cython.float = 0
        while state != NO_STATE and (best == INFINITY or not self.exact_backoff):
            history = self.histories[state]
            cost: cython.float = backoff_cost + history.final_cost
            best = min(best, cost)
            backoff_cost += history.backoff_cost
            state = history.backoff
        return best

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def sum_probability(self, state: cython.int, words: WordSet) -> cython.float:
        """Sums over the state's own arcs, without backing off. It is 0 only if none has such a word."""
        history = self.histories.data() + state
        intervals = cython.address(words)
        count: cython.int = 1
        if words.begin < 0:
            intervals = self.reachable.pool.data() + ~words.begin
            count = words.end - ~words.begin
        total: cython.float = 0
        if history[0].final_cost != INFINITY and self._contains_end(intervals, count):
            total = to_probability(history[0].final_cost)
        if count == 1 or history[0].first_arc == self.unigram_first_arc:
            return self._sum_by_interval(history, intervals, count, total)
        # Whichever side has fewer items is looked up in the other.
        if count < history[0].end_arc - history[0].first_arc:
            return total + self._sum_by_interval(history, intervals, count, 0)
        return total + self._sum_by_arc(history, intervals, count)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _contains_end(self, intervals: cython.pointer[WordSet], count: cython.int) -> cython.bint:
        position: cython.int = 0
        word = self.reachable.end_word
        _bisect_keys(
            cython.address(intervals[0].end), 2, count, cython.address(word), 1, cython.address(position)
        )
        return position < count and intervals[position].begin <= word

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _sum_by_interval(
        self,
        history: cython.pointer[History],
        intervals: cython.pointer[WordSet],
        count: cython.int,
        total: cython.float,
    ) -> cython.float:
        for interval in intervals[:count]:
            total += self._sum_until(history, self._find_arc(history, interval.begin), interval.end)
        return total

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _sum_by_arc(
        self, history: cython.pointer[History], intervals: cython.pointer[WordSet], count: cython.int
    ) -> cython.float:
        positions = cython.declare(cython.int[32])  # type: ignore[misc, valid-type]
        total: cython.float = 0
        first: cython.int = history[0].first_arc
        while first < history[0].end_arc:
            size: cython.int = min(history[0].end_arc - first, BATCH_SIZE)
            words = self.words.data() + first
            _bisect_keys(cython.address(intervals[0].end), 2, count, words, size, positions)
            for index in range(size):
                if (positions[index] < count) & (
                    intervals[min(positions[index], count - 1)].begin <= words[index]
                ):
                    total += self.sums[0][first + index]
            first += size
        return total

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _sum_until(
        self, history: cython.pointer[History], first: cython.int, end_word: cython.int
    ) -> cython.float:
        """Sums the history's arcs from `first` on that have a word before `end_word`."""
        end = history[0].end_arc
        if (first == end) | (self.words[first] >= end_word):
            return 0
        if first + 1 == end or self.words[first + 1] >= end_word:
            return self.sums[0][first]
        return self._sum_arcs(first, self._find_arc(history, end_word))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _get_bucket(self, history: cython.pointer[History], word: cython.int) -> cython.p_int:
        key: cython.uint = min(cython.cast(cython.uint, word), self.word_limit)
        bucket = self.buckets.data() + history[0].first_bucket + (key >> history[0].shift)
        # Without an index, `first_arc` and `end_arc` are the bucket. A branch would be unpredictable.
        mask: uintptr_t = -cython.cast(uintptr_t, history[0].shift == UNINDEXED_SHIFT)
        arc_range = cython.cast(uintptr_t, cython.address(history[0].first_arc))
        return cython.cast(cython.p_int, (arc_range & mask) | (cython.cast(uintptr_t, bucket) & ~mask))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _find_arc(self, history: cython.pointer[History], word: cython.int) -> cython.int:
        """Returns the first arc of `history` whose word is at least `word`, or the end of its arcs."""
        bucket = self._get_bucket(history, word)
        words = self.words.data() + bucket[0]
        count: cython.int = bucket[1] - bucket[0]
        while count > SCAN_SIZE:
            half: cython.int = count >> 1
            words += half & -cython.cast(cython.int, words[half - 1] < word)
            count -= half
        num_lower: cython.int = 0
        index: cython.int
        for index in range(SCAN_SIZE):
            num_lower += (words[index] < word) & (index < count)
        return words - self.words.data() + num_lower

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _sum_arcs(self, first: cython.int, end: cython.int) -> cython.float:
        """Each level adds the unaligned items at both ends, and leaves the full blocks to the next."""
        total: cython.float = 0
        level: cython.int = 0
        while first < end:
            inner_first: cython.int = min((((first - 1) >> BLOCK_BITS) + 1) << BLOCK_BITS, end)
            inner_end: cython.int = max(end >> BLOCK_BITS << BLOCK_BITS, inner_first)
            sums = self.sums[level].data()
            for item in range(first, inner_first):
                total += sums[item]
            for item in range(inner_end, end):
                total += sums[item]
            first, end = inner_first >> BLOCK_BITS, inner_end >> BLOCK_BITS
            level += 1
        return total


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _bisect_keys(
    values: cython.p_int,
    stride: cython.int,
    count: cython.int,
    keys: cython.p_int,
    num_keys: cython.int,
    positions: cython.p_int,
) -> cython.void:
    """Sets `positions` to the number of sorted `values` that do not exceed each key.

    The searches advance together, so that their memory latencies overlap.
    """
    for index in range(num_keys):
        positions[index] = 0
    while count > 0:
        half: cython.int = (count + 1) >> 1
        probes = values + stride * cython.cast(cython.Py_ssize_t, half - 1)
        for index in range(num_keys):
            position: cython.Py_ssize_t = positions[index]
            positions[index] = position + (
                half & -cython.cast(cython.int, probes[stride * position] <= keys[index])
            )
        count -= half
