"""The path of a state-level lattice with the most frames expected to be in the right phone.

Its phone boundaries are about the medians of their posteriors, which vary less than those of the best path.
Time is linear in the arcs.
"""

import cython
from cython.cimports.kaldilat.algorithms.probabilities.forward_backward import ForwardBackward
from cython.cimports.kaldilat.core.arc import EPSILON, get_total_cost, is_final
from cython.cimports.kaldilat.core.bits import float_to_bits, pack_pair
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.int_arrays import to_memoryview
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.kaldilat.core.times import StateTimes
from cython.cimports.kaldilat.hmm.transition_model import TransitionModel
from cython.cimports.libc.math import INFINITY, exp
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError
from kaldilat.core.stdlib import NamedTuple, Sequence

# The frames that one unit of cost is worth. It decides between paths with the same phones.
COST_WEIGHT = cython.declare(cython.double, 0.01)


class FramePath(NamedTuple):
    labels: list[int]
    alignment: Sequence[int]
    acoustic_costs: Sequence[float]  # by frame


def find_consensus_path(lattice: Lattice, model: TransitionModel) -> FramePath:
    """`lattice` is scaled, sorted and non-compact, and has transition-ids of `model` and a complete path."""
    model.check_lattice(lattice)
    totals, times = ForwardBackward(lattice), StateTimes(lattice)
    if lattice.compact or not totals.total > -INFINITY:
        raise LatticeError("the lattice is compact or has no complete path")
    # Each emitting arc has the slot of its frame and phone in `posteriors`.
    slot_by_key = IndexMap()
    slots, best_arcs = vector[cython.int](), vector[cython.int]()
    posteriors, gains = vector[cython.double](), vector[cython.double]()
    with cython.nogil:
        slots.resize(lattice.num_arcs)
        posteriors.push_back(0)
        for state in range(lattice.num_states):
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                arc = lattice.arcs[index]
                if arc.num_ids:
                    key = pack_pair(times.times[state], model.transitions[lattice.ids[arc.first_id]].phone)
                    slots[index] = slot_by_key.setdefault(key, posteriors.size())
                    posteriors.resize(slot_by_key.count + 1)
                    posteriors[slots[index]] += exp(totals.get_log_posterior(state, arc))
        gains.resize(lattice.num_states)
        best_arcs.resize(lattice.num_states, -1)
        for state in range(lattice.num_states - 1, -1, -1):
            final = lattice.finals[state]
            gains[state] = -COST_WEIGHT * get_total_cost(final) if is_final(final) else -INFINITY
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                arc = lattice.arcs[index]
                gain = gains[arc.dest] + posteriors[slots[index]] - COST_WEIGHT * get_total_cost(arc)
                if gain > gains[state]:
                    gains[state], best_arcs[state] = gain, index
    return _trace_path(lattice, best_arcs.data())


@cython.cfunc
def _trace_path(lattice: Lattice, best_arcs: cython.p_int) -> FramePath:
    labels = []
    alignment, cost_bits = vector[cython.int](), vector[cython.int]()
    state = lattice.start
    while best_arcs[state] >= 0:
        arc = lattice.arcs[best_arcs[state]]
        if arc.word != EPSILON:
            labels.append(arc.word)
        if arc.num_ids:
            alignment.push_back(lattice.ids[arc.first_id])
            cost_bits.push_back(float_to_bits(arc.acoustic))
        state = arc.dest
    costs = to_memoryview(cython.address(cost_bits)).cast("B").cast("f")
    return FramePath(labels, to_memoryview(cython.address(alignment)), costs)
