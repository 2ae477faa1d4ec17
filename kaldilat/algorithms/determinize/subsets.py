"""Storage for the subsets of determinization: their ids, and the residual strings of their elements."""

import cython
from cython.cimports.kaldilat.algorithms.determinize.element import Element
from cython.cimports.kaldilat.core.arc import Arc, compare_costs
from cython.cimports.kaldilat.core.bits import mix_hash, pack_pair
from cython.cimports.kaldilat.core.containers import IndexMap, Trie
from cython.cimports.kaldilat.core.entries import ABSENT, EMPTY_STRING
from cython.cimports.libc.math import fabsf
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libcpp.vector import vector


@cython.final
@cython.cclass
class SubsetTable:
    """Assigns ids to subsets. Two are equal if they differ only in costs, by at most `delta`.

    Subset `n` is `elements[first_element[n]:first_element[n + 1]]`. `next_subset` chains equal hashes.
    """

    elements: vector[Element]
    first_element: vector[cython.size_t]
    next_subset: vector[cython.int]
    heads: IndexMap
    delta: cython.float

    def __init__(self, delta: cython.float) -> None:
        self.heads = IndexMap()
        self.delta = delta
        self.first_element.push_back(0)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_or_add_subset(self, subset: cython.pointer[vector[Element]]) -> cython.int:
        key: uint64_t = 0
        for element in subset[0]:
            key = mix_hash(key, pack_pair(element.state, element.string))
        head = self.heads.get(key)
        candidate = head
        while candidate != ABSENT:
            if self._is_equal(candidate, subset):
                return candidate
            candidate = self.next_subset[candidate]
        self.next_subset.push_back(head)
        self.elements.insert(self.elements.end(), subset[0].begin(), subset[0].end())
        self.first_element.push_back(self.elements.size())
        return self.heads.put(key, self.next_subset.size() - 1)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_equal(self, subset_id: cython.int, subset: cython.pointer[vector[Element]]) -> cython.bint:
        position = self.first_element[subset_id]
        if self.first_element[subset_id + 1] - position != subset[0].size():
            return False
        for element in subset[0]:
            other = self.elements[position]
            position += 1
            error: cython.float = fabsf((other.graph + other.acoustic) - (element.graph + element.acoustic))
            if other.state != element.state or other.string != element.string or error > self.delta:
                return False
        return True


@cython.final
@cython.cclass
class ResidualStrings:
    """Strings are built in `scratch`, which is small and cleared often; only residuals enter `stored`."""

    scratch: Trie
    stored: Trie
    stored_node: vector[cython.int]
    scratch_node: vector[cython.int]
    copied_nodes: vector[cython.int]  # the stored nodes that have a scratch node
    stack: vector[cython.int]

    def __init__(self) -> None:
        self.scratch = Trie()
        self.stored = Trie()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def copy_to_scratch(self, string: cython.int) -> cython.int:
        """Returns the scratch node of the stored `string`. Strings share prefixes, so nodes are cached."""
        if self.scratch_node.size() < self.stored.nodes.size():
            self.scratch_node.resize(2 * self.stored.nodes.size(), ABSENT)
            self.scratch_node[EMPTY_STRING] = EMPTY_STRING
        first: cython.Py_ssize_t = self.copied_nodes.size()
        while self.scratch_node[string] == ABSENT:
            self.copied_nodes.push_back(string)
            string = self.stored.nodes[string].parent
        node: cython.int = self.scratch_node[string]
        for index in range(cython.cast(cython.Py_ssize_t, self.copied_nodes.size()) - 1, first - 1, -1):
            node = self.scratch.find_or_add_child(node, self.stored.nodes[self.copied_nodes[index]].label)
            self.scratch_node[self.copied_nodes[index]] = node
        return node

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def extract_divisor(
        self,
        subset: cython.pointer[vector[Element]],
        divisor: cython.pointer[Arc],
        ids: cython.pointer[vector[cython.int]],
    ) -> cython.int:
        """Normalizes `subset`: moves its best costs to `divisor`, and appends its common prefix to `ids`."""
        best = subset[0][0]
        prefix = best.string
        for element in subset[0]:
            if prefix != EMPTY_STRING:
                prefix = self.scratch.find_common_prefix(prefix, element.string)
            if compare_costs(element.graph, element.acoustic, best.graph, best.acoustic) < 0:
                best = element
        for index in range(subset[0].size()):
            subset[0][index].graph -= best.graph
            subset[0][index].acoustic -= best.acoustic
        divisor[0].graph = best.graph
        divisor[0].acoustic = best.acoustic
        divisor[0].first_id = ids[0].size()
        divisor[0].num_ids = self.scratch.append_labels(prefix, ids)
        return self.store_strings(subset, prefix)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def store_strings(self, subset: cython.pointer[vector[Element]], prefix: cython.int) -> cython.int:
        """Replaces each scratch string by the stored suffix after `prefix`, and clears `scratch`."""
        self.stored_node.assign(self.scratch.nodes.size(), ABSENT)
        self.stored_node[prefix] = EMPTY_STRING
        for index in range(subset[0].size()):
            node = subset[0][index].string
            self.stack.clear()
            while self.stored_node[node] == ABSENT:
                self.stack.push_back(node)
                node = self.scratch.nodes[node].parent
            string = self.stored_node[node]
            while not self.stack.empty():
                node = self.stack.back()
                self.stack.pop_back()
                string = self.stored.find_or_add_child(string, self.scratch.nodes[node].label)
                self.stored_node[node] = string
            subset[0][index].string = string
        self.scratch.clear()
        for node in self.copied_nodes:
            self.scratch_node[node] = ABSENT
        self.copied_nodes.clear()
        return 0
