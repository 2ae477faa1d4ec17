# A phone's HMM without its self-loops, as graph construction stores it.

# A transition that is not a self-loop. `index` counts all the transitions of `source`.
cdef struct HmmArc:
    int source
    int dest
    int index
    int forward_class
    int self_loop_class
    float probability

# With `has_entry_arc`, the first state has one arc and none into it, so that arc can leave another state.
cdef struct Hmm:
    int first_arc
    int end_arc
    int num_states
    int num_classes
    bint has_entry_arc

# An HMM with the pdfs of some contexts. Its states are numbered from 0, and its last state is the exit.
# The arc that enters it is at `first_arc`, and the others follow in the order of their sources.
cdef struct TiedHmm:
    int first_arc
    int end_arc
    int num_states

cdef struct TiedArc:
    int source
    int dest
    int ilabel
    float cost
