"""Log-linear interpolation of two lattices, by composition."""

from kaldilat.algorithms.combining.compose import RightOperand, compose
from kaldilat.algorithms.cost_transforms import scale
from kaldilat.algorithms.editing.relabel import project_on_words
from kaldilat.core.convert import merge_chains, split_first_ids
from kaldilat.core.lattice import Lattice


def interpolate_lattices(first: Lattice, second: Lattice, alpha: float = 0.5) -> Lattice:
    """Returns the word sequences that are in both lattices, with the alignments of `first`.

    Each cost is `alpha` times that in `first` plus `1 - alpha` times that in `second`.
    """
    right = RightOperand(scale(project_on_words(second), graph=1 - alpha, acoustic=1 - alpha))
    return merge_chains(compose(split_first_ids(scale(first, graph=alpha, acoustic=alpha)), right))
