"""The frames of the words on an aligned path, and of the phones in an alignment. Linear time."""

import cython
from cython.cimports.kaldilat.core.arc import is_final
from cython.cimports.kaldilat.core.int_arrays import append_ints
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.kaldilat.core.spans import Spans
from cython.cimports.kaldilat.hmm.transition import Transition
from cython.cimports.kaldilat.hmm.transition_model import TransitionModel
from cython.cimports.libcpp.vector import vector

from kaldilat.algorithms.paths.linear import Path
from kaldilat.core.convert import to_compact
from kaldilat.core.stdlib import Iterable


def compute_word_spans(path: Lattice) -> Spans:
    """Returns a span for each arc of the word-aligned linear lattice `path`. Silence has the label 0."""
    path = _to_checked_path(path)
    spans = Spans()
    state = path.start
    while not is_final(path.finals[state]):
        arc = path.arcs[path.first_arc[state]]
        spans.append(arc.word, arc.num_ids)
        state = arc.dest
    spans.num_trailing_frames = path.finals[state].num_ids
    return spans


def compute_path_phone_spans(path: Lattice, model: TransitionModel) -> Spans:
    """Returns the phone spans of the linear lattice `path`, split at arc boundaries."""
    path = _to_checked_path(path)
    model.check_lattice(path)
    phones = Spans()
    state = path.start
    while not is_final(path.finals[state]):
        arc = path.arcs[path.first_arc[state]]
        _split_phones(model.transitions.data(), path.ids + arc.first_id, arc.num_ids, phones)
        state = arc.dest
    return phones


def compute_phone_spans(alignment: Iterable[int], model: TransitionModel) -> Spans:
    """Returns the phone spans of `alignment`, including a partial phone. Detects reordered self-loops."""
    ids = vector[cython.int]()
    append_ints(cython.address(ids), alignment)
    model._check_ids(ids.data(), ids.size())
    phones = Spans()
    with cython.nogil:
        _split_phones(model.transitions.data(), ids.data(), ids.size(), phones)
    return phones


def _to_checked_path(path: Lattice) -> Lattice:
    """Returns `path` in compact form. `Path` raises an error if it is not linear."""
    path = to_compact(path)
    Path(path)
    return path


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _split_phones(
    transitions: cython.pointer[Transition], ids: cython.p_int, count: cython.int, phones: Spans
) -> cython.int:
    reordered = _is_reordered(transitions, ids, count)
    end: cython.int = 0
    while end < count:
        start = end
        phone = transitions[ids[start]].phone
        complete: cython.bint = False
        while end < count and not complete and transitions[ids[end]].phone == phone:
            complete = transitions[ids[end]].ends_phone
            end += 1
        while reordered and complete and end < count and transitions[ids[end]].is_self_loop:
            end += 1
        phones.append(phone, end - start)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _is_reordered(
    transitions: cython.pointer[Transition], ids: cython.p_int, count: cython.int
) -> cython.bint:
    """Returns whether the first self-loop adjacent to another HMM state comes last in its own state."""
    for index in range(1, count):
        previous = transitions[ids[index - 1]]
        current = transitions[ids[index]]
        if previous.transition_state != current.transition_state and (
            previous.is_self_loop or current.is_self_loop
        ):
            return previous.is_self_loop
    return count > 0 and not transitions[ids[0]].is_self_loop and transitions[ids[count - 1]].is_self_loop
