"""Merges the states of an FST that have the same future, with each arc's labels and cost as one symbol.

Nothing is pushed, so a stochastic FST stays stochastic. The FST need not be deterministic, but the result is
minimal only if it is. Most states of a graph have one arc and are not final. Chains of those collapse into
hashes, and only the other states, the junctions, go through partition refinement, in O(m log n) time.
The merges are verified arc by arc, so a hash collision can only cost a second attempt.
"""

import cython
from cython.cimports.kaldilat.core.arc import NO_STATE, FstArc
from cython.cimports.kaldilat.core.bits import float_to_bits, mix_hash, pack_pair, prefetch, unpack_low
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.core.large_vectors import fill_zeros, free_items
from cython.cimports.kaldilat.fst.builder import KeyTable
from cython.cimports.kaldilat.fst.connect import renumber_states
from cython.cimports.kaldilat.fst.partition import Partition
from cython.cimports.libc.math import INFINITY, floorf
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memcmp
from cython.cimports.libcpp.algorithm import sort
from cython.cimports.libcpp.vector import vector

from kaldilat.fst.connect import connect
from kaldilat.fst.options import DEFAULT_DELTA

PREFETCH_DISTANCE = cython.declare(cython.int, 16)
LABEL_FILTER_SIZE = cython.declare(cython.int, 1 << 12)
ArcKey = cython.struct(ilabel=cython.int, olabel=cython.int, cost_bits=cython.int)


def minimize(
    fst: Fst, delta: cython.float = DEFAULT_DELTA, *, order_by_first_use: cython.bint = False
) -> None:
    """Rounds the costs to multiples of `delta`, trims and minimizes, all in place. The arcs end up sorted.

    `order_by_first_use` sorts them as OpenFst's encoder does instead: by the first arc of the input that has
    the same labels and cost.
    """
    connect(fst)
    if fst.num_states == 0:
        return
    for state in range(fst.num_states):
        fst.finals[state] = _quantize(fst.finals[state], delta)
    for index in range(fst.num_arcs):
        fst.arcs[index].cost = _quantize(fst.arcs[index].cost, delta)
    encoder = KeyTable()
    if order_by_first_use:
        _encode_arcs(encoder, fst)
    has_ties = _sort_arcs(fst)
    seed: uint64_t = 0
    while True:
        seed += 1
        if not _Minimizer(fst, seed).merge_states():
            continue
        num_arcs: cython.int = fst.num_arcs
        if has_ties:
            has_ties = _sort_arcs(fst)
            fst.finalize(fst.start)
        # States that differed only in duplicate arcs are equal now. A few are not worth another pass.
        if num_arcs - fst.num_arcs <= num_arcs // 1000:
            break
    if order_by_first_use:
        _sort_by_code(fst, encoder)
    fst.is_connected = True


@cython.cfunc
@cython.exceptval(-1)
def _encode_arcs(encoder: KeyTable, fst: Fst) -> cython.int:
    """Skips most of the arcs whose input is only on states with one arc, since their codes order nothing."""
    may_branch = vector[cython.uchar]()
    may_branch.resize(LABEL_FILTER_SIZE)
    for state in range(fst.num_states):
        if fst.first_arc[state + 1] - fst.first_arc[state] > 1:
            for index in range(fst.first_arc[state], fst.first_arc[state + 1]):
                may_branch[fst.arcs[index].ilabel & (LABEL_FILTER_SIZE - 1)] = True
    for index in range(fst.num_arcs):
        if may_branch[fst.arcs[index].ilabel & (LABEL_FILTER_SIZE - 1)]:
            _encode_arc(encoder, fst.arcs[index])
    return 0


@cython.cfunc
@cython.inline
@cython.exceptval(-1)
def _encode_arc(encoder: KeyTable, arc: FstArc) -> cython.int:
    key = ArcKey(ilabel=arc.ilabel, olabel=arc.olabel, cost_bits=float_to_bits(arc.cost))
    return encoder.find_or_add_key(cython.cast(cython.p_int, cython.address(key)), 3, 0)


