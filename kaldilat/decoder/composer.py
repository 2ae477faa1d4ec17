"""On-the-fly composition with a language model, for each batch of candidates: no composed state is stored.

A token is a state of the left graph with a history. Its cost includes the look-ahead, the model's cost of
all the words that the state can still reach, so pruning sees a word's cost before its label. Where none of
those words has an explicit n-gram, the history backs off at once, and hypotheses recombine early.
"""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON
from cython.cimports.kaldilat.core.bits import count_trailing_zeros, mix_hash, pack_pair, prefetch
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.decoder.expander import Expander
from cython.cimports.kaldilat.decoder.grammar import Grammar
from cython.cimports.kaldilat.decoder.lookahead import CacheEntry, Context, Match
from cython.cimports.kaldilat.decoder.lookahead_cache import LookaheadCache
from cython.cimports.kaldilat.decoder.records import Candidate, is_within_cutoff
from cython.cimports.kaldilat.fst.backoff_model import find_unigram_state
from cython.cimports.kaldilat.fst.label_set import WordSet, is_same_set
from cython.cimports.kaldilat.fst.reachability import ReachableWords
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError
from kaldilat.fst.backoff_form import to_backoff_form
from kaldilat.fst.reachability import find_reachable_words

# Where the next composed candidate and its context are written, and the cutoff so far.
Output = cython.struct(
    candidate=cython.pointer[Candidate],
    context=cython.pointer[Context],
    cutoff=cython.float,
    beam=cython.float,
)
STAMPS_PER_TOKEN = cython.declare(cython.size_t, 4)  # a sparse table has few collisions to mispredict


@cython.final
@cython.cclass
class ComposedGraph:
    """`left` outputs words, as an HCL or a prefix tree does, and `right` reads them. Threads share one.

    With `exact_backoff`, an epsilon arc of `right` is taken only where no arc has the word, as an ARPA model
    means it. An output label in `scored_as` is scored as that word, or not at all for epsilon, and reaches
    the lattice as it is. `reachable` is computed unless it was stored with `left`. `cache_size` is that of
    each search's `LookaheadCache`; 0 derives it from the size of `right`.
    """

    left: Fst
    max_word: cython.int  # the highest output label of `left`
    cache_size: cython.int
    scored_as: IndexMap
    reachable: ReachableWords
    grammar: Grammar

    def __init__(
        self,
        left: Fst,
        right: Fst,
        *,
        exact_backoff: bool = False,
        scored_as: dict[int, int] | None = None,
        reachable: ReachableWords | None = None,
        cache_size: int = 0,
    ) -> None:
        if left.num_states == 0 or right.num_states == 0:
            raise LatticeError(f"the {'grammar' if left.num_states else 'decoding graph'} is empty")
        for arc in left.arcs.data()[: left.num_arcs]:
            self.max_word = max(self.max_word, arc.olabel)
        # A word is stored as the interval [word, word + 1).
        if self.max_word == INT_MAX:
            raise LatticeError(f"the decoding graph has the word id {INT_MAX}, expected a lower one")
        self.left, self.cache_size = left, cache_size
        self.scored_as = IndexMap()
        for label, word in (scored_as or {}).items():
            if label <= EPSILON or word < EPSILON:
                raise LatticeError(f"the label {label} cannot be scored as the word {word}")
            self.scored_as.put(label, word)
        if reachable is None or scored_as:
            reachable = find_reachable_words(left, self.scored_as)
        self.reachable = reachable
        if cython.cast(cython.int, self.reachable.by_state.size()) != left.num_states:
            raise LatticeError(f"the look-ahead table does not have the graph's {left.num_states} states")
        self.grammar = Grammar(to_backoff_form(right, reachable), reachable, exact_backoff)

    def list_unigram_arcs(self) -> list[tuple[int, int, float]]:
        """Returns the word index, output and cost of each arc of the unigram state that `left` can match."""
        fst: Fst = self.grammar.fst
        state = find_unigram_state(fst)
        is_relabeled: cython.bint = self.reachable.index_by_word is not None
        arcs = []
        for arc in fst.arcs.data()[fst.first_arc[state] : fst.first_arc[state + 1]]:
            if (
                arc.ilabel != EPSILON
                and arc.olabel != EPSILON
                and (is_relabeled or arc.ilabel <= self.max_word)
            ):
                arcs.append((arc.ilabel, arc.olabel, arc.cost))
        return arcs

    def replace_grammar(self, right: Fst) -> ComposedGraph:
        """Returns a graph that shares `left`. The inputs of `right` are already word indexes."""
        if right.num_states == 0:
            raise LatticeError("the grammar is empty")
        graph: ComposedGraph = ComposedGraph.__new__(ComposedGraph)
        graph.left, graph.max_word, graph.cache_size = self.left, self.max_word, self.cache_size
        graph.scored_as, graph.reachable = self.scored_as, self.reachable
        graph.grammar = Grammar(to_backoff_form(right, ReachableWords()), self.reachable, False)
        return graph


