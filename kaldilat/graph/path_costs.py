"""Measures the costs of phone sequences in a decoding graph.

The costs of the HMM transitions are subtracted, which leaves those of the lexicon and the grammar.
"""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON
from cython.cimports.kaldilat.core.bits import pack_pair
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.graph.path_token import AWAITED, SELF_LOOP, Token
from cython.cimports.kaldilat.hmm.transition_model import TransitionModel
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError
from kaldilat.core.stdlib import Sequence

# A smaller improvement is the rounding error of a cycle in an HMM.
MIN_IMPROVEMENT = cython.declare(cython.float, 0.02)
MAX_RELAXATIONS = cython.declare(cython.longlong, 10_000_000)


@cython.final
@cython.cclass
class PathScorer:
    """`graph` must have a state, and the transition scale 1."""

    graph: Fst
    # By input label. A disambiguation symbol has the phone 0.
    phone_by_label: vector[cython.int]
    ends_phone: vector[cython.int]
    hmm_costs: vector[cython.float]
    phones: vector[cython.int]
    tokens: vector[Token]
    stack: vector[cython.int]
    index_by_key: IndexMap
    results: vector[Token]

    def __init__(self, graph: Fst, model: TransitionModel, self_loop_scale: cython.float) -> None:
        self.graph, self.index_by_key = graph, IndexMap()
        size: cython.size_t = max(graph.max_ilabel, model.num_transition_ids) + 1
        self.phone_by_label.resize(size)
        self.ends_phone.resize(size)
        self.hmm_costs.resize(size)
        for label in range(1, model.num_transition_ids + 1):
            transition = model.transitions[label]
            self.phone_by_label[label] = SELF_LOOP if transition.is_self_loop else transition.phone
            self.ends_phone[label] = transition.ends_phone
            self.hmm_costs[label] = (1 - self_loop_scale) * transition.leaving_log_prob - transition.log_prob

    def compute_cost(self, phones: Sequence[int], word: cython.int) -> float:
        """Returns the cost of the utterance with `phones` and the one `word`, or none if that is epsilon."""
        self.read_from_start(phones, word)
        return self.find_final_cost(self.results.data(), self.results.size())

    def compute_sentence_cost(
        self, words: Sequence[tuple[int, Sequence[int]]], pause: Sequence[int]
    ) -> float:
        """`words` has ids and their phones. The phones of `pause` surround each word."""
        self.read_from_start(pause, EPSILON)
        for word, phones in words:
            sources: vector[Token] = self.results
            self.set_phones((*phones, *pause))
            self.read_phones(sources.data(), sources.size(), word, True)
        return self.find_final_cost(self.results.data(), self.results.size())

    @cython.cfunc
    @cython.exceptval(-1)
    def set_phones(self, phones: Sequence[int]) -> cython.int:
        self.phones.clear()
        for phone in phones:
            self.phones.push_back(phone)
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def read_from_start(self, phones: Sequence[int], word: cython.int) -> cython.int:
        start = Token(state=self.graph.start, position=0, label=EPSILON, cost=0)
        self.set_phones(phones)
        return self.read_phones(cython.address(start), 1, word, True)

    @cython.cfunc
    @cython.exceptval(check=False)
    def find_final_cost(self, tokens: cython.pointer[Token], count: cython.size_t) -> cython.float:
        cost: cython.float = INFINITY
        for token in tokens[:count]:
            if token.label == EPSILON:
                cost = min(cost, token.cost + self.graph.finals[token.state])
        return cost

    @cython.cfunc
    @cython.exceptval(-1)
    def read_phones(
        self,
        sources: cython.pointer[Token],
        count: cython.size_t,
        word: cython.int,
        may_back_off: cython.bint,
    ) -> cython.int:
        """Sets `results` to the tokens that `sources` reach with the input `phones` and the output `word`.

        Without `may_back_off`, no path starts with an epsilon.
        """
        graph = self.graph
        length: cython.int = self.phones.size()
        self.tokens.clear()
        self.index_by_key.clear()
        for token in sources[:count]:
            if token.label == EPSILON or token.label == word:
                label: cython.int = EPSILON if token.label == word else AWAITED
                self.relax_token(Token(state=token.state, position=0, label=label, cost=token.cost))
        num_relaxations: cython.longlong = 0
        num_sources: cython.int = self.tokens.size()
        while not self.stack.empty():
            token = self.tokens[self.stack.back()]
            takes_epsilons: cython.bint = may_back_off or self.stack.back() >= num_sources
            self.stack.pop_back()
            num_relaxations += 1
            if num_relaxations > MAX_RELAXATIONS:
                raise LatticeError("the graph has a cycle of negative cost; is its transition scale not 1?")
            expected: cython.int = self.phones[token.position] if token.position < length else 0
            for index in range(graph.first_arc[token.state], graph.first_arc[token.state + 1]):
                arc = graph.arcs.data() + index
                phone = self.phone_by_label[arc[0].ilabel]
                if phone != expected and (phone != 0 or not takes_epsilons):
                    continue
                label = token.label
                if arc[0].olabel != EPSILON:
                    if label > EPSILON or (label == AWAITED and arc[0].olabel != word):
                        continue
                    label = EPSILON if label == AWAITED else arc[0].olabel
                self.relax_token(
                    Token(
                        state=arc[0].dest,
                        position=token.position + self.ends_phone[arc[0].ilabel],
                        label=label,
                        cost=token.cost + arc[0].cost - self.hmm_costs[arc[0].ilabel],
                    )
                )
        self.results.clear()
        for token in self.tokens:
            if token.position == length and token.label != AWAITED:
                self.results.push_back(token)
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def relax_token(self, token: Token) -> cython.int:
        # The key is unique unless labels exceed 2^22 or pronunciations 2^10 phones.
        key = pack_pair(token.state, (token.position << 22) ^ (token.label + 1))
        index: cython.size_t = self.index_by_key.setdefault(key, self.tokens.size())
        if index == self.tokens.size():
            self.tokens.push_back(token)
        elif token.cost < self.tokens[index].cost - MIN_IMPROVEMENT:
            self.tokens[index].cost = token.cost
        else:
            return 0
        self.stack.push_back(index)
        return 0
