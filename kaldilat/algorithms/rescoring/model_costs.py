"""Adds a language model's costs to a lattice, or replaces one model's costs with another's."""

lazy import math

from kaldilat.algorithms.scales import Scales
from kaldilat.core.lattice import Lattice
from kaldilat.core.topology import trim
from kaldilat.lm.language_model import FstModel, LanguageModel
from kaldilat.runtime.mapped_files import check_mapped_files
from kaldilat.runtime.result import NO_PATH, LatticeResult
lazy from kaldilat.algorithms.rescoring.exact import rescore, rescore_by_shortest_path
lazy from kaldilat.algorithms.rescoring.pruned import rescore_pruned
lazy from kaldilat.lm.interpolation import FallbackModel
lazy from kaldilat.lm.shortest_path import ShortestPathModel

MAX_LISTED_WORDS = 10
# Kaldi's lattice-lmrescore-pruned has no options for these.
PRUNED_BEAM, PRUNED_MAX_ARCS = 6.0, 100_000


def create_subtracted_model(model: LanguageModel, vocabulary_size: int) -> LanguageModel:
    """Returns `model` as a decoding graph scores it, extended to score every word sequence.

    The lattices' cost for a word that the model rejects is unknown. It is estimated as that of a uniform
    distribution, which is low for a rare word: subtracting too much would make the word win.
    """
    if isinstance(model, FstModel):
        model = ShortestPathModel(model)
    return FallbackModel(model, math.log(max(vocabulary_size, 1)))


def describe_missing_old_words(lattice: Lattice, model: LanguageModel) -> str:
    """Returns the warning for the words whose cost `create_subtracted_model` estimates, or ""."""
    cause = _describe_missing_words(model.find_missing_words(lattice))
    return cause and f"the subtracted cost is an estimate: {cause}"


def add_model_costs(lattice: Lattice, model: LanguageModel, weight: float) -> LatticeResult:
    """Adds `weight` times the cost: the shortest path for an FST, and exact backoff for other models."""
    if weight == 0:
        return LatticeResult(lattice)
    if isinstance(model, FstModel):
        return _make_result(lattice, rescore_by_shortest_path(lattice, model, weight), model)
    try:
        return _make_result(lattice, rescore(lattice, model, weight), model)
    finally:
        check_mapped_files(model.get_buffers())


def replace_model_costs(
    lattice: Lattice,
    old: LanguageModel,
    new: LanguageModel,
    scales: Scales,
    *,
    weight: float,
    beam: float = PRUNED_BEAM,
    max_arcs: int = PRUNED_MAX_ARCS,
) -> LatticeResult:
    """Replaces the costs of `old` with those of `new`, keeping the paths within `beam` at `scales`."""
    try:
        rescored = scales.run_scaled(rescore_pruned, lattice, old, new, weight, beam, max_arcs)
        return _make_result(lattice, rescored, old, new)
    finally:
        check_mapped_files(old.get_buffers() + new.get_buffers())


def _make_result(lattice: Lattice, rescored: Lattice, *models: LanguageModel) -> LatticeResult:
    """Returns `rescored` with a warning that lists the missing words, whose paths were dropped."""
    cause = _describe_missing_words(
        sorted({word for model in models for word in model.find_missing_words(lattice)})
    )
    if rescored.num_states:
        return LatticeResult(rescored, cause and f"paths are lost: {cause}")
    if trim(lattice).num_states == 0:
        return LatticeResult(rescored, NO_PATH)
    return LatticeResult(rescored, f"no path is left: {cause or 'the language model accepts none'}")


def _describe_missing_words(words: list[int]) -> str:
    if not words:
        return ""
    listed = ", ".join(map(str, words[:MAX_LISTED_WORDS]))
    others = f" and {len(words) - MAX_LISTED_WORDS} more" if len(words) > MAX_LISTED_WORDS else ""
    return f"the language model lacks word {'ids' if words[1:] else 'id'} {listed}{others}"
