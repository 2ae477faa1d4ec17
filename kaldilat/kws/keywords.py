"""Prunes keyword FSTs."""

from kaldilat.core.fst import Fst
lazy from kaldilat.algorithms.determinize.pruned import determinize
lazy from kaldilat.algorithms.paths.nbest import compute_n_best
lazy from kaldilat.algorithms.prune import prune
lazy from kaldilat.core.convert import fst_to_lattice, lattice_to_fst


def prune_keyword(keyword: Fst, beam: float = -1, count: int = -1) -> list[Fst]:
    """Keeps the paths within `beam` of the best, and then the `count` best word sequences.

    Negative limits do not apply. With either limit the keyword must be acyclic.
    """
    if beam < 0 and count < 0:
        return [keyword]
    lattice = fst_to_lattice(keyword)
    if beam >= 0:
        lattice = prune(lattice, beam)
    paths = [lattice] if count < 0 else compute_n_best(determinize(lattice).lattice, count)
    return [lattice_to_fst(path) for path in paths]
