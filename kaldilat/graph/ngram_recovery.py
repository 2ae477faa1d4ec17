"""Recovers the n-grams of a static graph's grammar from the costs of its paths.

The grammar is read with a silence after every word, so that the states reached depend on the history alone.
They are the history's own states and, through backoff arcs, those of its suffix. The words that leave its own
states are its n-grams, and the cost difference on the shared states is its backoff weight. Weight pushing has
moved costs between the words of a sentence, but each sentence keeps its total.
"""

import statistics

import cython
from cython.cimports.kaldilat.core.arc import EPSILON
from cython.cimports.kaldilat.core.bits import mix_hash, pack_pair
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.entries import ABSENT
from cython.cimports.kaldilat.graph.path_costs import PathScorer
from cython.cimports.kaldilat.graph.path_token import SELF_LOOP, Token
from cython.cimports.kaldilat.lm.ngram import Ngram
from cython.cimports.kaldilat.lm.ngram_trie import NgramTrie
from cython.cimports.libc.math import INFINITY, fabs
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError
from kaldilat.core.stdlib import Mapping, Sequence
from kaldilat.lm.ngram_trie import BEGIN_LOG_PROB

COST_TOLERANCE = cython.declare(cython.float, 0.05)
# The backoff cost of a history that shares no state with its suffix.
NO_BACKOFF_COST = cython.declare(cython.float, 50)
MAX_ORDER = 8
NUM_SAMPLED_HISTORIES = 20
# A grammar has fewer n-grams than its graph has arcs, unless the graph hides its backoff structure.
MAX_EXTRA_NGRAMS = cython.declare(cython.size_t, 4_000_000)
NOT_NGRAMS = "the graph does not show the structure of a backoff n-gram model"

# The tokens of a history are `pool[begin:end]`, and those before `own_end` are not its suffix's.
Subset = cython.struct(begin=cython.int, own_end=cython.int, end=cython.int)
# The arcs by which a token starts a phone, with their total cost.
ArcSummary = cython.struct(hash=cython.ulonglong, count=cython.int, cost=cython.double, final=cython.double)


def recover_graph_ngrams(
    scorer: PathScorer,
    paths: Mapping[int, tuple[Sequence[int], float]],
    silence: int,
    silence_cost: float,
    *,
    begin: int,
    end: int,
) -> NgramTrie:
    """`paths` has, for each word, a pronunciation and the lexicon's cost of it between two silences.

    `silence_cost` is the lexicon's cost of an utterance that has only the phone `silence`.
    """
    return _NgramRecovery(scorer, paths, silence, silence_cost, begin, end).build_trie()


