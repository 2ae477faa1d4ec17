"""The methods of `Lattice` that turn one lattice into another. Each imports its algorithm on first use."""

from typing import Self

from kaldilat.algorithms.cost_transforms import add_word_penalty, scale
from kaldilat.core.convert import to_compact
from kaldilat.core.rounding import DEFAULT_MAX_MEM
from kaldilat.library.checks import check_beam, check_bool, check_float, check_int, check_type
from kaldilat.library.exports import Exports
from kaldilat.library.fsts import Fst
from kaldilat.library.models import Model, WordAligner
from kaldilat.library.scales import check_invertible, check_scales
lazy from kaldilat.algorithms.align.phones import align_phones
lazy from kaldilat.algorithms.determinize.passes import PrunedDeterminizer
lazy from kaldilat.algorithms.determinize.pruned import DeterminizeLimits
lazy from kaldilat.algorithms.editing.minimize import push_and_minimize
lazy from kaldilat.algorithms.editing.push import push
lazy from kaldilat.algorithms.editing.relabel import project_on_ids, project_on_words, remove_alignments
lazy from kaldilat.algorithms.editing.reverse import reverse
lazy from kaldilat.algorithms.editing.word_fst import to_word_fst
lazy from kaldilat.algorithms.inspecting.depth import limit_depth
lazy from kaldilat.algorithms.prune import prune
lazy from kaldilat.algorithms.rescoring.exact import expand_ngram
lazy from kaldilat.algorithms.rescoring.graph_costs import (
    add_transition_costs,
    replace_alignment_with_phones,
    replace_words_with_phones,
)
lazy from kaldilat.algorithms.rescoring.neural import MIN_POSTERIOR, expand_lattice


