"""Comparing a lattice with a reference alignment, frame by frame: MPFE, sMBR and boosted MMI.

A second forward-backward finds the expected number of correct frames. Time is linear in the
transition-ids; the lattice must be acyclic.
"""

import cython
from cython.cimports.kaldilat.algorithms.probabilities.forward_backward import ForwardBackward
from cython.cimports.kaldilat.algorithms.probabilities.posteriors import sum_by_frame
from cython.cimports.kaldilat.core.arc import Arc, get_total_cost, is_final
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.kaldilat.core.posterior import Posterior
from cython.cimports.kaldilat.core.times import StateTimes
from cython.cimports.kaldilat.hmm.transition_model import TransitionModel
from cython.cimports.libc.math import exp
from cython.cimports.libcpp.vector import vector

from kaldilat.core.convert import recompact_lattice
from kaldilat.core.errors import LatticeError
from kaldilat.core.stdlib import Collection, NamedTuple, Sequence
from kaldilat.core.topology import top_sort, trim

Unit = cython.struct(label=cython.int, is_silence=cython.bint)


class AccuracyPosteriors(NamedTuple):
    posterior: Posterior
    expected_correct_frames: float


@cython.final
@cython.cclass
class FrameUnits:
    """Maps each transition-id to the unit that is compared: its phone (MPFE, boosting) or pdf (sMBR)."""

    model: TransitionModel
    units: vector[Unit]  # by transition-id

    def __init__(self, model: TransitionModel, silence_phones: Collection[int], by_pdf: bool = False) -> None:
        self.model = model
        silence = set(silence_phones)
        for phone, pdf in zip(model.phones(), model.pdfs(), strict=True):
            self.units.push_back(Unit(label=pdf if by_pdf else phone, is_silence=phone in silence))


def compute_accuracy_posteriors(
    lattice: Lattice, alignment: Sequence[int], units: FrameUnits, one_silence_class: cython.bint = False
) -> AccuracyPosteriors:
    """Returns each posterior times the expected accuracy of the paths through it, minus the mean accuracy.

    Silence is never correct, unless `one_silence_class` makes all silence phones match. `lattice` must be
    scaled. Without a complete path there are no frames.
    """
    lattice = top_sort(trim(lattice))
    if lattice.num_states == 0:
        return AccuracyPosteriors(Posterior(), expected_correct_frames=0)
    reference = _Reference(lattice, alignment, units)
    passes = _AccuracyPasses(lattice)
    with cython.nogil:
        for state in range(lattice.num_states):
            final = lattice.finals[state]
            passes.final_values[state] = reference.count_correct(state, final, one_silence_class)
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                arc = lattice.arcs[index]
                passes.arc_values[index] = reference.count_correct(state, arc, one_silence_class)
        passes.run_backward()
        passes.run_forward()
    posterior = sum_by_frame(lattice, reference.times, passes.arc_values.data(), passes.final_values.data())
    return AccuracyPosteriors(posterior, passes.correct_after[lattice.start])


def boost_lattice(
    lattice: Lattice,
    alignment: Sequence[int],
    units: FrameUnits,
    factor: cython.float,
    silence_error: cython.float = 0,
) -> Lattice:
    """Returns a compact lattice whose graph costs are lower by `factor` for each frame error.

    A frame error on a silence phone counts as `silence_error` errors.
    """
    lattice = top_sort(lattice)
    reference = _Reference(lattice, alignment, units)
    builder = LatticeBuilder()
    with cython.nogil:
        builder.copy_structure(lattice)
        for state in range(lattice.num_states):
            builder.finals[state] = reference.boost_arc(state, lattice.finals[state], factor, silence_error)
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                builder.arcs[index] = reference.boost_arc(state, lattice.arcs[index], factor, silence_error)
    return recompact_lattice(builder.to_lattice(lattice.start, lattice.compact, lattice))


