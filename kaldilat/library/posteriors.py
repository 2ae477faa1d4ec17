"""The `Lattice` methods that sum over paths: posteriors, confidences and sequence training."""

import functools
from collections.abc import Iterable
from typing import Self

lazy from numpy import void
lazy from numpy.typing import NDArray

from kaldilat.algorithms.scales import Scales
from kaldilat.core.convert import to_compact
from kaldilat.library.arcs import to_posterior_array
from kaldilat.library.checks import (
    check_alignment,
    check_bool,
    check_float,
    check_int,
    check_iterable,
    check_type,
)
from kaldilat.library.combining import Combining
from kaldilat.library.consensus import Consensus
from kaldilat.library.models import Model
from kaldilat.library.results import SignedPosteriors
from kaldilat.library.symbols import Words, to_word_ids
from kaldilat.runtime.reporter import warn
lazy from kaldilat.algorithms.mbr.scaled import scale_and_decode_mbr
lazy from kaldilat.algorithms.paths.margin import compute_sentence_margin
lazy from kaldilat.algorithms.probabilities.forward_backward import compute_total_log_likelihood
lazy from kaldilat.algorithms.probabilities.posteriors import compute_arc_posteriors, compute_frame_posteriors
lazy from kaldilat.algorithms.probabilities.sequence_training import (
    FrameUnits,
    boost_lattice,
    compute_accuracy_posteriors,
)


class Posteriors(Combining):
    __slots__ = ()

    def log_likelihood(self, *, acoustic_scale: float | None = None, lm_scale: float = 1) -> float:
        """Returns the log of the total probability of all paths, or -inf if there is none."""
        return compute_total_log_likelihood(
            self._get_scales(acoustic_scale, lm_scale).scale_lattice(self._core)
        )

    def arc_posteriors(self, *, acoustic_scale: float | None = None, lm_scale: float = 1) -> NDArray[void]:
        """Returns word, start, end and posterior for each row of `trim().arcs`, like `lattice-arc-post`.

        The frames are word boundaries only after `align_words`.
        """
        scaled = self._get_scales(acoustic_scale, lm_scale).scale_lattice(self.trim()._core)
        return to_posterior_array(compute_arc_posteriors(scaled, minimum=-1))

    def frame_posteriors(
        self, *, acoustic_scale: float | None = None, lm_scale: float = 1
    ) -> list[list[tuple[int, float]]]:
        """Returns the (transition-id, posterior) pairs of each frame, like `lattice-to-post`."""
        scaled = self._get_scales(acoustic_scale, lm_scale).scale_lattice(self._core)
        return compute_frame_posteriors(scaled).posterior.to_list()

    def mbr(
        self,
        *,
        acoustic_scale: float | None = None,
        lm_scale: float = 1,
        word_penalty: float = 0,
        words: Words | None = None,
    ) -> Consensus:
        """Runs minimum Bayes risk decoding, like `lattice-mbr-decode`. For word times, `align_words` first.

        With `words`, the transcript is fixed and only its times and confidences are computed. A lattice
        without a complete path gives an empty transcript, with a warning.
        """
        scales = self._get_scales(acoustic_scale, lm_scale, word_penalty)
        ids = None if words is None else to_word_ids("words", words, self._symbols)
        decoding, warning = scale_and_decode_mbr(to_compact(self._core), scales, ids, improve=ids is None)
        if warning:
            warn(warning, self._key)
        return Consensus._from_decoding(decoding, self._format_words(decoding.words))

    def sentence_margin(self, *, acoustic_scale: float | None = None, lm_scale: float = 1) -> float:
        """Returns the cost difference between the two best word sequences, like `lattice-confidence`.

        It is infinite if there is only one word sequence.
        """
        return compute_sentence_margin(
            self._get_scales(acoustic_scale, lm_scale).scale_lattice(self._trim_or_raise())
        )

    def mpe_posteriors(
        self,
        model: Model,
        alignment: Iterable[int],
        *,
        silence_phones: Iterable[int] = (),
        one_silence_class: bool = False,
        acoustic_scale: float | None = None,
        lm_scale: float = 1,
    ) -> SignedPosteriors:
        """Returns the gradient of the expected frame-level phone accuracy, like `lattice-to-mpe-post`.

        `alignment` is the reference. `silence_phones` never count as correct, unless `one_silence_class`
        makes them all match each other.
        """
        units = _get_frame_units(model, silence_phones, by_pdf=False)
        scales = self._get_scales(acoustic_scale, lm_scale)
        return self._compute_signed_posteriors(units, alignment, one_silence_class, scales)

    def smbr_posteriors(
        self,
        model: Model,
        alignment: Iterable[int],
        *,
        silence_phones: Iterable[int] = (),
        one_silence_class: bool = False,
        acoustic_scale: float | None = None,
        lm_scale: float = 1,
    ) -> SignedPosteriors:
        """Computes `mpe_posteriors` with pdf accuracy instead, like `lattice-to-smbr-post`."""
        units = _get_frame_units(model, silence_phones, by_pdf=True)
        scales = self._get_scales(acoustic_scale, lm_scale)
        return self._compute_signed_posteriors(units, alignment, one_silence_class, scales)

    def boost(
        self,
        model: Model,
        alignment: Iterable[int],
        *,
        factor: float = 0.05,
        silence_phones: Iterable[int] = (),
        silence_error: float = 0,
    ) -> Self:
        """Subtracts `factor` from the graph cost per frame with a phone error, like `lattice-boost-ali`.

        An incorrect frame of one of `silence_phones` counts as `silence_error` errors.
        """
        self._trim_or_raise()
        boosted = boost_lattice(
            self._core,
            check_alignment(alignment),
            _get_frame_units(model, silence_phones, by_pdf=False),
            check_float("factor", factor),
            check_float("silence_error", silence_error, minimum=0, maximum=1),
        )
        return self._derive(boosted)

    def _compute_signed_posteriors(
        self, units: FrameUnits, alignment: Iterable[int], one_silence_class: bool, scales: Scales
    ) -> SignedPosteriors:
        posterior, correct = compute_accuracy_posteriors(
            scales.scale_lattice(self._trim_or_raise()),
            check_alignment(alignment),
            units,
            check_bool("one_silence_class", one_silence_class),
        )
        return SignedPosteriors(posterior.to_list(), correct)


def _get_frame_units(model: Model, silence_phones: Iterable[int], *, by_pdf: bool) -> FrameUnits:
    values = check_iterable("silence_phones", silence_phones, "a list of phone ids")
    phones = frozenset(check_int("a silence phone", phone, minimum=1) for phone in values)
    return _build_frame_units(check_type("model", model, Model), phones, by_pdf)


@functools.lru_cache(maxsize=4)
def _build_frame_units(model: Model, silence_phones: frozenset[int], by_pdf: bool) -> FrameUnits:
    """Caches the table, which takes longer to build than one utterance takes to score."""
    if unknown := silence_phones - model._transitions.topology.keys():
        raise ValueError(f"silence_phones has {min(unknown)}, which is not a phone of the model")
    return FrameUnits(model._transitions, silence_phones, by_pdf)
