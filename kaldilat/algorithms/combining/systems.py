"""System combination: the weighted union of several systems' lattices for one utterance.

With MBR decoding, it is the method of Xu et al., "Minimum Bayes Risk decoding and system combination based on
a recursion for edit distance" (2011).
"""

import math
lazy from collections.abc import Iterable

from kaldilat.algorithms.combining.union import union
from kaldilat.algorithms.cost_transforms import add_final_cost
from kaldilat.algorithms.probabilities.forward_backward import compute_total_log_likelihood
from kaldilat.algorithms.scales import Scales
from kaldilat.core.errors import KaldilatError, LatticeError
from kaldilat.core.lattice import Lattice
from kaldilat.core.stdlib import NamedTuple
from kaldilat.core.topology import top_sort
from kaldilat.runtime.result import LatticeResult


class System(NamedTuple):
    """`name` appears in warnings, and `weight` is the system's share of the probability."""

    name: str
    lattice: Lattice
    scales: Scales
    weight: float


def combine_systems(systems: Iterable[System]) -> LatticeResult:
    """Returns the scaled union. A lattice with a cycle or without a complete path is skipped."""
    normalized, warnings = [], []
    for name, lattice, scales, weight in systems:
        if weight:
            scaled = scales.scale_lattice(lattice)
            try:
                normalized.append(normalize_lattice(scaled, weight))
            except LatticeError as error:
                warnings.append(f"{name} is left out, since {error}")
    if not normalized:
        warnings.append("no system has a usable lattice")
    return LatticeResult(union(normalized), "; ".join(warnings))


def normalize_lattice(lattice: Lattice, weight: float = 1) -> Lattice:
    """Makes the path probabilities of `lattice`, which must be scaled already, sum to `weight`."""
    if not 0 < weight < math.inf:
        raise KaldilatError(f"a lattice's weight must be positive and finite, not {weight}")
    lattice = top_sort(lattice)
    total = compute_total_log_likelihood(lattice)
    if total == -math.inf:
        raise LatticeError("the lattice has no complete path")
    return add_final_cost(lattice, total - math.log(weight))
