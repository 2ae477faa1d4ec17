"""The expected edit distance between a lattice and a hypothesis, and the word posteriors of each bin.

The table has a row for each state and a column for each hypothesis position. If that is too large, a row
keeps only a band around its lowest-cost cell, and the bands widen until no alignment of non-negligible
probability comes near an edge. Time and memory are then linear in the lattice.

Ties between alignments are common and rounding decides them, so every sum keeps Kaldi's order.
"""

import cython
from cython.cimports.kaldilat.algorithms.mbr.records import Band, Gamma, IncomingArc
from cython.cimports.kaldilat.core.arc import EPSILON
from cython.cimports.kaldilat.core.bits import pack_pair
from cython.cimports.kaldilat.core.containers import IndexMap
from cython.cimports.kaldilat.core.lattice import Lattice
from cython.cimports.kaldilat.core.log_math import log_add
from cython.cimports.kaldilat.core.topology import IncomingArcs
from cython.cimports.libc.math import INFINITY, exp
from cython.cimports.libcpp.algorithm import reverse
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError

# An insertion costs slightly more than aligning to an epsilon bin, so that the word enters the sausage.
INSERTION_PENALTY = cython.declare(cython.float, 1e-5)
INITIAL_HALF_WIDTH = cython.declare(cython.int, 24)
EDGE_WIDTH = cython.declare(cython.int, 4)
NEGLIGIBLE_MASS = cython.declare(cython.double, 1e-12)
MAX_BYTES = cython.declare(cython.size_t, 2_000_000_000)

# The bits of a choice. With neither, the arc's word is aligned to the bin.
SKIPS_WORD = cython.declare(cython.char, 1)
SKIPS_BIN = cython.declare(cython.char, 2)


