# Arcs and their weights. Declarations only, so that the helpers inline everywhere.

from libc.math cimport INFINITY

cdef enum:
    NO_STATE = -1
    NO_ARC = -1
    EPSILON = 0

# A final weight is an Arc too: it has the word EPSILON and the destination NO_STATE.
cdef struct Arc:
    int word
    int dest
    float graph
    float acoustic
    int first_id  # the transition-ids are ids[first_id:first_id + num_ids] of the lattice
    int num_ids

# OpenFst's standard arc, laid out as in its files.
cdef struct FstArc:
    int ilabel
    int olabel
    float cost
    int dest


cdef inline double get_total_cost(Arc arc) noexcept nogil:
    return <double>arc.graph + <double>arc.acoustic


cdef inline Arc make_final_weight(float graph, float acoustic) noexcept nogil:
    return Arc(EPSILON, NO_STATE, graph, acoustic, 0, 0)


cdef inline Arc make_non_final() noexcept nogil:
    return make_final_weight(INFINITY, INFINITY)


cdef inline bint is_final(Arc weight) noexcept nogil:
    return weight.graph != INFINITY


# Kaldi's lattice semiring orders by the float32 total, then by the graph cost. Negative if the first is better.
cdef inline int compare_costs(float graph, float acoustic, float other_graph, float other_acoustic) noexcept nogil:
    cdef float total = graph + acoustic
    cdef float other_total = other_graph + other_acoustic
    if total != other_total:
        return -1 if total < other_total else 1
    return (graph > other_graph) - (graph < other_graph)
