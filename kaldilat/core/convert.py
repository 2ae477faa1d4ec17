"""Conversions between compact lattices, non-compact lattices and FSTs, with Kaldi's state numbering."""

import cython
from cython.cimports.kaldilat.core.arc import (
    EPSILON,
    NO_STATE,
    Arc,
    FstArc,
    is_final,
    make_final_weight,
    make_non_final,
)
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.algorithm import binary_search
from cython.cimports.libcpp.vector import vector

from kaldilat.core.stdlib import Iterable
from kaldilat.core.topology import sort_depth_first


def to_compact(lattice: Lattice) -> Lattice:
    """Returns the compact form, which is `lattice` itself if it is compact."""
    return lattice if lattice.compact else merge_chains(lattice)


def to_non_compact(lattice: Lattice) -> Lattice:
    """Returns the non-compact form, with each word and cost on the first arc of a chain."""
    return _split_arcs(lattice, per_id=True) if lattice.compact else lattice


def split_first_ids(lattice: Lattice) -> Lattice:
    """Splits each arc after its first transition-id, and moves the ids of final weights onto arcs.

    The result has the branching structure of the non-compact form, at a fraction of the size.
    """
    return _split_arcs(lattice, per_id=False) if lattice.compact else lattice


def move_final_ids_to_arcs(lattice: Lattice) -> Lattice:
    """Moves each final weight that has transition-ids onto an arc to a new state."""
    if not lattice.compact:
        return lattice
    builder = LatticeBuilder()
    builder.copy_structure(lattice)
    for state in range(lattice.num_states):
        weight = lattice.finals[state]
        if weight.num_ids:
            weight.dest = builder.add_state()
            builder.add_arc(state, weight)
            builder.set_final(state, make_non_final())
            builder.set_final(weight.dest, make_final_weight(graph=0, acoustic=0))
    return builder.to_lattice(lattice.start, compact=True, ids_of=lattice)


def merge_chains(lattice: Lattice) -> Lattice:
    """Returns a compact, sorted lattice without the states that have one arc in and one epsilon arc out."""
    if lattice.num_states == 0:
        return Lattice()
    builder = LatticeBuilder()
    new_states = vector[cython.int]()
    with cython.nogil:
        new_states.resize(lattice.num_states)
        builder.add_states(_assign_new_states(lattice, new_states.data()))
        for state in range(lattice.num_states):
            if new_states[state] == NO_STATE:
                continue
            weight = lattice.finals[state]
            weight.first_id = builder.add_ids(lattice.ids + weight.first_id, weight.num_ids)
            builder.set_final(new_states[state], weight)
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                _add_chain(lattice, new_states.data(), new_states[state], lattice.arcs[index], builder)
    return sort_depth_first(builder.to_lattice(new_states[lattice.start], compact=True, ids_of=None))


def recompact_lattice(lattice: Lattice) -> Lattice:
    """Returns the lattice that Kaldi gets by converting to the non-compact form and back."""
    return merge_chains(split_first_ids(lattice))


def erase_words(lattice: Lattice, words: Iterable[int] = (), *, max_word: cython.int = INT_MAX) -> Lattice:
    """Replaces `words`, and every label above `max_word`, with epsilon."""
    sorted_words = vector[cython.int]()
    for word in sorted(words):
        sorted_words.push_back(word)
    builder = LatticeBuilder()
    with cython.nogil:
        builder.copy_structure(lattice)
        for index in range(lattice.num_arcs):
            label = lattice.arcs[index].word
            if label > max_word or binary_search(sorted_words.begin(), sorted_words.end(), label):
                builder.arcs[index].word = EPSILON
    return builder.to_lattice(lattice.start, lattice.compact, lattice)


def lattice_to_fst(lattice: Lattice) -> Fst:
    """Returns a transducer from transition-ids to words, whose costs are graph plus acoustic."""
    lattice = to_non_compact(lattice)
    fst = Fst()
    fst.first_arc = lattice.first_arc
    for weight in lattice.finals:
        fst.finals.push_back(weight.graph + weight.acoustic)
    for arc in lattice.arcs:
        ilabel: cython.int = lattice.ids[arc.first_id] if arc.num_ids else EPSILON
        cost: cython.float = arc.graph + arc.acoustic
        fst.arcs.push_back(FstArc(ilabel=ilabel, olabel=arc.word, cost=cost, dest=arc.dest))
    fst.finalize(lattice.start)
    return fst


