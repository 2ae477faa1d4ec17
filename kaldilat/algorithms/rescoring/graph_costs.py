"""Rebuilds graph costs from the alignment: phones, and transition probabilities. Linear time."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, Arc
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.kaldilat.hmm.transition import Transition
from cython.cimports.kaldilat.hmm.transition_model import TransitionModel
from cython.cimports.libcpp.vector import vector

from kaldilat.core.convert import merge_chains, move_final_ids_to_arcs, to_compact


def add_transition_costs(
    lattice: Lattice,
    model: TransitionModel,
    transition_scale: cython.float = 1,
    self_loop_scale: cython.float = 1,
) -> Lattice:
    """Returns a compact lattice with the transition costs of `model` added to the graph costs.

    `self_loop_scale` weighs the choice to stay or leave, and `transition_scale` that of where to go.
    """
    model.check_lattice(lattice)
    lattice = move_final_ids_to_arcs(lattice)
    builder = LatticeBuilder()
    with cython.nogil:
        builder.copy_structure(lattice)
        for index in range(lattice.num_arcs):
            arc = lattice.arcs[index]
            for frame in range(arc.first_id, arc.first_id + arc.num_ids):
                transition = model.transitions[lattice.ids[frame]]
                arc.graph -= _scale_log_prob(transition, transition_scale, self_loop_scale)
            builder.arcs[index] = arc
    return merge_chains(builder.to_lattice(lattice.start, lattice.compact, lattice))


def replace_words_with_phones(lattice: Lattice, model: TransitionModel) -> Lattice:
    """Returns a compact lattice with phones as labels, each on the transition out of its first HMM state."""
    model.check_lattice(lattice)
    lattice = move_final_ids_to_arcs(lattice)
    builder = LatticeBuilder()
    with cython.nogil:
        builder.finals = lattice.finals
        for state in range(lattice.num_states):
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                _split_at_phones(state, lattice.arcs[index], lattice.ids, model, builder)
    return merge_chains(builder.to_lattice(lattice.start, compact=True, ids_of=lattice))


def replace_alignment_with_phones(lattice: Lattice, model: TransitionModel) -> Lattice:
    """Returns a compact lattice with each transition-id string replaced by the phones that end in it."""
    model.check_lattice(lattice)
    lattice = to_compact(lattice)
    builder = LatticeBuilder()
    phones = cython.address(builder.ids)
    with cython.nogil:
        builder.copy_structure(lattice)
        for index in range(lattice.num_arcs):
            _append_phones(cython.address(builder.arcs[index]), lattice.ids, model, phones)
        for state in range(lattice.num_states):
            _append_phones(cython.address(builder.finals[state]), lattice.ids, model, phones)
    return builder.to_lattice(lattice.start, compact=True, ids_of=None)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _scale_log_prob(
    transition: Transition, transition_scale: cython.float, self_loop_scale: cython.float
) -> cython.float:
    if transition.is_self_loop or transition_scale == self_loop_scale:
        return self_loop_scale * transition.log_prob
    leaving: cython.float = transition.leaving_log_prob
    return self_loop_scale * leaving + transition_scale * (transition.log_prob - leaving)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _split_at_phones(
    source: cython.int, arc: Arc, ids: cython.p_int, model: TransitionModel, builder: LatticeBuilder
) -> cython.int:
    """Adds `arc` as one segment for each phone. The first segment keeps the costs."""
    segment = arc
    segment.word = EPSILON
    end: cython.int = arc.first_id + arc.num_ids
    for frame in range(arc.first_id, end):
        transition = model.transitions[ids[frame]]
        if transition.hmm_state != 0 or transition.is_self_loop:
            continue
        if frame > segment.first_id:
            segment.num_ids = frame - segment.first_id
            segment.dest = builder.add_state()
            builder.add_arc(source, segment)
            source = segment.dest
            segment.dest, segment.graph, segment.acoustic = arc.dest, 0, 0
            segment.first_id, segment.num_ids = frame, end - frame
        segment.word = transition.phone
    return builder.add_arc(source, segment)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _append_phones(
    arc: cython.pointer[Arc],
    ids: cython.p_int,
    model: TransitionModel,
    phones: cython.pointer[vector[cython.int]],
) -> cython.int:
    first: cython.int = phones[0].size()
    for frame in range(arc[0].first_id, arc[0].first_id + arc[0].num_ids):
        if model.transitions[ids[frame]].ends_phone:
            phones[0].push_back(model.transitions[ids[frame]].phone)
    arc[0].first_id = first
    arc[0].num_ids = phones[0].size() - first
    return 0
