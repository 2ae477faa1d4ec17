"""Viterbi beam search with forward links: the one core of every decoder.

A frame is built in short passes over flat arrays, with almost no branch that depends on the scores. The
expander scores arcs, a composer adds the grammar in on-the-fly composition, and the candidates that reach the
same state are merged into a token. The epsilon closure repeats the same passes until no token improves.
"""

import cython
from cython.cimports.kaldilat.core.bits import count_trailing_zeros, prefetch
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.kaldilat.core.matrix_view import MatrixView
from cython.cimports.kaldilat.core.pages import prefer_huge_pages
from cython.cimports.kaldilat.decoder.composer import Composer
from cython.cimports.kaldilat.decoder.expander import Expander
from cython.cimports.kaldilat.decoder.graph import DecodingGraph
from cython.cimports.kaldilat.decoder.pruner import CutoffRule, Pruner
from cython.cimports.kaldilat.decoder.records import (
    EpsilonVisit,
    Link,
    Slot,
    Token,
    extend_cost,
    get_total_cost,
    is_within_cutoff,
    make_token,
)
from cython.cimports.kaldilat.decoder.scores import Scores
from cython.cimports.kaldilat.decoder.search_state import SearchState
from cython.cimports.kaldilat.decoder.trellis import Trellis, to_lattice
from cython.cimports.kaldilat.decoder.tuning import LINKS_AHEAD
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import CycleError, LatticeError

# Pruning after this many new links (24 bytes each) bounds memory, and visits most links only once.
LINKS_BETWEEN_PRUNINGS = cython.declare(cython.size_t, 500_000)
# A smaller graph may serve one short utterance, which would not fill a huge page with links.
MIN_ARCS_FOR_HUGE_PAGES = 100_000
# Only a negative cycle of epsilon arcs makes a frame's tokens improve this many times each.
MAX_IMPROVEMENTS = cython.declare(cython.size_t, 200)


def create_offline_state() -> SearchState:
    """Returns a state that is pruned seldom, with the capacity that this needs."""
    state: SearchState = SearchState(LINKS_BETWEEN_PRUNINGS)
    state.trellis.links.reserve(2 * LINKS_BETWEEN_PRUNINGS)
    state.trellis.costs.reserve(2 * LINKS_BETWEEN_PRUNINGS)
    return state


