"""Measures and evens out the total probability that leaves each state."""

import cython
from cython.cimports.kaldilat.core.bits import bits_to_float, float_to_bits
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.core.large_vectors import fill_zeros, reserve_extra
from cython.cimports.libc.math import INFINITY, expf, log
from cython.cimports.libcpp.vector import vector

from kaldilat.fst.options import DEFAULT_DELTA
from kaldilat.runtime.reporter import warn

MAX_ITERATIONS = cython.declare(cython.int, 200)
ITERATIONS_PER_TEST = cython.declare(cython.int, 5)
# Adding this multiple of the identity makes the power method converge on periodic FSTs too.
DAMPING = cython.declare(cython.double, 0.1)
# These keep the potentials finite. Any finite potentials give an equivalent FST.
MIN_COST = cython.declare(cython.float, -80)
MIN_POTENTIAL = cython.declare(cython.double, 1e-300)


def compute_state_cost_range(fst: Fst, use_log: cython.bint) -> tuple[float, float]:
    """Returns the lowest and highest sum of a state's arc and final costs; both are 0 if it is stochastic."""
    lowest: cython.float = INFINITY if fst.num_states else 0
    highest: cython.float = -lowest if fst.num_states else 0
    with cython.nogil:
        for state in range(fst.num_states):
            begin, end = fst.first_arc[state], fst.first_arc[state + 1]
            final = fst.finals[state]
            cost: cython.float = final
            for index in range(begin, end):
                cost = min(cost, fst.arcs[index].cost)
            if use_log and cost != INFINITY and end - begin + (final != INFINITY) > 1:
                total: cython.double = 0 if final == INFINITY else expf(cost - final)
                for index in range(begin, end):
                    total += expf(cost - fst.arcs[index].cost)
                cost -= log(total)
            lowest, highest = min(lowest, cost), max(highest, cost)
    return lowest, highest


def push_evenly(fst: Fst, delta: cython.float = DEFAULT_DELTA, *, quiet: bool = False) -> None:
    """Reweights `fst` in place so that the log sums of all states are equal, within `delta`.

    Ordinary pushing fails on a backoff model, whose total weight may be infinite. Here the potentials are the
    dominant eigenvector of the transition matrix, with final weights as arcs to the start (Hannemann, Povey
    and Zweig, 2013). The result is equivalent even if they do not converge, which `quiet` does not report.
    """
    if fst.num_states == 0:
        return
    potentials = vector[cython.double]()
    has_converged: cython.bint = False
    with cython.nogil:
        has_converged = _find_eigenvector(fst, delta, cython.address(potentials))
        for state in range(fst.num_states):
            potentials[state] = -log(potentials[state])
        for state in range(fst.num_states):
            fst.finals[state] += potentials[fst.start] - potentials[state]
            for index in range(fst.first_arc[state], fst.first_arc[state + 1]):
                fst.arcs[index].cost += potentials[fst.arcs[index].dest] - potentials[state]
    if not (has_converged or quiet):
        warn(f"weight pushing did not converge in {MAX_ITERATIONS} iterations, so the states' sums differ")


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _find_eigenvector(
    fst: Fst, delta: cython.float, result: cython.pointer[vector[cython.double]]
) -> cython.int:
    """Runs the power method, and returns whether it converged."""
    entries = vector[cython.int]()
    _list_matrix_entries(fst, cython.address(entries))
    products = vector[cython.double]()
    fill_zeros(cython.address(products), fst.num_states)
    reserve_extra(result, fst.num_states)
    result[0].resize(fst.num_states, 1)
    values, sums = result[0].data(), products.data()
    for iteration in range(MAX_ITERATIONS):
        # One flat loop avoids a mispredicted branch at the end of each state.
        entry: cython.p_int = entries.data()
        for _ in range(entries.size() // 3):
            sums[entry[0]] += bits_to_float(entry[2]) * values[entry[1]]
            entry += 3
        scale: cython.double = 1
        if iteration % ITERATIONS_PER_TEST == 1:
            lowest: cython.double = INFINITY
            highest: cython.double = 0
            total: cython.double = 0
            for state in range(fst.num_states):
                ratio: cython.double = sums[state] / values[state]
                lowest, highest = min(lowest, ratio), max(highest, ratio)
                total += sums[state] + values[state]
            if iteration > 1 and log(highest / lowest) <= delta:
                return True
            scale = 1 / total
        for state in range(fst.num_states):
            values[state] = (sums[state] + DAMPING * values[state]) * scale + MIN_POTENTIAL
            sums[state] = 0
    return False


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _list_matrix_entries(fst: Fst, entries: cython.pointer[vector[cython.int]]) -> cython.int:
    """Appends the row, the column and the bits of the probability of each arc and final weight."""
    reserve_extra(entries, 3 * (cython.cast(cython.size_t, fst.num_arcs) + fst.num_states))
    for state in range(fst.num_states):
        end: cython.int = fst.first_arc[state + 1]
        is_final: cython.int = fst.finals[state] != INFINITY
        for index in range(fst.first_arc[state], end + is_final):
            dest: cython.int = fst.start
            cost: cython.float = fst.finals[state]
            if index < end:
                dest, cost = fst.arcs[index].dest, fst.arcs[index].cost
            entries[0].push_back(state)
            entries[0].push_back(dest)
            entries[0].push_back(float_to_bits(expf(-max(cost, MIN_COST))))
    return 0
