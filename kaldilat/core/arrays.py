"""Exports a lattice's arrays as read-only buffers, and builds lattices from Python values."""

import cython
from cython.cimports.cpython.buffer import PyBuffer_FillInfo
from cython.cimports.kaldilat.core.arc import NO_STATE, Arc, make_final_weight
from cython.cimports.kaldilat.core.arc_posteriors import ArcPosteriors
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.kaldilat.core.matrix_view import MatrixView

from kaldilat.core.errors import LatticeError
from kaldilat.core.lattice import MAX_UNUSED_STATES
from kaldilat.core.stdlib import Any, Iterable, Sequence

# Source, destination, word, graph cost, acoustic cost and transition-ids. A final weight leads to NO_STATE.
ArcTuple = tuple[int, int, int, float, float, Sequence[int]]


def get_array_views(lattice: Lattice) -> dict[str, memoryview]:
    """Returns read-only byte views of each array, which keep the lattice alive."""
    num_ids: cython.size_t = lattice.pool.ids.size() if lattice.num_states else 0
    return {
        "arcs": _make_view(lattice, lattice.arcs.data(), lattice.arcs.size() * cython.sizeof(Arc)),
        "finals": _make_view(lattice, lattice.finals.data(), lattice.finals.size() * cython.sizeof(Arc)),
        "first_arc": _make_view(lattice, lattice.first_arc.data(), 4 * lattice.first_arc.size()),
        "ids": _make_view(lattice, lattice.ids, 4 * num_ids),
    }


def get_arc_columns(lattice: Lattice, array: str = "arcs") -> dict[str, memoryview]:
    """Returns strided views of the `word`, `dest` and `num_ids` fields of `array`: "arcs" or "finals"."""
    arc = make_final_weight(0, 0)
    base: cython.p_int = cython.cast(cython.p_int, cython.address(arc))
    values = get_array_views(lattice)[array].cast("i")
    stride = cython.sizeof(Arc) // cython.sizeof(cython.int)
    return {
        "word": values[cython.address(arc.word) - base :: stride],
        "dest": values[cython.address(arc.dest) - base :: stride],
        "num_ids": values[cython.address(arc.num_ids) - base :: stride],
    }


def list_path_steps(path: Lattice) -> list[tuple[int, float, float, list[int]]]:
    """Returns the word, costs and transition-ids of each arc of a sorted path, and of its final weight."""
    steps = []
    num_arcs: cython.size_t = path.arcs.size()
    for index in range(num_arcs + (path.num_states > 0)):
        arc = path.arcs[index] if index < num_arcs else path.finals.back()
        ids = [path.ids[position] for position in range(arc.first_id, arc.first_id + arc.num_ids)]
        steps.append((arc.word, arc.graph, arc.acoustic, ids))
    return steps


def get_posterior_views(posteriors: ArcPosteriors) -> dict[str, memoryview]:
    return {
        "arcs": _make_view(posteriors, posteriors.arcs.data(), posteriors.arcs.size() * cython.sizeof(Arc)),
        "starts": _make_view(posteriors, posteriors.starts.data(), 4 * posteriors.starts.size()),
        "posteriors": _make_view(posteriors, posteriors.posteriors.data(), 4 * posteriors.posteriors.size()),
    }


def build_lattice(arcs: Iterable[ArcTuple], start: cython.int) -> Lattice:
    """Returns a compact lattice, which is empty if `arcs` is."""
    builder = LatticeBuilder()
    rows = list(arcs)
    max_state: cython.longlong = start
    for row in rows:
        max_state = max(max_state, row[0], row[1])
    if max_state > 2 * len(rows) + MAX_UNUSED_STATES:
        raise LatticeError(f"the state {max_state} is far too high for {len(rows)} arcs and final states")
    builder.add_states(max_state + 1 if rows else 0)
    for source, dest, word, graph, acoustic, ids in rows:
        if source < 0:
            raise LatticeError(f"the state {source} is negative")
        arc = make_final_weight(graph, acoustic)
        arc.word, arc.dest, arc.first_id = word, dest, builder.ids.size()
        for transition_id in ids:
            if transition_id <= 0:
                raise LatticeError(f"the transition-id {transition_id} is not positive")
            builder.ids.push_back(transition_id)
            arc.num_ids += 1
        if arc.dest == NO_STATE:
            builder.set_final(source, arc)
        else:
            builder.add_arc(source, arc)
    return builder.to_lattice(start, compact=True, ids_of=None)


def replace_arc_costs(lattice: Lattice, costs: object) -> Lattice:
    """Returns `lattice` with `costs`, a float32 matrix with a (graph, acoustic) row for each arc."""
    view = MatrixView(costs)
    if view.num_rows != lattice.num_arcs or view.num_columns != 2:
        shape = view.num_rows, view.num_columns
        raise LatticeError(f"costs has the shape {shape}, expected ({lattice.num_arcs}, 2)")
    builder = LatticeBuilder()
    with cython.nogil:
        builder.copy_structure(lattice)
        for index in range(view.num_rows):
            builder.arcs[index].graph = view.values[2 * index]
            builder.arcs[index].acoustic = view.values[2 * index + 1]
    return builder.to_lattice(lattice.start, lattice.compact, lattice)


@cython.final
@cython.cclass
class _BufferExporter:
    owner: object
    data: cython.p_void
    size: cython.Py_ssize_t

    def __getbuffer__(self, view: cython.pointer[cython.Py_buffer], flags: cython.int) -> None:
        PyBuffer_FillInfo(view, self, self.data, self.size, True, flags)


@cython.cfunc
def _make_view(owner: object, data: cython.p_void, size: cython.Py_ssize_t) -> memoryview:
    buffer = _BufferExporter()
    buffer.owner, buffer.data, buffer.size = owner, data, size
    exporter: Any = buffer if size else b""
    return memoryview(exporter)
