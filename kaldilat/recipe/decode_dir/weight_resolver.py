"""Resolves the language model weight and word penalty from arguments, scores, logs or the lattices."""

from functools import cached_property

from kaldilat.core.errors import KaldilatError
from kaldilat.hmm.topology import is_chain_topology
from kaldilat.recipe.decode_dir.context import DiscoveryContext
from kaldilat.recipe.decode_dir.model import ModelFile
from kaldilat.recipe.decode_dir.weighting import (
    DEFAULT_SOURCE,
    Weighting,
    read_best_weighting,
    read_decoded_weighting,
)
from kaldilat.runtime.reporter import format_parameter, note
lazy from kaldilat.recipe.decode_dir.weight_estimation import estimate_lmwt


class WeightResolver:
    def __init__(self, context: DiscoveryContext, model: ModelFile) -> None:
        self._context, self._model = context, model

    @cached_property
    def decoded(self) -> Weighting:
        """The decoder's weighting, as far as the directory shows it."""
        weighting, source = read_decoded_weighting(self._context.logs[0])
        return weighting.with_overrides(lmwt=self._estimated_lmwt) if source == DEFAULT_SOURCE else weighting

    def resolve_weighting(self, *, lmwt: float | None = None, penalty: float | None = None) -> Weighting:
        """Returns a weighting in which `lmwt` and `penalty` default to the best scored, or the decoder's."""
        context = self._context
        if lmwt is not None and penalty is not None:
            return read_decoded_weighting(context.logs[0])[0]._replace(lmwt=lmwt, penalty=penalty)
        parameters = f"{format_parameter('lmwt')} and {format_parameter('word_penalty')}"
        weighting = context.find_common_value("weights", lambda log: read_best_weighting(log)[0], parameters)
        source = read_best_weighting(context.logs[0])[1]
        if lmwt is None and source == DEFAULT_SOURCE:
            if self._estimated_lmwt is None:
                raise KaldilatError(
                    f"{context.path!r} has no decoding log, and its chain lattices have too few paths to "
                    f"show their language model weight; give {format_parameter('lmwt', 1)}, or "
                    f"{format_parameter('lmwt', 10)} if they were decoded with post-decode-acwt 10"
                )
            if self._estimated_lmwt != weighting.lmwt:
                weighting = weighting._replace(lmwt=self._estimated_lmwt)
                source = "at which the lattices were pruned"
        if lmwt is None:
            note(f"Using the language model weight {weighting.lmwt:g}, {source}.")
        if penalty is None and weighting.penalty:
            note(f"Using the word insertion penalty {weighting.penalty:g}, {source}.")
        return weighting.with_overrides(lmwt=lmwt, penalty=penalty)

    @cached_property
    def _estimated_lmwt(self) -> float | None:
        """The weight of a directory that records none. None if its chain lattices show none either."""
        model = self._model.try_read_transitions()
        if model and not is_chain_topology(model.topology):
            return Weighting().lmwt
        estimate = estimate_lmwt(self._context.archives)
        # Without a model the lattices may be of any kind, so only the weight of chain models is trusted.
        return estimate if model or estimate == 1 else Weighting().lmwt