def fst_to_lattice(fst: Fst) -> Lattice:
    """Returns a non-compact lattice whose graph costs are the costs of `fst`."""
    builder = LatticeBuilder()
    builder.add_states(fst.num_states)
    for state in range(fst.num_states):
        if fst.finals[state] != INFINITY:
            builder.set_final(state, make_final_weight(fst.finals[state], 0))
        for index in range(fst.first_arc[state], fst.first_arc[state + 1]):
            arc = fst.arcs[index]
            if arc.cost != INFINITY:
                weight = make_final_weight(graph=arc.cost, acoustic=0)
                weight.word, weight.dest, weight.num_ids = arc.olabel, arc.dest, arc.ilabel != EPSILON
                weight.first_id = builder.add_ids(cython.address(arc.ilabel), weight.num_ids)
                builder.add_arc(state, weight)
    return builder.to_lattice(fst.start, compact=False, ids_of=None)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _assign_new_states(lattice: Lattice, new_states: cython.p_int) -> cython.int:
    """Fills `new_states`, with NO_STATE for states inside a chain, and returns the number of other states."""
    for arc in lattice.arcs:
        new_states[arc.dest] += 1
    count: cython.int = 0
    for state in range(lattice.num_states):
        first = lattice.first_arc[state]
        if (
            new_states[state] == 1
            and lattice.first_arc[state + 1] == first + 1
            and lattice.arcs[first].word == EPSILON
            and state != lattice.start
            and not is_final(lattice.finals[state])
        ):
            new_states[state] = NO_STATE
        else:
            new_states[state] = count
            count += 1
    return count


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _add_chain(
    lattice: Lattice, new_states: cython.p_int, source: cython.int, arc: Arc, builder: LatticeBuilder
) -> cython.int:
    merged = arc
    merged.first_id = builder.ids.size()
    while True:
        if arc.num_ids == 1:
            builder.ids.push_back(lattice.ids[arc.first_id])
        elif arc.num_ids > 1:
            builder.add_ids(lattice.ids + arc.first_id, arc.num_ids)
        if new_states[arc.dest] != NO_STATE:
            break
        arc = lattice.arcs[lattice.first_arc[arc.dest]]
        merged.graph += arc.graph
        merged.acoustic += arc.acoustic
        merged.num_ids += arc.num_ids
    merged.dest = new_states[arc.dest]
    return builder.add_arc(source, merged)


@cython.cfunc
def _split_arcs(lattice: Lattice, per_id: cython.bint) -> Lattice:
    """Adds the arcs of new states last, since those follow the old states, so the builder need not sort."""
    builder = LatticeBuilder()
    tails = vector[Arc]()
    with cython.nogil:
        num_splits: cython.size_t = 0
        for arc in lattice.arcs:
            num_splits += _count_splits(arc, per_id)
        for weight in lattice.finals:
            num_splits += _count_splits(weight, per_id) + (weight.num_ids > 0)
        builder.reserve(lattice.num_states + num_splits, lattice.num_arcs + num_splits)
        builder.add_states(lattice.num_states)
        for state in range(lattice.num_states):
            weight = lattice.finals[state]
            if weight.num_ids == 0:
                builder.set_final(state, weight)
            else:
                weight.dest = builder.finals.size() + _count_splits(weight, per_id)
                _add_head(state, weight, per_id, builder, cython.address(tails))
                builder.set_final(builder.add_state(), make_final_weight(graph=0, acoustic=0))
                tails.push_back(make_final_weight(graph=0, acoustic=0))
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                _add_head(state, lattice.arcs[index], per_id, builder, cython.address(tails))
        source = lattice.num_states
        for tail in tails:
            source = _add_tail(source, tail, per_id, builder)
    return builder.to_lattice(lattice.start, not per_id, lattice)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _count_splits(arc: Arc, per_id: cython.bint) -> cython.int:
    return max(arc.num_ids - 1, 0) if per_id else arc.num_ids > 1


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _add_head(
    source: cython.int,
    arc: Arc,
    per_id: cython.bint,
    builder: LatticeBuilder,
    tails: cython.pointer[vector[Arc]],
) -> cython.int:
    if arc.num_ids > 1:
        tail = make_final_weight(graph=0, acoustic=0)
        tail.dest, tail.first_id, tail.num_ids = arc.dest, arc.first_id + 1, arc.num_ids - 1
        tails[0].push_back(tail)
        arc.dest = builder.add_states(_count_splits(arc, per_id))
        arc.num_ids = 1
    return builder.add_arc(source, arc)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _add_tail(source: cython.int, tail: Arc, per_id: cython.bint, builder: LatticeBuilder) -> cython.int:
    """Adds the rest of a chain from `source` on, and returns the next chain's first state."""
    count: cython.int = max(tail.num_ids - 1, 0) if per_id else 0
    first = builder.arcs.size()
    builder.arcs.resize(first + count, tail)
    builder.sources.resize(first + count)
    arcs, sources = builder.arcs.data() + first, builder.sources.data() + first
    for step in range(count):
        sources[step] = source + step
        arcs[step].dest = source + step + 1
        arcs[step].first_id, arcs[step].num_ids = tail.first_id + step, 1
    source += count
    tail.first_id += count
    tail.num_ids -= count
    if tail.dest != NO_STATE:
        builder.add_arc(source, tail)
    return source + 1
