"""Prepares a decoding graph for the search, and validates its labels against a transition model."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, FstArc
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.core.pages import prefer_huge_pages
from cython.cimports.kaldilat.decoder.records import Slot
from cython.cimports.kaldilat.decoder.tuning import GROUP_SIZE
from cython.cimports.kaldilat.hmm.transition_model import TransitionModel
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.algorithm import stable_sort
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError

MAX_INPUT_LABEL = 1 << 24
NUM_CHECKED_STATES = cython.declare(cython.int, 10_000)
MIN_MISMATCHES = 20
MAX_ARCS_TO_RANK = cython.declare(cython.int, 128)
NUM_SAMPLED_ARCS = cython.declare(cython.int, 2000)
MAX_EPSILON_DEPTH = cython.declare(cython.int, 4)


@cython.final
@cython.cclass
class DecodingGraph:
    """A graph that threads can share. Input labels are transition-ids or, with no model, columns plus one.

    The FST's own arcs are used, so that a large graph is in memory once. They are reordered in place:
    epsilons come first and, in a state with more than one group of arcs, the rest follow by cost, so that the
    search can stop at the first that costs too much.
    """

    fst: Fst
    has_epsilons: vector[cython.char]
    column_of_label: vector[cython.int]  # epsilon has a column of its own, after the last
    is_used: vector[cython.char]  # by label
    num_columns: cython.int

    def __init__(self, fst: Fst, model: TransitionModel | None) -> None:
        if fst.num_states == 0:
            raise LatticeError("the decoding graph is empty")
        if model is None and fst.max_ilabel > MAX_INPUT_LABEL:
            raise LatticeError(f"the graph has input label {fst.max_ilabel}; the limit is {MAX_INPUT_LABEL}")
        if model is not None and (mismatch := _find_mismatch(fst, model)):
            raise LatticeError(f"{mismatch}; was the graph built for another model?")
        self.fst = fst
        self.num_columns = fst.max_ilabel if model is None else model.num_pdfs
        self.column_of_label.resize(fst.max_ilabel + 1, self.num_columns)
        columns = self.column_of_label.data()
        for label in range(1, fst.max_ilabel + 1):
            columns[label] = label - 1 if model is None else model.transitions[label].pdf
        fst.input_sorted = False
        # The search reads full groups of arcs, also past the last arc.
        fst.arcs.resize(fst.num_arcs + GROUP_SIZE)
        self.has_epsilons.resize(fst.num_states + 1)
        self.is_used.resize(fst.max_ilabel + 1)
        is_used = self.is_used.data()
        sorter = _ArcSorter()
        with cython.nogil:
            for state in range(fst.num_states):
                arcs = fst.arcs.data() + fst.first_arc[state]
                count: cython.int = fst.first_arc[state + 1] - fst.first_arc[state]
                has_epsilons: cython.bint = False
                for index in range(count):
                    is_used[arcs[index].ilabel] = True
                    has_epsilons |= arcs[index].ilabel == EPSILON
                self.has_epsilons[state] = has_epsilons
                if count > GROUP_SIZE or has_epsilons:
                    sorter.sort(arcs, count)

    def list_input_labels(self) -> list[int]:
        return [label for label in range(1, self.fst.max_ilabel + 1) if self.is_used[label]]

    def list_used_columns(self) -> list[int]:
        return sorted({self.column_of_label[label] for label in self.list_input_labels()})

    @cython.cfunc
    @cython.exceptval(-1)
    def make_slots(self, slots: cython.pointer[vector[Slot]]) -> cython.int:
        """Fills one search's `slots`, with a sentinel after the last state. Each search writes stamps."""
        slots[0].reserve(self.fst.num_states + 1)
        prefer_huge_pages(slots[0].data(), slots[0].capacity() * cython.sizeof(Slot))
        for state in range(self.fst.num_states + 1):
            first_arc: cython.uint = self.fst.first_arc[state]
            slots[0].push_back(Slot(stamp=0, tagged_arc=2 * first_arc + self.has_epsilons[state]))
        return 0


@cython.final
@cython.cclass
class _ArcSorter:
    """A stable rank sort, which is faster than a comparison sort for the few arcs of most states."""

    arcs: vector[FstArc]
    keys: vector[cython.float]

    def __init__(self) -> None:
        self.arcs.resize(MAX_ARCS_TO_RANK)
        self.keys.resize(MAX_ARCS_TO_RANK)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def sort(self, arcs: cython.pointer[FstArc], count: cython.int) -> cython.int:
        if count > MAX_ARCS_TO_RANK:
            stable_sort(arcs, arcs + count, _is_less)
            return 0
        keys = self.keys.data()
        for index in range(count):
            self.arcs[index] = arcs[index]
            keys[index] = _get_sort_key(arcs[index])
        for index in range(count):
            rank: cython.int = 0
            for other in range(count):
                rank += (keys[other] < keys[index]) | ((keys[other] == keys[index]) & (other < index))
            arcs[rank] = self.arcs[index]
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _get_sort_key(arc: FstArc) -> cython.float:
    return -INFINITY if arc.ilabel == EPSILON else arc.cost


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_less(first: FstArc, second: FstArc) -> cython.bint:
    return _get_sort_key(first) < _get_sort_key(second)


