"""Executes a plan for several streams at once.

Row `r` of stream `s` is row `r * num_streams + s` of a node's value, so all streams share each product.
"""

import numpy as np

from kaldilat.nnet3.layers import Layer, Matrix
from kaldilat.nnet3.nodes import OUTPUT
from kaldilat.nnet3.plan import Plan, Step
from kaldilat.nnet3.selection import Replacements

type Values = dict[str, Matrix]


def run_plan(
    plan: Plan, inputs: Values, history: Matrix, replacements: Replacements, num_unused_frames: int = 0
) -> tuple[Matrix, Matrix]:
    """Returns the output and the next history. A history has a row for each stream.

    The inputs and the output are indexed by frame, stream and column. The last `num_unused_frames` of each
    node are not computed, which leaves the next history undefined.
    """
    num_streams = len(history)
    next_history = np.empty((num_streams, plan.next_history_size), np.float32)
    # An input that is not supplied is one that is never defined, so no row of it is read.
    values = dict.fromkeys(plan.positions, np.empty((0, 0), np.float32))
    for name, rows in inputs.items():
        value = np.empty((plan.num_rows[name], *rows.shape[1:]), np.float32)
        value[len(value) - len(plan.positions[name]) :] = rows
        values[name] = value.reshape(-1, rows.shape[2])
        if name in plan.loads:
            plan.loads[name].load(history, values[name])
        if name in plan.stores:
            plan.stores[name].store(values[name], next_history)
    # The consumer of the scores reports non-finite values.
    with np.errstate(all="ignore"):
        for tasks, steps, finished, overwrites in plan.stages:
            for task in tasks:
                name = task.name
                if overwrites:
                    values[name] = values[overwrites]
                else:
                    dim = replacements[name][0] if name in replacements else task.dim
                    values[name] = np.empty((plan.num_rows[name] * num_streams, dim), np.float32)
                if task.first_row:
                    plan.loads[name].load(history, values[name])
            for step in [step.truncate(num_unused_frames) for step in steps] if num_unused_frames else steps:
                task = step.task
                layer = replacements[task.name][1] if task.name in replacements else task.layer
                _run_step(step, layer, values, num_streams)
            for task in tasks:
                if task.name in plan.stores:
                    plan.stores[task.name].store(values[task.name], next_history)
            for name in finished:
                del values[name]
    return values[OUTPUT].reshape(plan.num_rows[OUTPUT], num_streams, -1)[plan.output_rows], next_history


def _run_step(step: Step, layer: Layer | None, values: Values, num_streams: int) -> None:
    task, first, end = step
    if first >= end:
        return
    out = values[task.name][(task.first_row + first) * num_streams : (task.first_row + end) * num_streams]
    if task.view:
        source, start = task.view
        rows = values[source][(start + first) * num_streams : (start + end) * num_streams]
    else:
        rows = out if task.is_elementwise else np.empty((len(out), task.input_dim), np.float32)
        for key, gather in task.gathers:
            matrix = values[key] if isinstance(key, str) else key.repeat(num_streams, axis=0)
            gather.run(matrix, rows, first, num_streams)
    if layer:
        layer(rows, out)
    elif rows is not out:
        out[:] = rows
