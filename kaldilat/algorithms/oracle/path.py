"""Finds the oracle path of an acyclic lattice. Costs do not affect the choice of words."""

import cython
from cython.cimports.kaldilat.algorithms.oracle.table import ErrorTable, TieBreaker
from cython.cimports.kaldilat.core.arc import EPSILON, NO_ARC, FstArc, is_final
from cython.cimports.kaldilat.core.fst import Fst
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.kaldilat.core.topology import IncomingArcs
from cython.cimports.libc.math import INFINITY
from cython.cimports.libcpp.vector import vector

from kaldilat.algorithms.scoring.edit_distance import EditCounts
from kaldilat.core.convert import erase_words, recompact_lattice
from kaldilat.core.stdlib import Collection, NamedTuple, Sequence
from kaldilat.core.topology import top_sort, trim

NO_NODE = cython.declare(cython.int, -1)
MAX_CELLS = 1 << 22

# The best predecessor of a node. `arc` is NO_ARC for a deletion.
Backpointer = cython.struct(arc=cython.int, rank=cython.int)


class OraclePath(NamedTuple):
    """Both word sequences are without wildcards."""

    words: list[int]
    reference: list[int]
    edits: EditCounts


def find_oracle_path(
    lattice: Lattice, reference: Sequence[int], wildcards: Collection[int] = (), max_cells: int = MAX_CELLS
) -> OraclePath | None:
    """Returns the word sequence with the fewest errors, or None if `lattice` has no complete path.

    `wildcards` are removed from both sides. A table of more than `max_cells` is stored in stripes.
    """
    ignored = {EPSILON, *wildcards}
    lattice = top_sort(trim(erase_words(lattice, wildcards) if wildcards else lattice))
    if lattice.num_states == 0:
        return None
    expected = [word for word in reference if word not in ignored]
    traceback = _Traceback(ErrorTable(lattice, expected, max_cells), TieBreaker(lattice))
    for word in reference:
        if word in ignored:
            traceback.after_wildcard[traceback.after_wildcard.size() - 1] = True
        else:
            traceback.after_wildcard.push_back(False)
    with cython.nogil:
        traceback.run()
    words = [traceback.words[index] for index in range(traceback.words.size())][::-1]
    deletions = traceback.insertions + len(expected) - len(words)
    return OraclePath(words, expected, EditCounts(traceback.insertions, deletions, traceback.substitutions))


def find_path_with_words(lattice: Lattice, words: Sequence[int], wildcards: Collection[int] = ()) -> Lattice:
    """Returns the best path with `words` and any `wildcards` between them, or an empty lattice."""
    from kaldilat.algorithms.combining.compose import RightOperand, compose
    from kaldilat.algorithms.paths.best_path import compute_best_path

    mask = Fst()
    loops = set(wildcards) - {EPSILON}
    for state in range(len(words) + 1):
        for word in loops:
            mask.arcs.push_back(FstArc(ilabel=word, olabel=word, cost=0, dest=state))
        if state < len(words):
            mask.arcs.push_back(FstArc(ilabel=words[state], olabel=words[state], cost=0, dest=state + 1))
        mask.first_arc.push_back(mask.arcs.size())
        mask.finals.push_back(INFINITY if state < len(words) else 0)
    mask.finalize(0)
    return compute_best_path(compose(recompact_lattice(lattice), RightOperand(mask)))


