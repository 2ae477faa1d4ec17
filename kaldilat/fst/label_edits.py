"""Edits the arcs of an FST by their labels, in place. Each function is linear in the arcs."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_STATE
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.fst.editor import FstEditor
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import KaldilatError, LatticeError
from kaldilat.core.stdlib import Collection, Mapping, Sequence
from kaldilat.fst.connect import connect
from kaldilat.fst.labels import remove_input_labels
from kaldilat.runtime.reporter import format_parameter


def remove_labels(
    fst: Fst,
    labels: Collection[int],
    *,
    on_output: bool = False,
    remove_arcs: bool = False,
    penalty: float | None = None,
) -> None:
    """Replaces `labels` with epsilon; or deletes their arcs and trims; or adds `penalty` to those arcs."""
    if remove_arcs and penalty is not None:
        raise KaldilatError(
            f"{format_parameter('remove_arcs')} and {format_parameter('penalty')} exclude each other"
        )
    if on_output:
        fst.swap_labels()
    if remove_arcs or penalty is not None:
        _edit_arcs(fst, labels, remove_arcs, penalty or 0)
    else:
        remove_input_labels(fst, labels)
    if on_output:
        fst.swap_labels()


def _edit_arcs(fst: Fst, labels: Collection[int], remove_arcs: cython.bint, penalty: cython.float) -> None:
    selected = _make_index_map(dict.fromkeys(labels, 0))
    for index in range(fst.num_arcs):
        if selected.get(fst.arcs[index].ilabel) != ABSENT:
            fst.arcs[index].cost += penalty
            if remove_arcs:
                fst.arcs[index].dest = NO_STATE
    if remove_arcs:
        fst.is_connected = False
        connect(fst)


def replace_labels(fst: Fst, new_inputs: Mapping[int, int], new_outputs: Mapping[int, int]) -> None:
    """A label that is not in its mapping is unchanged."""
    inputs, outputs = _make_index_map(new_inputs), _make_index_map(new_outputs)
    for index in range(fst.num_arcs):
        arc = fst.arcs.data() + index
        ilabel, olabel = inputs.get(arc[0].ilabel), outputs.get(arc[0].olabel)
        arc[0].ilabel = arc[0].ilabel if ilabel == ABSENT else ilabel
        arc[0].olabel = arc[0].olabel if olabel == ABSENT else olabel
    fst.finalize(fst.start)


def add_label_loops(fst: Fst, inputs: Sequence[int], outputs: Sequence[int]) -> None:
    """Adds a self-loop for each pair of labels to the states that are final or have an output.

    That lets disambiguation symbols pass through `fst`, which must not have them already.
    """
    if len(inputs) != len(outputs):
        raise LatticeError(
            f"there are {len(inputs)} input and {len(outputs)} output labels, expected as many"
        )
    for side, labels in ("input", inputs), ("output", outputs):
        if EPSILON in labels or len(set(labels)) < len(labels):
            raise LatticeError(f"the {side} labels of the self-loops must be distinct, and not 0")
    for side, labels, used in zip(("input", "output"), (inputs, outputs), list_labels(fst), strict=True):
        if clashes := set(labels).intersection(used):
            raise LatticeError(f"the FST already has the {side} label {min(clashes)}")
    editor = FstEditor(fst)
    pairs = list(zip(inputs, outputs, strict=True))
    for state in range(fst.num_states):
        needs_loops: cython.bint = fst.finals[state] != INFINITY
        for index in range(fst.first_arc[state], fst.first_arc[state + 1]):
            needs_loops |= fst.arcs[index].olabel != EPSILON
        if needs_loops:
            for ilabel, olabel in pairs:
                editor.append_arc(state, ilabel, olabel, 0, state)
    editor.apply_edits(fst.start)


def list_labels(fst: Fst) -> tuple[list[int], list[int]]:
    """Returns the distinct input labels and output labels other than epsilon, in order of appearance."""
    seen_inputs, seen_outputs = IndexMap(), IndexMap()
    inputs, outputs = vector[cython.int](), vector[cython.int]()
    for index in range(fst.num_arcs):
        arc = fst.arcs[index]
        if arc.ilabel != EPSILON and seen_inputs.setdefault(arc.ilabel, index) == index:
            inputs.push_back(arc.ilabel)
        if arc.olabel != EPSILON and seen_outputs.setdefault(arc.olabel, index) == index:
            outputs.push_back(arc.olabel)
    return list(inputs), list(outputs)


def list_loop_labels(fst: Fst) -> list[tuple[int, int]]:
    """Returns the input and output label of each self-loop."""
    return [
        (fst.arcs[index].ilabel, fst.arcs[index].olabel)
        for state in range(fst.num_states)
        for index in range(fst.first_arc[state], fst.first_arc[state + 1])
        if fst.arcs[index].dest == state
    ]


def count_deleted_inputs(fst: Fst) -> dict[int, int]:
    """Counts the arcs without an output by their input label, such as the `#0` of a G.fst."""
    counts: dict[int, int] = {}
    for arc in fst.arcs.data()[: fst.num_arcs]:
        if arc.olabel == EPSILON and arc.ilabel != EPSILON:
            counts[arc.ilabel] = counts.get(arc.ilabel, 0) + 1
    return counts


def list_states_reading(fst: Fst, min_label: cython.int) -> list[int]:
    """Returns the states that have an input label of at least `min_label`."""
    states = []
    for state in range(fst.num_states):
        for index in range(fst.first_arc[state], fst.first_arc[state + 1]):
            if fst.arcs[index].ilabel >= min_label:
                states.append(state)
                break
    return states


@cython.cfunc
def _make_index_map(values: Mapping[int, int]) -> IndexMap:
    result = IndexMap()
    for key, value in values.items():
        result.put(key, value)
    return result
