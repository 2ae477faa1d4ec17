"""Rescores each lattice under several settings, with one interface for n-gram and neural models."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from kaldilat.algorithms.rescoring.exact import apply_scorer
from kaldilat.core.convert import to_compact
from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.core.symbols import SymbolTable
from kaldilat.core.topology import top_sort, trim
from kaldilat.lm.interpolation import Interpolation, OpenVocabulary
from kaldilat.neural_lm.options import MAX_TOKENS, NeuralSearchOptions
from kaldilat.neural_lm.protocol import LeftToRightModel
from kaldilat.recipe.decode_dir.weighting import Weighting
from kaldilat.runtime.mapped_files import check_mapped_files
from kaldilat.runtime.result import NO_PATH, LatticeResult
lazy from kaldilat.loaders.transformer import Transformer
lazy from kaldilat.neural_lm.rescoring import MemoizedModel, search_stream

type Entries[T] = Iterable[tuple[str, T]]
type NewModel = str | LeftToRightModel
# Each has the `name` to record, and a `default_weight`. If it `is_pruned`, results depend on the weighting.
type Rescorer = NgramRescorer | NeuralRescorer
type Terms = Sequence[tuple[OpenVocabulary, float]]
# An interpolation weight, and the weighting at which the result will be read.
type Setting = tuple[float, Weighting]


class PendingLattice(NamedTuple):
    """One lattice under one setting. The functions may run on any thread.

    `compute_exact_paths` omits the paths whose cost is an estimate.
    """

    compute_result: Callable[[], LatticeResult]
    compute_exact_paths: Callable[[], Lattice]


class ScoredLattice(NamedTuple):
    """`results` has one element for each setting."""

    original: Lattice
    results: list[PendingLattice]


class NgramRescorer:
    """Rescores exactly and without determinizing, which preserves every path and each arc's alignment."""

    default_weight = 1.0
    is_pruned = False

    def __init__(self, name: str, model: OpenVocabulary) -> None:
        self.name = name
        self._model = model

    def score_lattices(
        self, lattices: Entries[Lattice], old: Terms, settings: Sequence[Setting]
    ) -> Entries[ScoredLattice]:
        def defer_rescoring(lattice: Lattice, weight: float) -> PendingLattice:
            compute_result = partial(self._rescore_lattice, lattice, old, weight)
            return PendingLattice(compute_result, lambda: compute_result().lattice)

        for key, lattice in lattices:
            yield key, ScoredLattice(lattice, [defer_rescoring(lattice, weight) for weight, _ in settings])

    def _rescore_lattice(self, lattice: Lattice, old: Terms, weight: float) -> LatticeResult:
        difference = Interpolation(
            [(self._model, weight), *((model, -weight * share) for model, share in old)]
        )
        acyclic = top_sort(to_compact(lattice))
        rescored = top_sort(trim(apply_scorer(acyclic, difference.create_scorer(), lm_scale=1)))
        check_mapped_files(difference.get_buffers())
        if rescored.num_states:
            return LatticeResult(rescored)
        warning = "the models accept none of its paths" if trim(lattice).num_states else NO_PATH
        return LatticeResult(rescored, warning)


class NeuralOptions(NamedTuple):
    """The options that only a neural model takes. None selects the default."""

    device: str | None = None
    beam: float | None = None
    max_hypotheses: int | None = None
    max_tokens: int | None = None

    def find_set_field(self, names: Iterable[str]) -> str:
        """Returns the first of the fields `names` that is not None, or an empty string."""
        return next((name for name in names if getattr(self, name) is not None), "")


class NeuralRescorer:
    """`model` is a Hugging Face name or directory, or any left-to-right model.

    With `memoize`, all calls of `score_lattices` share the model's predictions.
    """

    is_pruned = True

    def __init__(
        self, model: NewModel, words: SymbolTable, options: NeuralOptions, num_threads: int, *, memoize: bool
    ) -> None:
        if isinstance(model, str):
            device = "cpu" if options.device is None else options.device
            model = Transformer(model, device, options.max_tokens or MAX_TOKENS)
            if num_threads:
                model.set_num_threads(num_threads)
        elif name := options.find_set_field(["device", "max_tokens"]):
            raise KaldilatError(f"{name} cannot be set for a model that is loaded already")
        self.name = str(getattr(model, "name", "") or type(model).__name__)
        self._model = MemoizedModel(model) if memoize else model
        self._spellings = words.symbols
        defaults = NeuralSearchOptions()
        self._options = NeuralSearchOptions(
            beam=defaults.beam if options.beam is None else options.beam,
            max_hypotheses=options.max_hypotheses or defaults.max_hypotheses,
        )
        self.default_weight = self._options.lm_scale

    def score_lattices(
        self, lattices: Entries[Lattice], old: Terms, settings: Sequence[Setting]
    ) -> Entries[ScoredLattice]:
        all_options = [
            self._options._replace(
                lm_scale=weight, acoustic_scale=weighting.acoustic_scale, word_penalty=weighting.penalty
            )
            for weight, weighting in settings
        ]
        entries = ((entry, entry[1], options) for entry in lattices for options in all_options)
        searches = search_stream(entries, Interpolation(old), self._spellings, self._model)
        for batch in itertools.batched(searches, len(settings), strict=True):
            key, lattice = batch[0][0]
            results = [
                PendingLattice(
                    partial(scored.compute_lattice, weight), partial(scored.compute_exact_paths, weight)
                )
                for (_, scored), (weight, _) in zip(batch, settings, strict=True)
            ]
            yield key, ScoredLattice(lattice, results)