@cython.final
@cython.cclass
class BeamSearch:
    """Call `configure`, `start`, `advance` for each block of frames, then `finish`. One thread may reuse it.

    A stream instead makes each call between `resume` and `suspend`, so that streams share the workspace.

    With `single_cutoff` a token that passes the beam when it is made is not tested again, as in Kaldi's
    simple decoder; otherwise `rule` tests it against the finished frame.
    """

    graph: DecodingGraph
    composer: Composer  # None unless `graph` is the left side of a composition
    rule: CutoffRule
    single_cutoff: cython.bint
    lattice_beam: cython.float
    expander: Expander
    pruner: Pruner
    own_state: SearchState
    state: SearchState  # `own_state`, or that of a resumed stream
    trellis: Trellis  # of `state`
    # The newest frame, by token. The arrays may be longer than `num_tokens`.
    num_tokens: cython.uint
    tokens: vector[Token]
    costs: vector[cython.float]
    visits: vector[EpsilonVisit]
    best_token: cython.int
    # With no composer, a state's stamp minus `first_stamp` is its token, if below `num_tokens`.
    slots: vector[Slot]
    first_stamp: cython.uint
    # Scratch buffers.
    epsilon_queue: vector[cython.int]
    improved: vector[cython.int]
    extra_costs: vector[cython.float]
    final_costs: vector[cython.float]

    def configure(
        self,
        graph: DecodingGraph,
        rule: CutoffRule,
        single_cutoff: cython.bint,
        acoustic_scale: cython.float,
        lattice_beam: cython.float,
    ) -> None:
        self.graph = graph
        self.rule = rule
        self.single_cutoff = single_cutoff
        self.lattice_beam = lattice_beam
        self.expander = Expander(graph, acoustic_scale)
        if self.trellis is None:
            self.reset_trellis()
        self.pruner.set_beam(lattice_beam)
        self.slots.clear()
        graph.make_slots(cython.address(self.slots))
        self.set_composer(None)
        self.first_stamp = 1

    def set_composer(self, composer: Composer | None) -> None:
        """Selects the grammar of the next utterance or resumed stream."""
        self.composer = cython.cast(Composer, composer)
        records = cython.cast(cython.pointer[uint64_t], self.slots.data())
        if composer is not None:
            records = cython.cast(cython.pointer[uint64_t], self.composer.graph.reachable.by_state.data())
        self.expander.state_records = records

    def reset_trellis(self) -> None:
        """Frees the memory that a long utterance left in use."""
        self.own_state = create_offline_state()
        self.pruner = Pruner(self.own_state.trellis, self.lattice_beam)
        self.select_state(self.own_state)
        if self.graph.fst.num_arcs > MIN_ARCS_FOR_HUGE_PAGES:
            prefer_huge_pages(self.trellis.links.data(), self.trellis.links.capacity() * cython.sizeof(Link))

    def resume(self, state: SearchState) -> None:
        """Takes the newest frame from `state`, which has no tokens until `suspend`."""
        self.select_state(state)
        self.first_stamp += self.num_tokens
        self.num_tokens = state.tokens.size()
        self.tokens.assign(state.tokens.begin(), state.tokens.end())
        self.costs.assign(self.trellis.costs.end() - self.num_tokens, self.trellis.costs.end())
        self.best_token, self.expander.cutoff = state.best_token, state.cutoff
        if self.composer is not None:
            self.composer.contexts.assign(state.contexts.begin(), state.contexts.end())
        state.tokens.clear()

    def suspend(self) -> None:
        state = self.state
        state.tokens.assign(self.tokens.begin(), self.tokens.begin() + self.num_tokens)
        state.best_token, state.cutoff = self.best_token, self.expander.cutoff
        if self.composer is not None:
            state.contexts.assign(self.composer.contexts.begin(), self.composer.contexts.end())
        best = self.compute_final_costs(True)
        state.final_relative_cost = best - self.costs[self.best_token] if self.num_tokens else best
        self.select_state(self.own_state)

    def start(self) -> None:
        self.state.clear()
        self.open_frame(0)
        self.num_tokens = 1
        self.tokens.resize(max(self.tokens.size(), 1))
        self.tokens[0] = make_token(self.slots.data(), self.graph.fst.start)
        self.costs.push_back(0)
        if self.composer is None:
            self.slots[self.graph.fst.start].stamp = self.first_stamp
            self.expander.cutoff = self.rule.beam
        else:
            self.composer.add_start_token()
            # The first token's cost lacks the look-ahead weight, so it cannot set the cutoff.
            self.expander.cutoff = INFINITY
        self.close_frame()

    def advance(self, log_likes: object) -> None:
        """Decodes `log_likes`, a float32 matrix with a row for each frame and no NaN or +infinity."""
        block = MatrixView(log_likes)
        if self.trellis.frames.empty():
            raise LatticeError("advance() called before start()")
        if block.num_columns < (required := self.graph.num_columns):
            raise LatticeError(f"log_likes has {block.num_columns} columns, expected at least {required}")
        with cython.nogil:
            for row in range(block.num_rows):
                if self.num_tokens == 0:
                    break
                self.expander.open_frame(block.values + row * block.num_columns, self.select_tokens())
                self.advance_frame()

    def advance_on_demand(self, scores: Scores) -> None:
        """Decodes all of `scores`, reading only the columns of the arcs that leave active tokens."""
        if self.trellis.frames.empty():
            raise LatticeError("advance_on_demand() called before start()")
        scores.check_columns(self.graph.num_columns, False)
        scores.prepare_columns()
        with cython.nogil:
            for frame in range(scores.num_frames):
                if self.num_tokens == 0:
                    break
                offset = self.select_tokens()
                self.expander.list_columns(
                    self.tokens.data(), self.costs.data(), self.num_tokens, self.rule.cutoff
                )
                self.expander.open_sparse_frame(scores, frame, offset)
                self.advance_frame()

    def finish(self) -> tuple[Lattice, bool]:
        """Returns the state-level lattice with scaled costs, and whether it ends in final states.

        If no token is in a final state, all count as final. If none is left, the lattice is empty.
        """
        if self.num_tokens == 0:
            return Lattice(), False
        best = self.compute_final_costs(True)
        reached_final: cython.bint = best != INFINITY
        if not reached_final:
            best = self.compute_final_costs(False)
        finals = self.final_costs.data()
        self.extra_costs.resize(self.num_tokens)
        for token in range(self.num_tokens):
            self.extra_costs[token] = (self.costs[token] + finals[token]) - best
            if not self.extra_costs[token] <= self.lattice_beam:
                self.extra_costs[token] = finals[token] = INFINITY
        with cython.nogil:
            self.pruner.prune(0, self.extra_costs.data())
        return to_lattice(self.trellis, finals), bool(reached_final)

    @cython.cfunc
    @cython.exceptval(-1)
    def select_state(self, state: SearchState) -> cython.int:
        self.state = state
        self.trellis = self.pruner.trellis = state.trellis
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def compute_final_costs(self, from_graph: cython.bint) -> cython.float:
        """Fills `final_costs` with each token's final cost, and returns the best total cost."""
        best: cython.float = INFINITY
        self.final_costs.assign(cython.cast(cython.size_t, self.num_tokens), INFINITY)
        finals = self.final_costs.data()
        for token in range(self.num_tokens):
            if self.costs[token] <= self.expander.cutoff or not self.single_cutoff:
                final: cython.float = self.graph.fst.finals[self.tokens[token].state]
                if self.composer is not None and final != INFINITY:
                    final += self.composer.compute_final_cost(token)
                finals[token] = final if from_graph else 0
            total: cython.float = self.costs[token] + finals[token]
            best = min(best, total)
        return best

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def select_tokens(self) -> cython.float:
        """Sets the cutoff of the newest frame's tokens, and returns the cost offset of the next frame."""
        costs = self.costs.data()
        best = costs[self.best_token]
        if self.single_cutoff:
            self.rule.cutoff = self.expander.cutoff
            self.rule.next_beam = self.rule.beam
        else:
            self.rule.apply(costs, self.num_tokens, best)
        return -best

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def advance_frame(self) -> cython.int:
        costs = self.trellis.costs.data() + self.trellis.frames.back().first_token
        num_sources = self.num_tokens
        self.open_frame(-costs[self.best_token])
        # The best token's arcs give a tight cutoff before any other is scored.
        best_token, cutoff = self.best_token, self.rule.cutoff
        self.expander.enqueue_emitting(self.tokens.data(), costs, best_token, best_token + 1, cutoff)
        while self.expand_batch(self.rule.next_beam):
            pass
        self.expander.enqueue_emitting(self.tokens.data(), costs, 0, num_sources, cutoff)
        while self.expand_batch(self.rule.next_beam):
            self.find_tokens()
            self.merge_emitting()
        self.close_frame()
        if self.state.is_pruning_due():
            self.extra_costs.assign(cython.cast(cython.size_t, self.num_tokens), 0)
            self.state.prune_recent_frames(self.pruner, self.extra_costs.data())
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def open_frame(self, offset: cython.float) -> cython.int:
        self.trellis.open_frame(offset)
        self.first_stamp += self.num_tokens
        self.num_tokens = 0
        self.costs.clear()
        if self.first_stamp > 1 << 30:
            for state in range(self.slots.size()):
                self.slots[state].stamp = 0
            self.first_stamp = 1
        if self.composer is not None:
            self.composer.begin_frame()
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def expand_batch(self, beam: cython.float) -> cython.int:
        if self.composer is None:
            return self.expander.expand_batch(beam)
        # A cost that lacks the language model's part must not tighten the cutoff.
        if not self.expander.expand_batch(INFINITY):
            return False
        self.composer.compose_candidates(self.expander, beam)
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_tokens(self) -> cython.int:
        """Assigns each candidate the token of its state, adding tokens for new states."""
        capacity: cython.size_t = self.num_tokens + self.expander.num_candidates
        if self.costs.size() < capacity:
            self.costs.resize(capacity, INFINITY)
        if self.tokens.size() < capacity:
            self.tokens.resize(2 * capacity)
        if self.composer is not None:
            for index in range(self.expander.num_candidates):
                prefetch(self.slots.data() + self.expander.candidates[index].state)
            self.num_tokens = self.composer.find_tokens(self.expander)
            return 0
        candidates = self.expander.candidates.data()
        slots = self.slots.data()
        first_stamp = self.first_stamp
        num_tokens: cython.uint = self.num_tokens
        for index in range(self.expander.num_candidates):
            state = candidates[index].state
            # An old stamp wraps around to a huge number, so the minimum is the next free token.
            existing_token: cython.uint = slots[state].stamp - first_stamp
            token: cython.uint = min(existing_token, num_tokens)
            num_tokens += token == num_tokens
            slots[state].stamp = first_stamp + token
            candidates[index].link.dest = token
        self.num_tokens = num_tokens
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def merge_emitting(self) -> cython.int:
        """Keeps each token's best cost, and a link for each candidate within the lattice beam of it."""
        tokens = self.tokens.data()
        slots = self.slots.data()
        costs = self.costs.data()
        lattice_beam = self.lattice_beam
        candidates = self.expander.candidates.data()
        count = self.expander.num_candidates
        for first in range(0, count, 64):
            end_of_links = self.trellis.links.data() + self.trellis.links.size()
            linked: uint64_t = 0
            for index in range(min(count - first, 64)):
                candidate = candidates + first + index
                token = candidate[0].link.dest
                cost = get_total_cost(candidate[0])
                best: cython.float = min(costs[token], cost)
                tokens[token] = make_token(slots, candidate[0].state)
                costs[token] = best
                prefetch(end_of_links + LINKS_AHEAD + index)
                linked |= cython.cast(uint64_t, cost - best <= lattice_beam) << index
            while linked:
                self.trellis.links.push_back(candidates[first + count_trailing_zeros(linked)].link)
                linked &= linked - 1
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def close_frame(self) -> cython.int:
        """Computes the epsilon closure, finds the best token, and appends the frame to the trellis."""
        self.trellis.frames[self.trellis.frames.size() - 1].first_epsilon = self.trellis.links.size()
        self.visits.clear()
        self.improved.resize(self.num_tokens)
        improved = self.improved.data()
        for token in range(self.num_tokens):
            improved[token] = token
        num_followed: cython.size_t = 0
        while self.refill_epsilon_queue():
            num_followed += self.epsilon_queue.size()
            if num_followed > MAX_IMPROVEMENTS * self.num_tokens:
                raise CycleError("the graph has a cycle of epsilon arcs with a negative cost")
            queue = cython.address(self.epsilon_queue)
            self.expander.enqueue_epsilons(self.tokens.data(), self.costs.data(), queue)
            while self.expand_batch(INFINITY):
                self.find_tokens()
                self.merge_epsilons()
        best: cython.float = INFINITY
        costs = self.costs.data()
        for token in range(self.num_tokens):
            if costs[token] < best:
                best = costs[token]
                self.best_token = token
        self.trellis.costs.insert(self.trellis.costs.end(), costs, costs + self.num_tokens)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def refill_epsilon_queue(self) -> cython.int:
        """Queues the improved tokens that have epsilon arcs, each once, and returns their count."""
        self.visits.resize(self.num_tokens, EpsilonVisit(cost=INFINITY, previous_cost=INFINITY))
        self.epsilon_queue.resize(self.improved.size())
        tokens = self.tokens.data()
        epsilon_queue = self.epsilon_queue.data()
        count: cython.size_t = 0
        for token in self.improved:
            epsilon_queue[count] = token
            count += tokens[token].tagged_arc & 1
        num_queued: cython.size_t = 0
        for token in epsilon_queue[:count]:
            cost = self.costs[token]
            if cost < self.visits[token].cost and cost <= self.expander.cutoff:
                self.visits[token] = EpsilonVisit(cost=cost, previous_cost=self.visits[token].cost)
                epsilon_queue[num_queued] = token
                num_queued += 1
        self.epsilon_queue.resize(num_queued)
        self.improved.clear()
        return self.epsilon_queue.size()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def merge_epsilons(self) -> cython.int:
        """Relaxes the candidates. A token that is expanded again adds only the links that it lacks."""
        tokens = self.tokens.data()
        slots = self.slots.data()
        costs = self.costs.data()
        visits = self.visits.data()
        cutoff = self.expander.cutoff
        count: cython.size_t = self.improved.size()
        self.improved.resize(count + self.expander.num_candidates)
        improved = self.improved.data()
        for candidate in self.expander.candidates.data()[: self.expander.num_candidates]:
            link = candidate.link
            if not is_within_cutoff(extend_cost(visits[link.source].previous_cost, 0, link.graph), cutoff):
                self.trellis.links.push_back(link)
            cost = get_total_cost(candidate)
            improved[count] = link.dest
            count += cost < costs[link.dest]
            tokens[link.dest] = make_token(slots, candidate.state)
            costs[link.dest] = min(costs[link.dest], cost)
        self.improved.resize(count)
        return 0