class Editing(Exports):
    __slots__ = ()

    def scale(
        self,
        *,
        acoustic_scale: float = 1,
        lm_scale: float = 1,
        acoustic_to_lm: float = 0,
        lm_to_acoustic: float = 0,
    ) -> Self:
        """Multiplies the costs permanently, like `lattice-scale`. The last two add one old cost to the other.

        An acoustic scale that is applied here replaces the lattice's default, which becomes 1.
        """
        acoustic, lm, _ = check_scales(acoustic_scale, lm_scale)
        mixing = (
            check_float("acoustic_to_lm", acoustic_to_lm),
            check_float("lm_to_acoustic", lm_to_acoustic),
        )
        scaled = scale(self._core, lm, acoustic, *mixing)
        return self._derive(scaled) if acoustic == 1 else self._derive_scaled(scaled)

    def add_word_penalty(self, penalty: float) -> Self:
        """Adds to the graph cost of each word permanently, like `lattice-add-penalty`."""
        return self._derive(add_word_penalty(self._core, check_float("penalty", penalty)))

    def add_transition_costs(
        self, model: Model, *, transition_scale: float = 1, self_loop_scale: float = 1
    ) -> Self:
        """Adds the costs of the HMM transitions to the graph costs, like `lattice-add-trans-probs`."""
        added = add_transition_costs(
            self._core,
            check_type("model", model, Model)._transitions,
            check_float("transition_scale", transition_scale),
            check_float("self_loop_scale", self_loop_scale),
        )
        return self._derive(to_compact(added))

    def prune(self, beam: float, *, acoustic_scale: float | None = None, lm_scale: float = 1) -> Self:
        """Keeps the arcs that are on a path within `beam` of the best, like `lattice-prune`."""
        scales = check_invertible(self._get_scales(acoustic_scale, lm_scale))
        return self._derive(scales.run_scaled(prune, to_compact(self._core), check_beam("beam", beam)))

    def limit_depth(self, max_arcs: int, *, acoustic_scale: float | None = None, lm_scale: float = 1) -> Self:
        """Keeps at each frame the arcs with the best paths through them, like `lattice-limit-depth`."""
        scales = check_invertible(self._get_scales(acoustic_scale, lm_scale))
        limit = check_int("max_arcs", max_arcs)
        return self._derive(scales.run_scaled(limit_depth, to_compact(self._core), limit))

    def determinize(
        self,
        beam: float = 10,
        *,
        acoustic_scale: float | None = None,
        lm_scale: float = 1,
        model: Model | None = None,
        max_mem: int = DEFAULT_MAX_MEM,
        compact: bool = True,
    ) -> Self:
        """Keeps the best path of each word sequence within `beam`, like `lattice-determinize-pruned`.

        With a `model` a pass over phones comes first. Past `max_mem` bytes the beam narrows, with a warning.
        Unless `compact`, a state-level lattice gives a non-compact one with per-frame acoustic costs.
        """
        determinizer = PrunedDeterminizer(
            check_beam("beam", beam),
            DeterminizeLimits(max_mem=check_int("max_mem", max_mem, minimum=1, maximum=2**62)),
            phone_model=None if model is None else check_type("model", model, Model)._transitions,
            compact=check_bool("compact", compact),
        )
        scales = check_invertible(self._get_scales(acoustic_scale, lm_scale))
        return self._wrap_result(determinizer.determinize(self._core, scales))

    def push(self, *, strings: bool = True, weights: bool = True) -> Self:
        """Moves transition-ids and costs towards the start, like `lattice-push`."""
        flags = check_bool("strings", strings), check_bool("weights", weights)
        return self._derive(push(to_compact(self._core), *flags))

    def minimize(self) -> Self:
        """Merges equivalent states, like `lattice-minimize`. The lattice should be deterministic."""
        return self._derive(push_and_minimize(to_compact(self._core)))

    def reverse(self) -> Self:
        """Returns a non-compact lattice with every path reversed, like `lattice-reverse`."""
        return self._derive(reverse(self._core))

    def project(self, *, on_words: bool = True) -> Self:
        """Returns a non-compact acceptor of the words or of the transition-ids, like `lattice-project`."""
        if check_bool("on_words", on_words):
            return self._derive(project_on_words(self._core))
        return self._derive(project_on_ids(self._core)).with_symbols(None)

    def remove_alignments(self) -> Self:
        """Drops the transition-ids, and with them the times, like `lattice-rmali`."""
        return self._derive(remove_alignments(self._core))

    def expand_ngram(self, order: int) -> Self:
        """Splits states until all paths to each end in the same `order - 1` words, like the command."""
        return self._derive(expand_ngram(to_compact(self._core), check_int("order", order, minimum=1)))

    def expand(self, min_posterior: float = 0.1, *, acoustic_scale: float | None = None) -> Self:
        """Gives each arc above `min_posterior` a destination of its own, like `lattice-expand`."""
        threshold = check_float("min_posterior", min_posterior, minimum=MIN_POSTERIOR, maximum=1)
        scales = check_invertible(self._get_scales(acoustic_scale))
        return self._derive(scales.run_scaled(expand_lattice, to_compact(self._core), threshold))

    def align_words(self, aligner: WordAligner) -> Self:
        """Gives each arc the frames of one word or one silence, like `lattice-align-words`."""
        return self._wrap_result(
            check_type("aligner", aligner, WordAligner)._aligner.align_lattice(self._core)
        )

    def align_phones(self, model: Model, *, reorder: bool = True, keep_words: bool = False) -> Self:
        """Makes each arc one phone, like `lattice-align-phones`.

        Unless `keep_words`, each arc is labelled with its phone's id, and the result has no symbol table.
        """
        aligned = align_phones(
            to_compact(self._core),
            check_type("model", model, Model)._transitions,
            reorder=check_bool("reorder", reorder),
            phone_labels=not check_bool("keep_words", keep_words),
            keep_epsilons=keep_words,
        )
        result = self._wrap_result(aligned)
        return result if keep_words else result.with_symbols(None)

    def to_phones(self, model: Model, *, replace_words: bool = True) -> Self:
        """Replaces the words, or the transition-ids, by phones, like `lattice-to-phone-lattice`."""
        operands = to_compact(self._core), check_type("model", model, Model)._transitions
        if check_bool("replace_words", replace_words):
            return self._derive(to_compact(replace_words_with_phones(*operands))).with_symbols(None)
        return self._derive(replace_alignment_with_phones(*operands))

    def to_fst(self, *, acoustic_scale: float | None = None, lm_scale: float = 1) -> Fst:
        """Returns a word acceptor that sums the scaled graph and acoustic costs, like `lattice-to-fst`."""
        scales = self._get_scales(acoustic_scale, lm_scale)
        return Fst._wrap(to_word_fst(self._core, scales.lm, scales.acoustic))
