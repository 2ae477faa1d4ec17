"""Pruned determinization on phones and words, and then on words alone, as in Kaldi's decoders."""

from kaldilat.algorithms.determinize.pruned import DeterminizeLimits, determinize
from kaldilat.algorithms.scales import UNSCALED, Scales
from kaldilat.core.convert import erase_words, merge_chains, to_compact
from kaldilat.core.lattice import Lattice
from kaldilat.core.rounding import DEFAULT_MAX_MEM
from kaldilat.core.stdlib import NamedTuple
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.runtime.reporter import format_parameter
from kaldilat.runtime.result import LatticeResult
lazy from kaldilat.algorithms.determinize.phone_labels import insert_phone_labels
lazy from kaldilat.algorithms.editing.frame_scores import restore_frame_scores
lazy from kaldilat.algorithms.editing.minimize import push_and_minimize


class PrunedDeterminizer(NamedTuple):
    """The phone pass runs if `phone_model` is set; alone, it keeps the best path of each pronunciation.

    Unless `compact` is set, the result is non-compact, with each frame's acoustic cost on its own arc.
    """

    beam: float
    limits: DeterminizeLimits = DeterminizeLimits(max_mem=DEFAULT_MAX_MEM)
    phone_model: TransitionModel | None = None
    word_pass: bool = True
    minimize: bool = False
    compact: bool = True

    def determinize(self, lattice: Lattice, scales: Scales = UNSCALED) -> LatticeResult:
        """Determinizes `lattice` at `scales`, and unscales the result. A warning reports a reduced beam."""
        result, beam = scales.scale_lattice(lattice), self.beam
        if self.phone_model is not None:
            result, max_word = insert_phone_labels(result, self.phone_model)
            result, beam = determinize(result, self.beam, self.limits)
            result = erase_words(result, max_word=max_word)
        if self.word_pass:
            result, word_beam = determinize(result, self.beam, self.limits)
            beam = min(beam, word_beam)
        else:
            result = to_compact(result) if self.phone_model is None else merge_chains(result)
        if self.minimize:
            result = push_and_minimize(result)
        result = scales.unscale_lattice(result) if self.compact else restore_frame_scores(result, lattice)
        if beam >= self.beam:
            return LatticeResult(result)
        return LatticeResult(
            result,
            f"determinization reached {format_parameter('max_mem')} or another limit, so its beam is "
            f"{beam:.3g} instead of {self.beam:g}; the best path is kept",
        )
