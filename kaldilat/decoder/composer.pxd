cimport cython
from kaldilat.core.containers cimport IndexMap
from kaldilat.core.fst cimport Fst
from kaldilat.decoder.grammar cimport Grammar
from kaldilat.fst.reachability cimport ReachableWords
from libc.stdint cimport int64_t
from libcpp.vector cimport vector
from kaldilat.decoder.expander cimport Expander
from kaldilat.decoder.lookahead cimport CacheEntry, Context, Match
from kaldilat.decoder.lookahead_cache cimport LookaheadCache
from kaldilat.decoder.records cimport Candidate


@cython.final
cdef class ComposedGraph:
    cdef readonly Fst left
    cdef readonly int max_word
    cdef int cache_size
    cdef IndexMap scored_as
    cdef ReachableWords reachable
    cdef Grammar grammar


@cython.final
cdef class Composer:
    cdef ComposedGraph graph
    cdef Grammar grammar
    cdef LookaheadCache cache
    cdef vector[Context] contexts
    cdef vector[Context] previous_contexts
    cdef vector[int64_t] token_keys
    cdef vector[unsigned int] stamps
    cdef unsigned int first_stamp
    cdef vector[CacheEntry] queries
    cdef vector[float] graph_costs
    cdef vector[char] has_word
    cdef vector[int] survivors
    cdef int num_survivors
    cdef vector[int] word_survivors
    cdef vector[Match] matches
    cdef vector[CacheEntry] match_queries
    cdef vector[Candidate] candidates
    cdef vector[Context] candidate_contexts

    cdef int begin_frame(self) except? -1 nogil
    cdef int add_start_token(self) except? -1 nogil
    cdef float compute_final_cost(self, int token) noexcept nogil
    cdef int compose_candidates(self, Expander expander, float beam) except? -1 nogil
    cdef int find_tokens(self, Expander expander) except? -1 nogil
    cdef int _query_lookaheads(self, Candidate* candidates, int count, Context* sources) except? -1 nogil
    cdef int _screen_candidates(self, Candidate* candidates, int count, Context* sources, float cutoff) noexcept nogil
    cdef int _match_words(self, Candidate* candidates, int num_words) except? -1 nogil
    cdef int _add_survivors(self, Expander expander, Context* sources, float beam) except? -1 nogil
    cdef inline int _get_scored_word(self, int label) noexcept nogil
    cdef int _reserve_tokens(self, size_t count) except? -1 nogil
    cdef inline unsigned int* _find_stamp(self, int64_t key, unsigned int num_tokens) noexcept nogil
