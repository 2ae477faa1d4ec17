"""Pairs of lattice paths that differ in one contiguous region, for comparing their costs.

Determinization moves costs along a path, so the cost of one arc is arbitrary, but the difference between two
paths is not. Each arc outside the Viterbi tree gives one pair: the best path through that arc, and the best
path through its destination. Time is linear in the arcs, plus the lengths of the selected pairs.
"""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_ARC, NO_STATE, Arc, is_final
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.kaldilat.hmm.transition_model import TransitionModel
from cython.cimports.kaldilat.lm.language_model import WordScorer
from cython.cimports.kaldilat.lm.ngram import END_OF_SENTENCE
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

from kaldilat.core.stdlib import Any, NamedTuple
from kaldilat.core.topology import top_sort, trim

# Pairs come from this many initial arcs, so that those of a long lattice overlap as in a short one.
MAX_SAMPLED_ARCS = cython.declare(cython.size_t, 5000)
# The most arcs that a pair may differ in, and that are followed until two LM histories coincide.
MAX_REGION_ARCS = cython.declare(cython.size_t, 60)
# The number of common words that are listed on each side of the region.
NUM_CONTEXT_WORDS = cython.declare(cython.int, 2)


class ArcSummary(NamedTuple):
    """`phones` are the arc's raw ids if there is no transition model. The transition costs are unscaled."""

    word: int
    phones: tuple[int, ...]
    graph_cost: float
    self_loop_cost: float
    transition_cost: float


