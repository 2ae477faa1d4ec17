"""Plans which frames each node needs for a batch of chunks, and the order in which to compute them.

A node's value is one matrix with the rows of all the chunks. In a recurrence the rows are sorted by the step
at which they can be computed, so each step is one range of rows, and one product for the whole batch.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaldilat.nnet3.chunking import Chunk
from kaldilat.nnet3.demand import Demand
from kaldilat.nnet3.descriptors import Columns, Positions, Timeline
from kaldilat.nnet3.kernels import Gather, HistoryRows
from kaldilat.nnet3.layers import Elementwise, Matrix
from kaldilat.nnet3.network import Network
from kaldilat.nnet3.nodes import FEATURES, IVECTOR, OUTPUT, Node

# An input is gathered about this many numbers at a time, which still makes an efficient product.
GATHER_FLOATS = 1 << 19


class Task:
    """The computation of one node."""

    def __init__(self, name: str, node: Node, positions: Positions) -> None:
        self.name = name
        self.dim, self.input_dim, self.layer = node.dim, node.input.dim, node.layer
        self.is_elementwise = node.layer is None or isinstance(node.layer, Elementwise)
        self.positions = positions
        # The rows before this one are the history.
        self.first_row = 0
        # Each source is a node's name, or a row of ones for a constant.
        self.gathers: list[tuple[str | Matrix, Gather]] = []
        # If the input is a contiguous range of a node's rows: that node and the first row, and no gathers.
        self.view: tuple[str, int] | None = None
        self.sources: set[str] = set()


class Step(NamedTuple):
    task: Task
    first: int
    end: int

    def truncate(self, num_frames: int) -> Step:
        """Returns the step without the rows in the last `num_frames` frames of its task."""
        task, first, end = self
        if first >= end:
            return self
        count = task.positions[first:end].searchsorted(task.positions.max() - num_frames, "right")
        return Step(task, first, first + int(count))


class Stage(NamedTuple):
    """A group of nodes. `finished` nodes can be freed after it; it reuses the buffer of `overwrites`."""

    tasks: list[Task]
    steps: list[Step]
    finished: list[str]
    overwrites: str | None


class Plan:
    """A thread-safe plan. `output_rows` selects the output's rows in order of chunk and time.

    In a stream, each node's first rows are its `history`, which earlier chunks computed. `loads` and `stores`
    locate those rows in the flattened history of this chunk and of the next. `origin` is the chunk's time 0.
    """

    def __init__(
        self,
        network: Network,
        demand: Demand,
        origin: int,
        history: dict[str, Positions],
        next_history: dict[str, Positions],
    ) -> None:
        self.origin, self.positions = origin, demand.positions
        row_index, self.num_rows = {}, {}
        for name, new_positions in demand.positions.items():
            positions = np.concatenate([history[name], new_positions]) if history else new_positions
            self.num_rows[name] = len(positions)
            row_index[name] = np.empty(demand.size, np.int32)
            row_index[name][positions] = np.arange(len(positions), dtype=np.int32)
        self.loads, _ = _locate_history(network, history, row_index)
        self.stores, self.next_history_size = _locate_history(network, next_history, row_index)
        self.stages = _build_stages(network, demand, row_index, self.num_rows)
        rows = row_index[OUTPUT][demand.outputs]
        self.output_rows = slice(rows[0], rows[-1] + 1) if _is_range(rows) else rows

    def count_peak_floats(self) -> int:
        """Returns the maximum number of floats that the nodes hold at one time."""
        live_sizes: dict[str, int] = {}
        peak = 0
        for stage in self.stages:
            live_sizes.pop(stage.overwrites or "", None)
            live_sizes |= {task.name: task.dim * len(task.positions) for task in stage.tasks}
            peak = max(peak, sum(live_sizes.values()))
            live_sizes = {name: size for name, size in live_sizes.items() if name not in stage.finished}
        return peak


def plan_chunks(network: Network, chunks: Sequence[Chunk], stride: int) -> tuple[Plan, Timeline]:
    """Returns the plan of independent `chunks`, and the timeline of its positions."""
    outputs = [range(0, (chunk.num_outputs - 1) * stride + 1, stride) for chunk in chunks]
    features = [range(-c.left, span.stop + c.right) for c, span in zip(chunks, outputs, strict=True)]
    timeline = network.make_timeline(features, ivectors=range(1))
    demand = Demand(network, timeline, timeline.make_mask(outputs))
    return Plan(network, demand, timeline.origin, {}, {}), timeline


def _locate_history(
    network: Network, history: dict[str, Positions], row_index: dict[str, NDArray[np.int32]]
) -> tuple[dict[str, HistoryRows], int]:
    """Returns the location of each node's rows in a flattened history, and the size of that history."""
    dims = {FEATURES: network.feature_dim, IVECTOR: network.ivector_dim}
    locations, size = {}, 0
    for name, positions in history.items():
        if len(positions):
            locations[name] = HistoryRows(row_index[name][positions].tobytes(), size)
            size += len(positions) * (dims[name] if name in dims else network.nodes[name].dim)
    return locations, size


