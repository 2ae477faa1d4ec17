"""Lattice rescoring with a model that scores complete sentences: expand, cover with paths, add their scores.

Follows Li, Povey and Khudanpur, "A parallelizable lattice rescoring strategy with neural language models"
(ICASSP 2021). Arcs are named by their two states, as `top_sort` numbers them. Cycles are refused.
The second step is in `path_cover`.
"""

import cython
from cython.cimports.kaldilat.algorithms.distance import BackwardCosts, ForwardCosts
from cython.cimports.kaldilat.algorithms.probabilities.forward_backward import ForwardBackward
from cython.cimports.kaldilat.core.arc import EPSILON, NO_STATE, get_total_cost, is_final
from cython.cimports.kaldilat.core.bits import pack_pair
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.kaldilat.core.log_math import log_add
from cython.cimports.kaldilat.lm.arc_scores import ArcScores
from cython.cimports.libc.math import INFINITY, exp
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import KaldilatError, LatticeError
from kaldilat.core.topology import top_sort

MIN_POSTERIOR = 1e-6


def expand_lattice(lattice: Lattice, threshold: cython.double) -> Lattice:
    """Gives each arc whose posterior is above `threshold` a destination of its own. Scale the lattice first.

    The result has at most `1 / threshold` new states for each word of the longest path.
    """
    if not threshold >= cython.cast(cython.float, MIN_POSTERIOR):
        raise KaldilatError(f"the posterior threshold is {threshold:g}, expected at least {MIN_POSTERIOR}")
    lattice = top_sort(lattice)
    if lattice.num_states == 0:
        return lattice
    forward_backward = ForwardBackward(lattice)
    builder = LatticeBuilder()
    input_states = vector[cython.int]()
    alphas = vector[cython.double]()
    shared_copy = vector[cython.int]()
    source: cython.size_t = 0
    with cython.nogil:
        shared_copy.resize(lattice.num_states, NO_STATE)
        input_states.push_back(lattice.start)
        alphas.push_back(0)
        while source < input_states.size():
            state = input_states[source]
            builder.set_final(builder.add_state(), lattice.finals[state])
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                arc = lattice.arcs[index]
                alpha: cython.double = alphas[source] - get_total_cost(arc)
                is_likely: cython.bint = (
                    exp(alpha + forward_backward.betas[arc.dest] - forward_backward.total) > threshold
                )
                copy: cython.int = NO_STATE if is_likely else shared_copy[arc.dest]
                if copy == NO_STATE:
                    copy = input_states.size()
                    input_states.push_back(arc.dest)
                    alphas.push_back(-INFINITY)
                if not is_likely:
                    shared_copy[arc.dest] = copy
                alphas[copy] = log_add(alphas[copy], alpha)
                arc.dest = copy
                builder.add_arc(source, arc)
            source += 1
    return builder.to_lattice(start=0, compact=lattice.compact, ids_of=lattice)


def add_arc_scores(lattice: Lattice, scores: ArcScores, lm_scale: cython.double = 1) -> Lattice:
    """Adds the scaled scores to the graph costs of word arcs and of final states other than the start.

    Every arc of a complete path needs a score. Of two scores for one pair of states the last counts.
    """
    lattice = top_sort(lattice)
    entry_by_pair = IndexMap()
    for position in range(scores.pairs.size()):
        entry_by_pair.put(scores.pairs[position], position)
    forward = ForwardCosts(lattice)
    backward = BackwardCosts(lattice)
    builder = LatticeBuilder()
    with cython.nogil:
        builder.copy_structure(lattice)
        for state in range(lattice.num_states):
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                arc = lattice.arcs[index]
                entry = entry_by_pair.get(pack_pair(state, arc.dest))
                if entry == ABSENT and forward.costs[state] + backward.costs[arc.dest] < INFINITY:
                    with cython.gil:
                        raise LatticeError(f"there is no score for the arc from state {state} to {arc.dest}")
                if entry != ABSENT and arc.word != EPSILON:
                    builder.arcs[index].graph = arc.graph + lm_scale * scores.costs[entry]
            entry = entry_by_pair.get(pack_pair(state, state))
            if entry != ABSENT and state != lattice.start and is_final(lattice.finals[state]):
                builder.finals[state].graph = lattice.finals[state].graph + lm_scale * scores.costs[entry]
    return builder.to_lattice(lattice.start, lattice.compact, lattice)
