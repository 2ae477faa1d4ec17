"""The forward-backward algorithm in the log semiring, in linear time."""

import cython
from cython.cimports.kaldilat.core.arc import NO_STATE, Arc, get_total_cost
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.kaldilat.core.log_math import log_add
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError
from kaldilat.core.topology import top_sort, trim


@cython.final
@cython.cclass
class ForwardBackward:
    """The log-likelihoods of a scaled, topologically sorted lattice; minus infinity where there is no path.

    `alphas` sum the paths to each state, `betas` those from it with final weights, and `total` all paths.
    """

    alphas: vector[cython.double]
    betas: vector[cython.double]
    total: cython.double

    def __init__(self, lattice: Lattice) -> None:
        if not lattice.top_sorted:
            raise LatticeError("forward-backward needs a topologically sorted lattice")
        with cython.nogil:
            self.alphas.assign(cython.cast(cython.size_t, lattice.num_states), -INFINITY)
            self.betas.resize(lattice.num_states)
            self.total = -INFINITY
            if lattice.num_states:
                alphas = self.alphas.data()
                alphas[lattice.start] = 0
                for state in range(lattice.num_states):
                    for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                        arc = lattice.arcs[index]
                        alphas[arc.dest] = log_add(alphas[arc.dest], alphas[state] - get_total_cost(arc))
                _sum_backward(lattice, self.betas.data())
                self.total = self.betas[lattice.start]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def get_log_posterior(self, state: cython.int, arc: Arc) -> cython.double:
        """Returns the log posterior of an arc or final weight of `state`. `total` must be finite."""
        beta: cython.double = 0 if arc.dest == NO_STATE else self.betas[arc.dest]
        return self.alphas[state] + (beta - get_total_cost(arc)) - self.total


def compute_total_log_likelihood(lattice: Lattice) -> float:
    """Returns `ForwardBackward.total` from the backward pass alone. `lattice` must be acyclic."""
    lattice = lattice if lattice.top_sorted else top_sort(trim(lattice))
    if lattice.num_states == 0:
        return -INFINITY
    betas = vector[cython.double]()
    with cython.nogil:
        betas.resize(lattice.num_states)
        _sum_backward(lattice, betas.data())
    return betas[lattice.start]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _sum_backward(lattice: Lattice, betas: cython.p_double) -> cython.void:
    for state in range(lattice.num_states - 1, -1, -1):
        beta: cython.double = -get_total_cost(lattice.finals[state])
        for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
            arc = lattice.arcs[index]
            beta = log_add(beta, betas[arc.dest] - get_total_cost(arc))
        betas[state] = beta
