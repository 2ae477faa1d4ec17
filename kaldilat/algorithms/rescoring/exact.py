"""Adds a language model's cost to every path, and keeps the best path of each word sequence.

All paths with the same words get the same cost from the model, so the best of them can be chosen first, and
most lattices are already deterministic. Time is proportional to the arcs of the result.
"""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_STATE, Arc, is_final
from cython.cimports.kaldilat.core.bits import pack_pair, unpack_high, unpack_low
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.kaldilat.lm.language_model import LanguageModel, WordScorer
from cython.cimports.kaldilat.lm.ngram import END_OF_SENTENCE
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libcpp.vector import vector

from kaldilat.algorithms.cost_transforms import scale
from kaldilat.core.convert import to_compact
from kaldilat.core.topology import sort_depth_first, trim
from kaldilat.lm.language_model import ContextScorer, FstModel


def rescore(lattice: Lattice, model: LanguageModel, lm_scale: float = 1) -> Lattice:
    """Adds `lm_scale` times the model's cost, backing off only where it must. A scale of 0 changes nothing.

    The model is deterministic, so its composition with a deterministic lattice is so too.
    """
    if lm_scale == 0:
        return lattice
    return sort_depth_first(
        trim(apply_scorer(_ensure_deterministic(lattice, lm_scale), model.create_scorer(), lm_scale))
    )


def rescore_by_shortest_path(lattice: Lattice, model: FstModel, lm_scale: float = 1) -> Lattice:
    """Adds `lm_scale` times the cost of the shortest path through the FST, as a decoding graph does.

    `rescore` with a `ShortestPathModel` gives the same costs, but cannot replace this. It ignores the output
    labels of a transducer, and its lattices have more states and arcs than those of Kaldi's composition and
    determinization.
    """
    if lm_scale == 0:
        return lattice
    from kaldilat.algorithms.combining.compose import RightOperand, compose
    from kaldilat.algorithms.determinize.pruned import determinize

    lattice = _ensure_deterministic(lattice, lm_scale)
    # Dividing the lattice rather than multiplying the model keeps the shortest path the same at any scale.
    composed = compose(scale(_replace_ids_with_indexes(lattice), 1 / lm_scale), RightOperand(model.fst))
    return _restore_ids(scale(determinize(composed).lattice, lm_scale), lattice)


def expand_ngram(lattice: Lattice, order: int) -> Lattice:
    """Splits states until all paths to each end in the same `order - 1` words."""
    return apply_scorer(lattice, ContextScorer(order), lm_scale=1)


def apply_scorer(lattice: Lattice, scorer: WordScorer, lm_scale: cython.float) -> Lattice:
    """Composes `lattice` with `scorer`, breadth first and without trimming. Cycles are allowed."""
    if lattice.num_states == 0:
        return lattice
    builder = LatticeBuilder()
    state_by_pair = IndexMap()
    pairs = vector[int64_t]()
    source: cython.int = 0
    with cython.nogil:
        pairs.push_back(pack_pair(lattice.start, scorer.start))
        state_by_pair.put(pairs[0], builder.add_state())
        while source < cython.cast(cython.int, pairs.size()):
            state, history = unpack_high(pairs[source]), unpack_low(pairs[source])
            weight = lattice.finals[state]
            if is_final(weight) and scorer.score_word(history, END_OF_SENTENCE) != NO_STATE:
                weight.graph += lm_scale * scorer.cost
                builder.set_final(source, weight)
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                arc = lattice.arcs[index]
                next_history = history
                if arc.word != EPSILON:
                    next_history = scorer.score_word(history, arc.word)
                    if next_history == NO_STATE:
                        continue
                    arc.graph += lm_scale * scorer.cost
                pair = pack_pair(arc.dest, next_history)
                arc.dest = state_by_pair.setdefault(pair, pairs.size())
                if arc.dest == cython.cast(cython.int, pairs.size()):
                    pairs.push_back(pair)
                    builder.add_state()
                builder.add_arc(source, arc)
            source += 1
    return builder.to_lattice(start=0, compact=lattice.compact, ids_of=lattice)


def _ensure_deterministic(lattice: Lattice, lm_scale: float) -> Lattice:
    """Ranks paths as Kaldi does, by acoustic cost plus graph cost divided by `lm_scale`."""
    if is_deterministic(lattice):
        return to_compact(lattice)
    from kaldilat.algorithms.determinize.pruned import determinize

    return scale(determinize(scale(lattice, 1 / lm_scale)).lattice, lm_scale)


@cython.ccall
def is_deterministic(lattice: Lattice) -> cython.bint:
    """Whether the lattice has no epsilon arc, and no state has two arcs with the same word."""
    seen = IndexMap()
    with cython.nogil:
        for state in range(lattice.num_states):
            seen.clear()
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                word = lattice.arcs[index].word
                if word == EPSILON or seen.setdefault(word, index) != index:
                    return False
    return True


@cython.cfunc
def _replace_ids_with_indexes(lattice: Lattice) -> Lattice:
    """Gives each arc its index as its only id, which spares determinization most of its work.

    A final weight that has ids gets the number of arcs plus its state.
    """
    builder = LatticeBuilder()
    with cython.nogil:
        builder.copy_structure(lattice)
        for index in range(lattice.num_arcs + lattice.num_states):
            builder.ids.push_back(index)
        for index in range(lattice.num_arcs):
            builder.arcs[index].first_id = index
            builder.arcs[index].num_ids = 1
        for state in range(lattice.num_states):
            builder.finals[state].first_id = lattice.num_arcs + state
            builder.finals[state].num_ids = lattice.finals[state].num_ids > 0
    return builder.to_lattice(lattice.start, compact=True, ids_of=None)


@cython.cfunc
def _restore_ids(lattice: Lattice, original: Lattice) -> Lattice:
    builder = LatticeBuilder()
    with cython.nogil:
        builder.copy_structure(lattice)
        for index in range(lattice.num_arcs):
            _expand_indexes(cython.address(builder.arcs[index]), lattice.ids, original, builder)
        for state in range(lattice.num_states):
            _expand_indexes(cython.address(builder.finals[state]), lattice.ids, original, builder)
    return builder.to_lattice(lattice.start, compact=True, ids_of=None)


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _expand_indexes(
    arc: cython.pointer[Arc], indices: cython.p_int, original: Lattice, builder: LatticeBuilder
) -> cython.int:
    first: cython.int = builder.ids.size()
    for offset in range(arc[0].first_id, arc[0].first_id + arc[0].num_ids):
        state: cython.int = indices[offset] - original.num_arcs
        source_arc = original.arcs[indices[offset]] if state < 0 else original.finals[state]
        builder.add_ids(original.ids + source_arc.first_id, source_arc.num_ids)
    arc[0].first_id = first
    arc[0].num_ids = builder.ids.size() - first
    return 0
