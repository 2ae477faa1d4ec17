"""Arcs of a lattice, each with its first frame and its posterior."""

import cython
from cython.cimports.kaldilat.core.arc import Arc
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.libcpp.vector import vector


@cython.final
@cython.cclass
class ArcPosteriors:
    """Three parallel arrays. The arcs' transition-ids are stored in `lattice`."""

    lattice: Lattice
    arcs: vector[Arc]
    starts: vector[cython.int]
    posteriors: vector[cython.float]

    def __cinit__(self) -> None:
        self.lattice = Lattice()

    def __len__(self) -> int:
        return self.arcs.size()