@cython.cfunc
@cython.exceptval(-1)
def _sort_by_code(fst: Fst, encoder: KeyTable) -> cython.int:
    arcs = vector[FstArc]()
    keys = vector[int64_t]()
    for state in range(fst.num_states):
        begin, end = fst.first_arc[state], fst.first_arc[state + 1]
        if end - begin > 1:
            arcs.assign(fst.arcs.data() + begin, fst.arcs.data() + end)
            keys.clear()
            for index in range(end - begin):
                keys.push_back(pack_pair(_encode_arc(encoder, arcs[index]), index))
            sort(keys.begin(), keys.end())
            for index in range(end - begin):
                fst.arcs[begin + index] = arcs[unpack_low(keys[index])]
    fst.input_sorted = False
    return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _quantize(cost: cython.float, delta: cython.float) -> cython.float:
    if cost == 0:
        return 0  # not -0.0, which has other bits
    half: cython.float = 0.5
    steps: cython.float = cost / delta + half
    return floorf(steps) * delta if -INFINITY < steps < INFINITY else cost


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _sort_arcs(fst: Fst) -> cython.bint:
    """Sorts each state's arcs and drops duplicates. Returns whether two arcs differ only in destination."""
    arcs = fst.arcs.data()
    has_ties: cython.bint = False
    count: cython.int = 0
    begin: cython.int = 0
    for state in range(fst.num_states):
        end = fst.first_arc[state + 1]
        for index in range(begin + 1, end):
            if arcs[index].ilabel <= arcs[index - 1].ilabel:
                sort(arcs + begin, arcs + end, _is_less)
                break
        for index in range(begin, end):
            is_tie: cython.bint = index > begin and memcmp(arcs + index, arcs + count - 1, 12) == 0
            if not is_tie or arcs[index].dest != arcs[count - 1].dest:
                has_ties |= is_tie
                arcs[count] = arcs[index]
                count += 1
        fst.first_arc[state + 1] = count
        begin = end
    fst.arcs.resize(count)
    fst.num_arcs = count
    return has_ties


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_less(first: FstArc, second: FstArc) -> cython.bint:
    if first.ilabel != second.ilabel:
        return first.ilabel < second.ilabel
    if first.olabel != second.olabel:
        return first.olabel < second.olabel
    return first.cost < second.cost or (first.cost == second.cost and first.dest < second.dest)


