"""Tests on random paths whether two lattices give each (words, alignment) pair the same cost."""

import math

from kaldilat.algorithms.combining.compose import RightOperand, compose
from kaldilat.algorithms.editing.relabel import project_on_ids, project_on_words
from kaldilat.algorithms.paths.linear import Path
from kaldilat.algorithms.paths.nbest import compute_n_best, sample_paths
from kaldilat.core.lattice import Lattice
from kaldilat.core.stdlib import NamedTuple

BATCH_SIZE = 16


class Counterexample(NamedTuple):
    """A cost is graph plus acoustic, and infinite in a lattice that lacks the path."""

    words: list[int]
    alignment: list[int]
    first_cost: float
    second_cost: float


def find_counterexample(
    first: Lattice, second: Lattice, num_paths: int = 20, delta: float = 0.1, seed: int = 0
) -> Counterexample | None:
    """Returns a path whose best costs differ by more than `delta`, or None. Samples both lattices equally."""
    for source, count in ((first, num_paths - num_paths // 2), (second, num_paths // 2)):
        for num_sampled in range(0, count, BATCH_SIZE):
            seed = (seed + 1) % 2**64
            for path in sample_paths(source, min(count - num_sampled, BATCH_SIZE), seed):
                words, ids = RightOperand(project_on_words(path)), project_on_ids(path)
                costs = _compute_best_cost(first, words, ids), _compute_best_cost(second, words, ids)
                if abs(costs[0] - costs[1]) > delta:
                    return Counterexample(Path(path).words, Path(path).alignment, *costs)
    return None


def _compute_best_cost(lattice: Lattice, words: RightOperand, ids: Lattice) -> float:
    # Matching the words first leaves little to expand frame by frame.
    matches = compose(ids, RightOperand(compose(lattice, words)))
    for best in map(Path, compute_n_best(matches, n=1)):
        return best.graph_cost + best.acoustic_cost
    return math.inf