def _find_mismatch(fst: Fst, model: TransitionModel) -> str:
    """Returns the evidence that `fst` was built for another model, or an empty string."""
    if fst.max_ilabel > model.num_transition_ids:
        return f"the graph has transition-id {fst.max_ilabel}, expected at most {model.num_transition_ids}"
    return _find_self_loop_mismatch(fst, model) or _find_phone_mismatch(fst, model)


def _find_self_loop_mismatch(fst: Fst, model: TransitionModel) -> str:
    num_looping: cython.int = 0
    num_mismatches: cython.int = 0
    for state in range(min(fst.num_states, NUM_CHECKED_STATES)):
        has_loop: cython.bint = False
        has_valid_loop: cython.bint = False
        for arc in fst.arcs.data()[fst.first_arc[state] : fst.first_arc[state + 1]]:
            if arc.dest == state and arc.ilabel != EPSILON:
                has_loop = True
                has_valid_loop |= model.transitions[arc.ilabel].is_self_loop
        num_looping += has_loop
        num_mismatches += has_loop and not has_valid_loop
    if num_mismatches >= MIN_MISMATCHES and 4 * num_mismatches > num_looping:
        return f"{num_mismatches} of {num_looping} self-loops of the graph are not self-loops of the model"
    return ""


def _find_phone_mismatch(fst: Fst, model: TransitionModel) -> str:
    """Tests that a transition which does not end its phone is followed by one of the same phone.

    Models of one topology have their self-loops at nearly the same ids, so only this distinguishes them.
    """
    num_pairs: cython.int = 0
    num_mismatches: cython.int = 0
    arcs = fst.arcs.data()
    for arc in arcs[: fst.first_arc[min(fst.num_states, NUM_CHECKED_STATES)]]:
        first = model.transitions[arc.ilabel]
        if arc.ilabel == EPSILON or first.is_self_loop or first.ends_phone:
            continue
        for next_arc in arcs[fst.first_arc[arc.dest] : fst.first_arc[arc.dest + 1]]:
            if next_arc.ilabel != EPSILON and next_arc.dest != arc.dest:
                num_pairs += 1
                num_mismatches += model.transitions[next_arc.ilabel].phone != first.phone
                break
    if num_mismatches >= MIN_MISMATCHES and 4 * num_mismatches > num_pairs:
        return f"{num_mismatches} of {num_pairs} arcs leave the model's phones before their last state"
    return ""


def sample_phone_bigrams(fst: Fst, model: TransitionModel) -> list[tuple[int, int]]:
    """Returns (phone, next phone) for evenly spaced arcs that end a phone, in constant time.

    Requires `fst.max_ilabel <= model.num_transition_ids`.
    """
    bigrams: list[tuple[int, int]] = []
    num_samples: cython.longlong = min(fst.num_arcs, NUM_SAMPLED_ARCS)
    index: cython.longlong
    for index in range(num_samples):
        arc = fst.arcs[index * fst.num_arcs // num_samples]
        if arc.ilabel == EPSILON or not model.transitions[arc.ilabel].ends_phone:
            continue
        if next_phone := _find_next_phone(fst, model, arc.dest, index):
            bigrams.append((model.transitions[arc.ilabel].phone, next_phone))
    return bigrams


@cython.cfunc
@cython.exceptval(check=False)
def _find_next_phone(fst: Fst, model: TransitionModel, state: cython.int, seed: cython.int) -> cython.int:
    """Returns the phone of an arc in the epsilon closure of `state`, or 0. `seed` selects the arc."""
    for _ in range(MAX_EPSILON_DEPTH):
        first_arc: cython.int = fst.first_arc[state]
        num_arcs: cython.int = fst.first_arc[state + 1] - first_arc
        if num_arcs == 0:
            break
        arc = fst.arcs[first_arc + seed % num_arcs]
        if arc.dest == state or (arc.ilabel != EPSILON and model.transitions[arc.ilabel].is_self_loop):
            seed += 1
        elif arc.ilabel == EPSILON:
            state = arc.dest
        else:
            return model.transitions[arc.ilabel].phone
    return 0