@cython.final
@cython.cclass
class Composer:
    """The workspace of one search. `cache_size` never affects the result.

    A batch of candidates is screened against the cutoff at its start. Only the last pass tightens the cutoff,
    in the candidates' order, so the result is that of composing them one at a time.
    """

    graph: ComposedGraph
    grammar: Grammar
    cache: LookaheadCache
    # By token, of the newest frame and the one before.
    contexts: vector[Context]
    previous_contexts: vector[Context]
    # A hash table of the newest frame's tokens by state and history. A stamp minus `first_stamp` is a token.
    token_keys: vector[int64_t]
    stamps: vector[cython.uint]
    first_stamp: cython.uint
    # By candidate of the expander. With a word, the query and the cost are those of that word alone.
    queries: vector[CacheEntry]
    graph_costs: vector[cython.float]
    has_word: vector[cython.char]
    # The candidates that passed screening, those of them with a word, and the paths that read those words.
    survivors: vector[cython.int]
    num_survivors: cython.int
    word_survivors: vector[cython.int]
    matches: vector[Match]
    match_queries: vector[CacheEntry]
    # The composed candidates.
    candidates: vector[Candidate]
    candidate_contexts: vector[Context]

    def __init__(self, graph: ComposedGraph, cache_size: int = 0) -> None:
        self.graph = graph
        self.grammar = graph.grammar
        self.cache = LookaheadCache(graph.grammar, cache_size or graph.cache_size)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def begin_frame(self) -> cython.int:
        self.first_stamp += self.token_keys.size()
        self.token_keys.clear()
        if self.first_stamp > 1 << 30:
            self.stamps.clear()
        self.previous_contexts.swap(self.contexts)
        self.contexts.clear()
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_start_token(self) -> cython.int:
        """Adds token 0. No link carries its look-ahead, so it gets a word set that no state has."""
        history = self.grammar.fst.start
        key = pack_pair(self.graph.left.start, history)
        self._reserve_tokens(1)
        self._find_stamp(key, 0)[0] = self.first_stamp
        self.token_keys.push_back(key)
        self.contexts.push_back(Context(words=WordSet(begin=1, end=0), history=history, lookahead_cost=0))
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def compute_final_cost(self, token: cython.int) -> cython.float:
        return (
            self.grammar.compute_final_cost(self.contexts[token].history)
            - self.contexts[token].lookahead_cost
        )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def compose_candidates(self, expander: Expander, beam: cython.float) -> cython.int:
        """Replaces the expander's candidates by those of the composition, and tightens its cutoff."""
        count = expander.num_candidates
        candidates = expander.candidates.data()
        if count == 0:
            return 0
        sources = (
            self.contexts.data() if candidates[0].link.ilabel == EPSILON else self.previous_contexts.data()
        )
        self._query_lookaheads(candidates, count, sources)
        self._match_words(candidates, self._screen_candidates(candidates, count, sources, expander.cutoff))
        return self._add_survivors(expander, sources, beam)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_tokens(self, expander: Expander) -> cython.int:
        """Assigns each candidate its token, and returns the number of tokens."""
        num_tokens: cython.uint = self.token_keys.size()
        capacity: cython.size_t = num_tokens + expander.num_candidates
        self._reserve_tokens(capacity)
        self.token_keys.resize(capacity)
        self.contexts.resize(capacity)
        candidates, candidate_contexts = expander.candidates.data(), self.candidate_contexts.data()
        keys, contexts = self.token_keys.data(), self.contexts.data()
        for index in range(expander.num_candidates):
            key = pack_pair(candidates[index].state, candidate_contexts[index].history)
            prefetch(self.stamps.data() + (_hash_key(key) & (self.stamps.size() - 1)))
        for index in range(expander.num_candidates):
            key = pack_pair(candidates[index].state, candidate_contexts[index].history)
            stamp = self._find_stamp(key, num_tokens)
            existing_token: cython.uint = stamp[0] - self.first_stamp
            token: cython.uint = min(existing_token, num_tokens)
            stamp[0] = self.first_stamp + token
            keys[num_tokens], contexts[num_tokens] = key, candidate_contexts[index]
            num_tokens += token == num_tokens
            candidates[index].link.dest = token
        self.token_keys.resize(num_tokens)
        self.contexts.resize(num_tokens)
        return num_tokens

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _query_lookaheads(
        self, candidates: cython.pointer[Candidate], count: cython.int, sources: cython.pointer[Context]
    ) -> cython.int:
        if self.queries.size() < cython.cast(cython.size_t, count):
            self.queries.resize(2 * count)
            self.graph_costs.resize(2 * count)
            self.has_word.resize(2 * count)
            self.survivors.resize(2 * count)
            self.word_survivors.resize(2 * count)
        queries, has_word = self.queries.data(), self.has_word.data()
        sets = self.graph.reachable.by_state.data()
        is_relabeled: cython.bint = self.graph.reachable.index_by_word is not None
        for index in range(count):
            word = candidates[index].link.olabel
            if is_relabeled and word != EPSILON:
                word = self._get_scored_word(word)
                word = EPSILON if word == EPSILON else self.graph.reachable.get_word_index(word)
            # A mask selects the set, since a branch on the word is unpredictable.
            mask: cython.int = -cython.cast(cython.int, word == EPSILON)
            words = sets[candidates[index].state]
            queries[index].words.begin = word | (words.begin & mask)
            queries[index].words.end = ((word + 1) & ~mask) | (words.end & mask)
            queries[index].history = sources[candidates[index].link.source].history
            has_word[index] = word != EPSILON
        return self.cache.resolve_queries(queries, count)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _screen_candidates(
        self,
        candidates: cython.pointer[Candidate],
        count: cython.int,
        sources: cython.pointer[Context],
        cutoff: cython.float,
    ) -> cython.int:
        """Fills `graph_costs`, `survivors` and `word_survivors`, and returns the count of the last."""
        queries, has_word = self.queries.data(), self.has_word.data()
        graph_costs = self.graph_costs.data()
        survivors, word_survivors = self.survivors.data(), self.word_survivors.data()
        num_survivors: cython.int = 0
        num_words: cython.int = 0
        for first in range(0, count, 64):
            passed: uint64_t = 0
            for index in range(first, min(count, first + 64)):
                link = cython.address(candidates[index].link)
                source = sources + link[0].source
                lookahead = queries[index].lookahead
                graph: cython.float = (link[0].graph - source[0].lookahead_cost) + (
                    lookahead.backoff_cost + lookahead.cost
                )
                # Subtracting and adding the same look-ahead would only add a rounding error.
                if (link[0].olabel == EPSILON) & is_same_set(queries[index].words, source[0].words):
                    graph = link[0].graph
                graph_costs[index] = graph
                cost: cython.float = candidates[index].cost_before_graph + graph
                passed |= cython.cast(uint64_t, is_within_cutoff(cost, cutoff)) << (index - first)
            while passed:
                survivor: cython.int = first + count_trailing_zeros(passed)
                passed &= passed - 1
                survivors[num_survivors] = word_survivors[num_words] = survivor
                num_survivors += 1
                num_words += has_word[survivor]
        self.num_survivors = num_survivors
        return num_words

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _match_words(self, candidates: cython.pointer[Candidate], num_words: cython.int) -> cython.int:
        """Fills `matches`, and `match_queries` with the look-ahead after each."""
        self.grammar.find_matches(
            self.queries.data(), self.word_survivors.data(), num_words, cython.address(self.matches)
        )
        if self.match_queries.size() < self.matches.size():
            self.match_queries.resize(2 * self.matches.size())
        query = self.match_queries.data()
        for match in self.matches:
            query[0].words = self.graph.reachable.by_state[candidates[match.candidate].state]
            query[0].history = self.grammar.fst.arcs[match.arc].dest
            query += 1
        return self.cache.resolve_queries(self.match_queries.data(), self.matches.size())

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _add_survivors(
        self, expander: Expander, sources: cython.pointer[Context], beam: cython.float
    ) -> cython.int:
        capacity: cython.size_t = self.num_survivors + self.matches.size()
        if min(self.candidates.size(), self.candidate_contexts.size()) < capacity:
            self.candidates.resize(2 * capacity)
            self.candidate_contexts.resize(2 * capacity)
        output = Output(
            candidate=self.candidates.data(),
            context=self.candidate_contexts.data(),
            cutoff=expander.cutoff,
            beam=beam,
        )
        self.matches.push_back(Match(candidate=ABSENT, arc=0, backoff_cost=0))
        matches, arcs = self.matches.data(), self.grammar.fst.arcs.data()
        next_match: cython.size_t = 0
        for index in self.survivors.data()[: self.num_survivors]:
            candidate = expander.candidates.data() + index
            label, graph = candidate[0].link.olabel, self.graph_costs[index]
            if not self.has_word[index]:
                _add_candidate(cython.address(output), candidate, label, graph, self.queries.data() + index)
                continue
            is_in_beam: cython.bint = candidate[0].cost_before_graph + graph <= output.cutoff
            keeps_label: cython.bint = (
                self.graph.scored_as.count and self.graph.scored_as.get(label) != ABSENT
            )
            while matches[next_match].candidate == index:
                arc = arcs + matches[next_match].arc
                query = self.match_queries.data() + next_match
                graph = (candidate[0].link.graph - sources[candidate[0].link.source].lookahead_cost) + (
                    matches[next_match].backoff_cost + arc[0].cost
                )
                if is_in_beam and candidate[0].cost_before_graph + graph <= output.cutoff:
                    graph += query[0].lookahead.backoff_cost + query[0].lookahead.cost
                    olabel: cython.int = label if keeps_label else arc[0].olabel
                    _add_candidate(cython.address(output), candidate, olabel, graph, query)
                next_match += 1
        expander.cutoff = output.cutoff
        expander.num_candidates = output.candidate - self.candidates.data()
        expander.candidates.swap(self.candidates)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _get_scored_word(self, label: cython.int) -> cython.int:
        word: cython.int = self.graph.scored_as.get(label) if self.graph.scored_as.count else ABSENT
        return label if word == ABSENT else word

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _reserve_tokens(self, count: cython.size_t) -> cython.int:
        if self.stamps.size() >= STAMPS_PER_TOKEN * max(count, 1):
            return 0
        size: cython.size_t = 1024
        while size < STAMPS_PER_TOKEN * count:
            size *= 2
        self.stamps.assign(size, 0)
        self.first_stamp = 1
        for token in range(self.token_keys.size()):
            self._find_stamp(self.token_keys[token], token)[0] = self.first_stamp + token
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _find_stamp(self, key: int64_t, num_tokens: cython.uint) -> cython.pointer[cython.uint]:
        """Returns the stamp of `key`, or a free one. An old stamp wraps around to a huge token."""
        mask: cython.size_t = self.stamps.size() - 1
        index: cython.size_t = _hash_key(key)
        while True:
            stamp = self.stamps.data() + (index & mask)
            token: cython.uint = stamp[0] - self.first_stamp
            if token >= num_tokens or self.token_keys[token] == key:
                return stamp
            index += 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _hash_key(key: int64_t) -> cython.size_t:
    return mix_hash(0, key ^ (key >> 29)) >> 32


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _add_candidate(
    output: cython.pointer[Output],
    candidate: cython.pointer[Candidate],
    olabel: cython.int,
    graph: cython.float,
    query: cython.pointer[CacheEntry],
) -> cython.void:
    """Appends `candidate` with `olabel` and the cost `graph`, if it is within the cutoff."""
    cost: cython.float = candidate[0].cost_before_graph + graph
    if not is_within_cutoff(cost, output[0].cutoff):
        return
    output[0].candidate[0] = candidate[0]
    output[0].candidate[0].link.olabel = olabel
    output[0].candidate[0].link.graph = graph
    output[0].context[0].words = query[0].words
    output[0].context[0].history = query[0].lookahead.history
    output[0].context[0].lookahead_cost = query[0].lookahead.cost
    output[0].candidate += 1
    output[0].context += 1
    bound: cython.float = cost + output[0].beam
    output[0].cutoff = min(output[0].cutoff, bound)
