"""The search graph of every aligner. Reading an arc adds an epsilon arc; emitting adds a labeled arc.

A node is an input state with its pending transition-ids and words. Equal nodes are merged, which keeps the
graph within a small multiple of the input while words and transition-ids stay roughly synchronized.
"""

import itertools

import cython
from cython.cimports.kaldilat.algorithms.align.node import HIDDEN_PARTIAL, Node
from cython.cimports.kaldilat.core.arc import EPSILON, Arc
from cython.cimports.kaldilat.core.bits import mix_hash, pack_pair
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.kaldilat.hmm.transition_model import TransitionModel
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memcmp, memcpy
from cython.cimports.libcpp.vector import vector

from kaldilat.algorithms.epsilons import remove_epsilons
from kaldilat.core.convert import erase_words, to_compact
from kaldilat.core.errors import LatticeError
from kaldilat.core.stdlib import Sequence
from kaldilat.core.super_final import add_super_final
from kaldilat.core.topology import top_sort, trim
from kaldilat.runtime.result import LatticeResult

BASE_NODES = cython.declare(cython.int, 1000)
# `num_steps` counts the transition-ids and words of each node lookup, plus this constant.
NODE_STEPS = cython.declare(cython.int, 16)
# Mismatched input can leave every path pending, which takes exponential time. After a mismatch,
# `num_steps` is limited to this multiple of the input size, plus the base.
ERROR_STEP_FACTOR = cython.declare(cython.int, 50)
ERROR_BASE_STEPS = cython.declare(cython.int, 2_000_000)
# A state-level lattice grows exponentially without any mismatch: each alignment of a word becomes an arc.
STEP_FACTOR = cython.declare(cython.int, 200)
BASE_STEPS = cython.declare(cython.int, 100_000_000)

MAX_PHONES_SHOWN = 30
PARTLY_ALIGNED = "the lattice is only partly aligned: "
MIXED_PHONES = (
    "a phone changes before it ends; the model does not fit the lattices, or the reorder setting is wrong"
)
TRUNCATED = "and there the lattice ends; the decoder may not have reached a final state"


def prepare_lattice(lattice: Lattice) -> Lattice:
    """Returns the input for `PendingGraph`: compact, trimmed, sorted, and with one super-final state."""
    return add_super_final(top_sort(trim(to_compact(lattice))))


def check_label(label: cython.int) -> int:
    if not 0 <= label < HIDDEN_PARTIAL:
        raise LatticeError(f"cannot align the label {label}: expected 0 to 2^31 - 3")
    return label


