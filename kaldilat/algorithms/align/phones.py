"""Phone alignment, which requires only the transition model."""

import cython
from cython.cimports.kaldilat.algorithms.align.node import Node, PhoneScan, scan_phone
from cython.cimports.kaldilat.algorithms.align.pending import PendingGraph, list_phones
from cython.cimports.kaldilat.core.arc import EPSILON, is_final, make_final_weight
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.kaldilat.hmm.transition_model import TransitionModel

from kaldilat.algorithms.align.pending import (
    MIXED_PHONES,
    TRUNCATED,
    describe_word,
    make_result,
    prepare_lattice,
)
from kaldilat.algorithms.epsilons import remove_epsilons
from kaldilat.core.topology import top_sort, trim
from kaldilat.runtime.result import NO_PATH, LatticeResult


def align_phones(
    lattice: Lattice,
    model: TransitionModel,
    *,
    reorder: bool = True,
    phone_labels: bool = False,
    keep_epsilons: bool = False,
    require_all_paths: bool = False,
) -> LatticeResult:
    """Returns the paths of the acyclic `lattice`, sorted, with arc boundaries at phone boundaries.

    With `phone_labels` each arc is one phone and has it as its label. Otherwise each arc is one phone only
    with `keep_epsilons`, since epsilon removal joins phones. `require_all_paths` is as in `align_words`.
    """
    model.check_lattice(lattice)
    prepared: Lattice = prepare_lattice(lattice)
    if prepared.num_states == 0:
        return LatticeResult(Lattice(), NO_PATH)
    graph = PendingGraph(prepared)
    aligner = _PhoneAligner(graph, model, reorder, phone_labels)
    with cython.nogil:
        while graph.has_next():
            aligner.visit_node(graph.pop_node())
    cause = graph.add_stop_reason(aligner.describe_error())
    if require_all_paths and not graph.unvisited.empty():
        return LatticeResult(Lattice(), cause)
    aligned = graph.builder.to_lattice(0, compact=True, ids_of=None)
    return make_result(top_sort(trim(aligned)) if keep_epsilons else remove_epsilons(aligned), cause)


@cython.final
@cython.cclass
class _PhoneAligner:
    graph: PendingGraph
    model: TransitionModel
    reorder: cython.bint
    phone_labels: cython.bint

    def __init__(
        self, graph: PendingGraph, model: TransitionModel, reorder: bool, phone_labels: bool
    ) -> None:
        self.graph = graph
        self.model = model
        self.reorder = reorder
        self.phone_labels = phone_labels

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def visit_node(self, node_id: cython.int) -> cython.int:
        """Emits a phone once the next has begun, or a word if two are pending; otherwise reads arcs."""
        node = self.graph.nodes[node_id]
        at_end = is_final(self.graph.lattice.finals[node.state])
        label = self.graph.words[node.first_word] if node.num_words else EPSILON
        if node.num_ids:
            scan = self.scan_first_phone(node)
            if scan.mixed or (at_end and not scan.complete):
                self.graph.record_error(node_id, is_mismatch=scan.mixed)
            if scan.end < node.num_ids or (at_end and node.num_words < 2):
                if self.phone_labels:
                    label = self.model.transitions[self.graph.builder.ids[node.first_id]].phone
                return self.graph.emit_arc(node_id, label, scan.end, num_words=node.num_words > 0, tag=0)
        if node.num_words >= (1 if at_end else 2):
            return self.graph.emit_arc(node_id, label, num_ids=0, num_words=1, tag=0)
        if at_end:
            self.graph.builder.set_final(node_id, make_final_weight(graph=0, acoustic=0))
        first_arc = self.graph.lattice.first_arc.data()
        for index in range(first_arc[node.state], first_arc[node.state + 1]):
            arc = self.graph.lattice.arcs[index]
            if self.phone_labels:
                arc.word = EPSILON
            self.graph.read_arc(node_id, arc, tag=0)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def scan_first_phone(self, node: Node) -> PhoneScan:
        ids = self.graph.builder.ids.data() + node.first_id
        return scan_phone(self.model.transitions.data(), ids, 0, node.num_ids, self.reorder)

    @cython.cfunc
    def describe_error(self) -> str:
        if self.graph.error_node < 0:
            return ""
        node = self.graph.nodes[self.graph.error_node]
        scan = self.scan_first_phone(node)
        word = self.graph.words[node.first_word] if node.num_words else EPSILON
        description = describe_word(
            word, list_phones(self.model, self.graph.builder.ids.data() + node.first_id, scan.end)
        )
        return f"{description}, and {MIXED_PHONES}" if scan.mixed else f"{description}, {TRUNCATED}"
