"""Finds the phones of a hypothesis's words in a word-aligned lattice."""

import cython
from cython.cimports.kaldilat.algorithms.distance import BackwardCosts, ForwardCosts
from cython.cimports.kaldilat.core.arc import NO_ARC, get_total_cost
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.kaldilat.core.times import StateTimes
from cython.cimports.kaldilat.hmm.transition_model import TransitionModel
from cython.cimports.libcpp.vector import vector

from kaldilat.algorithms.paths.spans import compute_phone_spans
from kaldilat.core.stdlib import Sequence
from kaldilat.core.topology import top_sort, trim

# Arcs whose intersection over union with a word's frames is at least this count as the same occurrence.
MIN_OVERLAP = cython.declare(cython.double, 0.5)

_Occurrence = cython.struct(
    word=cython.int,
    start=cython.double,
    end=cython.double,
    arc=cython.int,
    overlap=cython.double,
    cost=cython.double,
)


def find_word_phones(
    lattice: Lattice, model: TransitionModel, words: Sequence[int], frames: Sequence[tuple[float, float]]
) -> list[list[tuple[int, int, int]]]:
    """Returns, for each of `words`, the id, first frame within the word and length of each phone.

    `frames` are the words' starts and ends in order, and may be averages over paths, as in MBR. The phones
    are those of the word's arc on the best path that has it near these frames, or else of its nearest arc.
    """
    lattice = top_sort(trim(lattice))
    occurrences = vector[_Occurrence]()
    for word, (start, end) in zip(words, frames, strict=True):
        occurrences.push_back(_Occurrence(word=word, start=start, end=end, arc=NO_ARC, overlap=-1, cost=0))
    if not occurrences.empty():
        _select_arcs(lattice, cython.address(occurrences))
    phones: list[list[tuple[int, int, int]]] = []
    for occurrence in occurrences:
        ids = []
        if occurrence.arc != NO_ARC:
            arc = lattice.arcs[occurrence.arc]
            ids = [lattice.ids[index] for index in range(arc.first_id, arc.first_id + arc.num_ids)]
        phones.append(compute_phone_spans(ids, model).to_list())
    return phones


@cython.cfunc
@cython.exceptval(-1)
def _select_arcs(lattice: Lattice, occurrences: cython.pointer[vector[_Occurrence]]) -> cython.int:
    times = StateTimes(lattice)
    forward = ForwardCosts(lattice)
    backward = BackwardCosts(lattice)
    items = occurrences[0].data()
    count: cython.int = occurrences[0].size()
    with cython.nogil:
        for state in range(lattice.num_states):
            start: cython.double = times.times[state]
            first = _find_first_overlap(items, count, start)
            for arc_index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                arc = lattice.arcs[arc_index]
                end: cython.double = start + arc.num_ids
                cost: cython.double = forward.costs[state] + get_total_cost(arc) + backward.costs[arc.dest]
                index: cython.int = first
                while arc.num_ids and index < count and items[index].start < end:
                    if items[index].word == arc.word:
                        _relax_occurrence(items + index, arc_index, start, end, cost)
                    index += 1
        # MBR moves words apart where they overlap, which can take one off all its arcs.
        for index in range(count):
            for state in range(lattice.num_states if items[index].arc == NO_ARC else 0):
                start = times.times[state]
                for arc_index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                    arc = lattice.arcs[arc_index]
                    if arc.num_ids and arc.word == items[index].word:
                        cost = forward.costs[state] + get_total_cost(arc) + backward.costs[arc.dest]
                        _relax_occurrence(items + index, arc_index, start, start + arc.num_ids, cost)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _find_first_overlap(
    occurrences: cython.pointer[_Occurrence], count: cython.int, frame: cython.double
) -> cython.int:
    """Returns the index of the first occurrence that ends after `frame`."""
    low: cython.int = 0
    while low < count:
        middle: cython.int = (low + count) // 2
        if occurrences[middle].end > frame:
            count = middle
        else:
            low = middle + 1
    return low


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _relax_occurrence(
    occurrence: cython.pointer[_Occurrence],
    arc: cython.int,
    start: cython.double,
    end: cython.double,
    cost: cython.double,
) -> cython.void:
    """Prefers the larger overlap, which is negative for disjoint spans, and then the lower cost."""
    best = occurrence[0]
    intersection: cython.double = min(end, best.end) - max(start, best.start)
    overlap: cython.double = min(intersection / (max(end, best.end) - min(start, best.start)), MIN_OVERLAP)
    if overlap > best.overlap or (overlap == best.overlap and cost < best.cost):
        occurrence[0].arc, occurrence[0].overlap, occurrence[0].cost = arc, overlap, cost
