"""Replaces one language model by another, building only the part of the composition within a beam.

Three passes go through the states in topological order:

1. The estimate rescores each likely arc once, after the best history of its state, and assumes the mean
   change for the others. The backward costs of that lattice approximate the rescored ones.
2. The expansion gives a state a token for each history, but follows an arc only if its true cost so far plus
   that estimate is near the best. A token has all its incoming arcs when it is expanded.
3. The result has true costs throughout, and is pruned to the beam like any lattice.

The estimate's best path is a real one and always survives. Time is linear in the arcs of the input and of the
expansion.
"""

import cython
from cython.cimports.kaldilat.algorithms.distance import BackwardCosts, ForwardCosts
from cython.cimports.kaldilat.core.arc import EPSILON, NO_STATE, Arc, get_total_cost, is_final
from cython.cimports.kaldilat.core.bits import pack_pair
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.kaldilat.lm.language_model import LanguageModel, WordScorer
from cython.cimports.kaldilat.lm.ngram import END_OF_SENTENCE
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

from kaldilat.algorithms.prune import prune
from kaldilat.algorithms.rescoring.exact import apply_scorer
from kaldilat.core.convert import to_compact
from kaldilat.core.topology import top_sort
from kaldilat.lm.language_model import DifferenceScorer

# The estimate rescores the arcs whose old cost is at most this far beyond the beam.
ESTIMATE_MARGIN = 1.5
ROUNDING_MARGIN = 0.001
# Kaldi keeps paths beyond its beam in word lattices, the more so the more the two models differ. For the
# same depth, the beam widens by this fraction per unit of deviation, up to a limit.
WIDENING, MAX_WIDENING = 0.03, 0.06
# A beam that must narrow starts from the first. Within the second, paths are ties or one long best path.
MAX_BEAM, MIN_BEAM = 20.0, 0.01
NOT_RESCORED = cython.declare(cython.double, -INFINITY)

# A history, and the cost of the word or the path that leads to it.
Step = cython.struct(history=cython.int, cost=cython.double)
# A state of the input together with a history. `result_state` is its id in the result.
Token = cython.struct(history=cython.int, cost=cython.double, next_token=cython.int, result_state=cython.int)


def rescore_pruned(
    lattice: Lattice,
    old_model: LanguageModel,
    new_model: LanguageModel,
    lm_scale: float = 1,
    beam: float = 6,
    max_arcs: int = 100_000,
) -> Lattice:
    """Adds `lm_scale` times the new cost less the old. Scale the acoustic costs first; cycles are refused.

    The beam narrows if the result would exceed `max_arcs`. The result is deterministic if the lattice is.
    """
    lattice = top_sort(to_compact(lattice))
    if lattice.num_states == 0:
        return lattice
    scorer = _CachedScorer(DifferenceScorer(old_model.create_scorer(), new_model.create_scorer(), lm_scale))
    estimate: _CostEstimate = _CostEstimate(lattice, scorer, beam + ESTIMATE_MARGIN)
    if estimate.best_cost == INFINITY:
        estimate = _CostEstimate(lattice, scorer, beam=INFINITY)
    beam *= 1 + min(WIDENING * estimate.deviation * estimate.word_fraction, MAX_WIDENING)
    # Only histories that the estimate dropped can be accepted if it found no path.
    expanded = apply_scorer(lattice, scorer, lm_scale=1) if estimate.best_cost == INFINITY else None
    # The estimates are the less certain, the more the change of cost varies from word to word.
    margin = estimate.deviation + ROUNDING_MARGIN
    while expanded is None:
        expanded = _Expansion(estimate, beam + margin).build_lattice(
            max_arcs=5 * max_arcs if beam > MIN_BEAM else -1
        )
        if expanded is None:
            beam = min(0.7 * beam, MAX_BEAM)
    rescored = prune(expanded, beam)
    while rescored.num_arcs > max_arcs and beam > MIN_BEAM:
        beam = min(0.97 * beam, MAX_BEAM)
        rescored = prune(rescored, beam)
    return rescored


