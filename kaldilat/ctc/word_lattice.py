"""Converts a lattice of segments to a word lattice whose arcs keep their own frames and costs.

The steps are in order: limit the depth, merge trailing punctuation into its word, determinize, and restore
the arcs. Determinization moves transition-ids along a path, so it runs with one id per arc, its index.
"""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, Arc, make_final_weight
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder

from kaldilat.algorithms.cost_transforms import scale
from kaldilat.algorithms.determinize.pruned import determinize
from kaldilat.algorithms.distance import keeps_best_path
from kaldilat.algorithms.editing.minimize import minimize
from kaldilat.algorithms.editing.relabel import project_on_ids, remove_alignments
from kaldilat.algorithms.inspecting.depth import limit_depth
from kaldilat.algorithms.paths.best_path import compute_best_path
from kaldilat.core.stdlib import Callable
from kaldilat.core.topology import top_sort, trim


def limit_segment_depth(segments: Lattice, max_depth: int) -> Lattice:
    """Limits the depth to `max_depth`. If ties make that remove every best path, returns one best path."""
    limited = limit_depth(segments, max_depth)
    return limited if keeps_best_path(segments, limited) else compute_best_path(segments)


def merge_suffixes(
    segments: Lattice, suffix_labels: set[int], join_labels: Callable[[int, int], int]
) -> Lattice:
    """Replaces each suffix arc by one merged arc for each word arc that precedes it.

    A suffix is punctuation after a word's label; no two may be consecutive. The state order is preserved.
    """
    builder = LatticeBuilder()
    builder.add_states(segments.num_states)
    for state in range(segments.num_states):
        builder.finals[state] = segments.finals[state]
        for index in range(segments.first_arc[state], segments.first_arc[state + 1]):
            arc = segments.arcs[index]
            if arc.word in suffix_labels:
                continue
            builder.add_arc(state, _copy_ids(builder, segments, arc))
            for next_index in range(segments.first_arc[arc.dest], segments.first_arc[arc.dest + 1]):
                suffix = segments.arcs[next_index]
                if arc.word != EPSILON and suffix.word in suffix_labels:
                    merged = _copy_ids(builder, segments, arc)
                    merged.num_ids += _copy_ids(builder, segments, suffix).num_ids
                    merged.word = join_labels(arc.word, suffix.word)
                    merged.dest = suffix.dest
                    merged.graph += suffix.graph
                    merged.acoustic += suffix.acoustic
                    builder.add_arc(state, merged)
    return trim(builder.to_lattice(start=segments.start, compact=True, ids_of=None))


@cython.cfunc
def _copy_ids(builder: LatticeBuilder, segments: Lattice, arc: Arc) -> Arc:
    """Appends the ids of `arc` to the builder's pool, and returns the arc with their new position."""
    arc.first_id = builder.add_ids(segments.ids + arc.first_id, arc.num_ids)
    return arc


def assign_arc_ids(segments: Lattice) -> Lattice:
    """Returns the input of determinization: a copy of `segments` in which arc `n` has the one id `n + 1`."""
    builder = LatticeBuilder()
    with cython.nogil:
        builder.copy_structure(segments)
        for index in range(segments.num_arcs):
            builder.arcs[index].first_id = index
            builder.arcs[index].num_ids = 1
            builder.ids.push_back(index + 1)
    return builder.to_lattice(start=segments.start, compact=True, ids_of=None)


def restore_arcs(determinized: Lattice, segments: Lattice, is_pause: bytes) -> Lattice:
    """Returns a top-sorted lattice whose arcs are words, from first token to last, and pauses.

    `segments` comes from `split_into_segments`. `is_pause[label]` is true for a token that is in no word.
    """
    arc_ids = remove_alignments(project_on_ids(scale(determinized, graph=0, acoustic=0)))
    paths: Lattice = minimize(determinize(arc_ids).lattice)
    pauses = cython.cast(cython.p_char, is_pause)
    builder = LatticeBuilder()
    with cython.nogil:
        builder.add_states(paths.num_states)
        for state in range(paths.num_states):
            for index in range(paths.first_arc[state], paths.first_arc[state + 1]):
                arc = segments.arcs[paths.arcs[index].word - 1]
                is_last: cython.bint = segments.first_arc[arc.dest] == segments.first_arc[arc.dest + 1]
                arc.dest = paths.arcs[index].dest
                if is_last and arc.num_ids == 0:
                    builder.set_final(state, make_final_weight(arc.graph, arc.acoustic))
                    continue
                if is_last:
                    builder.set_final(arc.dest, make_final_weight(graph=0, acoustic=0))
                _add_word(builder, state, arc, segments.ids, pauses)
    return top_sort(trim(builder.to_lattice(start=paths.start, compact=True, ids_of=segments)))


@cython.cfunc
@cython.nogil
@cython.exceptval(-1)
def _add_word(
    builder: LatticeBuilder, source: cython.int, arc: Arc, ids: cython.p_int, pauses: cython.p_char
) -> cython.int:
    """Adds `arc`, with the leading pause frames of a word on an epsilon arc of their own."""
    pause = make_final_weight(graph=0, acoustic=0)
    pause.first_id = arc.first_id
    while arc.word != EPSILON and arc.num_ids and pauses[ids[arc.first_id]]:
        pause.num_ids += 1
        arc.first_id += 1
        arc.num_ids -= 1
    if pause.num_ids:
        pause.dest = builder.add_state()
        builder.add_arc(source, pause)
        source = pause.dest
    return builder.add_arc(source, arc)


def list_labels_from(lattice: Lattice, first: cython.int) -> list[int]:
    """Returns the sorted word labels of `lattice` that are at least `first`."""
    return sorted({arc.word for arc in lattice.arcs if arc.word >= first})
