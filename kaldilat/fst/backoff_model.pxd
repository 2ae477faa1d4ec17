# Operations on backoff FSTs such as G.fst. They are inline so that rescoring loads no further module.

from libcpp.vector cimport vector

from kaldilat.core.arc cimport EPSILON, FstArc
from kaldilat.core.fst cimport Fst


# Returns the first state with the most arcs, not counting a leading epsilon (backoff) arc.
cdef inline int find_unigram_state(Fst fst) noexcept:
    cdef int state, count, unigram_state = 0, max_count = 0
    for state in range(fst.num_states):
        count = fst.first_arc[state + 1] - fst.first_arc[state]
        if count > max_count:
            count -= fst.arcs[fst.first_arc[state]].ilabel == EPSILON
            if count > max_count:
                unigram_state, max_count = state, count
    return unigram_state


# Projects in place. Epsilons go first, so a G.fst that was sorted by input stays sorted.
cdef inline int project_output(Fst fst) except -1:
    cdef FstArc* arcs = fst.arcs.data()
    cdef vector[FstArc] word_arcs
    cdef FstArc arc
    cdef int state, index, position, previous, max_label = 0
    cdef bint is_sorted = True
    for state in range(fst.num_states):
        position, previous = fst.first_arc[state], EPSILON
        for index in range(fst.first_arc[state], fst.first_arc[state + 1]):
            arc = arcs[index]
            arc.ilabel = arc.olabel
            if arc.olabel == EPSILON:
                arcs[position] = arc
                position += 1
            else:
                word_arcs.push_back(arc)
        for arc in word_arcs:
            arcs[position] = arc
            position += 1
            is_sorted &= arc.ilabel >= previous
            previous, max_label = arc.ilabel, max(max_label, arc.ilabel)
        word_arcs.clear()
    fst.input_sorted, fst.max_ilabel = is_sorted, max_label
    return 0
