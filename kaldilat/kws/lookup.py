"""Finds a keyword, given as an FST, in an index. Time is proportional to the matches, not to the index."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, FstArc
from cython.cimports.kaldilat.core.bits import pack_pair
from cython.cimports.kaldilat.core.containers import Heap, IndexMap, Trie
from cython.cimports.kaldilat.core.entries import EMPTY_STRING
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.kws.index import Index
from cython.cimports.kaldilat.kws.weight import EXIT, IndexArc, Weight, add_weights, is_better, make_identity
from cython.cimports.libc.limits import UINT_MAX
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.algorithm import sort
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import CycleError, LatticeError
from kaldilat.core.stdlib import Any, Sequence

MAX_TRACED = cython.declare(cython.size_t, 5_000_000)

# The best path to a (keyword state, index state) pair; when tracing, the best with these `labels`, which
# alternate input and output. After an epsilon arc of the index, `blocks_epsilons` stops the keyword from
# taking its own: this is the epsilon filter of composition.
Token = cython.struct(
    keyword_state=cython.int,
    state=cython.int,
    labels=cython.int,
    blocks_epsilons=cython.bint,
    weight=Weight,
    num_epsilons=cython.int,
    queued=cython.bint,
)
Match = cython.struct(utterance=cython.int, labels=cython.int, weight=Weight)


# The utterance, the start and end frames, and the negated log posterior plus the keyword's own cost; in a
# trace, labels follow. It is a bare tuple in the layout of a results table, since hits are very numerous.
IndexHit = tuple[Any, ...]


@cython.final
@cython.cclass
class IndexSearcher:
    """A keyword is one or more FSTs, whose output labels are the words. Hits come best first."""

    index: Index
    ranks: vector[cython.int]

    def __init__(self, index: Index) -> None:
        self.index = index
        self.ranks.resize(index.num_states)
        for rank in range(index.order.size()):
            self.ranks[index.order[rank]] = rank

    def search(self, keyword: Sequence[Fst]) -> list[IndexHit]:
        """Returns each hit of `keyword` once, with the weight of its best path."""
        return _KeywordMatcher(self, tracing=False).find_hits(keyword)

    def trace(self, keyword: Sequence[Fst]) -> list[IndexHit]:
        """Returns each hit once per path, with its input labels and, as in Kaldi, without the final cost.

        The labels have a 0 for the exit and for each epsilon arc of the index.
        """
        return _KeywordMatcher(self, tracing=True).find_hits(keyword)


@cython.final
@cython.cclass
class _KeywordMatcher:
    """Visits the states of the index in topological order, so only the keyword's epsilons need revisits."""

    searcher: IndexSearcher
    index: Index
    tracing: cython.bint
    keyword: Fst
    strings: Trie
    tokens: vector[Token]
    queue: Heap
    # Keys have more than two parts, so pairs of them are numbered first.
    prefixes: IndexMap
    token_ids: IndexMap
    hit_ids: IndexMap
    match_ids: IndexMap
    matches: vector[Match]

    def __init__(self, searcher: IndexSearcher, tracing: cython.bint) -> None:
        self.searcher = searcher
        self.index = searcher.index
        self.tracing = tracing
        self.strings = Trie()
        self.queue = Heap()
        self.prefixes = IndexMap()
        self.token_ids = IndexMap()
        self.hit_ids = IndexMap()
        self.match_ids = IndexMap()

    @cython.cfunc
    def find_hits(self, keyword: Sequence[Fst]) -> list[IndexHit]:
        for self.keyword in keyword:
            if self.keyword is None:
                raise TypeError("expected an FST, not None")
            if self.keyword.num_states and self.index.num_states:
                with cython.nogil:
                    self.run()
        sort(self.matches.begin(), self.matches.end(), _compare_matches)
        return [self.make_hit(match) for match in self.matches]

    @cython.cfunc
    def make_hit(self, match: Match) -> IndexHit:
        weight = match.weight
        hit = match.utterance, int(weight.start), int(weight.end), weight.cost
        if not self.tracing:
            return hit
        labels = vector[cython.int]()
        self.strings.append_labels(match.labels, cython.address(labels))
        return hit + tuple([labels[position] for position in range(0, labels.size(), 2)])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self) -> cython.int:
        self.tokens.clear()
        self.token_ids.clear()
        first = Token(
            keyword_state=self.keyword.start,
            state=self.index.start,
            labels=EMPTY_STRING,
            blocks_epsilons=False,
            weight=make_identity(),
            num_epsilons=0,
            queued=True,
        )
        self.relax(first)
        while not self.queue.entries.empty():
            entry_id = self.queue.pop().item
            self.tokens[entry_id].queued = False
            self.expand(self.tokens[entry_id])
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def expand(self, token: Token) -> cython.int:
        state = token.keyword_state
        self_loop = FstArc(ilabel=EPSILON, olabel=EPSILON, cost=0, dest=state)
        self.follow_word(token, self_loop)
        for position in range(self.keyword.first_arc[state], self.keyword.first_arc[state + 1]):
            arc = self.keyword.arcs[position]
            if arc.cost != INFINITY and arc.olabel != EPSILON:
                self.follow_word(token, arc)
            elif arc.cost != INFINITY and not token.blocks_epsilons:
                next_token = token
                self.advance(cython.address(next_token), arc)
                next_token.num_epsilons += 1
                if next_token.num_epsilons > self.keyword.num_states:
                    raise CycleError("the keyword has a cycle without words, so its paths never end")
                self.relax(next_token)
        if self.keyword.finals[state] != INFINITY:
            token.weight.cost += 0 if self.tracing else self.keyword.finals[state]
            self.advance(cython.address(token), self_loop)
            first_exit = self.index.find_word(token.state, UINT_MAX)
            for position in range(first_exit, self.index.first_arc[token.state + 1]):
                self.add_match(token, self.index.arcs[position])
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def follow_word(self, token: Token, arc: FstArc) -> cython.int:
        """Follows the keyword's `arc` together with each arc of the index that has its word."""
        first = self.index.find_word(token.state, arc.olabel)
        for position in range(first, self.index.first_arc[token.state + 1]):
            index_arc = self.index.arcs[position]
            if index_arc.dest == EXIT or index_arc.word != arc.olabel:
                break
            next_token = token
            self.advance(cython.address(next_token), arc)
            next_token.state = index_arc.dest
            next_token.weight = add_weights(next_token.weight, index_arc.weight)
            next_token.blocks_epsilons = index_arc.word == EPSILON
            next_token.num_epsilons = 0
            self.relax(next_token)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def advance(self, token: cython.pointer[Token], arc: FstArc) -> cython.int:
        token[0].keyword_state = arc.dest
        token[0].weight.cost += arc.cost
        if self.tracing:
            token[0].labels = self.strings.find_or_add_child(
                self.strings.find_or_add_child(token[0].labels, arc.ilabel), arc.olabel
            )
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def relax(self, token: Token) -> cython.int:
        filter_state: cython.int = ~token.keyword_state if token.blocks_epsilons else token.keyword_state
        prefix = self.prefixes.setdefault(pack_pair(token.labels, filter_state), self.prefixes.count)
        new_id: cython.int = self.tokens.size()
        entry_id = self.token_ids.setdefault(pack_pair(prefix, token.state), new_id)
        token.queued = True
        if entry_id == new_id:
            if self.tracing and self.tokens.size() == MAX_TRACED:
                raise LatticeError("the keyword matches along more than five million paths, too many to list")
            self.tokens.push_back(token)
        elif is_better(token.weight, self.tokens[entry_id].weight):
            was_queued = self.tokens[entry_id].queued
            self.tokens[entry_id] = token
            if was_queued:
                return 0
        else:
            return 0
        return self.queue.push(-self.searcher.ranks[token.state], entry_id)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def add_match(self, token: Token, arc: IndexArc) -> cython.int:
        weight = add_weights(token.weight, arc.weight)
        match = Match(utterance=arc.utterance, labels=token.labels, weight=weight)
        hit = self.hit_ids.setdefault(pack_pair(arc.utterance, arc.word), self.hit_ids.count)
        new_id: cython.int = self.matches.size()
        entry_id = self.match_ids.setdefault(pack_pair(hit, token.labels), new_id)
        if entry_id == new_id:
            self.matches.push_back(match)
        elif is_better(match.weight, self.matches[entry_id].weight):
            self.matches[entry_id] = match
        return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _compare_matches(first: Match, second: Match) -> cython.bint:
    if first.weight.cost != second.weight.cost or first.utterance == second.utterance:
        return is_better(first.weight, second.weight)
    return first.utterance < second.utterance
