"""Converts arcs to and from Python values and numpy arrays."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

lazy import numpy as np
lazy from numpy.typing import NDArray

from kaldilat.core import lattice as core
from kaldilat.core.arc_posteriors import ArcPosteriors
from kaldilat.core.arrays import ArcTuple, build_lattice, get_posterior_views
from kaldilat.library.checks import check_alignment, check_float, check_int, check_iterable, make_type_error
from kaldilat.library.symbols import SymbolTable, to_word_id

NO_STATE = -1
# The memory layout of the `Arc` struct in core/arc.pxd.
ARC_FIELDS = [
    ("word", "i4"),
    ("dest", "i4"),
    ("graph_cost", "f4"),
    ("acoustic_cost", "f4"),
    ("first_id", "i4"),
    ("num_ids", "i4"),
]
POSTERIOR_FIELDS = [("word", "i4"), ("start", "i4"), ("end", "i4"), ("posterior", "f4")]


class Arc(NamedTuple):
    """An arc of a compact lattice. `word` 0 is epsilon, and `alignment` has one transition-id per frame."""

    source: int
    dest: int
    word: int | str
    graph_cost: float = 0.0
    acoustic_cost: float = 0.0
    alignment: Sequence[int] = ()


class Final(NamedTuple):
    """A final state and its final weight."""

    state: int
    graph_cost: float = 0.0
    acoustic_cost: float = 0.0
    alignment: Sequence[int] = ()


def assemble_lattice(
    arcs: object, finals: object, start: object, symbols: SymbolTable | None
) -> core.Lattice:
    steps = [*_convert_arcs(arcs, symbols), *_convert_finals(finals)]
    return build_lattice(steps, check_int("start", start, minimum=0 if steps else NO_STATE))


def _convert_arcs(arcs: object, symbols: SymbolTable | None) -> Iterator[ArcTuple]:
    for index, fields in enumerate(check_iterable("arcs", arcs, "a list of kaldilat.Arc")):
        if not isinstance(fields, tuple | list) or not 3 <= len(fields) <= len(Arc._fields):
            raise make_type_error(f"arc {index}", "a kaldilat.Arc or a tuple of its fields", fields)
        arc = Arc(*fields)
        try:
            states = check_int("source", arc.source), check_int("dest", arc.dest)
            yield *states, to_word_id(arc.word, symbols), *_check_weight(arc)
        except (TypeError, ValueError) as error:
            raise type(error)(f"arc {index}: {error}") from None


def _convert_finals(finals: object) -> Iterator[ArcTuple]:
    states = set()
    if isinstance(finals, Final | dict):
        raise make_type_error("finals", "a list of states or kaldilat.Final", finals)
    for entry in check_iterable("finals", finals, "a list of states or kaldilat.Final"):
        fields: Any = (entry,) if hasattr(entry, "__index__") else entry
        if not isinstance(fields, tuple | list) or not 1 <= len(fields) <= len(Final._fields):
            raise make_type_error("each of finals", "a state or a kaldilat.Final", entry)
        final = Final(*fields)
        state = check_int("a final state", final.state)
        if state in states:
            raise ValueError(f"finals lists the state {state} twice")
        states.add(state)
        yield state, NO_STATE, 0, *_check_weight(final)


def _check_weight(arc: Arc | Final) -> tuple[float, float, list[int]]:
    return (
        check_float("graph_cost", arc.graph_cost),
        check_float("acoustic_cost", arc.acoustic_cost),
        check_alignment(arc.alignment),
    )


def iterate_weights(rows: NDArray[Any], ids: NDArray[Any]) -> Iterable[tuple[float, float, tuple[int, ...]]]:
    """Yields the graph cost, acoustic cost and alignment of each of `rows`, as in `Arc` and `Final`."""
    for _, _, graph, acoustic, first, count in rows.tolist():
        yield graph, acoustic, tuple(ids[first : first + count].tolist())


def to_posterior_array(posteriors: ArcPosteriors) -> NDArray[Any]:
    views = get_posterior_views(posteriors)
    arcs = np.frombuffer(views["arcs"], ARC_FIELDS)
    table = np.empty(len(arcs), POSTERIOR_FIELDS)
    table["word"] = arcs["word"]
    table["start"] = np.frombuffer(views["starts"], "i4")
    table["end"] = table["start"] + arcs["num_ids"]
    table["posterior"] = np.frombuffer(views["posteriors"], "f4")
    return table


def to_float32_array(name: str, values: object, dimensions: int) -> NDArray[Any]:
    """Returns `values` as a C-contiguous float32 array, copying only if necessary. Overflow gives inf."""
    expected = f"a {dimensions}-dimensional array of numbers"
    try:
        array = np.asarray(values)
    except ValueError:
        raise make_type_error(name, expected, values) from None
    if array.dtype.kind not in "fiu":
        raise make_type_error(name, expected, values)
    if array.ndim != dimensions:
        raise ValueError(f"{name} must be {expected}, but its shape is {array.shape}")
    with np.errstate(over="ignore"):
        return np.require(array, np.dtype("f"), ["C_CONTIGUOUS", "ALIGNED"])
