"""Removes word sequences from a lattice, by composing it with the acceptor of their complement."""

import cython
from cython.cimports.kaldilat.core.arc import FstArc, is_final
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.math import INFINITY

from kaldilat.algorithms.combining.compose import RightOperand, compose
from kaldilat.algorithms.cost_transforms import scale
from kaldilat.algorithms.determinize.pruned import determinize
from kaldilat.algorithms.editing.relabel import remove_alignments

RHO_LABEL = cython.declare(cython.int, INT_MAX)


def difference(lattice: Lattice, excluded: Lattice) -> Lattice:
    """Returns the paths of `lattice` whose word sequences are not in `excluded`, which must be acyclic."""
    sequences = determinize(scale(remove_alignments(excluded), graph=0, acoustic=0)).lattice
    return compose(lattice, RightOperand(_build_complement(sequences), rho_label=RHO_LABEL))


@cython.cfunc
def _build_complement(lattice: Lattice) -> Fst:
    """Complements a deterministic lattice. Unmatched words lead to a sink state that accepts everything."""
    fst = Fst()
    rho_arc = FstArc(ilabel=RHO_LABEL, olabel=RHO_LABEL, cost=0, dest=lattice.num_states)
    for state in range(lattice.num_states):
        for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
            arc = lattice.arcs[index]
            if arc.word != RHO_LABEL:
                fst.arcs.push_back(FstArc(ilabel=arc.word, olabel=arc.word, cost=0, dest=arc.dest))
        fst.arcs.push_back(rho_arc)
        fst.finals.push_back(INFINITY if is_final(lattice.finals[state]) else 0)
        fst.first_arc.push_back(fst.arcs.size())
    fst.arcs.push_back(rho_arc)
    fst.finals.push_back(0)
    fst.first_arc.push_back(fst.arcs.size())
    fst.finalize(max(lattice.start, 0))
    return fst
