"""The HMMs of phones in context, without their self-loops, as transition-ids and costs."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_STATE
from cython.cimports.kaldilat.fst.builder import KeyTable
from cython.cimports.kaldilat.graph.hmm_records import Hmm, HmmArc, TiedArc, TiedHmm
from cython.cimports.kaldilat.hmm.transition import TransitionState
from cython.cimports.kaldilat.hmm.transition_model import TransitionModel
from cython.cimports.kaldilat.hmm.tree import ContextTree
from cython.cimports.kaldilat.hmm.tree_node import NO_PDF
from cython.cimports.libc.math import INFINITY, logf
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError
from kaldilat.hmm.topology import HmmState

MAX_PDF_CLASSES = 1000
OTHER_MODEL = "is the tree that of another model?"


@cython.final
@cython.cclass
class HmmTable:
    """A model's HMMs, indexed once for any number of graphs. Its users must hold the GIL."""

    tree: ContextTree
    model: TransitionModel
    scale: cython.float
    hmms: vector[Hmm]  # by phone; one that the model lacks has no states
    hmm_arcs: vector[HmmArc]
    # A transition-state is a phone, an HMM state and its two pdfs.
    transition_states: KeyTable
    first_ids: vector[cython.int]
    # Windows with the same phone and pdfs share a tied HMM. One that failed to build has no states.
    tied_ids: KeyTable
    tied_hmms: vector[TiedHmm]
    tied_arcs: vector[TiedArc]
    key: vector[cython.int]

    def __init__(self, tree: ContextTree, model: TransitionModel, scale: cython.float) -> None:
        if tree.num_pdfs != model.num_pdfs:
            raise LatticeError(
                f"the tree has {tree.num_pdfs} pdfs and the model {model.num_pdfs}; {OTHER_MODEL}"
            )
        self.tree, self.model, self.scale = tree, model, scale
        self.transition_states, self.tied_ids = KeyTable(), KeyTable()
        for index in range(cython.cast(cython.int, model.states.size())):
            state = model.states[index]
            if self._find_state(
                state.phone, state.hmm_state, state.forward_pdf, state.self_loop_pdf
            ) == cython.cast(cython.int, self.first_ids.size()):
                self.first_ids.push_back(state.first_id)
            self.hmms.resize(max(self.hmms.size(), cython.cast(cython.size_t, state.phone + 1)))
        for phone, states in model.topology.items():
            if 0 < phone < cython.cast(cython.int, self.hmms.size()):
                self.hmms[phone] = self._flatten_hmm(phone, states)

    @cython.cfunc
    @cython.exceptval(-1)
    def find_or_add_hmm(self, window: cython.p_int) -> cython.int:
        """Returns the index in `tied_hmms` of the central phone of `window`."""
        phone = window[self.tree.central_position]
        if not 0 < phone < cython.cast(cython.int, self.hmms.size()) or self.hmms[phone].num_states == 0:
            raise LatticeError(
                f"the model has no phone {phone}; is the lang directory that of another model, "
                "or is this an unlisted disambiguation symbol?"
            )
        hmm = self.hmms[phone]
        self.key.clear()
        self.key.push_back(phone)
        for pdf_class in range(hmm.num_classes):
            self.key.push_back(self.tree.find_pdf(window, pdf_class))
            if self.key.back() == NO_PDF:
                phones = [window[index] for index in range(self.tree.context_width)]
                raise LatticeError(
                    f"the tree has no pdf for class {pdf_class} of the phones {phones}; {OTHER_MODEL}"
                )
        index: cython.size_t = self.tied_ids.find_or_add_key(self.key.data(), self.key.size(), 0)
        if index == self.tied_hmms.size():
            self.tied_hmms.push_back(TiedHmm(first_arc=0, end_arc=0, num_states=0))
        if self.tied_hmms[index].num_states == 0:
            self._tie_hmm(phone, self.key.data() + 1, self.tied_hmms.data() + index)
        return index

    @cython.cfunc
    @cython.exceptval(-1)
    def _tie_hmm(self, phone: cython.int, pdfs: cython.p_int, tied: cython.pointer[TiedHmm]) -> cython.int:
        hmm = self.hmms[phone]
        first_arc: cython.int = self.tied_arcs.size()
        if not hmm.has_entry_arc:
            self.tied_arcs.push_back(TiedArc(source=NO_STATE, dest=0, ilabel=EPSILON, cost=0))
        for index in range(hmm.first_arc, hmm.end_arc):
            hmm_arc = self.hmm_arcs[index]
            source, dest = hmm_arc.source - hmm.has_entry_arc, hmm_arc.dest - hmm.has_entry_arc
            arc = TiedArc(source=source, dest=dest, ilabel=EPSILON, cost=0)
            if hmm_arc.forward_class < 0:
                arc.cost = -logf(hmm_arc.probability)
            else:
                forward_pdf = pdfs[hmm_arc.forward_class]
                state = self._find_state(phone, hmm_arc.source, forward_pdf, pdfs[hmm_arc.self_loop_class])
                if state >= cython.cast(cython.int, self.first_ids.size()):
                    raise LatticeError(
                        f"the tree gives state {hmm_arc.source} of phone {phone} the pdf {forward_pdf}, "
                        f"which it never has in the model; {OTHER_MODEL}"
                    )
                arc.ilabel = self.first_ids[state] + hmm_arc.index
                transition = self.model.transitions[arc.ilabel]
                arc.cost = transition.leaving_log_prob - transition.log_prob
            arc.cost = arc.cost * self.scale if arc.cost != INFINITY else INFINITY
            self.tied_arcs.push_back(arc)
        num_states: cython.int = hmm.num_states - hmm.has_entry_arc
        tied[0] = TiedHmm(first_arc=first_arc, end_arc=self.tied_arcs.size(), num_states=num_states)
        return 0

    def _flatten_hmm(self, phone: int, states: list[HmmState]) -> Hmm:
        hmm = Hmm(
            first_arc=self.hmm_arcs.size(),
            end_arc=0,
            num_states=len(states),
            num_classes=0,
            has_entry_arc=False,
        )
        sources, dests = [], []
        for source, (forward_class, self_loop_class, transitions) in enumerate(states):
            classes = sorted([forward_class, self_loop_class])
            is_emitting = classes[0] >= 0 and classes[1] < MAX_PDF_CLASSES
            if not (is_emitting or classes == [-1, -1]) or any(
                not 0 <= dest < len(states) for dest, _ in transitions
            ):
                raise LatticeError(f"state {source} of phone {phone} is invalid in the model's topology")
            hmm.num_classes = max(hmm.num_classes, classes[1] + 1)
            for index, (dest, probability) in enumerate(transitions):
                if dest != source:
                    sources.append(source)
                    dests.append(dest)
                    self.hmm_arcs.push_back(
                        HmmArc(
                            source=source,
                            dest=dest,
                            index=index,
                            forward_class=forward_class,
                            self_loop_class=self_loop_class,
                            probability=probability,
                        )
                    )
        hmm.end_arc = self.hmm_arcs.size()
        hmm.has_entry_arc = sources.count(0) == 1 and 0 not in dests
        return hmm

    @cython.cfunc
    @cython.exceptval(-1)
    def _find_state(
        self, phone: cython.int, hmm_state: cython.int, forward_pdf: cython.int, self_loop_pdf: cython.int
    ) -> cython.int:
        """Returns an index into `first_ids`, which is past its end for a new transition-state."""
        key = TransitionState(
            phone=phone, hmm_state=hmm_state, forward_pdf=forward_pdf, self_loop_pdf=self_loop_pdf, first_id=0
        )
        return self.transition_states.find_or_add_key(cython.cast(cython.p_int, cython.address(key)), 4, 0)