@cython.final
@cython.cclass
class _Traceback:
    """Backtracks through the table over the nodes of `TieBreaker`, collecting the words in reverse."""

    lattice: Lattice
    table: ErrorTable
    incoming: IncomingArcs
    order: TieBreaker
    after_wildcard: vector[cython.char]  # by column
    state: cython.int
    column: cython.int
    preorder: cython.bint  # whether the next node is ranked by entry time instead of exit time
    words: vector[cython.int]
    insertions: cython.int
    substitutions: cython.int
    pending: vector[cython.int]
    last_search: vector[cython.longlong]
    num_searches: cython.longlong

    def __init__(self, table: ErrorTable, order: TieBreaker) -> None:
        self.lattice = table.lattice
        self.table = table
        self.incoming = table.incoming
        self.order = order
        self.after_wildcard.push_back(False)
        self.last_search.resize(self.lattice.num_states)
        self.pending.resize(self.lattice.num_states)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self) -> cython.int:
        self.choose_final_state()
        while True:
            if self.column == self.table.first_column and self.column > 0:
                self.table.load_previous_stripe(self.state)
            node = self.find_best_node(self.state, self.column, self.preorder)
            if node == self.order.start_node:
                return 0
            if node == NO_NODE:  # a deletion
                self.column -= 1
            else:
                self.leave_node(node, self.table.get_errors(self.state, self.column))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def choose_final_state(self) -> cython.int:
        self.column = self.table.reference.size()
        self.preorder = self.after_wildcard[self.column]
        highest: cython.int = -1
        for state in range(self.lattice.num_states):
            is_final_state = is_final(self.lattice.finals[state])
            if is_final_state and self.table.get_errors(state, self.column) == self.table.min_errors:
                rank = self.find_best_rank(state, self.column, self.preorder)
                if rank > highest:
                    highest = rank
                    self.state = state
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def leave_node(self, node: cython.int, errors: cython.int) -> cython.int:
        """Backtracks over any deletions and one arc of `node`. An insertion has the lowest priority."""
        while self.column > self.table.first_column:
            preorder: cython.bint = self.after_wildcard[self.column - 1]
            pointer = self.find_backpointer(node, errors, consumed=1, preorder=preorder)
            deletes: cython.bint = self.matches_node_errors(node, self.column - 1, errors - 1)
            if deletes and self.order.get_rank(node, preorder) > pointer.rank:
                self.column -= 1
                errors -= 1
            elif pointer.arc != NO_ARC:
                self.column -= 1
                self.substitutions += self.lattice.arcs[pointer.arc].word != self.table.reference[self.column]
                return self.take_arc(pointer.arc, preorder)
            else:
                break
        self.insertions += 1
        pointer = self.find_backpointer(node, errors, consumed=0, preorder=False)
        return self.take_arc(pointer.arc, preorder=False)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def take_arc(self, arc: cython.int, preorder: cython.bint) -> cython.int:
        self.words.push_back(self.lattice.arcs[arc].word)
        self.state = self.incoming.sources[arc]
        self.preorder = preorder
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find_backpointer(
        self, node: cython.int, errors: cython.int, consumed: cython.int, preorder: cython.bint
    ) -> Backpointer:
        """Returns the arc that reaches `node` with `errors` and consumes `consumed` reference words."""
        best = Backpointer(arc=NO_ARC, rank=-1)
        state = self.order.get_state(node)
        column: cython.int = self.column - consumed
        for position in range(self.incoming.first[state], self.incoming.first[state + 1]):
            arc = self.incoming.arcs[position]
            word = self.lattice.arcs[arc].word
            if word == EPSILON or self.order.get_node(arc) != node:
                continue
            source = self.incoming.sources[arc]
            is_error: cython.bint = not consumed or word != self.table.reference[column]
            if self.table.get_errors(source, column) + is_error == errors:
                rank = self.find_best_rank(source, column, preorder)
                if rank > best.rank or (rank == best.rank and word < self.lattice.arcs[best.arc].word):
                    best = Backpointer(arc=arc, rank=rank)
        return best

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find_best_rank(self, state: cython.int, column: cython.int, preorder: cython.bint) -> cython.int:
        node = self.find_best_node(state, column, preorder)
        return 0 if node == NO_NODE else self.order.get_rank(node, preorder)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def find_best_node(self, target: cython.int, column: cython.int, preorder: cython.bint) -> cython.int:
        """Returns the top-ranked node that reaches `target` by epsilons with its error count.

        NO_NODE means that deletions lead there from an earlier stripe.
        """
        errors = self.table.get_errors(target, column)
        best: cython.int = NO_NODE
        self.num_searches += 1
        self.pending[0] = target
        num_pending: cython.int = 1
        while num_pending:
            num_pending -= 1
            state = self.pending[num_pending]
            if state == self.lattice.start:
                best = self.select_node(best, self.order.start_node, preorder)
            for position in range(self.incoming.first[state], self.incoming.first[state + 1]):
                arc = self.incoming.arcs[position]
                source = self.incoming.sources[arc]
                if self.lattice.arcs[arc].word != EPSILON:
                    if self.matches_arc_errors(arc, column, errors):
                        best = self.select_node(best, self.order.get_node(arc), preorder)
                elif (
                    self.last_search[source] != self.num_searches
                    and self.table.get_errors(source, column) == errors
                ):
                    self.last_search[source] = self.num_searches
                    self.pending[num_pending] = source
                    num_pending += 1
        return best

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def select_node(self, node: cython.int, other: cython.int, preorder: cython.bint) -> cython.int:
        if node != NO_NODE and self.order.get_rank(node, preorder) > self.order.get_rank(other, preorder):
            return node
        return other

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def matches_node_errors(self, node: cython.int, column: cython.int, errors: cython.int) -> cython.bint:
        state = self.order.get_state(node)
        for position in range(self.incoming.first[state], self.incoming.first[state + 1]):
            arc = self.incoming.arcs[position]
            belongs: cython.bint = self.lattice.arcs[arc].word != EPSILON and self.order.get_node(arc) == node
            if belongs and self.matches_arc_errors(arc, column, errors):
                return True
        return False

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def matches_arc_errors(self, arc: cython.int, column: cython.int, errors: cython.int) -> cython.bint:
        """Returns whether `arc`, and any deletions after it in the stripe, can end a path with `errors`."""
        source = self.incoming.sources[arc]
        if self.table.get_errors(source, column) + 1 == errors:
            return True
        for index in range(column - 1, max(self.table.first_column, column - errors - 1) - 1, -1):
            is_error: cython.int = self.table.reference[index] != self.lattice.arcs[arc].word
            if self.table.get_errors(source, index) + is_error + (column - 1 - index) == errors:
                return True
        return False
