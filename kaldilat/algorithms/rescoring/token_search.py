"""A token-synchronous beam search of a lattice under a left-to-right model, and a cache of its predictions.

A hypothesis is a token sequence with every lattice position that it leads to. It is ranked by its rescored
forward cost plus the lattice's backward cost. One prediction scores the next token of all its outgoing arcs,
so most arcs are pruned before they are input to the model. The cache serves repeated searches.
"""

import heapq

import cython
from cython.cimports.kaldilat.algorithms.distance import BackwardCosts
from cython.cimports.kaldilat.core.arc import EPSILON, NO_STATE, get_total_cost, is_final
from cython.cimports.kaldilat.core.containers import Trie
from cython.cimports.kaldilat.core.entries import EMPTY_STRING
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.kaldilat.lm.ngram import END_OF_SENTENCE
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

from kaldilat.algorithms.rescoring.token_tree import ROOT, TokenIds, Tokenizer, TokenTree
from kaldilat.core.stdlib import Any, Sequence

# The expected cost of a non-initial token of a word. The first carries most of the word's cost.
LATER_TOKEN_COST = 1.5


@cython.final
@cython.cclass
class _Position:
    """A point on an arc, from which `pending` tokens remain to reach `state`, or NO_STATE for the end."""

    state: cython.int
    pending: tuple[int, ...]
    cost: cython.double  # in the lattice up to `state`, minus the weighted old LM cost

    def __init__(self, state: cython.int, pending: TokenIds, cost: cython.double) -> None:
        self.state = state
        self.pending = pending
        self.cost = cost


@cython.final
@cython.cclass
class TokenSearch:
    """Takes the two lattices of `split_by_lm_state`, the first scaled and not empty.

    Until `prefixes` is empty, give `advance` the model's cost for each of `candidates` after each prefix.
    """

    prefixes = cython.declare(list, visibility="readonly")
    candidates = cython.declare(list, visibility="readonly")
    tokenize: Tokenizer
    tree: TokenTree
    nodes_by_state: dict[int, list[int]]  # the nodes that were expanded from each state
    lattice: Lattice
    old_costs: Lattice
    backward: BackwardCosts
    weight: cython.double
    beam: cython.double
    max_hypotheses: cython.int
    best_final_cost: cython.double
    # For each prefix, its node and its positions by their next token.
    hypotheses: list[tuple[int, dict[int, list[_Position]]]]
    # The lowest rescored cost at which each state was reached, and by which node.
    best_by_state: dict[int, tuple[float, int]]

    def __init__(
        self,
        lattice: Lattice,
        old_costs: Lattice,
        tokenize: Tokenizer,
        weight: float,
        beam: float,
        max_hypotheses: int,
    ) -> None:
        self.lattice, self.old_costs, self.backward = lattice, old_costs, BackwardCosts(lattice)
        self.tokenize, self.weight, self.beam, self.max_hypotheses = tokenize, weight, beam, max_hypotheses
        self.tree, self.nodes_by_state, self.best_by_state = TokenTree(), {}, {}
        self.best_final_cost = INFINITY
        self.prefixes, self.candidates, self.hypotheses = [], [], []
        self.expand_hypothesis(ROOT, (), [_Position(lattice.start, pending=(), cost=0)])

    def advance(self, costs: Sequence[Sequence[float]]) -> None:
        position: _Position
        ranked: list[tuple[float, int, int, _Position]] = []
        prefixes = {}
        for (parent, positions), prefix, token_costs in zip(
            self.hypotheses, self.prefixes, costs, strict=True
        ):
            prefixes[parent] = prefix
            for token, cost in zip(positions, token_costs, strict=True):
                node = self.tree.add_node(parent, token, cost)
                for position in positions[token]:
                    position.pending = position.pending[1:]
                    if position.pending or position.state != NO_STATE:
                        ranked.append((self.estimate_cost(node, position), len(ranked), node, position))
                    else:
                        self.best_final_cost = min(self.best_final_cost, self.estimate_cost(node, position))
        self.prefixes, self.candidates, self.hypotheses = [], [], []
        for node, kept in self.prune_positions(sorted(ranked)).items():
            self.expand_hypothesis(node, (*prefixes[self.tree.parents[node]], self.tree.tokens[node]), kept)

    def get_result(self) -> tuple[Tokenizer, TokenTree, dict[int, list[int]]]:
        return self.tokenize, self.tree, self.nodes_by_state

    @cython.cfunc
    def estimate_cost(self, node: cython.int, position: _Position) -> cython.double:
        cost: cython.double = self.tree.costs[node] + LATER_TOKEN_COST * len(position.pending)
        cost = position.cost + self.weight * cost
        return cost if position.state == NO_STATE else cost + self.backward.costs[position.state]

    @cython.cfunc
    def prune_positions(self, ranked: list[tuple[float, int, int, _Position]]) -> dict[int, list[_Position]]:
        kept: dict[int, list[_Position]] = {}
        for cost, _, node, position in ranked:
            if cost > min(ranked[0][0], self.best_final_cost) + self.beam:
                break
            if node not in kept and len(kept) == self.max_hypotheses:
                continue
            # Until a path is complete the best position is kept, as the one that dominates it may be pruned.
            if not self.is_dominated(node, position) or (not kept and self.best_final_cost == INFINITY):
                kept.setdefault(node, []).append(position)
        return kept

    @cython.cfunc
    def is_dominated(self, node: cython.int, position: _Position) -> cython.bint:
        """Compares `position` with the best hypothesis at its state, and updates `best_by_state`.

        The longer their common suffix, the less their future costs can differ, so the narrower the beam.
        """
        if position.pending:
            return False
        cost: cython.double = position.cost + self.weight * self.tree.costs[node]
        best = self.best_by_state.get(position.state)
        if best is None or cost < best[0]:
            self.best_by_state[position.state] = (cost, node)
            return False
        return cost > best[0] + self.beam / (1 + self.tree.count_common_suffix(node, best[1]))

    @cython.cfunc
    def expand_hypothesis(self, node: cython.int, prefix: TokenIds, positions: list[_Position]) -> None:
        """Moves the `positions` at word ends onto the next words, and requests their next tokens."""
        position: _Position
        queue: list[tuple[int, float]] = []
        in_word = []
        for position in positions:
            if position.pending:
                in_word.append(position)
            else:
                heapq.heappush(queue, (position.state, position.cost))
        # States are sorted, so each is popped first at its lowest cost.
        previous = NO_STATE
        while queue:
            state, cost = heapq.heappop(queue)
            if state == previous:
                continue
            previous = state
            self.nodes_by_state.setdefault(state, []).append(node)
            for position in self.follow_arcs(state, cost, is_first=node == ROOT):
                if position.pending:
                    in_word.append(position)
                elif position.state == NO_STATE:
                    self.best_final_cost = min(self.best_final_cost, self.estimate_cost(node, position))
                else:
                    heapq.heappush(queue, (position.state, position.cost))
        by_token: dict[int, list[_Position]] = {}
        for position in in_word:
            by_token.setdefault(position.pending[0], []).append(position)
        if by_token:
            self.hypotheses.append((node, by_token))
            self.prefixes.append(prefix)
            self.candidates.append(list(by_token))

    @cython.cfunc
    def follow_arcs(self, state: cython.int, cost: cython.double, is_first: bool) -> list[_Position]:
        """Returns a position for each arc and final weight. A word without tokens keeps its old cost."""
        positions = []
        for index in range(self.lattice.first_arc[state], self.lattice.first_arc[state + 1]):
            arc = self.lattice.arcs[index]
            tokens = () if arc.word == EPSILON else self.tokenize(arc.word, is_first)
            old_cost = self.weight * self.old_costs.arcs[index].graph * bool(tokens)
            positions.append(_Position(arc.dest, tokens, cost + get_total_cost(arc) - old_cost))
        if is_final(self.lattice.finals[state]):
            tokens = self.tokenize(END_OF_SENTENCE, is_first)
            old_cost = self.weight * self.old_costs.finals[state].graph * bool(tokens)
            positions.append(
                _Position(NO_STATE, tokens, cost + get_total_cost(self.lattice.finals[state]) - old_cost)
            )
        return positions


