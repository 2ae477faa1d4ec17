"""Refines a partition of a labelled graph's nodes until the nodes of each class have the same edges.

A node's signature is a sum of hashes of its edges' labels and destination classes, so one edge updates it in
constant time. When a class splits, its largest part keeps its id, as in Hopcroft's algorithm. Only the edges
into the other parts are updated, which happens O(log n) times to each.
"""

import cython
from cython.cimports.kaldilat.core.arc import NO_ARC
from cython.cimports.kaldilat.core.bits import mix_hash
from cython.cimports.kaldilat.core.large_vectors import fill_zeros, reserve_extra
from cython.cimports.kaldilat.core.pages import prefer_huge_pages
from cython.cimports.kaldilat.fst.partition_records import ClassRange, Edge, Member, Move
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libcpp.algorithm import sort
from cython.cimports.libcpp.vector import vector


@cython.final
@cython.cclass
class Partition:
    """Set each node's signature and call `split_initial_class`; then add edges and call `refine_classes`.

    The edges of a node that is a singleton by then are not needed.
    """

    members: vector[Member]
    positions: vector[cython.int]  # of each node in `members`
    classes: vector[cython.int]
    ranges: vector[ClassRange]
    edges: vector[Edge]
    first_edge: vector[cython.int]
    marked_classes: vector[cython.int]
    moves: vector[Move]  # the changes of class that signatures do not reflect yet

    def __init__(self, num_nodes: cython.size_t) -> None:
        self.members.reserve(num_nodes)
        prefer_huge_pages(self.members.data(), num_nodes * cython.sizeof(Member))
        self.members.resize(num_nodes)
        self.ranges.reserve(num_nodes)
        prefer_huge_pages(self.ranges.data(), num_nodes * cython.sizeof(ClassRange))
        self.edges.reserve(2 * num_nodes)
        prefer_huge_pages(self.edges.data(), 2 * num_nodes * cython.sizeof(Edge))
        fill_zeros(cython.address(self.positions), num_nodes)
        fill_zeros(cython.address(self.classes), num_nodes)
        reserve_extra(cython.address(self.first_edge), num_nodes)
        self.first_edge.resize(num_nodes, NO_ARC)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def set_signature(self, node: cython.int, signature: uint64_t) -> cython.void:
        self.members[node] = Member(signature=signature, node=node)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def split_initial_class(self) -> cython.int:
        count: cython.int = self.members.size()
        self.ranges.push_back(ClassRange(begin=0, marked_end=count, end=count))
        self._split_class(0)
        self.moves.clear()
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def is_singleton(self, node: cython.int) -> cython.bint:
        members = self.ranges[self.classes[node]]
        return members.end - members.begin == 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_edge(self, source: cython.int, label: uint64_t, dest: cython.int) -> cython.int:
        if not self.is_singleton(dest):
            self.edges.push_back(Edge(label=label, source=source, next=self.first_edge[dest]))
            self.first_edge[dest] = self.edges.size() - 1
        return self._update_signature(source, _hash_edge(label, self.classes[dest]))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def refine_classes(self) -> cython.int:
        while not self.marked_classes.empty():
            for class_id in self.marked_classes:
                self._split_class(class_id)
            self.marked_classes.clear()
            for move in self.moves:
                index = self.first_edge[move.node]
                while index != NO_ARC:
                    edge = self.edges[index]
                    new_hash = _hash_edge(edge.label, self.classes[move.node])
                    self._update_signature(edge.source, new_hash - _hash_edge(edge.label, move.old_class))
                    index = edge.next
            self.moves.clear()
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _update_signature(self, node: cython.int, change: uint64_t) -> cython.int:
        members = self.ranges.data() + self.classes[node]
        if members[0].end - members[0].begin == 1:
            return 0
        position, marked_end = self.positions[node], members[0].marked_end
        self.members[position].signature += change
        if position >= marked_end:
            if marked_end == members[0].begin:
                self.marked_classes.push_back(self.classes[node])
            displaced = self.members[marked_end]
            self.members[marked_end] = self.members[position]
            self.members[position] = displaced
            self.positions[displaced.node] = position
            self.positions[node] = marked_end
            members[0].marked_end += 1
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _split_class(self, class_id: cython.int) -> cython.int:
        """Splits the marked members by signature. The unmarked ones are one more part."""
        members, old = self.members.data(), self.ranges[class_id]
        sort(members + old.begin, members + old.marked_end, _is_less)
        largest = ClassRange(begin=old.marked_end, marked_end=old.marked_end, end=old.end)
        begin = old.begin
        for index in range(old.begin, old.marked_end):
            self.positions[members[index].node] = index
            if index + 1 == old.marked_end or members[index + 1].signature != members[index].signature:
                part = ClassRange(begin=begin, marked_end=begin, end=index + 1)
                if part.end - part.begin > largest.end - largest.begin:
                    part, largest = largest, part
                if part.end > part.begin:
                    self._add_class(part.begin, part.end, class_id)
                begin = index + 1
        self.ranges[class_id] = largest
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _add_class(self, begin: cython.int, end: cython.int, old_class: cython.int) -> cython.int:
        for index in range(begin, end):
            node = self.members[index].node
            self.classes[node] = self.ranges.size()
            if self.first_edge[node] != NO_ARC:
                self.moves.push_back(Move(node=node, old_class=old_class))
        self.ranges.push_back(ClassRange(begin=begin, marked_end=begin, end=end))
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _hash_edge(label: uint64_t, class_id: cython.int) -> uint64_t:
    return mix_hash(label, mix_hash(label, class_id))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_less(first: Member, second: Member) -> cython.bint:
    return first.signature < second.signature