@cython.final
@cython.cclass
class EditRecursion:
    """Requires a sorted, trimmed lattice whose last state is its only final state, with zero cost."""

    num_states: cython.int
    first_incoming: vector[cython.int]
    incoming: vector[IncomingArc]
    times: vector[cython.int]
    hypothesis: cython.p_int  # position q, counted from 1, is hypothesis[q - 1]
    length: cython.int
    exact_cells: cython.longlong
    half_width: cython.int
    is_band_narrow: cython.bint
    bands: vector[Band]
    table: vector[cython.double]  # distances in the forward pass, and probabilities in the backward pass
    choices: vector[cython.char]
    gammas: vector[Gamma]
    gamma_indexes: IndexMap
    risk: cython.double

    def __init__(self, lattice: Lattice, exact_cells: cython.longlong) -> None:
        self.num_states = lattice.num_states
        self.exact_cells = exact_cells
        self.half_width = INITIAL_HALF_WIDTH
        self.gamma_indexes = IndexMap()
        incoming = IncomingArcs(lattice)
        with cython.nogil:
            self.bands.resize(lattice.num_states)
            self.times.resize(lattice.num_states)
            self.incoming.reserve(lattice.num_arcs)
            for index in incoming.arcs:
                arc, source = lattice.arcs[index], incoming.sources[index]
                # Combined systems may disagree about lengths; the first incoming arc gives the time.
                if index == incoming.arcs[incoming.first[arc.dest]]:
                    self.times[arc.dest] = self.times[source] + arc.num_ids
                log_prob: cython.float = -(arc.graph + arc.acoustic)
                self.incoming.push_back(IncomingArc(source, arc.word, log_prob, 0, 0))
            self.first_incoming.swap(incoming.first)
            self._compute_fractions()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _compute_fractions(self) -> cython.int:
        alphas = vector[cython.double]()
        alphas.resize(self.num_states)
        for state in range(1, self.num_states):
            total: cython.double = -INFINITY
            for index in range(self.first_incoming[state], self.first_incoming[state + 1]):
                arc = self.incoming[index]
                total = log_add(total, alphas[arc.source] + arc.log_prob)
            alphas[state] = total
            for index in range(self.first_incoming[state], self.first_incoming[state + 1]):
                arc = self.incoming[index]
                self.incoming[index].fraction = exp(alphas[arc.source] + arc.log_prob - total)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_best_words(self, words: cython.pointer[vector[cython.int]]) -> cython.int:
        """Appends the best path's words. It sums in float32, so that near ties resolve as in Kaldi."""
        scores = vector[cython.float]()
        best = vector[cython.int]()
        scores.resize(self.num_states)
        best.resize(self.num_states)
        for state in range(1, self.num_states):
            for index in range(self.first_incoming[state], self.first_incoming[state + 1]):
                score: cython.float = scores[self.incoming[index].source] + self.incoming[index].log_prob
                if index == self.first_incoming[state] or score > scores[state]:
                    scores[state] = score
                    best[state] = index
        state = self.num_states - 1
        while state:
            words[0].push_back(self.incoming[best[state]].word)
            state = self.incoming[best[state]].source
        reverse(words[0].begin(), words[0].end())
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def run(self, hypothesis: cython.pointer[vector[cython.int]]) -> cython.int:
        """Sets `risk` and `gammas`. Each bin has an entry for epsilon, which may have no mass."""
        self.hypothesis = hypothesis[0].data()
        self.length = hypothesis[0].size()
        exact: cython.bint = cython.cast(cython.longlong, self.num_states) * self.length <= self.exact_cells
        while True:
            self._run_forward(self.length if exact else self.half_width)
            self._run_backward()
            if not self.is_band_narrow:
                return 0
            self.half_width *= 2

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _run_forward(self, half_width: cython.int) -> cython.int:
        self.table.clear()
        self.choices.clear()
        row_size: cython.size_t = min(2 * half_width + 8, self.length + 1)
        self.table.reserve(min(self.num_states * row_size, MAX_BYTES // 8))
        self._add_row(0, half_width)
        for position in range(1, self.bands[0].high + 1):
            self.table[position] = self.table[position - 1] + (self.hypothesis[position - 1] != EPSILON)
        for state in range(1, self.num_states):
            self._add_row(state, half_width)
            band = self.bands[state]
            for index in range(self.first_incoming[state], self.first_incoming[state + 1]):
                self._accumulate_arc(band, self.incoming.data() + index)
            for position in range(band.low, band.high + 1 if half_width < self.length else 0):
                if self.table[band.offset + position] <= self.table[band.offset + band.best_column]:
                    band.best_column = position
            self.bands[state].best_column = band.best_column
        self.risk = self.table.back()
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _add_row(self, state: cython.int, half_width: cython.int) -> cython.int:
        """Neither end of a band lies below that of a predecessor, so every arc has a value in every cell."""
        low: cython.int = 0
        high: cython.int = half_width
        min_best_column: cython.int = self.length if state else 0
        for index in range(self.first_incoming[state], self.first_incoming[state + 1]):
            source_band = self.bands[self.incoming[index].source]
            low = max(low, source_band.low)
            high = max(high, source_band.high, source_band.best_column + half_width)
            min_best_column = min(min_best_column, source_band.best_column)
        low = max(low, min_best_column - half_width)
        if high > self.length or state == self.num_states - 1:
            high = self.length
        size: cython.longlong = self.table.size()
        if 8 * self.table.size() + self.choices.size() > MAX_BYTES:
            raise LatticeError(
                "aligning the lattice with the hypothesis needs more than 2 GB; prune the lattice, "
                "and check that any transcript that you gave belongs to it"
            )
        self.bands[state] = Band(low=low, high=high, best_column=low, offset=size - low)
        self.table.resize(size + high - low + 1)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _accumulate_arc(self, band: Band, arc: cython.pointer[IncomingArc]) -> cython.int:
        """Extends the source's row by `arc`, records each choice, and adds the weighted row to `band`."""
        source_band = self.bands[arc[0].source]
        arc[0].offset = cython.cast(cython.longlong, self.choices.size()) - source_band.low
        self.choices.resize(arc[0].offset + band.high + 1)
        choices: cython.p_char = self.choices.data() + arc[0].offset
        source: cython.p_double = self.table.data() + source_band.offset
        row: cython.p_double = self.table.data() + band.offset
        hypothesis = self.hypothesis
        word = arc[0].word
        fraction: cython.double = arc[0].fraction
        insertion: cython.double = 1.0 + INSERTION_PENALTY if word != EPSILON else 0.0
        diagonal: cython.double = source[source_band.low]
        distance: cython.double = diagonal + insertion
        choices[source_band.low] = SKIPS_WORD
        if source_band.low == band.low:
            row[band.low] += fraction * distance
        for position in range(source_band.low + 1, band.high + 1):
            above: cython.double = source[position] if position <= source_band.high else INFINITY
            match_cost: cython.double = diagonal + (hypothesis[position - 1] != word)
            insert_cost: cython.double = above + insertion
            delete_cost: cython.double = distance + (hypothesis[position - 1] != EPSILON)
            arc_cost: cython.double = min(match_cost, insert_cost)
            choices[position] = (match_cost > insert_cost) + 2 * (arc_cost > delete_cost)
            distance = min(arc_cost, delete_cost)
            diagonal = above
            if position >= band.low:
                row[position] += fraction * distance
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _run_backward(self) -> cython.int:
        self.is_band_narrow = False
        self.gamma_indexes.clear()
        self.gammas.clear()
        for position in range(self.length):
            self.gammas.push_back(Gamma(bin=position, word=EPSILON, mass=0, start=0, end=0))
        self.table.assign(self.table.size(), 0.0)
        self.table[self.table.size() - 1] = 1
        for state in range(self.num_states - 1, -1, -1):
            band = self.bands[state]
            lowest: cython.int = band.high + 1
            highest: cython.int = -1
            for position in range(band.low, band.high + 1):
                mass: cython.double = self.table[band.offset + position]
                if mass != 0:
                    lowest = min(lowest, position)
                    highest = position
                    self.is_band_narrow |= mass > NEGLIGIBLE_MASS and (
                        (band.low > 0 and position < band.low + EDGE_WIDTH)
                        or (band.high < self.length and position > band.high - EDGE_WIDTH)
                    )
            for index in range(self.first_incoming[state], self.first_incoming[state + 1]):
                self._trace_arc(state, self.incoming[index], lowest, highest)
        mass = 0
        for position in range(self.bands[0].high, 0, -1):
            mass += self.table[position]
            self._add_gamma(position, EPSILON, mass, start=0, end=0)
        if not 0.5 < mass + self.table[0] < 2:
            raise LatticeError("the costs are too large to give probabilities")
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _trace_arc(
        self, state: cython.int, arc: IncomingArc, lowest: cython.int, highest: cython.int
    ) -> cython.int:
        """Backtracks the choices of `arc` from the positions `lowest` to `highest`, which hold the mass."""
        source_band = self.bands[arc.source]
        offset = self.bands[state].offset
        mass: cython.double = 0
        for position in range(highest, source_band.low - 1, -1):
            if position >= lowest:
                mass += arc.fraction * self.table[offset + position]
            elif mass == 0:
                break
            if mass == 0:
                continue
            choice = self.choices[arc.offset + position]
            if choice & SKIPS_BIN:
                self._add_gamma(position, EPSILON, mass, self.times[state], self.times[state])
                continue
            if choice != SKIPS_WORD:
                self._add_gamma(position, arc.word, mass, self.times[arc.source], self.times[state])
            # Only costs that overflow can point beyond the band.
            self.table[source_band.offset + min(position - (choice != SKIPS_WORD), source_band.high)] += mass
            mass = 0
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def _add_gamma(
        self, position: cython.int, word: cython.int, mass: cython.double, start: cython.int, end: cython.int
    ) -> cython.int:
        index: cython.int = position - 1
        if word != EPSILON:
            index = self.gamma_indexes.setdefault(pack_pair(position, word), self.gammas.size())
            if index == cython.cast(cython.int, self.gammas.size()):
                self.gammas.push_back(Gamma(bin=position - 1, word=word, mass=0, start=0, end=0))
        self.gammas[index].mass += mass
        self.gammas[index].start += start * mass
        self.gammas[index].end += end * mass
        return 0
