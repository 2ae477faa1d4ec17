"""Neural LM costs for one lattice, keyed by (source state, destination state)."""

import cython
from cython.cimports.kaldilat.core.bits import pack_pair
from cython.cimports.libc.math import INFINITY, fabs
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import KaldilatError


@cython.final
@cython.cclass
class ArcScores:
    """The cost of the arcs from `source` to `dest`; if they are equal, the final cost of that state."""

    pairs: vector[int64_t]
    costs: vector[cython.double]

    @cython.ccall
    @cython.exceptval(-1, check=True)
    def add(self, source: cython.int, dest: cython.int, cost: cython.double) -> cython.int:
        if source < 0 or dest < 0 or not fabs(cost) < INFINITY:
            raise KaldilatError(f"the score {source} {dest} {cost} needs two states and a finite cost")
        self.pairs.push_back(pack_pair(source, dest))
        self.costs.push_back(cost)
        return 0