@cython.final
@cython.cclass
class _CachedScorer(WordScorer):
    """A lattice has the same words at many slightly different times, and both passes score them."""

    scorer: WordScorer
    steps: vector[Step]
    step_indexes: IndexMap

    def __init__(self, scorer: WordScorer) -> None:
        self.scorer = scorer
        self.start = scorer.start
        self.step_indexes = IndexMap()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-2, check=True)
    def score_word(self, history: cython.int, word: cython.int) -> cython.int:
        """Also accepts epsilon. A rejected word has an infinite cost."""
        if word == EPSILON:
            self.cost = 0
            return history
        index: cython.size_t = self.step_indexes.setdefault(pack_pair(history, word), self.steps.size())
        if index == self.steps.size():
            next_history = self.scorer.score_word(history, word)
            self.steps.push_back(
                Step(history=next_history, cost=INFINITY if next_history == NO_STATE else self.scorer.cost)
            )
        self.cost = self.steps[index].cost
        return self.steps[index].history


@cython.final
@cython.cclass
class _CostEstimate:
    """Estimates the rescored `arc_costs` and `backward_costs`; `best_cost` is infinite without a path.

    `mean_change` is what rescoring adds to a word on average, and `deviation` the mean absolute deviation.
    `word_fraction` is the fraction of arcs that have a word.
    """

    lattice: Lattice
    scorer: _CachedScorer
    arc_costs: vector[cython.double]
    backward_costs: vector[cython.double]
    best_cost: cython.double
    mean_change: cython.double
    deviation: cython.double
    word_fraction: cython.double

    def __init__(self, lattice: Lattice, scorer: _CachedScorer, beam: cython.double) -> None:
        self.lattice = lattice
        self.scorer = scorer
        self.best_cost = INFINITY
        forward, backward = ForwardCosts(lattice), BackwardCosts(lattice)
        with cython.nogil:
            self.rescore_likely_arcs(forward, backward, forward.best_cost + beam)
            self.measure_changes()
            self.compute_backward_costs()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def rescore_likely_arcs(
        self, forward: ForwardCosts, backward: BackwardCosts, cutoff: cython.double
    ) -> cython.int:
        """Also initializes `backward_costs` with the final costs."""
        self.arc_costs.resize(self.lattice.num_arcs, NOT_RESCORED)
        best = vector[Step]()
        best.resize(self.lattice.num_states, Step(history=NO_STATE, cost=INFINITY))
        best[self.lattice.start] = Step(history=self.scorer.start, cost=0)
        for state in range(self.lattice.num_states):
            history, cost = best[state].history, best[state].cost
            arc: Arc = self.lattice.finals[state]
            if (
                history != NO_STATE
                and is_final(arc)
                and self.scorer.score_word(history, END_OF_SENTENCE) != NO_STATE
            ):
                arc.graph += self.scorer.cost
                self.best_cost = min(self.best_cost, cost + get_total_cost(arc))
            self.backward_costs.push_back(get_total_cost(arc))
            if history == NO_STATE:
                continue
            for index in range(self.lattice.first_arc[state], self.lattice.first_arc[state + 1]):
                arc = self.lattice.arcs[index]
                if forward.costs[state] + get_total_cost(arc) + backward.costs[arc.dest] <= cutoff:
                    next_history = self.scorer.score_word(history, arc.word)
                    arc.graph += self.scorer.cost
                    # A grammar may reject a word after this history and accept it after another.
                    self.arc_costs[index] = NOT_RESCORED if next_history == NO_STATE else get_total_cost(arc)
                    if cost + get_total_cost(arc) < best[arc.dest].cost:
                        best[arc.dest] = Step(history=next_history, cost=cost + get_total_cost(arc))
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def measure_changes(self) -> cython.void:
        count: cython.double = 0
        for step in self.scorer.steps:
            if step.history != NO_STATE:
                count += 1
                self.mean_change += step.cost
        self.mean_change /= max(count, 1)
        for step in self.scorer.steps:
            if step.history != NO_STATE:
                self.deviation += abs(step.cost - self.mean_change) / count
        for arc in self.lattice.arcs:
            self.word_fraction += arc.word != EPSILON
        self.word_fraction /= max(self.lattice.num_arcs, 1)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def compute_backward_costs(self) -> cython.void:
        for state in range(self.lattice.num_states - 1, -1, -1):
            for index in range(self.lattice.first_arc[state], self.lattice.first_arc[state + 1]):
                arc = self.lattice.arcs[index]
                if self.arc_costs[index] == NOT_RESCORED:
                    self.arc_costs[index] = get_total_cost(arc) + (
                        self.mean_change if arc.word != EPSILON else 0
                    )
                self.backward_costs[state] = min(
                    self.backward_costs[state], self.arc_costs[index] + self.backward_costs[arc.dest]
                )


