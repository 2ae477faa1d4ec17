"""The tokens and links of all frames so far, in two flat arrays, and their conversion to a lattice."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, Arc, make_final_weight
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.kaldilat.decoder.records import Frame, Link
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import CycleError
from kaldilat.core.topology import trim


@cython.final
@cython.cclass
class Trellis:
    """Frame 0 lies before the first scores, and its token 0 is the start. A token is just its best cost."""

    frames: vector[Frame]
    costs: vector[cython.float]
    links: vector[Link]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def open_frame(self, offset: cython.float) -> cython.int:
        links = self.links.size()
        self.frames.push_back(
            Frame(first_token=self.costs.size(), first_link=links, first_epsilon=links, offset=offset)
        )
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def get_link_end(self, frame: cython.size_t) -> cython.size_t:
        return self.frames[frame + 1].first_link if frame + 1 < self.frames.size() else self.links.size()


@cython.cfunc
def to_lattice(trellis: Trellis, final_costs: cython.p_float) -> Lattice:
    """Returns the non-compact lattice, sorted by time. `final_costs` are those of the last frame's tokens."""
    builder = LatticeBuilder()
    states = vector[cython.int]()
    with cython.nogil:
        states.resize(trellis.costs.size())
        builder.reserve(trellis.costs.size(), trellis.links.size())
        builder.add_states(trellis.costs.size())
        for frame in range(trellis.frames.size()):
            _assign_state_ids(trellis, frame, states.data() + trellis.frames[frame].first_token)
            _add_arcs(trellis, frame, states.data(), builder)
        first = trellis.frames.back().first_token
        for token in range(trellis.costs.size() - first):
            if final_costs[token] != INFINITY:
                builder.set_final(states[first + token], make_final_weight(final_costs[token], 0))
    return trim(builder.to_lattice(start=states[0], compact=False, ids_of=None))


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _assign_state_ids(trellis: Trellis, frame: cython.size_t, states: cython.p_int) -> cython.int:
    """Orders a frame's tokens by epsilon depth, which is a topological order."""
    first_state: cython.int = trellis.frames[frame].first_token
    count: cython.int = trellis.costs.size() - first_state
    if frame + 1 < trellis.frames.size():
        count = trellis.frames[frame + 1].first_token - first_state
    max_depth: cython.int = 0
    changed: cython.bint = True
    while changed:
        changed = False
        for index in range(trellis.frames[frame].first_epsilon, trellis.get_link_end(frame)):
            link = trellis.links[index]
            if states[link.dest] <= states[link.source]:
                states[link.dest] = states[link.source] + 1
                max_depth = max(max_depth, states[link.dest])
                changed = True
        if max_depth >= max(count, 1):
            raise CycleError("the graph has a cycle of epsilon arcs; does the lexicon have an empty word?")
    next_state = vector[cython.int]()
    next_state.resize(max_depth + 2)
    next_state[0] = first_state
    for token in range(count):
        next_state[states[token] + 1] += 1
    for depth in range(max_depth):
        next_state[depth + 1] += next_state[depth]
    for token in range(count):
        depth = states[token]
        states[token] = next_state[depth]
        next_state[depth] += 1
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _add_arcs(
    trellis: Trellis, frame: cython.size_t, states: cython.p_int, builder: LatticeBuilder
) -> cython.int:
    bounds = trellis.frames[frame]
    for index in range(bounds.first_link, trellis.get_link_end(frame)):
        link = trellis.links[index]
        arc = Arc(
            word=link.olabel,
            dest=states[bounds.first_token + link.dest],
            graph=link.graph,
            acoustic=0 - link.log_like,
            first_id=builder.ids.size(),
            num_ids=link.ilabel != EPSILON,
        )
        if arc.num_ids:
            builder.ids.push_back(link.ilabel)
        builder.add_arc(states[trellis.frames[frame - arc.num_ids].first_token + link.source], arc)
    return 0
