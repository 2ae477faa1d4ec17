# The attributes of a transition-id and of a transition-state.

cdef struct Transition:
    int phone
    int hmm_state
    int pdf
    int transition_state  # numbered from 1
    float log_prob
    float leaving_log_prob  # of not taking the HMM state's self-loop
    bint is_self_loop
    bint ends_phone

cdef struct TransitionState:
    int phone
    int hmm_state
    int forward_pdf
    int self_loop_pdf
    int first_id
