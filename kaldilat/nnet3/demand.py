"""Finds the frames that each node must compute for a set of output frames."""

import numpy as np
from numpy.typing import NDArray

from kaldilat.core.errors import KaldilatError
from kaldilat.nnet3.descriptors import Columns, Mask, Positions, Term, Timeline
from kaldilat.nnet3.kernels import compute_depths
from kaldilat.nnet3.network import Network
from kaldilat.nnet3.nodes import OUTPUT, Group


class Demand:
    """Follows the descriptors back from `output_mask`, and stops at the positions already `computed`.

    `positions` are those that each node computes or each input supplies, and `reads` those that are read.
    """

    def __init__(
        self, network: Network, timeline: Timeline, output_mask: Mask, computed: dict[str, Mask] | None = None
    ) -> None:
        self.positions: dict[str, Positions] = {}
        self.terms: dict[str, list[Term]] = {}
        self.depths: dict[str, NDArray[np.int32]] = {}
        self.size = timeline.size
        self.reads = {name: np.zeros(self.size, np.bool_) for name in (*network.nodes, *network.inputs)}
        self.outputs = output_mask.nonzero()[0]
        self.reads[OUTPUT] = output_mask
        self._network, self._timeline = network, timeline
        self._computed = computed or dict.fromkeys(self.reads, np.zeros(self.size, np.bool_))
        if network.depends_on_chunk:
            _check_defined(output_mask, network.mark_defined(timeline))
        for group in reversed(network.groups):
            if group.recurrent:
                self._unroll_recurrence(group)
            else:
                self.positions[group.names[0]] = self._get_missing(group.names[0]).nonzero()[0]
            for name in group.names:
                self._mark_sources(name)
        for name in network.inputs:
            _check_defined(self.reads[name], timeline.defined[name])
            self.positions[name] = self._get_missing(name).nonzero()[0]

    def _get_missing(self, name: str) -> Mask:
        return self.reads[name] > self._computed[name]

    def _list_terms(self, name: str, positions: Positions) -> list[Term]:
        return list(self._network.nodes[name].input.list_terms(self._timeline, positions, None, 0, False))

    def _mark_sources(self, name: str) -> None:
        self.terms[name] = self._list_terms(name, self.positions[name])
        for source, positions, used, _, _ in self.terms[name]:
            if isinstance(source, Columns):
                self.reads[source.node][positions if used is None else positions[used]] = True

    def _unroll_recurrence(self, group: Group) -> None:
        """Sorts the positions of a recurrence by their dependency depth."""
        starts = {name: index * self.size for index, name in enumerate(group.names)}
        edges = [self._list_edges(name, starts) for name in group.names]
        table = np.full((len(edges), self.size, max(map(len, edges))), -1, np.int32)
        for rows, columns in zip(table, edges, strict=True):
            rows.T[: len(columns)] = columns
        roots = np.concatenate([self._get_missing(name) for name in group.names]).nonzero()[0]
        buffer = compute_depths(table.tobytes(), table.shape[2], roots.tolist())
        if buffer is None:
            raise KaldilatError(f"the network's recurrence through {group.names[0]} has no first frame")
        all_depths = np.frombuffer(buffer, np.int32).reshape(len(edges), -1)
        for name, depths in zip(group.names, all_depths, strict=True):
            needed = (depths >= 0).nonzero()[0]
            self.positions[name] = needed[depths[needed].argsort(kind="stable")]
            self.depths[name] = depths[self.positions[name]]

    def _list_edges(self, name: str, starts: dict[str, int]) -> list[Positions]:
        """Returns, for each term inside the recurrence, the item that it reads at each position, or -1."""
        edges = []
        for source, positions, used, _, _ in self._list_terms(name, np.arange(self.size)):
            if isinstance(source, Columns) and source.node in starts:
                clipped = positions.clip(0, self.size - 1)
                is_missing = ~self._computed[source.node][clipped]
                is_edge = is_missing if used is None else is_missing & used
                edges.append(np.where(is_edge, starts[source.node] + clipped, -1))
        return edges


def _check_defined(needed: Mask, defined: Mask) -> None:
    if (needed > defined).any():
        raise KaldilatError("the network's output cannot be computed from a chunk and one i-vector")
