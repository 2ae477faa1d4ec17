"""Prepares a lattice for a `TokenSearch`, and converts the finished search to a rescored lattice.

The input is split until each arc has one cost under the old LM. The output has every path of the input: a
state has one copy for each hypothesis that was expanded from it, or one copy if none was. An arc that the
search pruned leads to the copy with the most similar recent history, and its cost is inexact.
"""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_STATE, Arc, is_final
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.kaldilat.lm.language_model import LanguageModel, WordScorer
from cython.cimports.kaldilat.lm.ngram import END_OF_SENTENCE
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

from kaldilat.algorithms.rescoring.exact import apply_scorer
from kaldilat.algorithms.rescoring.token_search import LATER_TOKEN_COST, TokenSearch
from kaldilat.algorithms.rescoring.token_tree import ROOT, Tokenizer, TokenTree
from kaldilat.core.topology import top_sort, trim

# Inexact paths stay this far behind the best path, times the weight, so that rounding cannot reorder them.
MARGIN = cython.declare(cython.double, 1.0)
# The relative shortfall of that margin at which the search for an offset ends.
OFFSET_TOLERANCE = cython.declare(cython.double, 1e-6)

# A path to the end of the lattice, and the number of exits from the exact paths that it takes.
Suffix = cython.struct(cost=cython.double, num_exits=cython.int)
# The new model's cost minus the old one's, for an arc or a final weight.
CostDelta = cython.struct(cost=cython.double, is_exact=cython.bint)


def split_by_lm_state(lattice: Lattice, model: LanguageModel) -> tuple[Lattice, Lattice]:
    """Returns the split lattice, trimmed and top-sorted, and a copy whose graph costs are those of `model`.

    Arcs keep their alignments. Paths that `model` rejects are removed. Cycles are an error.
    """
    scorer: WordScorer = model.create_scorer()
    lattice = top_sort(trim(apply_scorer(lattice, scorer, lm_scale=0)))
    builder = LatticeBuilder()
    histories = vector[cython.int]()
    with cython.nogil:
        builder.copy_structure(lattice)
        histories.resize(lattice.num_states, scorer.start)
        for state in range(lattice.num_states):
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                arc = lattice.arcs[index]
                if arc.word == EPSILON:
                    histories[arc.dest] = histories[state]
                    builder.arcs[index].graph = 0
                else:
                    histories[arc.dest] = scorer.score_word(histories[state], arc.word)
                    builder.arcs[index].graph = scorer.cost
            if is_final(lattice.finals[state]):
                scorer.score_word(histories[state], END_OF_SENTENCE)
                builder.finals[state].graph = scorer.cost
    return lattice, builder.to_lattice(lattice.start, lattice.compact, ids_of=lattice)


