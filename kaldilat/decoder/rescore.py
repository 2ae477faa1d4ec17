"""Adds new acoustic costs along a lattice's transition-ids. Only the pdfs that it uses are scored."""

import cython
from cython.cimports.kaldilat.core.arc import Arc
from cython.cimports.kaldilat.core.bits import pack_pair, unpack_low
from cython.cimports.kaldilat.core.lattice import Lattice, LatticeBuilder
from cython.cimports.kaldilat.core.times import StateTimes
from cython.cimports.kaldilat.decoder.scores import Scores
from cython.cimports.kaldilat.hmm.transition_model import TransitionModel
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libcpp.algorithm import sort
from cython.cimports.libcpp.vector import vector

from kaldilat.core.errors import LatticeError
from kaldilat.core.topology import top_sort, trim


class LengthMismatchError(LatticeError):
    """The lattice and the scores are of different lengths."""


def add_acoustic_costs(
    lattice: Lattice, model: TransitionModel, scores: Scores, allow_longer: bool = False
) -> Lattice:
    """Returns `lattice`, sorted and trimmed, with the negated `scores` added to its acoustic costs.

    Columns past the model's pdfs are ignored, as in Kaldi. `allow_longer` permits surplus frames.
    """
    if scores.num_columns < model.num_pdfs:
        scores.check_columns(model.num_pdfs, exact=True)
    model.check_lattice(lattice)
    lattice = top_sort(trim(lattice))
    if lattice.num_states == 0:
        return lattice
    times = StateTimes(lattice)
    if scores.num_frames < times.num_frames or (scores.num_frames > times.num_frames and not allow_longer):
        raise LengthMismatchError(
            f"its lattice has {times.num_frames} frames, but its scores have {scores.num_frames}"
        )
    builder = LatticeBuilder()
    by_time = vector[int64_t]()
    with cython.nogil:
        builder.copy_structure(lattice)
        # In order of time, a score is still cached when the next arc needs it.
        for state in range(lattice.num_states):
            by_time.push_back(pack_pair(times.times[state], state))
        sort(by_time.begin(), by_time.end())
        for key in by_time:
            state = unpack_low(key)
            frame: cython.int = times.times[state]
            for index in range(lattice.first_arc[state], lattice.first_arc[state + 1]):
                builder.arcs[index] = _rescore_arc(builder.arcs[index], frame, lattice, model, scores)
            builder.finals[state] = _rescore_arc(builder.finals[state], frame, lattice, model, scores)
    return builder.to_lattice(lattice.start, lattice.compact, lattice)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _rescore_arc(
    arc: Arc, frame: cython.int, lattice: Lattice, model: TransitionModel, scores: Scores
) -> Arc:
    for offset in range(arc.num_ids):
        pdf: cython.int = model.transitions[lattice.ids[arc.first_id + offset]].pdf
        arc.acoustic -= scores.get_log_like(frame + offset, pdf)
    return arc
