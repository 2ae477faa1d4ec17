"""The size and properties of any lattice, even a cyclic or disconnected one, in linear time."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.lattice import Lattice

from kaldilat.algorithms.inspecting.depth import Depth, compute_depth
from kaldilat.core.errors import CycleError, LatticeError
from kaldilat.core.stdlib import NamedTuple
from kaldilat.core.topology import trim


class Summary(NamedTuple):
    """`depth` has 0 frames if the lattice has no times.

    `is_deterministic` means that no state has two arcs with the same word, counting epsilon as a word. Dead
    states lie on no complete path. `is_uneven` means that paths of different lengths meet in a state.
    """

    compact: bool
    num_states: int
    num_arcs: int
    num_epsilon_arcs: int
    num_dead_states: int
    depth: Depth
    top_sorted: bool
    is_deterministic: bool
    is_cyclic: bool
    is_uneven: bool

    @property
    def has_path(self) -> bool:
        return self.num_dead_states < self.num_states


def summarize_lattice(lattice: Lattice) -> Summary:
    lattice_depth, cyclic, uneven = Depth(num_arc_frames=0, num_frames=0), False, False
    try:
        lattice_depth = compute_depth(lattice)
    except CycleError:
        cyclic = True
    except LatticeError:
        uneven = True
    num_epsilon_arcs: cython.int = 0
    deterministic: cython.bint = True
    words = IndexMap()
    with cython.nogil:
        for state in range(lattice.num_states):
            words.clear()
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                word = lattice.arcs[index].word
                num_epsilon_arcs += word == EPSILON
                deterministic = deterministic and words.setdefault(word, index) == index
    return Summary(
        compact=bool(lattice.compact),
        num_states=lattice.num_states,
        num_arcs=lattice.num_arcs,
        num_epsilon_arcs=num_epsilon_arcs,
        num_dead_states=lattice.num_states - trim(lattice).num_states,
        depth=lattice_depth,
        top_sorted=bool(lattice.top_sorted),
        is_deterministic=bool(deterministic),
        is_cyclic=cyclic,
        is_uneven=uneven,
    )
