"""Compares two FSTs by the best costs of random paths, which does not depend on their structure."""

import random
import struct
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import kaldilat
from egs.benchmark.compare import SIZE_TOLERANCE
from egs.benchmark.row import Agreement

NUM_PATHS = 20
MAX_PATH_ARCS = 5000
STOP_PROBABILITY = 0.2
# Minimization rounds each cost to a multiple of 1/1024.
COST_TOLERANCE = 0.02
_STATE = np.dtype([("final", "<f4"), ("first_arc", "<u4"), ("num_arcs", "<u4"), ("num_epsilons", "<u4", 2)])
_ARC = np.dtype([("ilabel", "<i4"), ("olabel", "<i4"), ("cost", "<f4"), ("dest", "<i4")])
_CONST_HEADER = struct.Struct("<41xqqq")


class LabelPath(NamedTuple):
    inputs: list[int]
    outputs: list[int]


class Graph:
    """A memory-mapped FST whose arcs are sorted by input label."""

    def __init__(self, path: Path) -> None:
        with tempfile.NamedTemporaryFile() as file:
            kaldilat.Fst(path).save(file.name, const=True)
            data = np.asarray(np.memmap(file.name, mode="r"))
        self.start, num_states, self.num_arcs = _CONST_HEADER.unpack_from(data)
        self._states = np.frombuffer(data, _STATE, num_states, _CONST_HEADER.size)
        self._arcs = np.frombuffer(data, _ARC, self.num_arcs, _CONST_HEADER.size + self._states.nbytes)

    def sample_paths(self, count: int) -> Iterator[LabelPath]:
        """Yields successful paths. A state's arcs are equally likely, so that rare words are tested too."""
        rng = random.Random(0)
        for _ in range(100 * count if self.start >= 0 else 0):
            state, path = self.start, LabelPath([], [])
            for _ in range(MAX_PATH_ARCS):
                arcs = self._get_arcs(state)
                if self._states[state]["final"] < np.inf and (
                    not len(arcs) or rng.random() < STOP_PROBABILITY
                ):
                    yield LabelPath(*([label for label in labels if label] for labels in path))
                    count -= 1
                    break
                if not len(arcs):
                    break
                ilabel, olabel, _, state = arcs[rng.randrange(len(arcs))].tolist()
                path.inputs.append(ilabel)
                path.outputs.append(olabel)
            if count == 0:
                return

    def compute_cost(self, path: LabelPath) -> float:
        """Returns the lowest cost of a path with these labels."""
        # A token is a state and the number of outputs so far.
        costs = self._follow_epsilons({(self.start, 0): 0.0}, path.outputs)
        for label in path.inputs:
            costs = self._follow_epsilons(self._follow_label(costs, label, path.outputs), path.outputs)
        complete = [(state, cost) for (state, count), cost in costs.items() if count == len(path.outputs)]
        return min((cost + float(self._states[state]["final"]) for state, cost in complete), default=np.inf)

    def _get_arcs(self, state: int) -> np.ndarray:
        _, first, count, _ = self._states[state].tolist()
        return self._arcs[first : first + count]

    def _follow_label(self, costs: dict, label: int, outputs: list[int]) -> dict:
        next_costs: dict = {}
        for (state, count), cost in costs.items():
            arcs = self._get_arcs(state)
            for _, olabel, arc_cost, dest in arcs[arcs["ilabel"] == label].tolist():
                if olabel == 0 or outputs[count : count + 1] == [olabel]:
                    token = dest, count + (olabel != 0)
                    next_costs[token] = min(next_costs.get(token, np.inf), cost + arc_cost)
        return next_costs

    def _follow_epsilons(self, costs: dict, outputs: list[int]) -> dict:
        improved = costs
        while improved:
            reached = self._follow_label(improved, 0, outputs)
            improved = {
                token: cost for token, cost in reached.items() if cost < costs.get(token, np.inf) - 1e-6
            }
            costs = costs | improved
        return costs


def compare_fsts(
    actual: Path, expected: Path, read_labels: Callable[[Path], list] | None = None
) -> Agreement:
    """Requires at most 5% more arcs, and the same costs for random paths of both FSTs.

    `read_labels` returns what each input label of a file stands for, if the two are numbered differently.
    """
    graphs = Graph(actual), Graph(expected)
    meanings = [read_labels(path) if read_labels else None for path in (actual, expected)]
    matches = []
    for side in (0, 1):
        other_ids = {meaning: label for label, meaning in enumerate(meanings[1 - side] or [])}
        for path in graphs[side].sample_paths(NUM_PATHS):
            inputs = (
                [other_ids.get(meanings[side][label], -1) for label in path.inputs]
                if other_ids
                else path.inputs
            )
            difference = graphs[side].compute_cost(path) - graphs[1 - side].compute_cost(
                path._replace(inputs=inputs)
            )
            matches.append(abs(difference) <= COST_TOLERANCE)
    is_small = graphs[0].num_arcs <= (1 + SIZE_TOLERANCE) * graphs[1].num_arcs
    return Agreement(sum(matches) if is_small else 0, len(matches))