@cython.final
@cython.cclass
class _NgramRecovery:
    scorer: PathScorer
    paths: dict[int, tuple[Sequence[int], float]]
    silence: cython.int
    silence_cost: cython.float
    begin: cython.int
    end: cython.int
    trie: NgramTrie
    pool: vector[Token]
    subsets: vector[Subset]  # by n-gram
    words: vector[cython.int]
    seen: IndexMap
    root_keys: IndexMap
    is_shared: vector[cython.int]  # by token of a suffix
    has_unigram_states: cython.bint

    def __init__(
        self,
        scorer: PathScorer,
        paths: Mapping[int, tuple[Sequence[int], float]],
        silence: int,
        silence_cost: float,
        begin: int,
        end: int,
    ) -> None:
        self.scorer, self.paths, self.silence, self.begin, self.end = scorer, dict(paths), silence, begin, end
        self.silence_cost = silence_cost
        self.trie, self.seen, self.root_keys = NgramTrie(), IndexMap(), IndexMap()

    def build_trie(self) -> NgramTrie:
        trie = self.trie
        self.add_root()
        trie.ngrams.push_back(Ngram(parent=0, word=self.begin, log_prob=BEGIN_LOG_PROB, backoff=0))
        first: cython.int = 0
        while True:
            last: cython.int = trie.num_sorted
            for history in range(first, last):
                self.add_children(history)
            if cython.cast(cython.int, trie.ngrams.size()) == last:
                return trie
            if trie.order == MAX_ORDER:
                raise LatticeError(f"{NOT_NGRAMS}: it has histories of {MAX_ORDER} words")
            trie.finalize_order(keep_duplicates=False)
            trie.link_suffixes()
            for ngram in range(last, trie.num_sorted):
                self.add_subset(ngram)
            first = last

    def add_root(self) -> None:
        """The unigram states are those that all histories share, provided that every word leaves them.

        There are none if the silence depends on both its neighbors, or if the grammar does not back off. The
        start then stands in for them, and every bigram is explicit.
        """
        scorer, word_ids = self.scorer, list(self.paths)
        scorer.read_from_start([self.silence], EPSILON)
        start_tokens = scorer.results
        samples = [{(token.state, token.label): token.cost for token in start_tokens}]
        for word in word_ids[:: len(word_ids) // NUM_SAMPLED_HISTORIES + 1]:
            scorer.read_from_start([self.silence, *self.paths[word][0], self.silence], word)
            samples.append({(token.state, token.label): token.cost for token in scorer.results})
        for (state, label), cost in _find_shared_costs(samples).items():
            if self.has_own_arcs(state):
                self.root_keys.put(pack_pair(state, label), 0)
                self.pool.push_back(Token(state=state, position=0, label=label, cost=cost))
        self.list_next_words(self.pool.data(), self.pool.size())
        self.has_unigram_states = self.words.size() == cython.cast(cython.size_t, len(word_ids))
        if not self.has_unigram_states:
            self.pool = start_tokens
        self.subsets.push_back(Subset(begin=0, own_end=self.pool.size(), end=self.pool.size()))

    @cython.cfunc
    @cython.exceptval(-1)
    def add_children(self, history: cython.int) -> cython.int:
        """Adds the n-grams after `history`, without their costs except for that of the sentence end."""
        subset, trie = self.subsets[history], self.trie
        if subset.own_end > subset.begin:
            tokens = self.pool.data() + subset.begin
            final_cost = self.scorer.find_final_cost(tokens, subset.own_end - subset.begin)
            if final_cost != INFINITY:
                trie.ngrams.push_back(
                    Ngram(parent=history, word=self.end, log_prob=self.silence_cost - final_cost, backoff=0)
                )
            self.list_next_words(tokens, subset.own_end - subset.begin)
            for word in self.words:
                trie.ngrams.push_back(Ngram(parent=history, word=word, log_prob=0, backoff=0))
            if trie.ngrams.size() > self.scorer.graph.num_arcs + MAX_EXTRA_NGRAMS:
                raise LatticeError(f"{NOT_NGRAMS}: it gives more than {trie.ngrams.size()} n-grams")
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def list_next_words(self, tokens: cython.pointer[Token], count: cython.int) -> cython.int:
        """Sets `words` to the first outputs after `tokens`, on paths that start with a phone."""
        graph, stack = self.scorer.graph, vector[cython.int]()
        self.words.clear()
        self.seen.clear()
        for token in tokens[:count]:
            if token.label != EPSILON:
                self.add_word(token.label)
                continue
            is_first: cython.bint = True
            stack.push_back(token.state)
            while not stack.empty():
                state = stack.back()
                stack.pop_back()
                for index in range(graph.first_arc[state], graph.first_arc[state + 1]):
                    arc = graph.arcs[index]
                    phone = self.scorer.phone_by_label[arc.ilabel]
                    if phone == SELF_LOOP or (is_first and phone == 0):
                        continue
                    if arc.olabel != EPSILON:
                        self.add_word(arc.olabel)
                    elif self.seen.get(arc.dest) == ABSENT:
                        self.seen.put(arc.dest, 0)
                        stack.push_back(arc.dest)
                is_first = False
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def add_word(self, word: cython.int) -> cython.int:
        if self.seen.get(-word) == ABSENT and word in self.paths:
            self.seen.put(-word, 0)
            self.words.push_back(word)
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def add_subset(self, ngram: cython.int) -> cython.int:
        """Sets the cost and the backoff weight of `ngram`, and stores its tokens."""
        scorer, entry = self.scorer, self.trie.ngrams.data() + ngram
        lexicon_cost: cython.float = 0
        if entry[0].word == self.end:
            self.subsets.push_back(Subset(begin=0, own_end=0, end=0))
            return 0
        if entry[0].word == self.begin:
            scorer.read_from_start([self.silence], EPSILON)
        else:
            phones, lexicon_cost = self.paths[entry[0].word]
            scorer.set_phones((*phones, self.silence))
            parent = self.subsets[entry[0].parent]
            tokens = self.pool.data() + parent.begin
            scorer.read_phones(tokens, parent.own_end - parent.begin, entry[0].word, False)
        suffix = self.subsets[self.trie.suffixes[ngram]]
        if self.trie.suffixes[ngram] == 0 and not self.has_unigram_states:
            suffix.end = suffix.begin
        begin: cython.int = self.pool.size()
        shared_cost = self.split_results(suffix, entry[0].parent > 0)
        own_end: cython.int = self.pool.size()
        cost: cython.float = INFINITY if own_end > begin else shared_cost
        for index in range(begin, own_end):
            cost = min(cost, self.pool[index].cost)
        if entry[0].word != self.begin:
            entry[0].log_prob = lexicon_cost - cost if cost != INFINITY else -NO_BACKOFF_COST
        if own_end == begin:
            self.subsets.push_back(Subset(begin=suffix.begin, own_end=suffix.begin, end=suffix.end))
            return 0
        entry[0].backoff = -NO_BACKOFF_COST if shared_cost == INFINITY else cost - shared_cost
        for index in range(suffix.begin, suffix.end):
            if self.is_shared[index - suffix.begin]:
                token = self.pool[index]
                token.cost += shared_cost
                self.pool.push_back(token)
        for index in range(begin, cython.cast(cython.int, self.pool.size())):
            self.pool[index].cost -= cost
        self.subsets.push_back(Subset(begin=begin, own_end=own_end, end=self.pool.size()))
        return 0

    @cython.cfunc
    def split_results(self, suffix: Subset, may_have_copies: cython.bint) -> cython.float:
        """Appends the results that `suffix` lacks to `pool`. Returns the extra cost of the others."""
        self.seen.clear()
        for index in range(suffix.begin, suffix.end):
            self.seen.put(pack_pair(self.pool[index].state, self.pool[index].label), index)
        self.is_shared.assign(suffix.end - suffix.begin, False)
        begin: cython.int = self.pool.size()
        # Backing off reaches every unigram state. With right context, an n-gram may reach one more cheaply.
        shared_cost: cython.float = -INFINITY
        for token in self.scorer.results:
            key = pack_pair(token.state, token.label)
            index = self.seen.get(key)
            if index != ABSENT and (self.root_keys.get(key) != ABSENT or not self.has_unigram_states):
                shared_cost = max(shared_cost, token.cost - self.pool[index].cost)
        for token in self.scorer.results:
            index = self.seen.get(pack_pair(token.state, token.label))
            if index != ABSENT and token.cost - self.pool[index].cost > shared_cost - COST_TOLERANCE:
                self.is_shared[index - suffix.begin] = True
            elif self.has_own_arcs(token.state):
                self.pool.push_back(token)
        if shared_cost == -INFINITY:
            return INFINITY
        if may_have_copies:
            for index in range(suffix.begin, suffix.end):
                if not self.is_shared[index - suffix.begin]:
                    token = self.pool[index]
                    token.cost += shared_cost
                    self.is_shared[index - suffix.begin] = self.remove_copy(token, begin)
        return shared_cost

    @cython.cfunc
    def remove_copy(self, original: Token, begin: cython.int) -> cython.bint:
        """Removes from `pool[begin:]` the token that is equivalent to `original`, if there is one.

        Epsilon removal gives a history one state for its word arcs and another for the backoff arcs into it.
        """
        expected = self.summarize_arcs(original)
        for index in range(begin, cython.cast(cython.int, self.pool.size())):
            actual = self.summarize_arcs(self.pool[index])
            if (
                actual.hash == expected.hash
                and fabs(actual.cost - expected.cost) < COST_TOLERANCE * (1 + actual.count / 10)
                and (actual.final == expected.final or fabs(actual.final - expected.final) < COST_TOLERANCE)
            ):
                self.pool[index] = self.pool.back()
                self.pool.pop_back()
                return True
        return False

    @cython.cfunc
    def summarize_arcs(self, token: Token) -> ArcSummary:
        graph = self.scorer.graph
        summary = ArcSummary(hash=token.label, count=0, cost=0, final=token.cost + graph.finals[token.state])
        for index in range(graph.first_arc[token.state], graph.first_arc[token.state + 1]):
            arc = graph.arcs[index]
            if self.scorer.phone_by_label[arc.ilabel] > 0:
                summary.hash += mix_hash(mix_hash(1, arc.dest), pack_pair(arc.ilabel, arc.olabel))
                summary.count += 1
                summary.cost += token.cost + arc.cost
        return summary

    @cython.cfunc
    def has_own_arcs(self, state: cython.int) -> cython.bint:
        """Returns whether `state` is final or starts a phone, and so is more than a step to other states."""
        graph = self.scorer.graph
        for index in range(graph.first_arc[state], graph.first_arc[state + 1]):
            if self.scorer.phone_by_label[graph.arcs[index].ilabel] > 0:
                return True
        return graph.finals[state] != INFINITY


def _find_shared_costs(samples: list[dict[tuple[int, int], float]]) -> dict[tuple[int, int], float]:
    """Returns the costs, from 0, by which backing off reaches the keys that all `samples` have.

    Each sample has an offset of its own, and its n-grams make a few keys cheaper.
    """
    keys = [key for key in samples[0] if all(key in sample for sample in samples)]
    costs = {key: samples[0][key] for key in keys}
    for sample in samples[1:] if keys else []:
        offset = statistics.median([sample[key] - costs[key] for key in keys])
        costs = {key: max(costs[key], sample[key] - offset) for key in keys}
    min_cost = min(costs.values(), default=0)
    return {key: cost - min_cost for key, cost in costs.items()}
