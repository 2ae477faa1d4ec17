"""Word alignment for word-position-dependent phones."""

import cython
from cython.cimports.kaldilat.algorithms.align.node import HIDDEN_PARTIAL, HIDDEN_SILENCE, scan_phone
from cython.cimports.kaldilat.algorithms.align.pending import PendingGraph, finalize_labels, list_phones
from cython.cimports.kaldilat.core.arc import EPSILON, is_final, make_final_weight
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.kaldilat.hmm.transition import Transition
from cython.cimports.kaldilat.hmm.transition_model import TransitionModel

from kaldilat.algorithms.align.pending import (
    MIXED_PHONES,
    TRUNCATED,
    check_label,
    describe_word,
    get_max_nodes,
    make_result,
    prepare_lattice,
)
from kaldilat.hmm.word_boundaries import WordBoundaries
from kaldilat.runtime.result import NO_PATH, LatticeResult

# As in `WordBoundaries.codes`.
UNLISTED = cython.declare(cython.int, 0)
NONWORD = cython.declare(cython.int, 1)
BEGIN = cython.declare(cython.int, 2)
INTERNAL = cython.declare(cython.int, 3)
END = cython.declare(cython.int, 4)
# A label may precede its frames, so a truncated path can end in words that have no frames.
MAX_EARLY_WORDS = cython.declare(cython.int, 3)
MISMATCH = "the word-boundary file or the model does not fit the lattices"

# The first word or silence in a transition-id string. `misplaced` means an invalid word position.
WordScan = cython.struct(end=cython.int, complete=cython.bint, mixed=cython.bint, misplaced=cython.bint)


def align_words(
    lattice: Lattice,
    model: TransitionModel,
    boundaries: WordBoundaries,
    *,
    reorder: bool = True,
    silence_label: int = 0,
    partial_word_label: int = 0,
    max_expand: float = 0,
    require_all_paths: bool = False,
) -> LatticeResult:
    """Returns the paths of the acyclic `lattice`, sorted, with one word or one silence on each arc.

    A positive `max_expand` stops the search at that multiple of the input's states, plus 1000. A search that
    stops early returns the paths found so far, or an empty lattice if `require_all_paths` is set.
    """
    model.check_lattice(lattice)
    prepared: Lattice = prepare_lattice(lattice)
    if prepared.num_states == 0:
        return LatticeResult(Lattice(), NO_PATH)
    graph = PendingGraph(prepared, get_max_nodes(lattice, max_expand))
    aligner = _BoundaryAligner(graph, model, boundaries.codes, reorder)
    aligner.silence_label = check_label(silence_label) or HIDDEN_SILENCE
    aligner.partial_word_label = check_label(partial_word_label) or HIDDEN_PARTIAL
    with cython.nogil:
        while graph.has_next():
            aligner.visit_node(graph.pop_node())
    cause = graph.add_stop_reason(aligner.describe_error(boundaries))
    if require_all_paths and not graph.unvisited.empty():
        return LatticeResult(Lattice(), cause)
    return make_result(finalize_labels(graph.builder.to_lattice(0, compact=True, ids_of=None)), cause)


@cython.final
@cython.cclass
class _BoundaryAligner:
    graph: PendingGraph
    model: TransitionModel
    transitions: cython.pointer[Transition]
    codes: bytes
    positions: cython.p_char
    num_phones: cython.int
    reorder: cython.bint
    silence_label: cython.int
    partial_word_label: cython.int

    def __init__(self, graph: PendingGraph, model: TransitionModel, codes: bytes, reorder: bool) -> None:
        self.graph = graph
        self.model = model
        self.transitions = model.transitions.data()
        self.codes = codes
        self.positions = cython.cast(cython.p_char, self.codes)
        self.num_phones = len(codes)
        self.reorder = reorder

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def visit_node(self, node_id: cython.int) -> cython.int:
        """Emits a word once the next has begun, which alone shows where it ends; otherwise reads arcs."""
        node = self.graph.nodes[node_id]
        at_end = is_final(self.graph.lattice.finals[node.state])
        if node.num_ids:
            ids = self.graph.builder.ids.data() + node.first_id
            is_silence: cython.bint = self.get_position(ids[0]) == NONWORD
            word = self.graph.words[node.first_word] if node.num_words else EPSILON
            scan = self.scan_word(ids, node.num_ids)
            if scan.mixed or scan.misplaced:
                self.graph.record_error(node_id, is_mismatch=True)
            if scan.end < node.num_ids and is_silence:
                return self.graph.emit_arc(node_id, self.silence_label, scan.end, num_words=0, tag=0)
            if scan.end < node.num_ids and node.num_words:
                return self.graph.emit_arc(node_id, word, scan.end, num_words=1, tag=0)
            if at_end:
                if not scan.complete or is_silence == (node.num_words > 0):
                    self.graph.record_error(node_id, is_mismatch=scan.end < node.num_ids)
                if node.num_words:
                    return self.graph.emit_arc(node_id, word, node.num_ids, num_words=1, tag=0)
                label = self.silence_label if is_silence else self.partial_word_label
                return self.graph.emit_arc(node_id, label, node.num_ids, num_words=0, tag=0)
        elif at_end and node.num_words:
            self.graph.record_error(node_id, is_mismatch=node.num_words > MAX_EARLY_WORDS)
            return self.graph.emit_arc(node_id, EPSILON, num_ids=0, num_words=node.num_words, tag=0)
        elif at_end:
            self.graph.builder.set_final(node_id, make_final_weight(graph=0, acoustic=0))
        return self.graph.read_arcs(node_id)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def scan_word(self, ids: cython.p_int, count: cython.int) -> WordScan:
        position = self.get_position(ids[0])
        if position == INTERNAL or position == END or position == UNLISTED:
            return WordScan(end=count, complete=False, mixed=False, misplaced=True)
        phone = scan_phone(self.transitions, ids, begin=0, count=count, reorder=self.reorder)
        scan = WordScan(end=phone.end, complete=phone.complete, mixed=phone.mixed, misplaced=False)
        if position != BEGIN:
            return scan
        scan.complete = False
        while scan.end < count:
            position = self.get_position(ids[scan.end])
            if position == END:
                phone = scan_phone(self.transitions, ids, scan.end, count, self.reorder)
                scan.end = phone.end
                scan.complete = phone.complete
                scan.mixed |= phone.mixed
                break
            scan.misplaced |= position != INTERNAL
            scan.end += 1
        return scan

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def get_position(self, transition_id: cython.int) -> cython.int:
        phone = self.transitions[transition_id].phone
        return self.positions[phone] if phone < self.num_phones else UNLISTED

    @cython.cfunc
    def describe_error(self, boundaries: WordBoundaries) -> str:
        if self.graph.error_node < 0:
            return ""
        node = self.graph.nodes[self.graph.error_node]
        word = self.graph.words[node.first_word] if node.num_words else EPSILON
        if node.num_ids == 0:
            return f"word {word} has no frames; the lattice ends early, or has lost its transition-ids"
        ids = self.graph.builder.ids.data() + node.first_id
        scan = self.scan_word(ids, node.num_ids)
        phones = list_phones(self.model, ids, scan.end)
        description = describe_word(
            word, [f"{phone} ({boundaries.positions.get(phone, 'not listed')})" for phone in phones]
        )
        if scan.mixed:
            return f"{description}, and {MIXED_PHONES}"
        if scan.misplaced:
            return f"{description}, which do not form a word; {MISMATCH}"
        if scan.end == node.num_ids:
            return f"{description}, {TRUNCATED}"
        return f"{description}, so words and phones do not pair up; {MISMATCH}"
