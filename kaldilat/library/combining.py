"""The `Lattice` methods whose operand is another lattice, an FST or a model's scores."""

from collections.abc import Iterable, Mapping
from typing import Self

lazy from numpy.typing import ArrayLike

from kaldilat.algorithms.scales import Scales
from kaldilat.core import lattice as core
from kaldilat.core.convert import merge_chains, split_first_ids, to_compact
from kaldilat.library.arcs import to_float32_array
from kaldilat.library.checks import (
    MAX_PATHS,
    check_beam,
    check_float,
    check_int,
    check_iterable,
    check_type,
    make_type_error,
)
from kaldilat.library.editing import Editing
from kaldilat.library.fsts import Fst
from kaldilat.library.language_model import LanguageModel
from kaldilat.library.models import Model
from kaldilat.library.scales import check_invertible
from kaldilat.library.symbols import check_compatible_tables, to_word_id
lazy from kaldilat.algorithms.combining.compose import NO_LABEL, RightOperand, compose
lazy from kaldilat.algorithms.combining.difference import difference
lazy from kaldilat.algorithms.combining.equivalence import find_counterexample
lazy from kaldilat.algorithms.combining.interpolate import interpolate_lattices
lazy from kaldilat.algorithms.combining.systems import System, combine_systems
lazy from kaldilat.algorithms.combining.union import union
lazy from kaldilat.algorithms.editing.relabel import project_on_words
lazy from kaldilat.algorithms.rescoring.model_costs import add_model_costs, replace_model_costs
lazy from kaldilat.algorithms.rescoring.neural import add_arc_scores
lazy from kaldilat.decoder.rescore import add_acoustic_costs
lazy from kaldilat.decoder.scores import MatrixScores
lazy from kaldilat.lm.arc_scores import ArcScores


