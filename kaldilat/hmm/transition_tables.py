"""Lists the tables of a transition model as its file stores them."""

import cython
from cython.cimports.kaldilat.hmm.transition_model import TransitionModel


def list_transition_states(model: TransitionModel) -> list[tuple[int, int, int, int]]:
    """Returns the phone, HMM state, forward pdf and self-loop pdf of each transition-state."""
    return [(state.phone, state.hmm_state, state.forward_pdf, state.self_loop_pdf) for state in model.states]


def list_log_probs(model: TransitionModel) -> list[float]:
    """Returns the log-probability of each transition-id, after a 0 for the unused id 0."""
    count: cython.int = model.num_transition_ids
    return [0.0] + [model.transitions[index].log_prob for index in range(1, count + 1)]
