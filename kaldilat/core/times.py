"""The frame index of each state of a lattice."""

import cython
from cython.cimports.kaldilat.core.arc import is_final
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError


@cython.final
@cython.cclass
class StateTimes:
    """Requires a topologically sorted lattice in which all paths to a state have the same length.

    `times` is -1 for inaccessible states. `num_frames` is the length of the longest
    complete path, or 0 if there is none. `num_ids` counts the ids on all arcs and final weights.
    """

    times: vector[cython.int]
    num_frames: cython.int
    num_ids: cython.longlong

    def __init__(self, lattice: Lattice) -> None:
        if not lattice.top_sorted:
            raise LatticeError("state times need a topologically sorted lattice")
        self.times.resize(lattice.num_states, -1)
        if lattice.num_states:
            self.times[lattice.start] = 0
        times = self.times.data()
        num_ids: cython.longlong = 0
        for state in range(lattice.num_states):
            time: cython.longlong = times[state]
            if time < 0:
                continue
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                arc = lattice.arcs[index]
                end: cython.int = min(time + arc.num_ids, INT_MAX)
                dest_time: cython.int = times[arc.dest]
                # One branch, since whether the state was already visited is unpredictable.
                if (dest_time >= 0) & (dest_time != end):
                    raise LatticeError(
                        f"paths of {dest_time} and {end} frames meet in one state, "
                        "so the transition-ids do not give times"
                    )
                times[arc.dest] = end
                num_ids += arc.num_ids
            if is_final(lattice.finals[state]):
                self.num_frames = max(self.num_frames, min(time + lattice.finals[state].num_ids, INT_MAX))
                num_ids += lattice.finals[state].num_ids
        self.num_ids = num_ids

    def to_list(self) -> list[int]:
        return [self.times[state] for state in range(self.times.size())]


def find_state_times(lattice: Lattice) -> StateTimes | None:
    """Returns the state times, or None if `lattice` is unsorted or its transition-ids do not give times."""
    try:
        times = StateTimes(lattice)
    except LatticeError:
        return None
    return times if times.num_frames else None