@cython.final
@cython.cclass
class _Reference:
    """The alignment's units, checked against a sorted lattice."""

    times: StateTimes
    ids: cython.p_int
    units: cython.pointer[Unit]
    expected: vector[Unit]

    def __init__(self, lattice: Lattice, alignment: Sequence[int], units: FrameUnits) -> None:
        units.model.check_lattice(lattice)
        try:
            units.model.check_alignment(alignment)
        except LatticeError as error:
            raise error.with_context("the alignment") from None
        self.times = StateTimes(lattice)
        self.ids = lattice.ids
        self.units = units.units.data()
        for transition_id in alignment:
            self.expected.push_back(self.units[cython.cast(cython.int, transition_id)])
        if len(alignment) != self.times.num_frames:
            raise LatticeError(
                f"the lattice has {self.times.num_frames} frames, but the alignment has {len(alignment)}; "
                "were they made from the same features, at the same frame rate?"
            )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def count_correct(self, state: cython.int, arc: Arc, one_silence_class: cython.bint) -> cython.int:
        expected = self.expected.data() + self.times.times[state]
        count: cython.int = 0
        for frame in range(arc.num_ids):
            unit = self.units[self.ids[arc.first_id + frame]]
            same: cython.bint = unit.label == expected[frame].label
            count += (
                same | (unit.is_silence & expected[frame].is_silence)
                if one_silence_class
                else same > unit.is_silence
            )
        return count

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def boost_arc(
        self, state: cython.int, arc: Arc, factor: cython.float, silence_error: cython.float
    ) -> Arc:
        """Subtracts frame by frame, to round as Kaldi does. Dead ends may lie outside the frames."""
        start = self.times.times[state]
        silence_step: cython.float = factor * silence_error
        for frame in range(min(arc.num_ids, self.times.num_frames - start) if start >= 0 else 0):
            unit = self.units[self.ids[arc.first_id + frame]]
            if unit.label != self.expected[start + frame].label:
                arc.graph -= silence_step if unit.is_silence else factor
        return arc


@cython.final
@cython.cclass
class _AccuracyPasses:
    """The values start as each arc's count of correct frames; `run_forward` turns them into its weight."""

    lattice: Lattice
    totals: ForwardBackward
    arc_values: vector[cython.float]
    final_values: vector[cython.float]
    correct_before: vector[cython.double]  # expected over the paths to each state
    correct_after: vector[cython.double]

    def __init__(self, lattice: Lattice) -> None:
        self.lattice = lattice
        self.totals = ForwardBackward(lattice)
        self.arc_values.resize(lattice.num_arcs)
        self.final_values.resize(lattice.num_states)
        self.correct_before.resize(lattice.num_states)
        self.correct_after.resize(lattice.num_states)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def run_backward(self) -> cython.void:
        betas = self.totals.betas.data()
        for state in range(self.lattice.num_states - 1, -1, -1):
            fraction: cython.double = exp(-get_total_cost(self.lattice.finals[state]) - betas[state])
            self.correct_after[state] = fraction * self.final_values[state]
            for index in range(self.lattice.first_arc[state], self.lattice.first_arc[state + 1]):
                arc = self.lattice.arcs[index]
                fraction = exp(betas[arc.dest] - get_total_cost(arc) - betas[state])
                self.correct_after[state] += fraction * (
                    self.arc_values[index] + self.correct_after[arc.dest]
                )

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def run_forward(self) -> cython.void:
        alphas = self.totals.alphas.data()
        for state in range(self.lattice.num_states):
            for index in range(self.lattice.first_arc[state], self.lattice.first_arc[state + 1]):
                arc = self.lattice.arcs[index]
                correct: cython.double = self.correct_before[state] + self.arc_values[index]
                fraction: cython.double = exp(alphas[state] - get_total_cost(arc) - alphas[arc.dest])
                self.correct_before[arc.dest] += fraction * correct
                self.arc_values[index] = self.compute_weight(
                    state, arc, correct + self.correct_after[arc.dest]
                )
            if is_final(self.lattice.finals[state]):
                correct = self.correct_before[state] + self.final_values[state]
                self.final_values[state] = self.compute_weight(state, self.lattice.finals[state], correct)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def compute_weight(self, state: cython.int, arc: Arc, correct: cython.double) -> cython.double:
        return exp(self.totals.get_log_posterior(state, arc)) * (
            correct - self.correct_after[self.lattice.start]
        )