@cython.final
@cython.cclass
class _Expansion:
    """The tokens of a state are a linked list that starts at `last_token[state]`."""

    lattice: Lattice
    scorer: _CachedScorer
    estimate: _CostEstimate
    cutoff: cython.double
    tokens: vector[Token]
    last_token: vector[cython.int]
    token_by_pair: IndexMap
    builder: LatticeBuilder

    def __init__(self, estimate: _CostEstimate, beam: cython.double) -> None:
        self.lattice, self.scorer, self.estimate = estimate.lattice, estimate.scorer, estimate
        self.cutoff = estimate.best_cost + beam
        self.token_by_pair = IndexMap()
        self.builder = LatticeBuilder()
        self.last_token.resize(self.lattice.num_states, NO_STATE)

    def build_lattice(self, max_arcs: cython.Py_ssize_t) -> Lattice | None:
        """Returns None beyond `max_arcs` arcs, unless that is negative."""
        with cython.nogil:
            self.relax(self.lattice.start, self.scorer.start, cost=0)
            for state in range(self.lattice.num_states):
                token = self.last_token[state]
                while token != NO_STATE:
                    self.expand_token(state, token)
                    token = self.tokens[token].next_token
                if 0 <= max_arcs < cython.cast(cython.Py_ssize_t, self.builder.arcs.size()):
                    with cython.gil:
                        return None
            for index in range(self.builder.arcs.size()):
                self.builder.arcs[index].dest = self.tokens[self.builder.arcs[index].dest].result_state
        return self.builder.to_lattice(start=0, compact=True, ids_of=self.lattice)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def expand_token(self, state: cython.int, token: cython.int) -> cython.int:
        """Adds the state of `token`, in topological order, and its arcs that are within the beam."""
        source = self.tokens[token].result_state = self.builder.add_state()
        history, cost = self.tokens[token].history, self.tokens[token].cost
        arc: Arc = self.lattice.finals[state]
        if is_final(arc) and self.scorer.score_word(history, END_OF_SENTENCE) != NO_STATE:
            arc.graph += self.scorer.cost
            self.builder.set_final(source, arc)
        for index in range(self.lattice.first_arc[state], self.lattice.first_arc[state + 1]):
            arc = self.lattice.arcs[index]
            max_cost: cython.double = self.cutoff - self.estimate.backward_costs[arc.dest] - cost
            if self.estimate.arc_costs[index] <= max_cost:
                next_history = self.scorer.score_word(history, arc.word)
                arc.graph += self.scorer.cost
                if next_history != NO_STATE and get_total_cost(arc) <= max_cost:
                    arc.dest = self.relax(arc.dest, next_history, cost + get_total_cost(arc))
                    self.builder.add_arc(source, arc)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def relax(self, state: cython.int, history: cython.int, cost: cython.double) -> cython.int:
        """Returns the token of `state` and `history`, and lowers its cost to `cost`."""
        new_token: cython.int = self.tokens.size()
        token = self.token_by_pair.setdefault(pack_pair(state, history), new_token)
        if token == new_token:
            self.tokens.push_back(
                Token(history=history, cost=cost, next_token=self.last_token[state], result_state=0)
            )
            self.last_token[state] = token
        self.tokens[token].cost = min(self.tokens[token].cost, cost)
        return token
