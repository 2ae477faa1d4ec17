"""The two tables of the oracle traceback: minimum edit distances, and the ranks that break their ties."""

import cython
from cython.cimports.kaldilat.core.arc import EPSILON, NO_ARC, is_final
from cython.cimports.kaldilat.core.bits import pack_pair, unpack_high, unpack_low
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.kaldilat.core.topology import IncomingArcs
from cython.cimports.libc.math import sqrt
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libcpp.algorithm import sort
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError
from kaldilat.core.stdlib import Iterable
from kaldilat.core.topology import trim

UNREACHED = cython.declare(cython.int, 1 << 30)
# How often a state may be reached through epsilons. It keeps the walk linear, and affects only ties.
MAX_VISITS = cython.declare(cython.int, 16)
# Replaces the negated word in `pending`, to exit the node once its arcs are done.
EXIT_MARKER = cython.declare(cython.int, 1)


@cython.final
@cython.cclass
class ErrorTable:
    """The minimum errors for each state and reference prefix, in O(arcs * words) time.

    A large table stores only the stripe of columns `first_column` to `first_column + width`, in O(states *
    sqrt(words)) memory. It also skips rows whose cells all exceed `limit`, which doubles until a complete
    path is within it.
    """

    lattice: Lattice
    reference: vector[cython.int]
    incoming: IncomingArcs
    width: cython.int
    first_column: cython.int
    min_errors: cython.int  # errors of any complete path
    limit: cython.int
    is_active: vector[cython.char]  # whether the state's row has a cell within the limit
    cells: vector[cython.int]
    checkpoints: vector[cython.int]  # the first column of each stripe

    def __init__(self, lattice: Lattice, reference: Iterable[int], max_cells: cython.int) -> None:
        if not lattice.top_sorted or trim(lattice) is not lattice:
            raise LatticeError("the table of errors needs a trimmed, topologically sorted lattice")
        self.lattice = lattice
        for word in reference:
            self.reference.push_back(word)
        length: cython.int = self.reference.size()
        max_width: cython.int = max_cells // max(lattice.num_states, 1)
        self.width = max(min(max(max_width, cython.cast(cython.int, sqrt(length))), length), 1)
        self.incoming = IncomingArcs(lattice)
        self.cells.resize(cython.cast(cython.size_t, lattice.num_states) * (self.width + 1))
        self.checkpoints.reserve(cython.cast(cython.size_t, lattice.num_states) * (length // self.width + 1))
        self.is_active.resize(lattice.num_states)
        self.limit = UNREACHED - 1 if self.width >= length else max(self.width // 4, 1)
        with cython.nogil:
            while lattice.num_states and self._fill_stripes() > self.limit:
                self.limit = min(2 * cython.cast(cython.longlong, self.limit), UNREACHED - 1)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def get_errors(self, state: cython.int, column: cython.int) -> cython.int:
        """Returns the cell, which is exact up to `min_errors`, and an upper bound above that."""
        if not self.is_active[state]:
            return UNREACHED
        return self.cells[cython.cast(cython.size_t, state) * (self.width + 1) + column - self.first_column]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def load_previous_stripe(self, last_state: cython.int) -> cython.void:
        """Recomputes the preceding stripe for the states up to `last_state`."""
        self.first_column -= self.width
        self._fill_stripe(last_state)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _fill_stripes(self) -> cython.int:
        """Returns `min_errors`, which exceeds `limit` if that is too low."""
        length: cython.int = self.reference.size()
        self.first_column = 0
        self.checkpoints.assign(cython.cast(cython.size_t, self.lattice.num_states), UNREACHED)
        self.checkpoints[self.lattice.start] = 0
        while self._fill_stripe(self.lattice.num_states - 1) and self.first_column + self.width < length:
            for state in range(self.lattice.num_states):
                self.checkpoints.push_back(self.get_errors(state, self.first_column + self.width))
            self.first_column += self.width
        self.min_errors = UNREACHED
        for state in range(self.lattice.num_states):
            if is_final(self.lattice.finals[state]):
                self.min_errors = min(self.min_errors, self.get_errors(state, length))
        return self.min_errors

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _fill_stripe(self, last_state: cython.int) -> cython.bint:
        """Computes the current stripe, and returns whether any cell is within `limit`."""
        words = self.reference.data() + self.first_column
        length: cython.int = self.reference.size()
        count: cython.int = min(self.width, length - self.first_column)
        stride: cython.size_t = self.width + 1
        stripe: cython.size_t = self.first_column // self.width
        checkpoints = self.checkpoints.data() + stripe * self.lattice.num_states
        any_active: cython.bint = False
        for state in range(last_state + 1):
            row = self.cells.data() + state * stride
            is_initialized: cython.bint = checkpoints[state] <= self.limit
            if is_initialized:
                _initialize_row(row, checkpoints[state], count)
            for position in range(self.incoming.first[state], self.incoming.first[state + 1]):
                index = self.incoming.arcs[position]
                if self.is_active[self.incoming.sources[index]]:
                    if not is_initialized:
                        _initialize_row(row, UNREACHED, count)
                        is_initialized = True
                    source = self.cells.data() + self.incoming.sources[index] * stride
                    _relax_arc(source, self.lattice.arcs[index].word, words, count, row)
            self.is_active[state] = is_initialized and _relax_deletions(row, count) <= self.limit
            any_active |= self.is_active[state]
        return any_active


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _relax_arc(
    source: cython.p_int, word: cython.int, words: cython.p_int, count: cython.int, row: cython.p_int
) -> cython.void:
    if word == EPSILON:
        for column in range(count + 1):
            row[column] = min(row[column], source[column])
        return
    row[0] = min(row[0], source[0] + 1)
    for column in range(count):
        errors: cython.int = min(source[column + 1] + 1, source[column] + (words[column] != word))
        row[column + 1] = min(row[column + 1], errors)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _relax_deletions(row: cython.p_int, count: cython.int) -> cython.int:
    """Returns the minimum of `row`."""
    errors: cython.int = row[0]
    minimum: cython.int = errors
    for column in range(1, count + 1):
        errors = min(errors + 1, row[column])
        minimum = min(minimum, errors)
        row[column] = errors
    return minimum


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _initialize_row(row: cython.p_int, first: cython.int, count: cython.int) -> cython.void:
    row[0] = first
    for column in range(count):
        row[column + 1] = UNREACHED


@cython.final
@cython.cclass
class TieBreaker:
    """Ranks the nodes of a trimmed, non-empty lattice, so that oracle ties resolve as in Kaldi.

    Kaldi expands the lattice, removes epsilons and composes it with an edit transducer. The states that
    remain are *nodes*: the start, and the non-compact state after each word. Of equal predecessors Kaldi
    keeps the one that a depth-first search in ascending word order exits last or, after a reference wildcard,
    enters last. One such search therefore ranks the nodes without composition.
    """

    lattice: Lattice
    start_node: cython.int
    entry_times: vector[cython.int]
    exit_times: vector[cython.int]
    clock: cython.int
    pending: vector[int64_t]
    closure: vector[cython.int]
    last_visitor: vector[cython.int]
    num_visits: vector[cython.int]

    def __init__(self, lattice: Lattice) -> None:
        self.lattice = lattice
        self.start_node = lattice.num_arcs + lattice.start
        with cython.nogil:
            self.entry_times.resize(lattice.num_arcs + lattice.num_states)
            self.exit_times.resize(self.entry_times.size())
            self.last_visitor.resize(lattice.num_states, NO_ARC)
            self.num_visits.resize(lattice.num_states)
            self._enter_node(self.start_node)
            while not self.pending.empty():
                step = self.pending.back()
                self.pending.pop_back()
                self.clock += 1
                if unpack_high(step) == EXIT_MARKER:
                    self.exit_times[unpack_low(step)] = self.clock
                    self.num_visits[self.get_state(unpack_low(step))] = MAX_VISITS
                else:
                    self._enter_node(self.get_node(unpack_low(step)))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def get_node(self, arc: cython.int) -> cython.int:
        """Returns the node after the word: `arc` if it has several frames, else `num_arcs + dest`."""
        lattice_arc = self.lattice.arcs[arc]
        return arc if lattice_arc.num_ids > 1 else self.lattice.num_arcs + lattice_arc.dest

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def get_state(self, node: cython.int) -> cython.int:
        return self.lattice.arcs[node].dest if node < self.lattice.num_arcs else node - self.lattice.num_arcs

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def get_rank(self, node: cython.int, after_wildcard: cython.bint) -> cython.int:
        """Returns a positive rank. The higher one wins."""
        return self.entry_times[node] if after_wildcard else self.exit_times[node]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _enter_node(self, node: cython.int) -> cython.int:
        """Pushes the word arcs that follow `node`, with the lowest word id on top."""
        if self.entry_times[node]:
            return 0
        self.clock += 1
        self.entry_times[node] = self.clock
        self.pending.push_back(pack_pair(EXIT_MARKER, node))
        first = self.pending.size()
        self.closure.push_back(self.get_state(node))
        while not self.closure.empty():
            state = self.closure.back()
            self.closure.pop_back()
            if self.last_visitor[state] == node or self.num_visits[state] == MAX_VISITS:
                continue
            self.last_visitor[state] = node
            self.num_visits[state] += 1
            for index in range(self.lattice.first_arc[state], self.lattice.first_arc[state + 1]):
                if self.lattice.arcs[index].word == EPSILON:
                    self.closure.push_back(self.lattice.arcs[index].dest)
                else:
                    self.pending.push_back(pack_pair(-self.lattice.arcs[index].word, index))
        sort(self.pending.begin() + first, self.pending.end())
        return 0
