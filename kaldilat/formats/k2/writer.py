"""Writes one FSA in k2's text form: `source dest label [aux_label] [score]` lines, then the final state.

State 0 is the start and the highest state is final; arcs into it have the label -1. Scores are negated costs.
An acceptor's labels are words. A transducer has an arc for each transition-id, and words as aux labels.
"""

import contextlib

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_STATE, Arc, is_final
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.kaldilat.formats.digits import put_float, put_ints
from cython.cimports.kaldilat.formats.raw import store_byte
from cython.cimports.libcpp.vector import vector

from kaldilat.core.convert import to_compact, to_non_compact
from kaldilat.core.errors import CycleError
from kaldilat.core.topology import top_sort, trim

FINAL_LABEL = cython.declare(cython.int, -1)
MAX_LINE_SIZE = cython.declare(cython.size_t, 64)


def encode_k2(lattice: Lattice, *, acceptor: cython.bint = True) -> bytes:
    """Encodes `lattice` for `k2.Fsa.from_str`. Graph and acoustic costs are summed, so scale them first."""
    lattice = trim(to_compact(lattice)) if acceptor else to_non_compact(trim(lattice))
    if lattice.num_states == 0:
        return b""
    text = vector[cython.char]()
    # k2 scores only topologically sorted FSAs, but its other operations accept cycles.
    with contextlib.suppress(CycleError):
        lattice = top_sort(lattice)
    with cython.nogil:
        text.resize(MAX_LINE_SIZE * lattice.num_arcs + MAX_LINE_SIZE * lattice.num_states)
        out = text.data()
        for source in range(lattice.num_states):
            state = _renumber_state(lattice, source)
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                out = _put_arc(out, lattice, source, lattice.arcs[index], acceptor)
            if is_final(lattice.finals[state]):
                out = _put_arc(out, lattice, source, lattice.finals[state], acceptor)
        out = put_ints(out, cython.address(lattice.num_states), count=1, separator=ord("\n"))
    return cython.cast(bytes, text.data()[: out - text.data()])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _renumber_state(lattice: Lattice, state: cython.int) -> cython.int:
    """Swaps the ids of the start state and state 0."""
    if state == lattice.start:
        return 0
    return state if state else lattice.start


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _put_arc(
    out: cython.p_char, lattice: Lattice, source: cython.int, arc: Arc, acceptor: cython.bint
) -> cython.p_char:
    dest, label, word = lattice.num_states, FINAL_LABEL, FINAL_LABEL
    if arc.dest != NO_STATE:
        dest, word = _renumber_state(lattice, arc.dest), arc.word
        label = lattice.ids[arc.first_id] if arc.num_ids else EPSILON
    out = put_ints(out, cython.address(source), count=1, separator=ord(" "))
    out = put_ints(out, cython.address(dest), count=1, separator=ord(" "))
    if not acceptor:
        out = put_ints(out, cython.address(label), count=1, separator=ord(" "))
    out = put_ints(out, cython.address(word), count=1, separator=ord(" "))
    cost: cython.float = arc.graph + arc.acoustic
    return store_byte(put_float(out, -cost if cost else 0, digits=7), ord("\n"))