@cython.final
@cython.cclass
class PredictionCache:
    """A trie of token sequences with the log-probability of each last token, or infinity if unknown."""

    sequences: Trie
    scores: vector[cython.double]
    token_indices: dict[int, int]  # a caller's tokens may be any integers

    def __init__(self) -> None:
        self.sequences = Trie()
        self.token_indices = {}

    def get_scores(self, prefix: Sequence[int], tokens: Sequence[int]) -> list[float | None]:
        """Returns the cached log-probability of each of `tokens` after `prefix`, or None."""
        parent = self.find_or_add_sequence(prefix)
        scores: list[float | None] = []
        for token in tokens:
            node = self.find_or_add_child(parent, token)
            scores.append(None if self.scores[node] == INFINITY else self.scores[node])
        return scores

    def put_scores(self, prefix: Sequence[int], tokens: Sequence[int], scores: Sequence[float]) -> None:
        parent = self.find_or_add_sequence(prefix)
        for token, score in zip(tokens, scores, strict=True):
            node = self.find_or_add_child(parent, token)
            self.scores[node] = score

    @cython.cfunc
    def find_or_add_sequence(self, tokens: Sequence[int]) -> cython.int:
        node: cython.int = EMPTY_STRING
        for token in tokens:
            node = self.find_or_add_child(node, token)
        return node

    @cython.cfunc
    def find_or_add_child(self, parent: cython.int, token: Any) -> cython.int:
        node = self.sequences.find_or_add_child(
            parent, self.token_indices.setdefault(token, len(self.token_indices))
        )
        self.scores.resize(self.sequences.nodes.size(), INFINITY)
        return node