class Combining(Editing):
    __slots__ = ()

    def union(self, *others: Self) -> Self:
        """Returns the union with `others`. Unlike `lattice-union`, it does not determinize."""
        operands = [self._check_operand("each operand", other) for other in others]
        return self._derive(union([self._core, *operands]))

    def combine(
        self,
        *others: Self,
        weights: Iterable[float] | None = None,
        acoustic_scale: float | None = None,
        lm_scale: float = 1,
    ) -> Self:
        """Combines several systems' lattices for `mbr`, like `lattice-combine`. The result stays scaled.

        `weights` are the system weights, starting with this lattice's, and are uniform by default. Without
        `acoustic_scale`, each lattice uses its own default.
        """
        for other in others:
            self._check_operand("each operand", other)
        lattices = [self, *others]
        weights = _normalize_weights(weights, len(lattices))
        systems = []
        for index, lattice in enumerate(lattices):
            scales = lattice._get_scales(acoustic_scale, lm_scale)
            systems.append(System(f"system {index + 1}", to_compact(lattice._core), scales, weights[index]))
        return self._derive_scaled(self._wrap_result(combine_systems(systems))._core)

    def interpolate(self, other: Self, *, alpha: float = 0.5) -> Self:
        """Returns the word sequences in both lattices, like `lattice-interp`. The result may be empty.

        Each cost is `alpha` times this lattice's plus `1 - alpha` times that of `other`.
        """
        operand = self._check_operand("other", other)
        return self._derive(interpolate_lattices(self._core, operand, check_float("alpha", alpha)))

    def difference(self, other: Self) -> Self:
        """Removes the word sequences of `other`, like `lattice-difference`. The result may be empty."""
        return self._derive(difference(to_compact(self._core), self._check_operand("other", other)))

    def is_equivalent(self, other: Self, *, delta: float = 0.1, num_paths: int = 20) -> bool:
        """Tests if `num_paths` random paths cost the same within `delta`, like `lattice-equivalent`."""
        counterexample = find_counterexample(
            self._core,
            self._check_operand("other", other),
            check_int("num_paths", num_paths, minimum=1, maximum=MAX_PATHS),
            check_beam("delta", delta),
        )
        return counterexample is None

    def compose(
        self, other: Fst | Self, *, phi_label: int | str | None = None, rho_label: int | str | None = None
    ) -> Self:
        """Composes the words with an FST's input labels or a lattice's words, like `lattice-compose`.

        Costs are added, and the alignments are this lattice's. The result is empty if no path matches. If no
        arc matches a word, a `phi_label` arc backs off without consuming it, and a `rho_label` arc consumes
        it.
        """
        if not isinstance(other, Fst | Combining):
            raise make_type_error("other", "a kaldilat.Fst or a kaldilat.Lattice", other)
        labels = [
            NO_LABEL if word is None else to_word_id(word, self._symbols) for word in (phi_label, rho_label)
        ]
        fst = other._fst if isinstance(other, Fst) else project_on_words(self._check_operand("other", other))
        return self._derive(merge_chains(compose(split_first_ids(self._core), RightOperand(fst, *labels))))

    def rescore(self, lm: LanguageModel, *, weight: float = 1) -> Self:
        """Adds `weight` times the costs of `lm` to the graph costs; `weight=-1` subtracts them.

        Like `lattice-lmrescore` and `lattice-lmrescore-const-arpa`, it determinizes the result.
        """
        model = check_type("lm", lm, LanguageModel)._get_model(self._symbols)
        return self._wrap_result(add_model_costs(self._core, model, check_float("weight", weight)))

    def rescore_pruned(
        self,
        old_lm: LanguageModel,
        new_lm: LanguageModel,
        *,
        acoustic_scale: float | None = None,
        weight: float = 1,
        beam: float = 6,
        max_arcs: int = 100_000,
    ) -> Self:
        """Replaces `old_lm` costs with `new_lm` by pruned composition, like `lattice-lmrescore-pruned`."""
        result = replace_model_costs(
            to_compact(self._core),
            check_type("old_lm", old_lm, LanguageModel)._get_model(self._symbols),
            check_type("new_lm", new_lm, LanguageModel)._get_model(self._symbols),
            check_invertible(self._get_scales(acoustic_scale)),
            weight=check_float("weight", weight),
            beam=check_beam("beam", beam),
            max_arcs=check_int("max_arcs", max_arcs, minimum=1),
        )
        return self._wrap_result(result)

    def rescore_acoustics(self, model: Model, log_likelihoods: ArrayLike, *, old_scale: float = 0) -> Self:
        """Recomputes the acoustic costs from a frames-by-pdfs matrix, like `lattice-rescore-mapped`.

        The new costs are added to `old_scale` times the old ones.
        """
        transitions = check_type("model", model, Model)._transitions
        scores = MatrixScores(to_float32_array("log_likelihoods", log_likelihoods, dimensions=2))
        scaled = Scales(acoustic=check_float("old_scale", old_scale)).scale_lattice(to_compact(self._core))
        return self._derive(add_acoustic_costs(scaled, transitions, scores))

    def add_arc_costs(self, costs: Mapping[tuple[int, int], float], *, weight: float = 1) -> Self:
        """Adds `costs` to the graph costs of word arcs and final states, like `lattice-add-nnlmscore`.

        A key is (source, dest) with the state ids of `path_cover`, or (state, state) for a final state.
        """
        if not isinstance(costs, Mapping):
            raise make_type_error("costs", "a mapping from pairs of states to numbers", costs)
        scores = ArcScores()
        for pair, cost in costs.items():
            if not isinstance(pair, tuple) or len(pair) != 2:
                raise make_type_error("each key of costs", "a pair of states", pair)
            source, dest = (check_int("a state", state) for state in pair)
            scores.add(source, dest, check_float(f"the cost of {pair}", cost))
        return self._derive(add_arc_scores(to_compact(self._core), scores, check_float("weight", weight)))

    def _check_operand(self, name: str, other: object) -> core.Lattice:
        """Returns the core lattice of `other`. Words are matched by id, so the symbol tables must agree."""
        if not isinstance(other, Combining):
            raise make_type_error(name, "a kaldilat.Lattice", other)
        check_compatible_tables(self._symbols, other._symbols, "the lattices")
        return other._core


def _normalize_weights(weights: Iterable[float] | None, count: int) -> list[float]:
    if weights is None:
        return [1 / count] * count
    values = list(check_iterable("weights", weights, "a list of numbers"))
    for weight in values:
        check_float("each weight", weight, minimum=0)
    if len(values) != count:
        raise ValueError(f"weights has {len(values)} values, expected {count}, one per lattice")
    if not any(values):
        raise ValueError("weights are all 0, expected at least one positive value")
    total = sum(map(float, values))
    return [float(weight) / total for weight in values]
