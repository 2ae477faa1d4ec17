"""Decodes one acyclic lattice on a grid of acoustic scales and word insertion penalties, for scoring."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_STATE, Arc, is_final
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

from kaldilat.algorithms.cost_transforms import add_word_penalty, scale
from kaldilat.algorithms.prune import prune
from kaldilat.core.errors import LatticeError
from kaldilat.core.stdlib import Sequence
from kaldilat.core.topology import top_sort, trim

# The cost and last arc of the best path to a state.
Token = cython.struct(cost=cython.double, source=cython.int, word=cython.int)


def sweep_weights(
    lattice: Lattice,
    acoustic_scales: Sequence[float],
    penalties: Sequence[float],
    *,
    mbr_beam: float | None = None,
) -> list[tuple[int, ...]]:
    """Returns the words (none without a path) for each penalty and scale, with the scale varying fastest.

    They are the best path's or, with `mbr_beam`, the MBR hypothesis of the lattice pruned to that beam.
    """
    lattice = top_sort(lattice)
    if mbr_beam is None:
        viterbi = _Viterbi(lattice)
        return [viterbi.find_words(factor, penalty) for penalty in penalties for factor in acoustic_scales]
    from kaldilat.algorithms.mbr.decode import decode_mbr

    # The two steps change different costs, so their order does not affect the rounding.
    penalized = [add_word_penalty(lattice, penalty) for penalty in penalties]
    scaled = (scale(source, acoustic=factor) for source in penalized for factor in acoustic_scales)
    return [tuple(decode_mbr(prune(source, mbr_beam)).words) for source in scaled]


@cython.final
@cython.cclass
class _Viterbi:
    """Scales each arc on the fly, which avoids a copy of the lattice for every grid point.

    Rounding and tie-breaking match those of scaling, adding the penalty and then finding the best path.
    """

    lattice: Lattice
    tokens: vector[Token]
    acoustic_scale: cython.double
    penalty: cython.float

    def __init__(self, lattice: Lattice) -> None:
        self.lattice = lattice

    def find_words(self, acoustic_scale: cython.double, penalty: cython.float) -> tuple[int, ...]:
        self.acoustic_scale, self.penalty = acoustic_scale, penalty
        with cython.nogil:
            unreached = Token(cost=INFINITY, source=NO_STATE, word=EPSILON)
            self.tokens.assign(cython.cast(cython.size_t, self.lattice.num_states), unreached)
            state = self.find_best_final()
        if state == NO_STATE:
            if trim(self.lattice).num_states:
                raise LatticeError(f"the lattice has no path of finite cost at scale {acoustic_scale:g}")
            return ()
        words = []
        while state != self.lattice.start:
            if self.tokens[state].word != EPSILON:
                words.append(self.tokens[state].word)
            state = self.tokens[state].source
        words.reverse()
        return tuple(words)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find_best_final(self) -> cython.int:
        arcs, tokens = self.lattice.arcs.data(), self.tokens.data()
        best_cost: cython.double = INFINITY
        best: cython.int = NO_STATE
        if self.lattice.num_states:
            tokens[self.lattice.start].cost = 0
        for state in range(self.lattice.num_states):
            state_cost: cython.double = tokens[state].cost
            for index in range(self.lattice.first_arc[state], self.lattice.first_arc[state + 1]):
                cost: cython.double = state_cost + self.compute_cost(arcs[index])
                if cost < tokens[arcs[index].dest].cost:
                    tokens[arcs[index].dest] = Token(cost=cost, source=state, word=arcs[index].word)
            if is_final(self.lattice.finals[state]):
                cost = state_cost + self.compute_cost(self.lattice.finals[state])
                if cost < best_cost:
                    best_cost, best = cost, state
        return best

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def compute_cost(self, arc: Arc) -> cython.double:
        graph: cython.float = arc.graph + self.penalty if arc.word != EPSILON else arc.graph
        acoustic: cython.float = self.acoustic_scale * arc.acoustic
        return cython.cast(cython.double, graph) + cython.cast(cython.double, acoustic)
