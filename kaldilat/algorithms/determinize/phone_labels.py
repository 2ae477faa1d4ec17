"""Inserts a label at the start of each phone, for determinization on phones."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, Arc
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.kaldilat.hmm.transition_model import TransitionModel
from cython.cimports.libcpp.vector import vector

from kaldilat.core.convert import to_non_compact
from kaldilat.core.errors import LatticeError

MAX_WORD = cython.declare(cython.int, 2**31 - 2**25)


def insert_phone_labels(lattice: Lattice, model: TransitionModel) -> tuple[Lattice, int]:
    """Returns a non-compact lattice with phone labels, and the maximum word id, which is their offset.

    As in Kaldi, arcs that leave the start state get no label.
    """
    model.check_lattice(lattice)
    lattice = to_non_compact(lattice)
    max_word: cython.int = 0
    for arc in lattice.arcs:
        max_word = max(max_word, arc.word)
    if max_word > MAX_WORD:
        raise LatticeError(f"word id {max_word} is too large for phone labels, expected at most {MAX_WORD}")
    builder = LatticeBuilder()
    new_states = vector[cython.int]()
    with cython.nogil:
        # An arc with a word needs a second arc for its phone. The state between follows the source,
        # so that a sorted lattice stays sorted.
        for state in range(lattice.num_states):
            new_states.push_back(builder.add_state())
            builder.set_final(new_states.back(), lattice.finals[state])
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                if lattice.arcs[index].word != EPSILON and _get_entered_phone(lattice, model, state, index):
                    builder.add_state()
        builder.reserve(0, lattice.num_arcs + builder.finals.size() - lattice.num_states)
        for state in range(lattice.num_states):
            middle_state = new_states[state]
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                arc = lattice.arcs[index]
                arc.dest = new_states[arc.dest]
                phone = _get_entered_phone(lattice, model, state, index)
                if phone and arc.word == EPSILON:
                    arc.word = max_word + phone
                elif phone:
                    middle_state += 1
                    builder.add_arc(middle_state, Arc(max_word + phone, arc.dest, 0, 0, 0, 0))  # no weight
                    arc.dest = middle_state
                builder.add_arc(new_states[state], arc)
    start: cython.int = new_states[lattice.start] if lattice.num_states else -1
    return builder.to_lattice(start, compact=False, ids_of=lattice), max_word


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _get_entered_phone(
    lattice: Lattice, model: TransitionModel, state: cython.int, index: cython.int
) -> cython.int:
    """Returns the phone whose first HMM state the arc `index` leaves, or 0."""
    if state == lattice.start or lattice.arcs[index].num_ids == 0:
        return 0
    transition = model.transitions[lattice.ids[lattice.arcs[index].first_id]]
    return transition.phone if transition.hmm_state == 0 and not transition.is_self_loop else 0