@cython.final
@cython.cclass
class PathPairs:
    """At most `max_pairs` pairs of an acyclic lattice: those with the lowest cost at `acoustic_scale`.

    Final weights are treated as arcs to one superfinal state.
    """

    lattice: Lattice
    arcs: vector[Arc]
    sources: vector[cython.int]
    best_incoming: vector[cython.int]
    best_outgoing: vector[cython.int]
    sidetracks: vector[cython.int]

    def __init__(self, lattice: Lattice, acoustic_scale: cython.double, max_pairs: int) -> None:
        self.lattice = lattice = top_sort(trim(lattice))
        for state in range(lattice.num_states):
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                self.arcs.push_back(lattice.arcs[index])
            if is_final(lattice.finals[state]):
                arc = lattice.finals[state]
                arc.word, arc.dest = END_OF_SENTENCE, lattice.num_states
                self.arcs.push_back(arc)
            self.sources.resize(self.arcs.size(), state)
        for _, index in sorted(self.find_sidetracks(acoustic_scale))[:max_pairs]:
            if self.list_region(index)[0]:
                self.sidetracks.push_back(index)

    def list_pairs(self, model: TransitionModel | None) -> list[tuple[list[ArcSummary], list[ArcSummary]]]:
        """Returns each pair's alternative and best path, restricted to the region and its context."""
        if model is not None:
            model.check_lattice(self.lattice)
        summaries: dict[int, ArcSummary] = {}
        pairs = []
        for sidetrack in self.sidetracks:
            alternative, best = self.list_region(sidetrack)
            before = self.list_context(self.sources[best[0]], is_forward=False)[::-1]
            after = self.list_context(self.arcs[sidetrack].dest, is_forward=True)
            paths = before + alternative + after, before + best + after
            for index in set(paths[0] + best).difference(summaries):
                summaries[index] = self.summarize_arc(self.arcs[index], model)
            pairs.append(([summaries[index] for index in paths[0]], [summaries[index] for index in paths[1]]))
        return pairs

    def compute_cost_differences(self, scorer: WordScorer) -> list[float]:
        """Returns, for each pair, the `scorer` cost of the alternative minus that of the best path.

        The difference is not finite if the scorer rejects a word of either path.
        """
        histories = vector[cython.int]()
        costs = vector[cython.double]()
        histories.resize(self.lattice.num_states + 1, NO_STATE)
        costs.resize(self.lattice.num_states + 1, INFINITY)
        histories[0], costs[0] = scorer.start, 0
        is_scored = vector[cython.char]()
        is_scored.resize(self.lattice.num_states + 1, False)
        is_scored[0] = True
        pending = vector[cython.int]()
        differences = []
        for sidetrack in self.sidetracks:
            source, dest = self.sources[sidetrack], self.arcs[sidetrack].dest
            pending.push_back(source)
            pending.push_back(dest)
            while not pending.empty():
                state = pending.back()
                if is_scored[state]:
                    pending.pop_back()
                    continue
                index = self.best_incoming[state]
                parent = self.sources[index]
                if not is_scored[parent]:
                    pending.push_back(parent)
                    continue
                histories[state], is_scored[state] = histories[parent], True
                costs[state] = costs[parent] + _advance_history(
                    scorer, cython.address(histories[state]), self.arcs[index].word
                )
            history: cython.int = histories[source]
            best_history: cython.int = histories[dest]
            difference: cython.double = costs[source] - costs[dest]
            difference += _advance_history(scorer, cython.address(history), self.arcs[sidetrack].word)
            for _ in range(MAX_REGION_ARCS):
                if history == best_history or dest == self.lattice.num_states:
                    break
                arc = self.arcs[self.best_outgoing[dest]]
                difference += _advance_history(scorer, cython.address(history), arc.word)
                difference -= _advance_history(scorer, cython.address(best_history), arc.word)
                dest = arc.dest
            differences.append(difference)
        return differences

    @cython.cfunc
    def find_sidetracks(self, acoustic_scale: cython.double) -> list[tuple[float, int]]:
        """Fills both Viterbi trees. Returns arcs outside the forward tree, with their best paths' costs."""
        superfinal: cython.int = self.lattice.num_states
        num_arcs: cython.int = self.arcs.size()
        forward = vector[cython.double]()
        backward = vector[cython.double]()
        costs = vector[cython.double]()
        forward.resize(superfinal + 1, INFINITY)
        backward.resize(superfinal + 1, INFINITY)
        self.best_incoming.resize(superfinal + 1, NO_ARC)
        self.best_outgoing.resize(superfinal + 1, NO_ARC)
        forward[0] = backward[superfinal] = 0
        for index in range(num_arcs):
            source, arc = self.sources[index], self.arcs[index]
            costs.push_back(arc.graph + acoustic_scale * arc.acoustic)
            if self.best_incoming[arc.dest] == NO_ARC or forward[source] + costs[index] < forward[arc.dest]:
                forward[arc.dest], self.best_incoming[arc.dest] = forward[source] + costs[index], index
        for index in range(num_arcs - 1, -1, -1):
            source, arc = self.sources[index], self.arcs[index]
            if self.best_outgoing[source] == NO_ARC or costs[index] + backward[arc.dest] < backward[source]:
                backward[source], self.best_outgoing[source] = costs[index] + backward[arc.dest], index
        sidetracks = []
        for index in range(cython.cast(cython.int, min(self.arcs.size(), MAX_SAMPLED_ARCS))):
            dest = self.arcs[index].dest
            if self.best_incoming[dest] != index:
                sidetracks.append((forward[self.sources[index]] + costs[index] + backward[dest], index))
        return sidetracks

    @cython.cfunc
    def list_region(self, sidetrack: cython.int) -> tuple[list[int], list[int]]:
        """Returns the arcs of both paths from their last common state, or none past MAX_REGION_ARCS."""
        best_arc = self.best_incoming[self.arcs[sidetrack].dest]
        alternative, best = [sidetrack], [best_arc]
        state, best_state = self.sources[sidetrack], self.sources[best_arc]
        while state != best_state:
            if cython.cast(cython.size_t, len(alternative) + len(best)) > MAX_REGION_ARCS:
                return [], []
            if state > best_state:
                alternative.append(self.best_incoming[state])
                state = self.sources[self.best_incoming[state]]
            else:
                best.append(self.best_incoming[best_state])
                best_state = self.sources[self.best_incoming[best_state]]
        return alternative[::-1], best[::-1]

    @cython.cfunc
    def list_context(self, state: cython.int, is_forward: cython.bint) -> list[int]:
        """Returns the arcs of the best path from `state` in one direction, up to NUM_CONTEXT_WORDS words."""
        indices: list[int] = []
        num_words: cython.int = 0
        while num_words < NUM_CONTEXT_WORDS and cython.cast(cython.size_t, len(indices)) < MAX_REGION_ARCS:
            index: cython.int = self.best_incoming[state]
            if is_forward:
                index = self.best_outgoing[state]
            if index == NO_ARC:
                break
            indices.append(index)
            num_words += self.arcs[index].word != EPSILON
            state = self.sources[index]
            if is_forward:
                state = self.arcs[index].dest
        return indices

    @cython.cfunc
    def summarize_arc(self, arc: Arc, model: TransitionModel | None) -> Any:
        phones = []
        self_loop_cost: cython.double = 0
        transition_cost: cython.double = 0
        for frame in range(arc.first_id, arc.first_id + arc.num_ids):
            if model is None:
                phones.append(self.lattice.ids[frame])
                continue
            transition = model.transitions[self.lattice.ids[frame]]
            if transition.is_self_loop:
                self_loop_cost -= transition.log_prob
            else:
                self_loop_cost -= transition.leaving_log_prob
                transition_cost -= transition.log_prob - transition.leaving_log_prob
            if transition.ends_phone:
                phones.append(transition.phone)
        return ArcSummary(arc.word, tuple(phones), arc.graph, self_loop_cost, transition_cost)


@cython.cfunc
def _advance_history(scorer: WordScorer, history: cython.p_int, word: cython.int) -> cython.double:
    """Updates `history` and returns the cost of `word`, which is infinite if the scorer rejects it.

    A rejected sentence end costs 0, as it does in the partial result of a decoder.
    """
    if word == EPSILON:
        return 0
    if history[0] == NO_STATE:
        return INFINITY
    next_history = scorer.score_word(history[0], word)
    if word == END_OF_SENTENCE:
        return 0.0 if next_history == NO_STATE else scorer.cost
    history[0] = next_history
    return INFINITY if next_history == NO_STATE else scorer.cost
