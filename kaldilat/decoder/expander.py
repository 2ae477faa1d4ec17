"""Scores the arcs that leave a frame's tokens, and turns those within the beam into candidates.

Most arcs fail, and most lie outside the CPU cache. So they are queued in groups that can be prefetched, and
are screened with no branch that depends on a score or a state. The result goes into a bit mask, since many
virtual machines stall every load while the address of a store is unknown.
"""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, FstArc
from cython.cimports.kaldilat.core.bits import count_trailing_zeros, prefetch
from cython.cimports.kaldilat.decoder.graph import DecodingGraph
from cython.cimports.kaldilat.decoder.records import (
    Candidate,
    Group,
    Link,
    Step,
    Token,
    extend_cost,
    is_within_cutoff,
)
from cython.cimports.kaldilat.decoder.scores import Scores
from cython.cimports.kaldilat.decoder.tuning import (
    GROUP_SIZE,
    GROUPS_AHEAD,
    GROUPS_PER_BATCH,
    GROUPS_PER_MASK,
)
from cython.cimports.libc.math import INFINITY, NAN
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libcpp.vector import vector


@cython.final
@cython.cclass
class Expander:
    """Each `expand_batch` puts some arcs of the queued tokens in `candidates[:num_candidates]`."""

    graph: DecodingGraph
    state_records: cython.pointer[uint64_t]  # by state, what the next pass reads; only for prefetching
    acoustic_scale: cython.float
    candidates: vector[Candidate]
    num_candidates: cython.int
    cutoff: cython.float  # of the frame under construction
    # By column. Epsilon's cost is NaN while emitting arcs are screened, which excludes it, and 0 afterwards.
    log_likes: vector[cython.float]
    acoustic_costs: vector[cython.float]
    min_acoustic_cost: cython.float
    # With scores on demand, the column and score of each emitting arc that leaves an active token.
    active_columns: vector[cython.int]
    active_log_likes: vector[cython.float]
    num_active_columns: cython.int
    is_epsilon_pass: cython.bint
    groups: vector[Group]
    num_groups: cython.size_t
    next_group: cython.size_t
    steps: vector[Step]
    num_steps: cython.size_t

    def __init__(self, graph: DecodingGraph, acoustic_scale: cython.float) -> None:
        self.graph = graph
        self.acoustic_scale = acoustic_scale
        self.log_likes.resize(graph.num_columns + 1)
        self.acoustic_costs.resize(graph.num_columns + 1)
        self.steps.resize(GROUP_SIZE * GROUPS_PER_BATCH)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def open_frame(self, log_likes: cython.p_float, offset: cython.float) -> cython.void:
        self.cutoff = INFINITY
        scaled = self.log_likes.data()
        costs = self.acoustic_costs.data()
        scale = self.acoustic_scale
        for column in range(self.graph.num_columns):
            log_like: cython.float = scale * log_likes[column]
            scaled[column] = log_like
            costs[column] = offset - log_like
        costs[self.graph.num_columns] = NAN
        self.is_epsilon_pass = False
        self.min_acoustic_cost = _find_minimum(costs, self.graph.num_columns)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def list_columns(
        self,
        tokens: cython.pointer[Token],
        costs: cython.p_float,
        num_tokens: cython.int,
        cutoff: cython.float,
    ) -> cython.int:
        """Fills `active_columns` from the tokens whose cost is at most `cutoff`."""
        arcs = self.graph.fst.arcs.data()
        columns = self.graph.column_of_label.data()
        if self.active_columns.empty():
            self.active_columns.resize(self.graph.fst.num_arcs + 1)
            self.active_log_likes.resize(self.graph.fst.num_arcs + 1)
        active_columns = self.active_columns.data()
        count: cython.int = 0
        for token in range(num_tokens):
            if costs[token] <= cutoff:
                for index in range(tokens[token].tagged_arc >> 1, tokens[token].end_arc):
                    active_columns[count] = columns[arcs[index].ilabel]
                    count += arcs[index].ilabel != EPSILON
        self.num_active_columns = count
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def open_sparse_frame(self, scores: Scores, frame: cython.int, offset: cython.float) -> cython.int:
        """As `open_frame` for `active_columns`. The others keep stale scores, which no active arc reads."""
        columns, log_likes = self.active_columns.data(), self.active_log_likes.data()
        scores.score_columns(frame, columns, self.num_active_columns, log_likes)
        scaled = self.log_likes.data()
        costs = self.acoustic_costs.data()
        scale = self.acoustic_scale
        min_cost: cython.float = INFINITY
        for index in range(self.num_active_columns):
            log_like: cython.float = scale * log_likes[index]
            cost: cython.float = offset - log_like
            scaled[columns[index]] = log_like
            costs[columns[index]] = cost
            min_cost = min(min_cost, cost)
        costs[self.graph.num_columns] = NAN
        self.cutoff, self.is_epsilon_pass, self.min_acoustic_cost = INFINITY, False, min_cost
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def enqueue_emitting(
        self,
        tokens: cython.pointer[Token],
        costs: cython.p_float,
        first_token: cython.int,
        end_token: cython.int,
        cutoff: cython.float,
    ) -> cython.int:
        """Queues the emitting arcs of the tokens whose cost is at most `cutoff`."""
        self._reserve_groups(end_token - first_token)
        groups = self.groups.data()
        count: cython.size_t = 0
        for token in range(first_token, end_token):
            cost = costs[token]
            groups[count] = _make_group(tokens, token, cost)
            count += cost <= cutoff
        self.next_group, self.num_groups = 0, count
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def enqueue_epsilons(
        self, tokens: cython.pointer[Token], costs: cython.p_float, queue: cython.pointer[vector[cython.int]]
    ) -> cython.int:
        """Queues the epsilon arcs of the tokens in `queue`, which belong to the new frame."""
        self.acoustic_costs[self.graph.num_columns] = 0
        self.is_epsilon_pass = True
        self._reserve_groups(queue[0].size())
        for index in range(queue[0].size()):
            token = queue[0][index]
            self.groups[index] = _make_group(tokens, token, costs[token])
        self.next_group, self.num_groups = 0, queue[0].size()
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def expand_batch(self, beam: cython.float) -> cython.int:
        """Tightens `cutoff` to `beam` above the best candidate. Returns false if the queue is empty."""
        if self.next_group == self.num_groups:
            return False
        self._reserve_groups(self.num_groups + GROUPS_PER_BATCH)
        end: cython.size_t = self.next_group + GROUPS_PER_BATCH
        self.num_steps = 0
        while self.next_group < min(self.num_groups, end):
            remaining: cython.size_t = min(self.num_groups, end) - self.next_group
            count: cython.int = min(remaining, cython.cast(cython.size_t, GROUPS_PER_MASK))
            if self.is_epsilon_pass:
                self._screen_epsilons(count)
            else:
                self._screen_emitting(count)
        if self.candidates.size() < self.num_steps:
            self.candidates.resize(self.num_steps)
        self._add_candidates(beam)
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _reserve_groups(self, num_groups: cython.size_t) -> cython.int:
        if self.groups.size() < num_groups + GROUPS_AHEAD:
            self.groups.resize(2 * num_groups + GROUPS_AHEAD)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _screen_emitting(self, count: cython.int) -> cython.void:
        arcs = self.graph.fst.arcs.data()
        columns = self.graph.column_of_label.data()
        acoustic_costs = self.acoustic_costs.data()
        min_cost = self.min_acoustic_cost
        groups = self.groups.data() + self.next_group
        cutoff = self.cutoff
        passed: uint64_t = 0
        has_more: uint64_t = 0
        for index in range(count - 1, -1, -1):
            prefetch(arcs + groups[index + GROUPS_AHEAD].first_arc)
            prefetch(arcs + groups[index + GROUPS_AHEAD].first_arc + GROUP_SIZE - 1)
            group = groups[index]
            arc = arcs + group.first_arc
            # Unrolled by hand, since compilers do not. The arcs of the next state are masked off.
            bits: cython.uint = _is_in_beam(arc + 3, group.cost, columns, acoustic_costs, cutoff)
            bits = 2 * bits + _is_in_beam(arc + 2, group.cost, columns, acoustic_costs, cutoff)
            bits = 2 * bits + _is_in_beam(arc + 1, group.cost, columns, acoustic_costs, cutoff)
            bits = 2 * bits + _is_in_beam(arc, group.cost, columns, acoustic_costs, cutoff)
            num_left: cython.int = group.end_arc - group.first_arc
            bits &= (1 << min(num_left, cython.cast(cython.int, GROUP_SIZE))) - 1
            passed = (passed << GROUP_SIZE) | bits
            is_cheap: cython.bint = extend_cost(group.cost, min_cost, arc[3].cost) <= cutoff
            has_more = 2 * has_more + ((is_cheap | (arc[3].ilabel == EPSILON)) & (num_left > GROUP_SIZE))
        self._apply_masks(count, passed, has_more, GROUP_SIZE)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _screen_epsilons(self, count: cython.int) -> cython.void:
        """Screens one arc of each group, since few states have more than one epsilon arc."""
        arcs = self.graph.fst.arcs.data()
        groups = self.groups.data() + self.next_group
        cutoff = self.cutoff
        passed: uint64_t = 0
        has_more: uint64_t = 0
        for index in range(count - 1, -1, -1):
            prefetch(arcs + groups[index + GROUPS_AHEAD].first_arc)
            group = groups[index]
            arc = arcs + group.first_arc
            passed = (passed << GROUP_SIZE) | (extend_cost(group.cost, 0, arc[0].cost) <= cutoff)
            has_more = 2 * has_more + ((arc[1].ilabel == EPSILON) & (group.first_arc + 1 < group.end_arc))
        self._apply_masks(count, passed, has_more, 1)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _apply_masks(
        self, count: cython.int, passed: uint64_t, has_more: uint64_t, num_screened: cython.int
    ) -> cython.void:
        """Records a step for each bit of `passed`, and requeues the group of each bit of `has_more`."""
        first_group = self.next_group
        steps = self.steps.data() + self.num_steps
        while passed:
            bit: cython.uint = count_trailing_zeros(passed)
            passed &= passed - 1
            steps[0] = Step(group=first_group + bit // GROUP_SIZE, arc=bit % GROUP_SIZE)
            steps += 1
        groups = self.groups.data()
        queued = groups + self.num_groups
        while has_more:
            group = groups[first_group + count_trailing_zeros(has_more)]
            has_more &= has_more - 1
            group.first_arc += num_screened
            queued[0] = group
            queued += 1
        self.num_steps = steps - self.steps.data()
        self.num_groups = queued - groups
        self.next_group += count

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _add_candidates(self, beam: cython.float) -> cython.void:
        arcs = self.graph.fst.arcs.data()
        columns = self.graph.column_of_label.data()
        groups = self.groups.data()
        log_likes = self.log_likes.data()
        acoustic_costs = self.acoustic_costs.data()
        state_records = self.state_records
        candidate = self.candidates.data()
        cutoff: cython.float = self.cutoff
        for step in self.steps.data()[: self.num_steps]:
            arc = arcs + groups[step.group].first_arc + step.arc
            column = columns[arc[0].ilabel]
            base_cost: cython.float = groups[step.group].cost + acoustic_costs[column]
            cost: cython.float = base_cost + arc[0].cost
            if is_within_cutoff(cost, cutoff):
                prefetch(state_records + arc[0].dest)
                link = Link(
                    source=groups[step.group].token,
                    dest=0,
                    ilabel=arc[0].ilabel,
                    olabel=arc[0].olabel,
                    graph=arc[0].cost,
                    log_like=log_likes[column],
                )
                candidate[0] = Candidate(link=link, state=arc[0].dest, cost_before_graph=base_cost)
                candidate += 1
                bound: cython.float = cost + beam
                cutoff = min(cutoff, bound)
        self.cutoff = cutoff
        self.num_candidates = candidate - self.candidates.data()


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _make_group(tokens: cython.pointer[Token], token: cython.int, cost: cython.float) -> Group:
    first_arc: cython.int = tokens[token].tagged_arc >> 1
    return Group(token=token, cost=cost, first_arc=first_arc, end_arc=tokens[token].end_arc)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_in_beam(
    arc: cython.pointer[FstArc],
    base_cost: cython.float,
    columns: cython.p_int,
    acoustic_costs: cython.p_float,
    cutoff: cython.float,
) -> cython.bint:
    return extend_cost(base_cost, acoustic_costs[columns[arc[0].ilabel]], arc[0].cost) <= cutoff


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _find_minimum(values: cython.p_float, count: cython.int) -> cython.float:
    """Scans from both ends at once, since each comparison depends on the previous one."""
    front: cython.float = INFINITY
    back: cython.float = INFINITY
    for index in range((count + 1) // 2):
        front = min(front, values[index])
        back = min(back, values[count - 1 - index])
    return min(front, back)
