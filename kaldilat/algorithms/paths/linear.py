"""Linear lattices, which have a single path."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, Arc, is_final, make_final_weight
from cython.cimports.kaldilat.core.int_arrays import append_ints, to_memoryview
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError
from kaldilat.core.stdlib import Sequence


@cython.final
@cython.no_gc
@cython.cclass
class Path:
    """The words, transition-ids and summed costs along a linear lattice."""

    lattice: Lattice
    steps: vector[Arc]  # the last is the final weight
    graph_cost = cython.declare(cython.float, visibility="readonly")
    acoustic_cost = cython.declare(cython.float, visibility="readonly")
    num_frames = cython.declare(cython.Py_ssize_t, visibility="readonly")

    def __init__(self, lattice: Lattice) -> None:
        self.lattice = lattice
        self.steps.reserve(lattice.num_states)
        state = lattice.start
        for _ in range(lattice.num_states):
            num_arcs: cython.int = lattice.first_arc[state + 1] - lattice.first_arc[state]
            if num_arcs + is_final(lattice.finals[state]) != 1:
                break
            step = lattice.arcs[lattice.first_arc[state]] if num_arcs else lattice.finals[state]
            self.steps.push_back(step)
            self.add_totals(step)
            if not num_arcs:
                return
            state = step.dest
        raise LatticeError("the lattice is not a single complete path; run lattice-1best on it first")

    @cython.cfunc
    @cython.exceptval(check=False)
    def add_totals(self, step: Arc) -> cython.void:
        self.graph_cost += step.graph
        self.acoustic_cost += step.acoustic
        self.num_frames += step.num_ids

    @property
    def words(self) -> list[int]:
        return [step.word for step in self.steps if step.word != EPSILON]

    @property
    def alignment(self) -> list[int]:
        return list(self.alignment_array)

    @property
    def alignment_array(self) -> Sequence[int]:
        """The transition-ids, without a Python object for each frame."""
        ids = vector[cython.int]()
        ids.reserve(self.num_frames + 1)
        for step in self.steps:
            first = self.lattice.ids + step.first_id
            ids.insert(ids.end(), first, first + step.num_ids)
        return to_memoryview(cython.address(ids))

    def compute_frame_log_likes(self, acoustic_scale: cython.double) -> Sequence[float]:
        """Returns each frame's unscaled log-likelihood. The path must have an arc for each frame."""
        log_likes = vector[cython.float]()
        log_likes.reserve(self.num_frames + 1)
        for step in self.steps:
            if step.num_ids:
                log_likes.push_back(-step.acoustic / acoustic_scale)
        data = cython.cast(cython.p_char, log_likes.data())
        return memoryview(cython.cast(bytes, data[: 4 * log_likes.size()])).cast("f")


def make_linear_lattice(
    words: Sequence[int], alignment: Sequence[int], graph: cython.float = 0, acoustic: cython.float = 0
) -> Lattice:
    """Returns a linear lattice with `words` and `alignment`, or an empty one if a cost is infinite.

    As in Kaldi, word i starts at frame i, so times are meaningless until the lattice is word-aligned.
    """
    if graph == INFINITY or acoustic == INFINITY:
        return Lattice()
    builder = LatticeBuilder()
    ids = vector[cython.int]()
    append_ints(cython.address(ids), alignment)
    num_frames: cython.Py_ssize_t = ids.size()
    num_words: cython.Py_ssize_t = len(words)
    builder.reserve(num_words + 2, num_words + 1)
    builder.ids.reserve(num_frames)
    builder.add_state()
    for frame in range(max(num_words, num_frames)):
        word: cython.int = words[frame] if frame < num_words else EPSILON
        if frame == 0 or word != EPSILON:
            dest = builder.add_state()
            arc = Arc(word=word, dest=dest, graph=0, acoustic=0, first_id=builder.ids.size(), num_ids=0)
            builder.add_arc(dest - 1, arc)
        if frame < num_frames and ids[frame] != EPSILON:
            if ids[frame] < 0:
                raise LatticeError(
                    f"the alignment has the negative transition-id {ids[frame]} at frame {frame}"
                )
            builder.ids.push_back(ids[frame])
            builder.arcs[builder.arcs.size() - 1].num_ids += 1
    builder.set_final(builder.finals.size() - 1, make_final_weight(graph, acoustic))
    return builder.to_lattice(0, compact=True, ids_of=None)


@cython.cfunc
def build_path(lattice: Lattice, arcs: cython.pointer[vector[Arc]], weight: Arc) -> object:
    """Returns the `Path` of `arcs` and the final `weight`, without building a lattice. Empties `arcs`."""
    path: Path = Path.__new__(Path)
    path.lattice = lattice
    path.steps.swap(arcs[0])
    path.steps.push_back(weight)
    for step in path.steps:
        path.add_totals(step)
    return path


@cython.cfunc
def build_chain(lattice: Lattice, arcs: cython.pointer[vector[Arc]], weight: Arc) -> Lattice:
    """Returns a linear lattice of `arcs`. Transition-ids are copied, so that the pool can be freed."""
    builder: LatticeBuilder = LatticeBuilder.__new__(LatticeBuilder)
    builder.reserve(arcs[0].size() + 1, arcs[0].size())
    num_ids: cython.size_t = weight.num_ids
    for arc in arcs[0]:
        num_ids += arc.num_ids
    builder.ids.reserve(num_ids)
    state = builder.add_state()
    for arc in arcs[0]:
        arc.first_id = builder.add_ids(lattice.ids + arc.first_id, arc.num_ids)
        arc.dest = builder.add_state()
        builder.add_arc(state, arc)
        state = arc.dest
    weight.first_id = builder.add_ids(lattice.ids + weight.first_id, weight.num_ids)
    builder.set_final(state, weight)
    return builder.to_lattice(0, compact=lattice.compact, ids_of=None)