@cython.final
@cython.cclass
class _Minimizer:
    """From each state, `hashes` has the hash of the arcs up to the first junction, and `ends` its index."""

    fst: Fst
    seed: uint64_t
    hashes: vector[uint64_t]
    ends: vector[cython.int]
    junctions: vector[cython.int]
    new_ids: vector[cython.int]
    first_arcs: vector[FstArc]
    second_arcs: vector[FstArc]

    def __init__(self, fst: Fst, seed: uint64_t) -> None:
        self.fst = fst
        self.seed = mix_hash(seed, 0)

    def merge_states(self) -> bool:
        """Returns false, and leaves the FST as it is, after a hash collision."""
        is_verified: cython.bint = False
        with cython.nogil:
            self.collapse_chains()
        self.classify_junctions(Partition(self.junctions.size()))
        with cython.nogil:
            is_verified = self.assign_ids()
        if is_verified:
            renumber_states(self.fst, cython.address(self.new_ids))
        return bool(is_verified)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def hash_path(self, arc: FstArc) -> uint64_t:
        """Hashes `arc` and the chain that follows it."""
        labels = mix_hash(self.seed, pack_pair(arc.ilabel, arc.olabel))
        return mix_hash(mix_hash(labels, float_to_bits(arc.cost)), self.hashes[arc.dest])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def collapse_chains(self) -> cython.int:
        """Every chain ends, because a cycle without a junction could not reach a final state."""
        first_arc, arcs = self.fst.first_arc.data(), self.fst.arcs.data()
        fill_zeros(cython.address(self.hashes), self.fst.num_states)
        fill_zeros(cython.address(self.ends), self.fst.num_states)
        for state in range(self.fst.num_states):
            if first_arc[state + 1] - first_arc[state] == 1 and self.fst.finals[state] == INFINITY:
                self.ends[state] = NO_STATE
            else:
                self.ends[state] = self.junctions.size()
                self.junctions.push_back(state)
        chain = vector[cython.int]()
        for root in range(self.fst.num_states - 1, -1, -1):
            state = root
            while self.ends[state] == NO_STATE:
                chain.push_back(state)
                state = arcs[first_arc[state]].dest
            while not chain.empty():
                self.hashes[chain.back()] = self.hash_path(arcs[first_arc[chain.back()]])
                self.ends[chain.back()] = self.ends[state]
                chain.pop_back()
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def classify_junctions(self, partition: Partition) -> cython.int:
        """Adds the class of each state's junction to its hash."""
        first_arc, arcs = self.fst.first_arc.data(), self.fst.arcs.data()
        num_junctions: cython.int = self.junctions.size()
        with cython.nogil:
            for junction in range(num_junctions):
                state = self.junctions[junction]
                signature = mix_hash(self.seed, float_to_bits(self.fst.finals[state]))
                for index in range(first_arc[state], first_arc[state + 1]):
                    signature += mix_hash(self.seed, self.hash_path(arcs[index]))
                partition.set_signature(junction, signature)
            partition.split_initial_class()
            for junction in range(num_junctions):
                if not partition.is_singleton(junction):
                    state = self.junctions[junction]
                    for index in range(first_arc[state], first_arc[state + 1]):
                        partition.add_edge(junction, self.hash_path(arcs[index]), self.ends[arcs[index].dest])
            partition.refine_classes()
            for state in range(self.fst.num_states):
                class_hash = mix_hash(self.seed, partition.classes[self.ends[state]])
                self.hashes[state] = mix_hash(self.hashes[state], class_hash)
        free_items(cython.address(self.ends))
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def assign_ids(self) -> cython.int:
        """Gives one id to the states with each hash, and returns whether they really are equivalent."""
        num_states = self.fst.num_states
        hashes = self.hashes.data()
        # A slot holds the low half of a hash, and one more than its first state.
        slots = vector[uint64_t]()
        num_slots: uint64_t = num_states + num_states // 2 + 1
        fill_zeros(cython.address(slots), num_slots)
        fill_zeros(cython.address(self.new_ids), num_states)
        merged = vector[cython.int]()
        count: cython.int = 0
        for state in range(num_states):
            if state < num_states - PREFETCH_DISTANCE:
                prefetch(slots.data() + ((hashes[state + PREFETCH_DISTANCE] >> 32) * num_slots >> 32))
            tag: uint64_t = hashes[state] << 32
            index: uint64_t = (hashes[state] >> 32) * num_slots >> 32
            while slots[index] and (
                (slots[index] ^ tag) >> 32 or hashes[(slots[index] ^ tag) - 1] != hashes[state]
            ):
                index = index + 1 if index + 1 < num_slots else 0
            if slots[index]:
                merged.push_back(state)
                merged.push_back((slots[index] ^ tag) - 1)
                self.new_ids[state] = self.new_ids[merged.back()]
            else:
                slots[index] = tag | (state + 1)
                self.new_ids[state] = count
                count += 1
        for position in range(merged.size() // 2):
            if not self.is_equivalent(merged[2 * position], merged[2 * position + 1]):
                return False
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def is_equivalent(self, first: cython.int, second: cython.int) -> cython.int:
        self.load_arcs(first, cython.address(self.first_arcs))
        self.load_arcs(second, cython.address(self.second_arcs))
        count = self.first_arcs.size()
        if self.fst.finals[first] != self.fst.finals[second] or count != self.second_arcs.size():
            return False
        size: cython.size_t = count * cython.sizeof(FstArc)
        return count == 0 or memcmp(self.first_arcs.data(), self.second_arcs.data(), size) == 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def load_arcs(self, state: cython.int, arcs: cython.pointer[vector[FstArc]]) -> cython.int:
        """Sets `arcs` to those of `state` with their new destinations, in sorted order."""
        arcs[0].clear()
        is_sorted: cython.bint = True
        for index in range(self.fst.first_arc[state], self.fst.first_arc[state + 1]):
            arc = self.fst.arcs[index]
            arc.dest = self.new_ids[arc.dest]
            is_sorted &= arcs[0].empty() or not _is_less(arc, arcs[0].back())
            arcs[0].push_back(arc)
        if not is_sorted:
            sort(arcs[0].begin(), arcs[0].end(), _is_less)
        return 0
