"""Unpruned determinization, which restarts on a pruned input if it exceeds the memory limit."""

import math

from kaldilat.algorithms.determinize.pruned import (
    DEFAULT_DELTA,
    DeterminizedLattice,
    DeterminizeLimits,
    determinize,
)
from kaldilat.algorithms.prune import prune
from kaldilat.core.lattice import Lattice
from kaldilat.core.rounding import DEFAULT_MAX_MEM
from kaldilat.core.stdlib import NamedTuple


class RetryOptions(NamedTuple):
    """When an attempt needs more than `max_mem` bytes, the beam shrinks by `beam_ratio`."""

    max_mem: int = DEFAULT_MAX_MEM
    beam_ratio: float = 0.9
    num_loops: int = 20


DEFAULT_RETRY_OPTIONS = RetryOptions()


def determinize_unpruned(
    lattice: Lattice,
    beam: float = 10,
    prune_output: bool = False,
    delta: float = DEFAULT_DELTA,
    retries: RetryOptions = DEFAULT_RETRY_OPTIONS,
) -> DeterminizedLattice | None:
    """Returns the best path of every word sequence, or None if every attempt exceeds the memory limit.

    The first attempt uses `beam` only if `prune_output` is set. Otherwise its effective beam is infinite.
    """
    limits = DeterminizeLimits(delta=delta, max_mem=retries.max_mem, retry_cutoff=0)

    def try_determinize(source: Lattice, output_beam: float) -> Lattice | None:
        # What pruning would drop afterwards need not be built.
        search_beam = output_beam if prune_output else math.inf
        result = determinize(source, search_beam, limits)
        if result.beam < search_beam:
            return None
        return prune(result.lattice, output_beam) if prune_output else result.lattice

    if (result := try_determinize(lattice, beam)) is not None:
        return DeterminizedLattice(result, beam if prune_output else math.inf)
    failed_num_arcs = lattice.num_arcs
    for _ in range(retries.num_loops):
        beam *= retries.beam_ratio
        pruned = prune(lattice, beam)
        if pruned.num_arcs == lattice.num_arcs and not prune_output:
            # The beam is still wider than the lattice, so Kaldi takes a double step.
            beam *= retries.beam_ratio
        elif prune_output or pruned.num_arcs < failed_num_arcs:
            if (result := try_determinize(pruned, beam)) is not None:
                return DeterminizedLattice(result, beam)
            failed_num_arcs = pruned.num_arcs
    return None