def _build_stages(
    network: Network, demand: Demand, row_index: dict[str, NDArray[np.int32]], num_rows: dict[str, int]
) -> list[Stage]:
    stages, read_later = [], {OUTPUT}
    for group in reversed(network.groups):
        tasks = [_build_task(name, network, demand, row_index) for name in group.names]
        for task in tasks:
            task.first_row = num_rows[task.name] - len(task.positions)
        finished = set().union(*(task.sources for task in tasks)) - read_later
        read_later |= finished
        if group.recurrent:
            stages.append(Stage(tasks, _order_recurrent_steps(tasks, demand), list(finished), None))
            continue
        (task,) = tasks
        source, start = task.view if task.view and isinstance(task.layer, Elementwise) else ("", 0)
        in_place = source in finished and (start, num_rows[source]) == (task.first_row, num_rows[task.name])
        stages.append(Stage(tasks, _split_steps(task), list(finished), source if in_place else None))
    return stages[::-1]


def _build_task(name: str, network: Network, demand: Demand, row_index: dict[str, NDArray[np.int32]]) -> Task:
    node, terms = network.nodes[name], demand.terms[name]
    task = Task(name, node, demand.positions[name])
    for source, positions, used, column, accumulates in terms:
        if accumulates and (source.scale == 0 or (used is not None and not used.any())):
            continue
        key: str | Matrix
        if isinstance(source, Columns):
            key, first = source.node, source.first
            rows = row_index[key].take(positions, mode="clip")
            task.sources.add(key)
            is_full_width = key in network.nodes and network.nodes[key].dim == source.dim
            if len(terms) == 1 and is_full_width and source.scale == 1 and used is None and _is_range(rows):
                task.view = (key, int(rows[0]))
                break
        else:
            key, first, rows = np.ones((1, source.dim), np.float32), 0, np.zeros(len(positions), np.int32)
        if used is not None:
            rows[~used] = -1
        gather = Gather(rows.tobytes(), first, column, source.dim, source.scale, accumulates=accumulates)
        task.gathers.append((key, gather))
    return task


def _is_range(rows: NDArray[np.integer]) -> bool:
    return len(rows) > 0 and bool((rows[1:] - rows[:-1] == 1).all())


def _split_steps(task: Task) -> list[Step]:
    size = len(task.positions)
    count = 1 if task.view else max(min(-(-size * task.input_dim // GATHER_FLOATS), size), 1)
    return [Step(task, size * index // count, size * (index + 1) // count) for index in range(count)]


def _order_recurrent_steps(tasks: list[Task], demand: Demand) -> list[Step]:
    steps = []
    for task in tasks:
        depths = demand.depths[task.name]
        bounds = np.diff(depths, prepend=-1, append=-1).nonzero()[0].tolist()
        for first, end in itertools.pairwise(bounds):
            steps.append((int(depths[first]), Step(task, first, end)))
    return [step for _, step in sorted(steps, key=lambda pair: pair[0])]
