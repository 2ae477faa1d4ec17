"""Builds, inspects and rewrites the labels of FSTs. Each function is linear in the arcs."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, FstArc
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.fst.backoff_model import find_unigram_state
from cython.cimports.libc.math import INFINITY

from kaldilat.core.stdlib import Iterable, Mapping, Sequence


def make_linear_acceptor(words: Sequence[int], cost: cython.float = 0) -> Fst:
    """Returns an acceptor of the single sequence `words`, with `cost` on its first arc."""
    fst = Fst()
    fst.arcs.reserve(len(words))
    fst.finals.reserve(len(words) + 1)
    fst.first_arc.reserve(len(words) + 2)
    word: cython.int
    for word in words:
        fst.finals.push_back(INFINITY)
        fst.arcs.push_back(FstArc(ilabel=word, olabel=word, cost=cost, dest=fst.finals.size()))
        fst.first_arc.push_back(fst.arcs.size())
        cost = 0
    fst.finals.push_back(cost)
    fst.first_arc.push_back(fst.arcs.size())
    fst.finalize(0)
    return fst


def project(fst: Fst, onto_input: cython.bint) -> Fst:
    """Returns the acceptor of the input labels or, without `onto_input`, of the output labels."""
    result: Fst = fst.copy()
    for index in range(result.num_arcs):
        arc = result.arcs.data() + index
        arc[0].ilabel = arc[0].olabel = arc[0].ilabel if onto_input else arc[0].olabel
    result.finalize(result.start)
    return result


def remove_input_labels(fst: Fst, labels: Iterable[int]) -> None:
    """Replaces the input `labels` with epsilon, in place because graphs are large."""
    removed = IndexMap()
    min_label: cython.int = fst.max_ilabel
    for label in labels:
        removed.put(label, 0)
        min_label = min(min_label, label)
    arcs = fst.arcs.data()
    max_label: cython.int = 0
    for index in range(fst.num_arcs):
        if arcs[index].ilabel >= min_label and removed.get(arcs[index].ilabel) != ABSENT:
            arcs[index].ilabel = EPSILON
            fst.input_sorted = False
        max_label = max(max_label, arcs[index].ilabel)
    fst.max_ilabel = max_label


def list_unigram_inputs(fst: Fst) -> list[int]:
    """Returns the input labels of the unigram state's arcs that have an output. `fst` must have a state."""
    state = find_unigram_state(fst)
    arcs, first, end = fst.arcs.data(), fst.first_arc[state], fst.first_arc[state + 1]
    return [arcs[index].ilabel for index in range(first, end) if arcs[index].olabel != EPSILON]


def has_disambiguation_inputs(fst: Fst) -> bool:
    """Whether `fst` is an unprojected G.fst: an acceptor of words, except for inputs such as `#0`.

    Such an input has no output, is on no self-loop, and is either higher than every word or on at least half
    of the states. The word inputs may be renumbered one to one, as in the Gr.fst of a look-ahead graph.
    A transducer that deletes or merges words fails these conditions.
    """
    num_deleting_arcs: cython.int = 0
    min_deleted: cython.int = 0
    max_word: cython.int = 0
    is_acceptor: cython.bint = True
    for state in range(fst.num_states):
        for index in range(fst.first_arc[state], fst.first_arc[state + 1]):
            arc = fst.arcs[index]
            if arc.olabel != EPSILON:
                max_word = max(max_word, arc.ilabel)
                is_acceptor &= arc.ilabel == arc.olabel
            elif arc.ilabel != EPSILON:
                if arc.dest == state:
                    return False
                min_deleted = min(min_deleted, arc.ilabel) if num_deleting_arcs else arc.ilabel
                num_deleting_arcs += 1
    if num_deleting_arcs == 0:
        return False
    if is_acceptor and min_deleted > max_word:
        return True
    return bool(2 * num_deleting_arcs >= fst.num_states and _is_one_to_one(fst))


def relabel_outputs(fst: Fst, new_ids: Mapping[int, int]) -> Fst:
    """Returns an acceptor of the outputs of `fst` under `new_ids`, without the arcs that have no new id."""
    new_id_by_word = IndexMap()
    new_id_by_word.put(EPSILON, EPSILON)
    for word, new_id in new_ids.items():
        new_id_by_word.put(word, new_id)
    result = Fst()
    result.finals = fst.finals
    result.reserve_arcs(fst.num_arcs)
    for state in range(fst.num_states):
        for index in range(fst.first_arc[state], fst.first_arc[state + 1]):
            arc = fst.arcs[index]
            label: cython.int = new_id_by_word.get(arc.olabel)
            if label != ABSENT:
                result.arcs.push_back(FstArc(ilabel=label, olabel=label, cost=arc.cost, dest=arc.dest))
        result.first_arc.push_back(result.arcs.size())
    result.finalize(fst.start)
    return result


def find_backoff_input(fst: Fst) -> int:
    """Returns the lowest input without an output, which is `#0` in a G.fst; 0 if the words are relabeled."""
    label: cython.int = EPSILON
    for arc in fst.arcs:
        if arc.olabel != EPSILON and arc.olabel != arc.ilabel:
            return EPSILON
        if arc.olabel == EPSILON and arc.ilabel != EPSILON and (label == EPSILON or arc.ilabel < label):
            label = arc.ilabel
    return label


@cython.cfunc
def _is_one_to_one(fst: Fst) -> cython.bint:
    """Whether the labels of the arcs that have an input are a bijection between inputs and outputs."""
    output_by_input, input_by_output = IndexMap(), IndexMap()
    for arc in fst.arcs:
        if arc.ilabel == EPSILON and arc.olabel == EPSILON:
            continue
        if (
            arc.ilabel == EPSILON
            or output_by_input.setdefault(arc.ilabel, arc.olabel) != arc.olabel
            or input_by_output.setdefault(arc.olabel, arc.ilabel) != arc.ilabel
        ):
            return False
    return True
