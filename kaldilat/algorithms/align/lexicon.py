"""Word alignment with a lexicon, for any phone set.

The lattice is phone-aligned first, and the transition-ids of each phone are encoded as one integer. The
search then matches every pronunciation against a short string of pending phones.
"""

import cython
from cython.cimports.kaldilat.algorithms.align.node import HIDDEN_PARTIAL, Node
from cython.cimports.kaldilat.algorithms.align.pending import PendingGraph, finalize_labels
from cython.cimports.kaldilat.core.arc import EPSILON, is_final, make_final_weight
from cython.cimports.kaldilat.core.containers import Trie
from cython.cimports.kaldilat.core.entries import ABSENT, EMPTY_STRING
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.kaldilat.hmm.lexicon import Lexicon
from cython.cimports.kaldilat.hmm.transition_model import TransitionModel
from cython.cimports.libcpp.vector import vector

from kaldilat.algorithms.align.pending import (
    PARTLY_ALIGNED,
    TRUNCATED,
    check_label,
    describe_word,
    get_max_nodes,
    make_result,
)
from kaldilat.algorithms.align.phones import align_phones
from kaldilat.core.errors import LatticeError
from kaldilat.core.topology import trim
from kaldilat.runtime.result import LatticeResult

# A node's tag says which matches its predecessor could not try. Trying only those keeps paths unique.
NEW_LAST_PHONE = cython.declare(cython.int, 1)
NEW_FIRST_PHONE = cython.declare(cython.int, 2)
NEW_WORD = cython.declare(cython.int, 4)
# No pronunciation constrains phones that have no word yet, so only their count reveals a missing word.
MAX_WORDLESS_PHONES = cython.declare(cython.int, 100)
MISMATCH = "the lexicon or the model does not fit the lattices"


def align_words_by_lexicon(
    lattice: Lattice,
    model: TransitionModel,
    lexicon: Lexicon,
    *,
    reorder: bool = True,
    partial_word_label: int = 0,
    max_expand: float = 0,
    require_all_paths: bool = False,
) -> LatticeResult:
    """Returns the paths of the acyclic `lattice`, sorted, with one word or one silence on each arc.

    A path appears once for each segmentation that `lexicon` allows. If no path has one, truncated paths are
    kept. With a positive `max_expand` the result is empty past that multiple of the phone-aligned lattice's
    states, plus 1000. `require_all_paths` applies to the phone alignment.
    """
    phone_result = align_phones(
        lattice, model, reorder=reorder, keep_epsilons=True, require_all_paths=require_all_paths
    )
    lattice = phone_result.lattice
    if lattice.num_states == 0:
        return phone_result
    for arc in lattice.arcs:
        if arc.word != EPSILON and lexicon.find_root(arc.word) == ABSENT:
            raise LatticeError(f"word {arc.word} is not in the lexicon, which does not fit the lattices")
    phones = Trie()
    graph = PendingGraph(_encode_phones(lattice, phones), get_max_nodes(lattice, max_expand))
    aligner = _LexiconAligner(graph, model, lexicon, phones)
    with cython.nogil:
        while graph.has_next():
            aligner.visit_node(graph.pop_node())
    if not graph.unvisited.empty():
        error = aligner.describe_node(graph.error_node) if graph.has_mismatch else ""
        return LatticeResult(Lattice(), graph.add_stop_reason(error))
    cause = phone_result.warning.removeprefix(PARTLY_ALIGNED)
    if not aligner.reached_end:
        error = aligner.describe_node(aligner.furthest_dead_end)
        cause = f"{cause}; {error}" if cause and MISMATCH in error else error
        aligner.flush_partial_words(check_label(partial_word_label) or HIDDEN_PARTIAL)
    aligned = finalize_labels(trim(graph.builder.to_lattice(0, compact=True, ids_of=None)))
    return make_result(_decode_phones(aligned, phones), cause)


