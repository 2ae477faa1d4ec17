"""A hash table for states or subsets that are equal if their costs differ by at most `DELTA`.

Close costs hash differently, so the key combines `structure_hash`, which covers all that must match exactly,
with the bucket of the item's largest cost. A lookup near a bucket boundary also probes the adjacent bucket.
"""

import cython
from cython.cimports.kaldilat.core.bits import mix_hash
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libcpp.vector import vector

from kaldilat.core import rounding

# Twice the tolerance allows for the rounding error of the difference.
MARGIN = cython.declare(cython.double, 2 * rounding.DELTA)
BUCKET_WIDTH = cython.declare(cython.double, 64 * rounding.DELTA)


@cython.final
@cython.cclass
class CostBuckets:
    """`find_first` and then `find_next` return the candidate items, newest first, and finally ABSENT."""

    heads: IndexMap
    items: vector[cython.int]
    next_entry: vector[cython.int]
    # The next entries of the current lookup in its two buckets.
    lower_entry: cython.int
    upper_entry: cython.int

    def __cinit__(self) -> None:
        self.heads = IndexMap()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_item(self, structure_hash: uint64_t, cost: cython.float, item: cython.int) -> cython.int:
        key = _hash_bucket(structure_hash, cost)
        self.next_entry.push_back(self.heads.get(key))
        self.items.push_back(item)
        return self.heads.put(key, self.items.size() - 1)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find_first(self, structure_hash: uint64_t, cost: cython.float) -> cython.int:
        lower_key, upper_key = (
            _hash_bucket(structure_hash, cost - MARGIN),
            _hash_bucket(structure_hash, cost + MARGIN),
        )
        self.lower_entry = self.heads.get(lower_key)
        self.upper_entry = ABSENT if upper_key == lower_key else self.heads.get(upper_key)
        return self.find_next()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find_next(self) -> cython.int:
        entry: cython.int = max(self.lower_entry, self.upper_entry)
        if entry == ABSENT:
            return ABSENT
        if entry == self.lower_entry:
            self.lower_entry = self.next_entry[entry]
        else:
            self.upper_entry = self.next_entry[entry]
        return self.items[entry]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _hash_bucket(structure_hash: uint64_t, cost: cython.double) -> int64_t:
    return mix_hash(structure_hash, cython.cast(int64_t, min(cost, 1e15) / BUCKET_WIDTH))
