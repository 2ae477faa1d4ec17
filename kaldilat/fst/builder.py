"""Builds an FST by exploring states that have keys, such as the pairs of a composition or subsets."""

import cython
from cython.cimports.kaldilat.core.arc import FstArc
from cython.cimports.kaldilat.core.bits import bits_to_float, mix_hash, pack_pair
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.core.large_vectors import append_arc, fill_zeros, free_items, reserve_extra
from cython.cimports.libc.limits import INT_MAX, UINT_MAX
from cython.cimports.libc.math import INFINITY, fabsf
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError

Pair = cython.struct(first=cython.int, second=cython.int)
# A table below this size fits in the cache, so it grows early and far: collisions cost more than empty slots.
MAX_SPARSE_SLOTS = cython.declare(cython.size_t, 1 << 12)
TOO_LARGE = "the FST has outgrown the limit of 2^31 arcs, or of 16 GB of state keys"


@cython.final
@cython.cclass
class KeyTable:
    """Assigns consecutive ids to keys. A key is integers, and then float32 costs that match within `delta`.

    An entry of `pool` is an id, a size and a key. A slot holds 32 bits of the hash and the offset of the key,
    so that probing rarely reads the pool, and rehashing never does.

    A key's second integer is often a state of an input FST, and the next key has the same or an adjacent
    one. Each of the first `num_buckets` values therefore has `bucket_size` slots of its own, which are likely
    to be in the cache, and only the keys that overflow them go to the hash table.
    """

    pool: vector[cython.int]
    slots: vector[uint64_t]
    shift: cython.int
    num_hashed: cython.size_t
    buckets: vector[uint64_t]  # empty until the table is large enough to pay for clearing them
    num_buckets: cython.size_t
    bucket_size: cython.size_t
    count: cython.int
    delta: cython.float
    num_cost_mismatches: cython.longlong  # comparisons with a key that differed only in its costs

    def __init__(
        self, delta: cython.float = 0, num_buckets: cython.size_t = 0, bucket_size: cython.size_t = 0
    ) -> None:
        self.delta, self.num_buckets, self.bucket_size = delta, num_buckets, bucket_size
        self.shift = 64 - 6
        self.slots.resize(1 << 6)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_or_add_key(self, key: cython.p_int, num_ints: cython.int, num_costs: cython.int) -> cython.int:
        tag: uint64_t = cython.cast(cython.uint, key[num_ints - 1]) if num_ints & 1 else 0
        for position in range(num_ints >> 1):
            tag = mix_hash(mix_hash(tag, 1), pack_pair(key[2 * position + 1], key[2 * position]))
        tag = mix_hash(tag, 0) >> 32 << 32
        bucket = self._find_bucket(key, num_ints)
        for position in range(cython.cast(cython.int, self.bucket_size) if bucket else 0):
            if not bucket[position]:
                return self._add_key(bucket + position, tag, key, num_ints + num_costs)
            offset: uint64_t = bucket[position] ^ tag
            if offset <= UINT_MAX and self._is_equal(self.pool.data() + offset, key, num_ints, num_costs):
                return self.pool[offset - 2]
        mask: cython.size_t = self.slots.size() - 1
        index: cython.size_t = tag >> self.shift
        while self.slots[index]:
            offset = self.slots[index] ^ tag
            if offset <= UINT_MAX and self._is_equal(self.pool.data() + offset, key, num_ints, num_costs):
                return self.pool[offset - 2]
            index = (index + 1) & mask
        self._add_key(self.slots.data() + index, tag, key, num_ints + num_costs)
        self.num_hashed += 1
        if self.num_hashed > (mask >> 2 if mask < MAX_SPARSE_SLOTS else mask - (mask >> 2) - (mask >> 4)):
            self._grow_table()
        return self.count - 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _find_bucket(self, key: cython.p_int, size: cython.int) -> cython.pointer[uint64_t]:
        if size < 2 or self.buckets.empty() or cython.cast(cython.uint, key[1]) >= self.num_buckets:
            return cython.NULL
        return self.buckets.data() + key[1] * self.bucket_size

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _add_key(
        self, slot: cython.pointer[uint64_t], tag: uint64_t, key: cython.p_int, size: cython.int
    ) -> cython.int:
        if self.pool.size() + size + 2 > UINT_MAX:
            raise LatticeError(TOO_LARGE)
        reserve_extra(cython.address(self.pool), size + 2)
        self.pool.push_back(self.count)
        self.pool.push_back(size)
        slot[0] = tag | self.pool.size()
        for position in range(size):
            self.pool.push_back(key[position])
        self.count += 1
        return self.count - 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_equal(
        self, stored: cython.p_int, key: cython.p_int, num_ints: cython.int, num_costs: cython.int
    ) -> cython.bint:
        if (stored - 1)[0] != num_ints + num_costs:
            return False
        for index in range(num_ints):
            if stored[index] != key[index]:
                return False
        for index in range(num_ints, num_ints + num_costs):
            if fabsf(bits_to_float(stored[index]) - bits_to_float(key[index])) > self.delta:
                self.num_cost_mismatches += 1
                return False
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _grow_table(self) -> cython.int:
        old_slots = vector[uint64_t]()
        old_slots.swap(self.slots)
        extra_bits: cython.int = 3 if old_slots.size() < MAX_SPARSE_SLOTS else 1
        fill_zeros(cython.address(self.slots), old_slots.size() << extra_bits)
        self.shift -= extra_bits
        mask: cython.size_t = self.slots.size() - 1
        num_bucket_slots: cython.size_t = self.num_buckets * self.bucket_size
        adds_buckets: cython.bint = self.buckets.empty() and 0 < num_bucket_slots <= 64 * mask
        if adds_buckets:
            fill_zeros(cython.address(self.buckets), num_bucket_slots)
        for slot in old_slots:
            if slot and not (adds_buckets and self._move_to_bucket(slot)):
                index: cython.size_t = slot >> self.shift
                while self.slots[index]:
                    index = (index + 1) & mask
                self.slots[index] = slot
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _move_to_bucket(self, slot: uint64_t) -> cython.bint:
        key = self.pool.data() + cython.cast(cython.uint, slot)
        bucket = self._find_bucket(key, (key - 1)[0])
        for position in range(cython.cast(cython.int, self.bucket_size) if bucket else 0):
            if not bucket[position]:
                bucket[position] = slot
                self.num_hashed -= 1
                return True
        return False