@cython.final
@cython.cclass
class _LexiconAligner:
    graph: PendingGraph
    model: TransitionModel
    lexicon: Lexicon
    phones: Trie
    reached_end: cython.bint
    partial_nodes: vector[cython.int]  # nodes at the final state that can emit nothing more
    furthest_dead_end: cython.int

    def __init__(self, graph: PendingGraph, model: TransitionModel, lexicon: Lexicon, phones: Trie) -> None:
        self.graph = graph
        self.model = model
        self.lexicon = lexicon
        self.phones = phones

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def visit_node(self, node_id: cython.int) -> cython.int:
        node = self.graph.nodes[node_id]
        old_num_arcs = self.graph.builder.arcs.size()
        viable: cython.bint = self.match_word(node_id, EPSILON)
        if node.num_words:
            viable |= self.match_word(node_id, self.graph.words[node.first_word])
        elif node.num_ids > MAX_WORDLESS_PHONES:
            self.graph.record_error(node_id, is_mismatch=True)
        if viable or node.num_words == 0 or node.num_ids == 0:
            self.read_arcs(node_id)
        at_end = is_final(self.graph.lattice.finals[node.state])
        if at_end and node.num_ids == 0 and node.num_words == 0:
            self.graph.builder.set_final(node_id, make_final_weight(graph=0, acoustic=0))
            self.reached_end = True
        elif old_num_arcs == self.graph.builder.arcs.size():
            if at_end:
                self.partial_nodes.push_back(node_id)
            furthest = self.graph.nodes[self.furthest_dead_end]
            if node.state > furthest.state or (
                node.state == furthest.state and node.num_ids < furthest.num_ids
            ):
                self.furthest_dead_end = node_id
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def match_word(self, node_id: cython.int, word: cython.int) -> cython.int:
        """Emits each untried pronunciation that is a prefix. Returns whether a longer one may match."""
        node = self.graph.nodes[node_id]
        all_untried: cython.bint = node.tag & (NEW_FIRST_PHONE | (NEW_WORD if word else 0))
        trie_node = self.lexicon.find_root(word)
        for count in range(node.num_ids + 1):
            if count:
                trie_node = self.lexicon.find_child(trie_node, self.get_phone(node, count - 1))
            if trie_node == ABSENT:
                return False
            output = self.lexicon.outputs[trie_node]
            if output != ABSENT and (all_untried or (count == node.num_ids and node.tag & NEW_LAST_PHONE)):
                tag: cython.int = NEW_FIRST_PHONE if count < node.num_ids else 0
                if word and node.num_words > 1:
                    tag |= NEW_WORD
                self.graph.emit_arc(
                    node_id, output if output else HIDDEN_PARTIAL, count, word != EPSILON, tag
                )
        return self.lexicon.has_children[trie_node]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def read_arcs(self, node_id: cython.int) -> cython.int:
        node = self.graph.nodes[node_id]
        first_arc = self.graph.lattice.first_arc.data()
        for index in range(first_arc[node.state], first_arc[node.state + 1]):
            arc = self.graph.lattice.arcs[index]
            tag: cython.int = NEW_LAST_PHONE if arc.num_ids else 0
            if arc.word != EPSILON and node.num_words == 0:
                tag |= NEW_WORD
            self.graph.read_arc(node_id, arc, tag)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def get_phone(self, node: Node, index: cython.int) -> cython.int:
        last_id = self.phones.nodes[self.graph.builder.ids[node.first_id + index]].label
        return self.model.transitions[last_id].phone

    @cython.cfunc
    @cython.exceptval(-1)
    def flush_partial_words(self, partial_word_label: cython.int) -> cython.int:
        for node_id in self.partial_nodes:
            node = self.graph.nodes[node_id]
            label = self.graph.words[node.first_word] if node.num_words else partial_word_label
            self.graph.emit_arc(node_id, label, node.num_ids, node.num_words, tag=0)
            self.graph.builder.set_final(self.graph.builder.arcs.back().dest, make_final_weight(0, 0))
        return 0

    @cython.cfunc
    def describe_node(self, node_id: cython.int) -> str:
        node = self.graph.nodes[node_id]
        word = self.graph.words[node.first_word] if node.num_words else EPSILON
        description = describe_word(word, [self.get_phone(node, index) for index in range(node.num_ids)])
        trie_node = self.lexicon.find_root(word)
        for index in range(node.num_ids):
            if trie_node != ABSENT:
                trie_node = self.lexicon.find_child(trie_node, self.get_phone(node, index))
        if (trie_node != ABSENT or word == EPSILON) and is_final(self.graph.lattice.finals[node.state]):
            return f"{description}, {TRUNCATED}"
        return f"{description}, which begin none of its pronunciations; {MISMATCH}"


@cython.cfunc
def _encode_phones(lattice: Lattice, phones: Trie) -> Lattice:
    """Replaces the transition-ids of each arc by their node in `phones`."""
    builder = LatticeBuilder()
    with cython.nogil:
        builder.copy_structure(lattice)
        for index in range(lattice.num_arcs):
            arc = lattice.arcs[index]
            builder.arcs[index].first_id = builder.ids.size()
            if arc.num_ids:
                builder.arcs[index].num_ids = 1
                builder.ids.push_back(
                    phones.extend_string(EMPTY_STRING, lattice.ids + arc.first_id, arc.num_ids)
                )
    return builder.to_lattice(lattice.start, compact=True, ids_of=None)


@cython.cfunc
def _decode_phones(lattice: Lattice, phones: Trie) -> Lattice:
    builder = LatticeBuilder()
    with cython.nogil:
        builder.copy_structure(lattice)
        for index in range(lattice.num_arcs):
            arc = lattice.arcs[index]
            builder.arcs[index].first_id = builder.ids.size()
            for position in range(arc.first_id, arc.first_id + arc.num_ids):
                phones.append_labels(lattice.ids[position], cython.address(builder.ids))
            builder.arcs[index].num_ids = builder.ids.size() - builder.arcs[index].first_id
        for state in range(lattice.num_states):
            builder.finals[state].first_id = 0
    return builder.to_lattice(lattice.start, compact=True, ids_of=None)
