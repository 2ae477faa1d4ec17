"""Edits a training graph just before it is searched. Each function is linear in the arcs."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.fst.editor import FstEditor
from cython.cimports.kaldilat.hmm.transition_model import TransitionModel
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import FormatError


@cython.final
@cython.cclass
class TransitionCosts:
    """The scaled cost of each transition-id. `self_loop_scale` also applies to leaving a self-loop."""

    costs: vector[cython.float]

    def __init__(
        self, model: TransitionModel, transition_scale: cython.float, self_loop_scale: cython.float
    ) -> None:
        self.costs.push_back(0)
        for transition_id in range(1, model.num_transition_ids + 1):
            transition = model.transitions[transition_id]
            log_prob: cython.float = _scale(transition.log_prob, self_loop_scale)
            # With equal scales, one product rounds as Kaldi's does.
            if not transition.is_self_loop and transition_scale != self_loop_scale:
                log_prob = _scale(transition.leaving_log_prob, self_loop_scale)
                log_prob += _scale(transition.log_prob - transition.leaving_log_prob, transition_scale)
            if not log_prob < INFINITY:
                raise FormatError(f"transition-id {transition_id} has the scaled log-probability {log_prob}")
            self.costs.push_back(-log_prob)

    def add_to(self, fst: Fst) -> None:
        """Edits `fst` in place. It skips labels that the model lacks, which `DecodingGraph` rejects."""
        arcs = fst.arcs.data()
        for index in range(fst.num_arcs):
            if cython.cast(cython.size_t, arcs[index].ilabel) < self.costs.size():
                arcs[index].cost += self.costs[arcs[index].ilabel]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _scale(log_prob: cython.float, scale: cython.float) -> cython.float:
    """Avoids the NaN of a zero `scale` with a probability of zero."""
    return log_prob * scale if scale != 0 else 0


def append_dead_end_copy(fst: Fst) -> None:
    """Continues the final states of `fst` into a copy of it that has no final state, for careful alignment.

    If the audio goes on after the transcript, paths through the copy push the final state out of the beam.
    """
    num_states: cython.int = fst.num_states
    if num_states == 0:
        return
    editor = FstEditor(fst, fst.num_arcs + 2)
    for state in range(num_states):
        copied_state = editor.append_state(INFINITY)
        for arc in fst.arcs.data()[fst.first_arc[state] : fst.first_arc[state + 1]]:
            editor.append_arc(copied_state, arc.ilabel, arc.olabel, arc.cost, num_states + arc.dest)
    final_state = editor.append_state(0)
    editor.append_arc(final_state, EPSILON, EPSILON, 0, num_states + fst.start)
    for state in range(num_states):
        if fst.finals[state] != INFINITY:
            editor.append_arc(state, EPSILON, EPSILON, fst.finals[state], final_state)
            fst.finals[state] = INFINITY
    editor.apply_edits(fst.start)