@cython.final
@cython.cclass
class SearchedLattice:
    """`lattice`, unscaled, and `old_costs` are the pair from `split_by_lm_state` that `search` ran on."""

    lattice: Lattice
    arc_deltas: vector[CostDelta]
    final_deltas: vector[CostDelta]

    def __init__(self, lattice: Lattice, old_costs: Lattice, search: TokenSearch) -> None:
        copies = _StateCopies(lattice.num_states, search)
        builder = LatticeBuilder()
        unscored_arcs = vector[cython.int]()
        state: cython.int
        for state in range(lattice.num_states):
            for node in copies.nodes_by_state.get(state, (None,)):
                source = builder.add_state()
                for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                    arc = lattice.arcs[index]
                    if node is None and arc.word != EPSILON:
                        unscored_arcs.push_back(self.arc_deltas.size())
                    delta = copies.redirect_arc(cython.address(arc), node, old_costs.arcs[index].graph)
                    self.arc_deltas.push_back(delta)
                    builder.add_arc(source, arc)
                arc = lattice.finals[state]
                builder.set_final(source, arc)
                delta = CostDelta(cost=0, is_exact=False)
                if is_final(arc):
                    delta = copies.redirect_arc(cython.address(arc), node, old_costs.finals[state].graph)
                self.final_deltas.push_back(delta)
        # Without this, a model with higher costs than the old one would favour the words it never scored.
        mean_delta: cython.double = max(0.0, copies.total_delta / max(copies.num_scored_words, 1))
        for index in unscored_arcs:
            self.arc_deltas[index].cost = mean_delta
        self.lattice = builder.to_lattice(start=0, compact=lattice.compact, ids_of=lattice)

    def interpolate(
        self, weight: cython.double, acoustic_scale: cython.double, word_penalty: cython.double = 0
    ) -> Lattice:
        """Returns the lattice with `weight` times each cost delta added.

        At `acoustic_scale` and `word_penalty`, the best path of the result has only exact arcs.
        """
        builder = self.apply_deltas(weight)
        if weight != 0:
            _InexactPathPenalty(self, builder, acoustic_scale, word_penalty).add_offset(MARGIN * abs(weight))
        return builder.to_lattice(start=0, compact=self.lattice.compact, ids_of=self.lattice)

    def interpolate_exact_paths(self, weight: cython.double) -> Lattice:
        """Returns only the exact paths. At any scale and penalty, their best is that of `interpolate`."""
        interpolated = self.apply_deltas(weight)
        builder = LatticeBuilder()
        builder.add_states(self.lattice.num_states)
        for state in range(self.lattice.num_states):
            for index in range(self.lattice.first_arc[state], self.lattice.first_arc[state + 1]):
                if self.arc_deltas[index].is_exact:
                    builder.add_arc(state, interpolated.arcs[index])
            if self.final_deltas[state].is_exact:
                builder.set_final(state, interpolated.finals[state])
        return trim(builder.to_lattice(start=0, compact=self.lattice.compact, ids_of=self.lattice))

    @cython.cfunc
    def apply_deltas(self, weight: cython.double) -> LatticeBuilder:
        builder = LatticeBuilder()
        with cython.nogil:
            builder.copy_structure(self.lattice)
            for index in range(self.lattice.num_arcs):
                builder.arcs[index].graph += weight * self.arc_deltas[index].cost
            for state in range(self.lattice.num_states):
                builder.finals[state].graph += weight * self.final_deltas[state].cost
        return builder


@cython.final
@cython.cclass
class _InexactPathPenalty:
    """Adds one offset to every exit: an inexact arc or final weight of a state that exact arcs reach.

    A common offset keeps the cost differences among inexact paths. Raising each to a common floor would
    make them tie, and their summed posterior would outweigh the best exact path.
    """

    searched: SearchedLattice
    builder: LatticeBuilder
    acoustic_scale: cython.double
    word_penalty: cython.double
    forward: vector[cython.double]  # over exact arcs only
    best_exact_cost: cython.double

    def __init__(
        self, searched: SearchedLattice, builder: LatticeBuilder, acoustic_scale: float, word_penalty: float
    ) -> None:
        self.searched, self.builder = searched, builder
        self.acoustic_scale, self.word_penalty = acoustic_scale, word_penalty
        lattice = searched.lattice
        self.forward.resize(lattice.num_states, INFINITY)
        self.forward[0], self.best_exact_cost = 0, INFINITY
        for state in range(lattice.num_states):
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                if searched.arc_deltas[index].is_exact:
                    arc = builder.arcs[index]
                    cost: cython.double = self.forward[state] + self.compute_cost(arc)
                    self.forward[arc.dest] = min(self.forward[arc.dest], cost)
            if searched.final_deltas[state].is_exact:
                cost = self.forward[state] + self.compute_cost(builder.finals[state])
                self.best_exact_cost = min(self.best_exact_cost, cost)

    @cython.cfunc
    def add_offset(self, margin: cython.double) -> None:
        """Uses the lowest offset that puts every inexact path `margin` behind the best exact one.

        The best inexact cost is concave and piecewise linear in the offset, so Newton's method ends in a few
        steps, each with fewer exits on that path.
        """
        offset: cython.double = 0
        while True:
            best = self.find_best_inexact(offset)
            deficit: cython.double = self.best_exact_cost + margin - best.cost
            if not (OFFSET_TOLERANCE * (margin + offset) < deficit < INFINITY):
                break
            offset += deficit / best.num_exits
        lattice = self.searched.lattice
        for state in range(lattice.num_states):
            if self.forward[state] == INFINITY:
                continue
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                if not self.searched.arc_deltas[index].is_exact:
                    self.builder.arcs[index].graph += offset
            if not self.searched.final_deltas[state].is_exact:
                self.builder.finals[state].graph += offset

    @cython.cfunc
    def find_best_inexact(self, offset: cython.double) -> Suffix:
        """Returns the best complete path that has an exit, if each exit costs `offset` more."""
        lattice = self.searched.lattice
        backward = vector[Suffix]()
        backward.resize(lattice.num_states, Suffix(cost=INFINITY, num_exits=0))
        best = Suffix(cost=INFINITY, num_exits=0)
        state: cython.int
        for state in range(lattice.num_states - 1, -1, -1):
            end: cython.int = lattice.first_arc[state + 1]
            for index in range(lattice.first_arc[state], end + is_final(self.builder.finals[state])):
                if index < end:
                    suffix = backward[self.builder.arcs[index].dest]
                    suffix.cost += self.compute_cost(self.builder.arcs[index])
                    delta = self.searched.arc_deltas[index]
                else:
                    suffix = Suffix(cost=self.compute_cost(self.builder.finals[state]), num_exits=0)
                    delta = self.searched.final_deltas[state]
                if not delta.is_exact and self.forward[state] != INFINITY:
                    suffix.cost += offset
                    suffix.num_exits += 1
                    if self.forward[state] + suffix.cost < best.cost:
                        best = Suffix(cost=self.forward[state] + suffix.cost, num_exits=suffix.num_exits)
                if suffix.cost < backward[state].cost:
                    backward[state] = suffix
        return best

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def compute_cost(self, arc: Arc) -> cython.double:
        return arc.graph + self.acoustic_scale * arc.acoustic + self.word_penalty * (arc.word != EPSILON)


