"""Pruned determinization of an acyclic lattice, with size limits."""

import math

from kaldilat.algorithms.determinize.search import Determinizer
from kaldilat.algorithms.prune import prune
from kaldilat.core.convert import move_final_ids_to_arcs
from kaldilat.core.lattice import Lattice
from kaldilat.core.rounding import DELTA
from kaldilat.core.stdlib import NamedTuple
from kaldilat.core.topology import top_sort, trim

DEFAULT_DELTA = DELTA
MAX_RETRIES = 9


class DeterminizeLimits(NamedTuple):
    """Sizes that are not positive are unlimited. Costs within `delta` of each other count as equal."""

    delta: float = DEFAULT_DELTA
    max_mem: int = -1
    max_states: int = -1
    max_arcs: int = -1
    retry_cutoff: float = 0.5


class DeterminizedLattice(NamedTuple):
    lattice: Lattice
    beam: float  # the effective beam, which is below the requested one if a limit was reached


UNLIMITED = DeterminizeLimits()


def determinize(
    lattice: Lattice, beam: float = math.inf, limits: DeterminizeLimits = UNLIMITED
) -> DeterminizedLattice:
    """Returns a sorted compact lattice with the best path of every word sequence within `beam`.

    Paths outside the beam may remain. If a limit stops the search below `limits.retry_cutoff` times `beam`,
    the input is pruned with a smaller beam and the search restarts. The best path is always kept.
    """
    lattice = top_sort(trim(move_final_ids_to_arcs(lattice)))
    if lattice.num_states == 0:
        return DeterminizedLattice(Lattice(), beam)
    result, effective_beam = Determinizer(lattice, beam, limits).run()
    for _ in range(MAX_RETRIES):
        if effective_beam >= beam * limits.retry_cutoff or beam == math.inf:
            break
        beam *= max(math.sqrt(effective_beam / beam), 0.5)
        pruned = prune(lattice, beam)
        # Where paths tie, pruning removes nothing, and the search would stop at the same point.
        if pruned.num_arcs < lattice.num_arcs:
            lattice = pruned
            result, effective_beam = Determinizer(lattice, beam, limits).run()
    return DeterminizedLattice(top_sort(trim(result)), effective_beam)
