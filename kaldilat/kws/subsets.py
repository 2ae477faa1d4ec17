"""Assigns ids to the weighted subsets of input states that form the states of a determinized index."""

import cython
from cython.cimports.kaldilat.algorithms.cost_buckets import CostBuckets
from cython.cimports.kaldilat.core.bits import mix_hash, to_bit_pattern
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.kaldilat.kws.weight import Member, make_identity
from cython.cimports.libc.math import fabsf
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libcpp.vector import vector

from kaldilat.core import rounding

# This tolerance determines which hits of a phrase are merged.
DELTA = cython.declare(cython.float, rounding.DELTA)


@cython.final
@cython.cclass
class Subsets:
    """Subset `n` is `members[first_member[n]:first_member[n + 1]]`.

    To look one up, append its members with their residual weights, sorted by state, and call `find_or_add`.
    """

    count: cython.int
    members: vector[Member]
    first_member: vector[cython.size_t]
    singleton_ids: vector[cython.int]
    buckets: CostBuckets

    def __init__(self, num_input_states: cython.int) -> None:
        self.first_member.push_back(0)
        self.singleton_ids.resize(max(num_input_states, 0), ABSENT)
        self.buckets = CostBuckets()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_or_add(self) -> cython.int:
        first = self.first_member[self.count]
        if self.members.size() == first + 1:
            state = self.members[first].state
            self.members.pop_back()
            return self.find_or_add_singleton(state)
        signature: uint64_t = 0
        max_cost: cython.float = 0
        for position in range(first, self.members.size()):
            member = self.members[position]
            signature = mix_hash(signature, member.state + to_bit_pattern(member.weight.start))
            max_cost = max(max_cost, member.weight.cost)
        candidate = self.buckets.find_first(signature, max_cost)
        while candidate != ABSENT and not self._equals(candidate):
            candidate = self.buckets.find_next()
        if candidate != ABSENT:
            self.members.resize(first)
            return candidate
        self.buckets.add_item(signature, max_cost, self.count)
        return self.end_subset()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_or_add_singleton(self, state: cython.int) -> cython.int:
        """Returns the subset that contains only `state`."""
        if self.singleton_ids[state] == ABSENT:
            self.members.push_back(Member(state=state, weight=make_identity()))
            self.singleton_ids[state] = self.end_subset()
        return self.singleton_ids[state]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def end_subset(self) -> cython.int:
        """Adds the appended members as a new subset, without looking for an equal one."""
        self.first_member.push_back(self.members.size())
        self.count += 1
        return self.count - 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _equals(self, subset: cython.int) -> cython.bint:
        """Returns whether `subset` consists of the appended members."""
        first, other = self.first_member[self.count], self.first_member[subset]
        size: cython.size_t = self.members.size() - first
        if self.first_member[subset + 1] - other != size:
            return False
        members = self.members.data()
        for position in range(size):
            left, right = members[first + position], members[other + position]
            if left.state != right.state or fabsf(left.weight.cost - right.weight.cost) > DELTA:
                return False
            if left.weight.start != right.weight.start or left.weight.end != right.weight.end:
                return False
        return True
