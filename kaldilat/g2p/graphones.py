"""The compiled loops over graphones: alignment of a lexicon, and the beam search for a word.

A graphone is one letter with the phones that it stands for, which may be none. Every alignment of a word
thus has one graphone for each letter, so EM has no bias towards long units and the search is synchronous.
"""

from collections.abc import Iterable, Sequence

import cython
from cython.cimports.kaldilat.core.bits import pack_pair, unpack_high, unpack_low
from cython.cimports.kaldilat.core.containers import IndexMap, Trie
from cython.cimports.kaldilat.core.entries import EMPTY_STRING
from cython.cimports.kaldilat.core.int_arrays import append_ints, to_memoryview
from cython.cimports.kaldilat.lm.ngram_trie import NgramTrie
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.math import INFINITY, log
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libcpp.algorithm import nth_element, sort
from cython.cimports.libcpp.vector import vector

# Viterbi costs are integers, so that ties, as between the two letters of "ll", always break the same way.
COST_RESOLUTION = cython.declare(cython.double, 1024)
# Keeps every alignment possible.
MIN_COUNT = cython.declare(cython.double, 1e-6)
# The cost of a graphone that no sampled entry can have: about that of MIN_COUNT in 2000.
UNSAMPLED_COST = cython.declare(cython.int, 21 * 1024)
NUM_CODE_POINTS = cython.declare(cython.int, 0x110000)
# Its multiples permute the indexes of any smaller number of entries.
SHUFFLE_PRIME = cython.declare(int64_t, 2654435761)

# An arc of one entry's alignment lattice, whose node (letter count, phone count) has a row-major index.
Edge = cython.struct(source=cython.int, dest=cython.int, graphone=cython.int)
# `previous` indexes the hypothesis before `graphone`.
Hypothesis = cython.struct(cost=cython.double, history=cython.int, graphone=cython.int, previous=cython.int)