@cython.final
@cython.cclass
class FstBuilder:
    """Add the start state; then, while `start_next_state` sets `key`, add that state's arcs.

    States are numbered as they are found and expanded depth first, so the states of a path are adjacent in
    memory. `first_arc` and `finals` are in the order of expansion, which `states` records.
    """

    table: KeyTable
    key: cython.p_int  # valid until a state is added
    key_size: cython.int
    stack: vector[cython.size_t]  # offsets of the entries of unexpanded states
    states: vector[cython.int]
    first_arc: vector[cython.int]
    finals: vector[cython.float]
    arcs: vector[FstArc]

    def __init__(self, table: KeyTable, expected_arcs: cython.size_t) -> None:
        """Untouched memory is free, so it is better that `expected_arcs` be too high than too low."""
        self.table = table
        reserve_extra(cython.address(self.states), expected_arcs)
        reserve_extra(cython.address(self.first_arc), expected_arcs)
        reserve_extra(cython.address(self.finals), expected_arcs)
        reserve_extra(cython.address(self.arcs), expected_arcs)
        reserve_extra(cython.address(self.table.pool), 4 * expected_arcs)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_or_add_state(self, key: cython.p_int, num_ints: cython.int, num_costs: cython.int) -> cython.int:
        offset: cython.size_t = self.table.pool.size()
        state = self.table.find_or_add_key(key, num_ints, num_costs)
        if self.table.pool.size() > offset:
            self.stack.push_back(offset)
        return state

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_or_add_pair(self, first: cython.int, second: cython.int) -> cython.int:
        key = Pair(first=first, second=second)
        return self.find_or_add_state(cython.cast(cython.p_int, cython.address(key)), 2, 0)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def start_next_state(self) -> cython.int:
        """Returns 0 once every state has been expanded."""
        if self.arcs.size() >= INT_MAX:
            raise LatticeError(TOO_LARGE)
        if self.stack.empty():
            return 0
        entry = self.table.pool.data() + self.stack.back()
        self.stack.pop_back()
        self.key, self.key_size = entry + 2, entry[1]
        reserve_extra(cython.address(self.states), 1)
        reserve_extra(cython.address(self.first_arc), 1)
        reserve_extra(cython.address(self.finals), 1)
        self.states.push_back(entry[0])
        self.first_arc.push_back(self.arcs.size())
        self.finals.push_back(INFINITY)
        return 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_arc(
        self, ilabel: cython.int, olabel: cython.int, cost: cython.float, dest: cython.int
    ) -> cython.int:
        return append_arc(cython.address(self.arcs), ilabel, olabel, cost, dest)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def set_final(self, cost: cython.float) -> cython.void:
        self.finals[self.finals.size() - 1] = cost

    @cython.cfunc
    def to_fst(self) -> Fst:
        """Returns the FST, whose start is the first state. The builder cannot be used afterwards."""
        fst = Fst()
        count: cython.size_t = self.states.size()
        free_items(cython.address(self.table.pool))
        free_items(cython.address(self.table.slots))
        free_items(cython.address(self.table.buckets))
        fst.reserve_arcs(self.arcs.size())
        with cython.nogil:
            self.first_arc.push_back(self.arcs.size())
            fill_zeros(cython.address(fst.finals), count)
            fill_zeros(cython.address(fst.first_arc), count + 1)
            for index in range(count):
                fst.finals[self.states[index]] = self.finals[index]
                fst.first_arc[self.states[index] + 1] = self.first_arc[index + 1] - self.first_arc[index]
            for index in range(count):
                fst.first_arc[index + 1] += fst.first_arc[index]
            fst.arcs.resize(self.arcs.size())
            for index in range(count):
                position = fst.first_arc[self.states[index]]
                for arc in range(self.first_arc[index], self.first_arc[index + 1]):
                    fst.arcs[position] = self.arcs[arc]
                    position += 1
        free_items(cython.address(self.arcs))
        free_items(cython.address(self.states))
        free_items(cython.address(self.first_arc))
        free_items(cython.address(self.finals))
        fst.finalize(0)
        return fst