@cython.final
@cython.cclass
class _StateCopies:
    """Numbers the copies of the states in order, and finds the one to which an arc leads."""

    first_copy: vector[cython.int]
    tokenize: Tokenizer
    tree: TokenTree
    nodes_by_state: dict[int, list[int]]
    # Over the words that have exact costs.
    total_delta: cython.double
    num_scored_words: cython.int

    def __init__(self, num_states: cython.int, search: TokenSearch) -> None:
        self.tokenize, self.tree, self.nodes_by_state = search.get_result()
        self.first_copy.push_back(0)
        for state in range(num_states):
            self.first_copy.push_back(self.first_copy.back() + len(self.nodes_by_state.get(state, (None,))))

    @cython.cfunc
    def redirect_arc(self, arc: cython.pointer[Arc], node: int | None, old_cost: cython.double) -> CostDelta:
        """Points an arc from the copy for `node` at the right copy. A final weight has no destination."""
        dest = arc[0].dest
        if dest != NO_STATE:
            arc[0].dest = self.first_copy[dest]
        if node is None:
            return CostDelta(cost=0, is_exact=False)
        word: cython.int = END_OF_SENTENCE if dest == NO_STATE else arc[0].word
        tokens = () if word == EPSILON else self.tokenize(word, node == ROOT)
        last_node, num_unscored = self.tree.match_tokens(node, tokens)
        cost: cython.double = self.tree.costs[last_node] - self.tree.costs[node]
        if num_unscored:
            return CostDelta(cost=max(0.0, cost + LATER_TOKEN_COST * num_unscored - old_cost), is_exact=False)
        delta = CostDelta(cost=cost - old_cost if tokens else 0.0, is_exact=dest == NO_STATE)
        nodes = self.nodes_by_state.get(dest, [])
        if last_node in nodes:
            arc[0].dest += nodes.index(last_node)
            delta.is_exact = True
            self.total_delta += delta.cost
            self.num_scored_words += bool(tokens)
        elif nodes:
            suffix_lengths = [self.tree.count_common_suffix(last_node, other) for other in nodes]
            arc[0].dest += suffix_lengths.index(max(suffix_lengths))
        return delta
