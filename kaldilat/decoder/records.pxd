# The structs in which the search stores its frames.

from libc.math cimport INFINITY, fabsf

# An arc of the graph that was taken between two tokens, each indexed within its own frame.
cdef struct Link:
    int source
    int dest
    int ilabel
    int olabel
    float graph
    float log_like  # scaled; 0 on an epsilon link

# Where a frame's tokens and links begin. Its emitting links come from the frame before.
cdef struct Frame:
    size_t first_token
    size_t first_link
    size_t first_epsilon
    float offset  # added to the emitting links, to keep costs near zero and so precise

# All that a search looks up about a state, in one cache line.
cdef struct Slot:
    unsigned int stamp
    unsigned int tagged_arc  # twice its first arc, plus one if that is an epsilon

# A token of the newest frame.
cdef struct Token:
    int state
    unsigned int tagged_arc
    int end_arc

# A token's unexpanded arcs, of which the first GROUP_SIZE are screened next.
cdef struct Group:
    int token
    float cost
    int first_arc
    int end_arc

# An arc that passed screening, as an offset into its group.
cdef struct Step:
    int group
    int arc

# A link within the beam, whose `dest` is filled in once `state` has a token.
cdef struct Candidate:
    Link link
    int state
    float cost_before_graph

# A token's cost when its epsilon arcs were last expanded, and at the expansion before.
cdef struct EpsilonVisit:
    float cost
    float previous_cost


# Every pass must round alike, so that a token's best link has an extra cost of exactly zero.
cdef inline float extend_cost(float cost, float acoustic, float graph) noexcept nogil:
    return cost + acoustic + graph


cdef inline Token make_token(Slot* slots, int state) noexcept nogil:
    return Token(state, slots[state].tagged_arc, slots[state + 1].tagged_arc >> 1)


cdef inline float get_total_cost(Candidate candidate) noexcept nogil:
    return candidate.cost_before_graph + candidate.link.graph


cdef inline bint is_within_cutoff(float cost, float cutoff) noexcept nogil:
    return (cost <= cutoff) & (fabsf(cost) < INFINITY)
