"""A hash map, a heap and a string trie for kernels, each in one flat array."""

import cython
from cython.cimports.kaldilat.core.bits import mix_hash, pack_pair
from cython.cimports.kaldilat.core.entries import ABSENT, EMPTY_STRING, HeapEntry, MapSlot, TrieNode
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libcpp.vector import vector


@cython.final
@cython.cclass
class IndexMap:
    """Maps 64-bit keys to non-negative ints. A slot of an older generation is free, so `clear` is O(1)."""

    slots: vector[MapSlot]
    count: cython.size_t
    shift: cython.int
    generation: cython.uint

    def __cinit__(self) -> None:
        self.shift = 64 - 6
        self.slots.resize(1 << 6)
        self.generation = 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def get(self, key: int64_t) -> cython.int:
        """Returns the value of `key`, or ABSENT."""
        slot = self.slots[self._find_slot(key)]
        return slot.value if slot.generation == self.generation else ABSENT

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def setdefault(self, key: int64_t, value: cython.int) -> cython.int:
        """Returns the value of `key`, after inserting `value` if the key is new."""
        index = self._find_slot(key)
        if self.slots[index].generation == self.generation:
            return self.slots[index].value
        self.slots[index] = MapSlot(key=key, value=value, generation=self.generation)
        self.count += 1
        if 2 * self.count > self.slots.size():
            self._grow_table()
        return value

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def put(self, key: int64_t, value: cython.int) -> cython.int:
        if self.setdefault(key, value) != value:
            self.slots[self._find_slot(key)].value = value
        return value

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def clear(self) -> cython.void:
        self.count = 0
        self.generation += 1
        if self.generation == 0:
            for index in range(self.slots.size()):
                self.slots[index].generation = 0
            self.generation = 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _find_slot(self, key: int64_t) -> cython.size_t:
        mask: cython.size_t = self.slots.size() - 1
        index: cython.size_t = mix_hash(0, key ^ (key >> 29)) >> self.shift
        while self.slots[index].generation == self.generation and self.slots[index].key != key:
            index = (index + 1) & mask
        return index

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _grow_table(self) -> cython.int:
        old_slots = vector[MapSlot]()
        # While the map fits in the cache, fewer rehashes are worth the extra capacity.
        doublings: cython.int = 2 if self.slots.size() <= 1 << 12 else 1
        old_slots.resize(self.slots.size() << doublings)
        old_slots.swap(self.slots)
        self.shift -= doublings
        for slot in old_slots:
            if slot.generation == self.generation:
                self.slots[self._find_slot(slot.key)] = slot
        return 0


@cython.final
@cython.cclass
class Heap:
    """A min-heap ordered by cost, then by item. `entries[0]` is the minimum."""

    entries: vector[HeapEntry]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def push(self, cost: cython.double, item: cython.int) -> cython.int:
        entry = HeapEntry(cost=cost, item=item)
        hole = self.entries.size()
        self.entries.push_back(entry)
        while hole > 0 and _is_less(entry, self.entries[(hole - 1) >> 1]):
            self.entries[hole] = self.entries[(hole - 1) >> 1]
            hole = (hole - 1) >> 1
        self.entries[hole] = entry
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def pop(self) -> HeapEntry:
        top = self.entries[0]
        size: cython.size_t = self.entries.size() - 1
        last = self.entries[size]
        hole: cython.size_t = 0
        while 2 * hole + 1 < size:
            child: cython.size_t = 2 * hole + 1
            child += child + 1 < size and _is_less(self.entries[child + 1], self.entries[child])
            if not _is_less(self.entries[child], last):
                break
            self.entries[hole] = self.entries[child]
            hole = child
        self.entries[hole] = last
        self.entries.pop_back()
        return top


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_less(first: HeapEntry, second: HeapEntry) -> cython.bint:
    return first.cost < second.cost or (first.cost == second.cost and first.item < second.item)


@cython.final
@cython.cclass
class Trie:
    """Interns label strings: equal strings have the same node index.

    Most nodes have one child, `first_child`; only further children need the hash map.
    """

    nodes: vector[TrieNode]
    other_children: IndexMap

    def __cinit__(self) -> None:
        self.other_children = IndexMap()
        self.nodes.push_back(TrieNode(parent=ABSENT, label=0, length=0, first_child=ABSENT))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_or_add_child(self, string: cython.int, label: cython.int) -> cython.int:
        """Returns the node of `string` followed by `label`."""
        new_node: cython.int = self.nodes.size()
        node = self.nodes[string].first_child
        if node == ABSENT:
            self.nodes[string].first_child = new_node
        else:
            if self.nodes[node].label != label:
                node = self.other_children.setdefault(pack_pair(string, label), new_node)
            if node != new_node:
                return node
        length: cython.int = self.nodes[string].length + 1
        self.nodes.push_back(TrieNode(parent=string, label=label, length=length, first_child=ABSENT))
        return new_node

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def extend_string(self, string: cython.int, labels: cython.p_int, count: cython.int) -> cython.int:
        for index in range(count):
            string = self.find_or_add_child(string, labels[index])
        return string

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find_common_prefix(self, first: cython.int, second: cython.int) -> cython.int:
        # A parent's index is always lower than its children's.
        while first != second:
            if first > second:
                first = self.nodes[first].parent
            else:
                second = self.nodes[second].parent
        return first

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def compare_strings(self, first: cython.int, second: cython.int) -> cython.int:
        """Orders as Kaldi does, the shorter string first, then the larger. Negative if `first` is better."""
        if first == second or self.nodes[first].length != self.nodes[second].length:
            return self.nodes[first].length - self.nodes[second].length
        while self.nodes[first].parent != self.nodes[second].parent:
            first = self.nodes[first].parent
            second = self.nodes[second].parent
        return -1 if self.nodes[first].label > self.nodes[second].label else 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def append_labels(self, string: cython.int, labels: cython.pointer[vector[cython.int]]) -> cython.int:
        """Appends the labels of `string` to `labels`, and returns their count."""
        length = self.nodes[string].length
        position: cython.size_t = labels[0].size() + length
        labels[0].resize(position)
        while string != EMPTY_STRING:
            position -= 1
            labels[0][position] = self.nodes[string].label
            string = self.nodes[string].parent
        return length

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def clear(self) -> cython.void:
        self.nodes.resize(1)
        self.nodes[EMPTY_STRING].first_child = ABSENT
        self.other_children.clear()