@cython.final
@cython.cclass
class Aligner:
    """Learns the probability of each graphone by expectation maximization."""

    letters: vector[cython.int]
    phones: vector[cython.int]
    first_letter: vector[cython.int]
    first_phone: vector[cython.int]
    max_phones: cython.int
    phone_strings: Trie
    graphone_by_key: IndexMap
    keys: vector[int64_t]  # by graphone: its letter and phone string
    probabilities: vector[cython.double]
    # The lattice of the current entry, in topological order.
    strings: vector[cython.int]
    edges: vector[Edge]

    def __init__(self, entries: Iterable[tuple[str, Sequence[int]]], max_phones: int) -> None:
        """A letter has at most `max_phones` phones, unless its entry cannot be aligned without more."""
        self.max_phones = max_phones
        self.phone_strings = Trie()
        self.graphone_by_key = IndexMap()
        self.first_letter.push_back(0)
        self.first_phone.push_back(0)
        word: str
        for word, phones in entries:
            for letter in word:
                self.letters.push_back(ord(letter))
            append_ints(cython.address(self.phones), phones)
            self.first_letter.push_back(self.letters.size())
            self.first_phone.push_back(self.phones.size())

    def estimate_probabilities(self, num_iterations: int, entries_per_letter: cython.int) -> None:
        """Runs EM on a sample that has each letter `entries_per_letter` times, or as often as it occurs."""
        num_entries: int64_t = self.first_letter.size() - 1
        is_sampled = vector[cython.char]()
        is_sampled.resize(num_entries)
        count_by_letter = vector[cython.int]()
        count_by_letter.resize(NUM_CODE_POINTS)
        for step in range(num_entries):
            entry: cython.int = step * SHUFFLE_PRIME % num_entries
            letters = self.letters.data()
            for letter in letters[self.first_letter[entry] : self.first_letter[entry + 1]]:
                is_sampled[entry] |= count_by_letter[letter] < entries_per_letter
            for letter in letters[self.first_letter[entry] : self.first_letter[entry + 1]]:
                count_by_letter[letter] += is_sampled[entry]
        for _ in range(num_iterations):
            self.reestimate_probabilities(is_sampled.data())

    @cython.cfunc
    @cython.exceptval(-1)
    def reestimate_probabilities(self, is_sampled: cython.p_char) -> cython.int:
        """Runs one iteration. In the first, all alignments of an entry are equally likely."""
        counts = vector[cython.double]()
        forward = vector[cython.double]()
        backward = vector[cython.double]()
        for entry in range(self.first_letter.size() - 1):
            if not is_sampled[entry]:
                continue
            num_nodes: cython.size_t = self.build_lattice(entry)
            self.probabilities.resize(self.keys.size(), 1)
            counts.resize(self.keys.size(), MIN_COUNT)
            forward.assign(num_nodes, 0)
            backward.assign(num_nodes, 0)
            forward[0] = 1
            for edge in self.edges:
                forward[edge.dest] += forward[edge.source] * self.probabilities[edge.graphone]
            if forward.back() < 1e-300:
                continue
            backward[num_nodes - 1] = 1 / forward.back()
            for index in range(cython.cast(cython.int, self.edges.size()) - 1, -1, -1):
                edge = self.edges[index]
                weight: cython.double = self.probabilities[edge.graphone] * backward[edge.dest]
                backward[edge.source] += weight
                counts[edge.graphone] += forward[edge.source] * weight
        # Normalizing for each letter ranks alignments as a joint distribution would, and underflows later.
        totals = vector[cython.double]()
        for graphone in range(counts.size()):
            letter: cython.size_t = unpack_high(self.keys[graphone])
            totals.resize(max(totals.size(), letter + 1))
            totals[letter] += counts[graphone]
        for graphone in range(counts.size()):
            self.probabilities[graphone] = counts[graphone] / totals[unpack_high(self.keys[graphone])]
        return 0

    def align_entries(self) -> tuple[memoryview, list[int]]:
        """Returns the graphones of all entries' best alignments, and where each entry starts or ends."""
        costs = vector[cython.int]()
        for probability in self.probabilities:
            costs.push_back(cython.cast(cython.int, -COST_RESOLUTION * log(probability)))
        graphones = vector[cython.int]()
        graphones.resize(self.letters.size())
        distances = vector[cython.int]()
        best_edges = vector[Edge]()
        for entry in range(self.first_letter.size() - 1):
            num_nodes: cython.size_t = self.build_lattice(entry)
            costs.resize(self.keys.size(), UNSAMPLED_COST)
            distances.assign(num_nodes, INT_MAX)
            best_edges.resize(num_nodes)
            distances[0] = 0
            for edge in self.edges:
                if distances[edge.source] + costs[edge.graphone] <= distances[edge.dest]:
                    distances[edge.dest] = distances[edge.source] + costs[edge.graphone]
                    best_edges[edge.dest] = edge
            node: cython.int = num_nodes - 1
            for index in range(self.first_letter[entry + 1] - 1, self.first_letter[entry] - 1, -1):
                graphones[index] = best_edges[node].graphone
                node = best_edges[node].source
        return to_memoryview(cython.address(graphones)), [offset for offset in self.first_letter]  # noqa: C416

    def get_graphone(self, graphone: cython.int) -> tuple[str, tuple[int, ...]]:
        phones = vector[cython.int]()
        self.phone_strings.append_labels(unpack_low(self.keys[graphone]), cython.address(phones))
        return chr(unpack_high(self.keys[graphone])), tuple(to_memoryview(cython.address(phones)))

    @cython.cfunc
    @cython.exceptval(-1)
    def build_lattice(self, entry: cython.int) -> cython.int:
        """Fills `edges` with those on complete paths, and returns the number of nodes. The last is final."""
        letters = self.letters.data() + self.first_letter[entry]
        phones = self.phones.data() + self.first_phone[entry]
        num_letters: cython.int = self.first_letter[entry + 1] - self.first_letter[entry]
        num_phones: cython.int = self.first_phone[entry + 1] - self.first_phone[entry]
        limit: cython.int = max(self.max_phones, (num_phones + num_letters - 1) // num_letters)
        self.strings.assign(cython.cast(cython.size_t, (num_phones + 1) * (limit + 1)), EMPTY_STRING)
        for start in range(num_phones):
            strings = self.strings.data() + start * (limit + 1)
            for length in range(min(limit, num_phones - start)):
                strings[length + 1] = self.phone_strings.find_or_add_child(
                    strings[length], phones[start + length]
                )
        self.edges.clear()
        for row in range(num_letters):
            min_end: cython.int = num_phones - (num_letters - row - 1) * limit
            for start in range(max(0, min_end - limit), min(num_phones, row * limit) + 1):
                source: cython.int = row * (num_phones + 1) + start
                for length in range(max(0, min_end - start), min(limit, num_phones - start) + 1):
                    key = pack_pair(letters[row], self.strings[start * (limit + 1) + length])
                    graphone: cython.int = self.graphone_by_key.setdefault(key, self.keys.size())
                    if graphone == cython.cast(cython.int, self.keys.size()):
                        self.keys.push_back(key)
                    self.edges.push_back(
                        Edge(source=source, dest=source + num_phones + 1 + length, graphone=graphone)
                    )
        return (num_letters + 1) * (num_phones + 1)


def search_graphones(
    model: NgramTrie, candidates: list[range], begin: int, end: int, beam: float, max_active: int
) -> list[tuple[float, list[int]]]:
    """Returns the cost and ids of each surviving sequence, best first. `candidates` has each letter's ids."""
    search = _Search(model, begin, beam, max_active)
    for graphones in [*candidates, range(end, end + 1)]:
        search.advance(graphones.start, graphones.stop)
    return search.list_sequences()


@cython.final
@cython.cclass
class _Search:
    """Hypotheses are not recombined, because posteriors need the distinct sequences."""

    model: NgramTrie
    beam: cython.double
    max_active: cython.int
    hypotheses: vector[Hypothesis]
    first_active: cython.int

    def __init__(self, model: NgramTrie, begin: int, beam: float, max_active: int) -> None:
        model.link_suffixes()
        self.model = model
        self.beam = beam
        self.max_active = max_active
        self.hypotheses.push_back(
            Hypothesis(cost=0, history=model.find_child(0, begin), graphone=begin, previous=0)
        )

    def advance(self, first_graphone: cython.int, end_graphone: cython.int) -> None:
        """Extends each active hypothesis by a range of graphones, in one pass over its backoff chain."""
        model = self.model
        num_parents: cython.int = model.first_child.size() - 1
        end_active: cython.int = self.hypotheses.size()
        cutoff: cython.double = INFINITY
        last_extended = vector[cython.int]()  # by graphone: the last hypothesis that had an n-gram for it
        last_extended.resize(end_graphone - first_graphone, -1)
        for previous in range(self.first_active, end_active):
            cost: cython.double = self.hypotheses[previous].cost
            history: cython.int = self.hypotheses[previous].history
            while history >= num_parents:
                history = model.suffixes[history]
            while cost <= cutoff:
                for child in range(
                    _find_first_child(model, history, first_graphone), model.first_child[history + 1]
                ):
                    ngram = model.ngrams[child]
                    if ngram.word >= end_graphone:
                        break
                    total: cython.double = cost - ngram.log_prob
                    if total <= cutoff and last_extended[ngram.word - first_graphone] != previous:
                        cutoff = min(cutoff, total + self.beam)
                        self.hypotheses.push_back(
                            Hypothesis(cost=total, history=child, graphone=ngram.word, previous=previous)
                        )
                    last_extended[ngram.word - first_graphone] = previous
                if history == 0:
                    break
                cost -= model.ngrams[history].backoff
                history = model.suffixes[history]
        hypotheses = self.hypotheses.data()
        size: cython.int = self.hypotheses.size()
        end: cython.int = min(size, end_active + self.max_active)
        nth_element(hypotheses + end_active, hypotheses + end, hypotheses + size, _is_better)
        sort(hypotheses + end_active, hypotheses + end, _is_better)
        while hypotheses[end - 1].cost > cutoff:
            end -= 1
        self.hypotheses.resize(end)
        self.first_active = end_active

    def list_sequences(self) -> list[tuple[float, list[int]]]:
        """Leaves out <s> and the last graphone, which is </s>."""
        sequences = []
        for last in range(self.first_active, cython.cast(cython.int, self.hypotheses.size())):
            graphones = []
            index: cython.int = self.hypotheses[last].previous
            while index > 0:
                graphones.append(self.hypotheses[index].graphone)
                index = self.hypotheses[index].previous
            sequences.append((self.hypotheses[last].cost, graphones[::-1]))
        return sequences


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _find_first_child(model: NgramTrie, parent: cython.int, min_word: cython.int) -> cython.int:
    low: cython.int = model.first_child[parent]
    high: cython.int = model.first_child[parent + 1]
    while low < high:
        middle: cython.int = low + ((high - low) >> 1)
        if model.ngrams[middle].word < min_word:
            low = middle + 1
        else:
            high = middle
    return low


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _is_better(first: Hypothesis, second: Hypothesis) -> cython.bint:
    """A total order, so that the result does not depend on the C++ library."""
    if first.cost != second.cost:
        return first.cost < second.cost
    return pack_pair(first.previous, first.graphone) < pack_pair(second.previous, second.graphone)
