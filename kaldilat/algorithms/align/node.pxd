# A node of the alignment search, and the scan for the end of a phone. Declarations only, so that they inline.

from kaldilat.hmm.transition cimport Transition

cdef enum:
    # Labels that stand for epsilon on arcs that must survive epsilon removal.
    HIDDEN_SILENCE = 0x7FFFFFFF
    HIDDEN_PARTIAL = 0x7FFFFFFE

# An input state, with the transition-ids and words that were read but not yet emitted.
cdef struct Node:
    int state
    int first_id
    int num_ids
    int first_word
    int num_words
    int tag  # aligner-specific state that distinguishes nodes

cdef struct PhoneScan:
    int end  # just past the phone, or past all the ids if it is not complete
    bint complete
    bint mixed  # some id belongs to another phone


# Requires `begin < count`. With `reorder`, self-loops follow the transition that ends the phone.
cdef inline PhoneScan scan_phone(Transition* transitions, int* ids, int begin, int count, bint reorder) noexcept nogil:
    cdef int phone = transitions[ids[begin]].phone
    cdef int others = 0
    cdef bint complete = False
    cdef int end = begin
    while end < count and not complete:
        others |= transitions[ids[end]].phone ^ phone
        complete = transitions[ids[end]].ends_phone
        end += 1
    while reorder and end < count and transitions[ids[end]].is_self_loop:
        others |= transitions[ids[end]].phone ^ phone
        end += 1
    return PhoneScan(end, complete, others != 0)