@cython.final
@cython.cclass
class PendingGraph:
    """Node `n` is state `n` of `builder`. What is pending is a range of `builder.ids` and one of `words`."""

    lattice: Lattice
    builder: LatticeBuilder
    nodes: vector[Node]
    words: vector[cython.int]
    unvisited: vector[cython.int]
    node_ids: IndexMap
    max_nodes: cython.double
    num_steps: cython.longlong
    max_steps_on_error: cython.longlong
    max_steps: cython.longlong
    has_mismatch: cython.bint
    error_node: cython.int

    def __init__(self, lattice: Lattice, max_nodes: cython.double = INFINITY) -> None:
        self.lattice = lattice
        self.builder = LatticeBuilder()
        self.node_ids = IndexMap()
        self.max_nodes = max_nodes
        self.error_node = ABSENT
        size: cython.longlong = 0
        for arc in lattice.arcs:
            size += NODE_STEPS + arc.num_ids
            if arc.word >= HIDDEN_PARTIAL:
                check_label(arc.word)
        self.max_steps_on_error = ERROR_BASE_STEPS + ERROR_STEP_FACTOR * size
        self.max_steps = BASE_STEPS + STEP_FACTOR * size
        self.builder.ids.reserve(2 * size)
        self._find_or_add_node(
            Node(state=lattice.start, first_id=0, num_ids=0, first_word=0, num_words=0, tag=0)
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def has_next(self) -> cython.bint:
        if self.has_mismatch and self.num_steps > self.max_steps_on_error:
            return False
        return not self.unvisited.empty() and self.nodes.size() <= self.max_nodes

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def pop_node(self) -> cython.int:
        """Returns the next node in depth-first order, so that an error at the end is detected early."""
        if self.num_steps > self.max_steps and not self.has_mismatch and self.max_nodes == INFINITY:
            raise LatticeError(
                "aligning makes the lattice hundreds of times larger, as it does a state-level one; "
                "run lattice-determinize-pruned first"
            )
        node_id = self.unvisited.back()
        self.unvisited.pop_back()
        return node_id

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def read_arcs(self, source: cython.int) -> cython.int:
        state = self.nodes[source].state
        for index in range(self.lattice.first_arc[state], self.lattice.first_arc[state + 1]):
            self.read_arc(source, self.lattice.arcs[index], tag=0)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def read_arc(self, source: cython.int, arc: Arc, tag: cython.int) -> cython.int:
        """Outputs the costs of `arc` at once, and makes its transition-ids and word pending."""
        node = self.nodes[source]
        old_num_ids = self.builder.ids.size()
        old_num_words = self.words.size()
        ids = self.lattice.ids + arc.first_id
        pool = cython.address(self.builder.ids)
        node.first_id = _extend_range(pool, node.first_id, node.num_ids, ids, arc.num_ids)
        node.num_ids += arc.num_ids
        if arc.word != EPSILON:
            pool = cython.address(self.words)
            word = cython.address(arc.word)
            node.first_word = _extend_range(pool, node.first_word, node.num_words, word, num_values=1)
            node.num_words += 1
        node.state = arc.dest
        node.tag = tag
        old_num_nodes: cython.int = self.nodes.size()
        dest = self._find_or_add_node(node)
        if dest < old_num_nodes:
            self.builder.ids.resize(old_num_ids)
            self.words.resize(old_num_words)
        step = Arc(word=EPSILON, dest=dest, graph=arc.graph, acoustic=arc.acoustic, first_id=0, num_ids=0)
        return self.builder.add_arc(source, step)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def emit_arc(
        self,
        source: cython.int,
        label: cython.int,
        num_ids: cython.int,
        num_words: cython.int,
        tag: cython.int,
    ) -> cython.int:
        """Outputs `num_ids` pending transition-ids with `label`, and drops `num_words` pending words."""
        node = self.nodes[source]
        step = Arc(word=label, dest=0, graph=0, acoustic=0, first_id=node.first_id, num_ids=num_ids)
        node.first_id += num_ids
        node.num_ids -= num_ids
        node.first_word += num_words
        node.num_words -= num_words
        node.tag = tag
        step.dest = self._find_or_add_node(node)
        return self.builder.add_arc(source, step)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _find_or_add_node(self, node: Node) -> cython.int:
        self.num_steps += NODE_STEPS + node.num_ids + node.num_words
        range_hashes = pack_pair(
            _hash_range(self.builder.ids.data() + node.first_id, node.num_ids),
            _hash_range(self.words.data() + node.first_word, node.num_words),
        )
        key: uint64_t = mix_hash(mix_hash(0, pack_pair(node.state, node.tag)), range_hashes)
        new_id: cython.int = self.nodes.size()
        node_id = self.node_ids.setdefault(key, new_id)
        while node_id != new_id and not self._are_equal(node, self.nodes[node_id]):
            key = mix_hash(key, 1)
            node_id = self.node_ids.setdefault(key, new_id)
        if node_id == new_id:
            self.nodes.push_back(node)
            self.unvisited.push_back(self.builder.add_state())
        return node_id

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _are_equal(self, first: Node, second: Node) -> cython.bint:
        return (
            first.state == second.state
            and first.tag == second.tag
            and first.num_ids == second.num_ids
            and first.num_words == second.num_words
            and _are_ranges_equal(self.builder.ids.data(), first.first_id, second.first_id, first.num_ids)
            and _are_ranges_equal(self.words.data(), first.first_word, second.first_word, first.num_words)
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def record_error(self, node_id: cython.int, is_mismatch: cython.bint) -> cython.void:
        """Keeps the first mismatch, which limits the search, or else the first truncated path."""
        if self.error_node == ABSENT or (is_mismatch and not self.has_mismatch):
            self.has_mismatch = is_mismatch
            self.error_node = node_id

    @cython.cfunc
    def add_stop_reason(self, error: str) -> str:
        """Returns `error`, with the reason why nodes were left unvisited, if any were."""
        if self.unvisited.empty():
            return error
        reason = "the search was aborted, since the lattice kept growing"
        if self.nodes.size() > self.max_nodes:
            reason = f"the lattice grew past the limit of {self.max_nodes:.0f} states"
        return f"{error}; {reason}" if error else reason


def make_result(aligned: Lattice, cause: str) -> LatticeResult:
    """Returns `aligned` with a warning that gives `cause`, which is empty if every path was aligned."""
    return LatticeResult(aligned, PARTLY_ALIGNED + cause if cause and aligned.num_states else cause)


def describe_word(word: int, phones: Sequence[object]) -> str:
    subject = f"word {word}" if word else "a segment without a word"
    shown = " ".join(map(str, phones[:MAX_PHONES_SHOWN])) + (" ..." if len(phones) > MAX_PHONES_SHOWN else "")
    return f"{subject} has the phones {shown}" if phones else f"{subject} has no phones"


def get_max_nodes(lattice: Lattice, max_expand: float) -> float:
    return BASE_NODES + max_expand * lattice.num_states if max_expand > 0 else INFINITY


@cython.cfunc
def list_phones(model: TransitionModel, ids: cython.p_int, count: cython.int) -> Sequence[int]:
    """Returns the phones for a message. It splits where the phone changes, since `ids` may be malformed."""
    phones = [model.transitions[ids[index]].phone for index in range(count)]
    return [phone for phone, _ in itertools.groupby(phones)]


@cython.cfunc
def finalize_labels(lattice: Lattice) -> Lattice:
    """Removes the epsilon arcs, and then turns the hidden labels into epsilons."""
    return erase_words(remove_epsilons(lattice), max_word=HIDDEN_PARTIAL - 1)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _extend_range(
    pool: cython.pointer[vector[cython.int]],
    first: cython.int,
    count: cython.int,
    values: cython.p_int,
    num_values: cython.int,
) -> cython.int:
    """Appends `values` to a range of `pool`, and returns its new start. The last range grows in place."""
    if num_values == 0:
        return first
    size: cython.longlong = pool[0].size()
    if size + count + num_values > INT_MAX:
        raise LatticeError("the aligned lattice would hold more than 2^31 transition-ids")
    if first + count != size:
        pool[0].resize(size + count)
        memcpy(pool[0].data() + size, pool[0].data() + first, count * cython.sizeof(cython.int))
        first = size
    pool[0].insert(pool[0].end(), values, values + num_values)
    return first


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _hash_range(values: cython.p_int, count: cython.int) -> cython.uint:
    """Returns a weighted sum, which vectorizes. `_are_equal` resolves collisions."""
    total: cython.uint = 0
    weight: cython.uint = 40503
    step: cython.uint = 1_640_531_526
    for index in range(count):
        total += cython.cast(cython.uint, values[index]) * weight
        weight += step
    return total


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _are_ranges_equal(
    pool: cython.p_int, first: cython.int, second: cython.int, count: cython.int
) -> cython.bint:
    return count == 0 or memcmp(pool + first, pool + second, count * cython.sizeof(cython.int)) == 0
