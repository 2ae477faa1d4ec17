"""Measures how well a language model explains the graph costs of lattices.

A path's graph cost is the sum of its LM cost, its transition costs and its lexicon cost. After the LM cost is
subtracted from the difference of two paths, two residuals remain:

- The pair residual is what a regression on transition costs and word and silence counts leaves. It is zero
  for the right model with an unweighted lexicon, and about 1 with pronunciation and silence probabilities.
- A contrast is a linear combination of pairs in which every pronunciation cancels, separately for each side
  with and without silence. Its residual is zero for the right model, whatever the lexicon's probabilities.
"""

import itertools
import math
import operator
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from kaldilat.algorithms.rescoring.path_pairs import ArcSummary, PathPairs
from kaldilat.core.lattice import Lattice
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.lm.interpolation import Interpolation
from kaldilat.lm.language_model import LanguageModel

MAX_PAIRS_PER_LATTICE = 100
# Replaces the cost difference of a pair that the model rejects.
REJECTED_COST = 50.0
# Residuals below this are rounding errors. Determinization quantizes costs to 1/1024.
ROUNDING_TOLERANCE = 0.01
# A contrast fails above the first value, and counts at most the second.
CONTRAST_TOLERANCE, MAX_CONTRAST_RESIDUAL = 0.05, 1.0
# In a CTC lattice, a contrast residual above this is the boost of a hotword phrase.
MIN_BOOST_RESIDUAL = 2.5
# Kaldi's default self-loop and transition scales, no word penalty, and no silence cost.
DEFAULT_COEFFICIENTS = (0.1, 1.0, 0.0, 0.0)
NUM_ITERATIONS = 12

type SparseVector = dict[Any, float]


class CostFit(NamedTuple):
    """Residuals are absolute values in nats; those of contrasts are per n-gram.

    `scaled_residual` is `mean_residual` if the model's costs may be multiplied by any factor.
    `lm_costs` are the model's cost differences, one for each pair.
    """

    lm_costs: list[float]
    is_exact: bool
    median_residual: float
    mean_residual: float
    scaled_residual: float = 0
    contrast_residual: float = 0
    num_failed_contrasts: int = 0
    num_contrasts: int = 0


class _Pair(NamedTuple):
    """Each field is the alternative path's value minus the best path's."""

    graph_cost: float
    regressors: list[float]  # in the order of DEFAULT_COEFFICIENTS
    lexicon_counts: SparseVector | None  # None if the lattice failed to align
    trigram_counts: SparseVector


class CostSample:
    """Path pairs from several lattices, against which any number of models can be measured.

    Unless the lattices are word-aligned, only words cancel in a contrast, so its residual is not zero.
    """

    def __init__(
        self, acoustic_scale: float, transitions: TransitionModel | None, *, is_aligned: bool, is_ctc: bool
    ) -> None:
        self.is_aligned, self.is_ctc = is_aligned, is_ctc
        self._acoustic_scale, self._transitions = acoustic_scale, transitions
        self._path_pairs: list[PathPairs] = []
        self._is_selected: list[bool] = []
        self._pairs: list[_Pair] = []
        self._seen: set[frozenset[tuple[Any, float]]] = set()

    def __len__(self) -> int:
        return len(self._pairs)

    @property
    def num_unaligned_pairs(self) -> int:
        """The pairs that are in no contrast, because their lattice failed to align."""
        return sum(pair.lexicon_counts is None for pair in self._pairs)

    @cached_property
    def baseline_contrast_residual(self) -> float:
        """The `contrast_residual` of a model whose costs are all zero."""
        return self.fit_model(Interpolation([])).contrast_residual

    def add_lattice(self, lattice: Lattice, *, is_aligned: bool) -> None:
        """Adds the pairs of `lattice`, which has one path per word sequence. Duplicate pairs are skipped."""
        path_pairs = PathPairs(lattice, self._acoustic_scale, MAX_PAIRS_PER_LATTICE)
        paths = path_pairs.list_pairs(self._transitions)
        self._path_pairs.append(path_pairs)
        for alternative, best in paths:
            trigram_counts = _subtract_counts(_list_trigrams(alternative), _list_trigrams(best))
            key = frozenset(trigram_counts.items())
            self._is_selected.append(bool(key) and key not in self._seen)
            if not self._is_selected[-1]:
                continue
            self._seen.add(key)
            graph_cost, *regressors = map(
                operator.sub, _sum_costs(alternative), _sum_costs(best), strict=True
            )
            entries = (self._list_lexicon_entries(path) for path in (alternative, best))
            lexicon_counts = _subtract_counts(*entries) if is_aligned == self.is_aligned else None
            self._pairs.append(_Pair(graph_cost, regressors, lexicon_counts, trigram_counts))

    def fit_model(self, model: LanguageModel) -> CostFit:
        if not self._pairs:
            return CostFit([], is_exact=True, median_residual=0, mean_residual=0)
        scorer = model.create_scorer()
        differences = [cost for pairs in self._path_pairs for cost in pairs.compute_cost_differences(scorer)]
        lm_costs = [
            cost if abs(cost) < math.inf else REJECTED_COST
            for cost in itertools.compress(differences, self._is_selected)
        ]
        targets = [pair.graph_cost - cost for pair, cost in zip(self._pairs, lm_costs, strict=True)]
        columns = [list(column) for column in zip(*(pair.regressors for pair in self._pairs), strict=True)]
        residuals = sorted(_compute_residuals(columns, targets, DEFAULT_COEFFICIENTS, prior_weight=1))
        fit = CostFit(
            lm_costs,
            is_exact=residuals[-1] < 3 * ROUNDING_TOLERANCE,
            median_residual=residuals[(len(residuals) - 1) // 2],
            mean_residual=_compute_mean(residuals),
        )
        if fit.is_exact:
            return fit
        scaled = _compute_residuals([*columns, lm_costs], targets, (*DEFAULT_COEFFICIENTS, 0), prior_weight=1)
        contrasts = self._compute_contrast_residuals(columns[:2], targets)
        return fit._replace(
            scaled_residual=_compute_mean(scaled),
            contrast_residual=_compute_mean([min(value, MAX_CONTRAST_RESIDUAL) for value in contrasts]),
            num_failed_contrasts=sum(value > CONTRAST_TOLERANCE for value in contrasts),
            num_contrasts=len(contrasts),
        )

    def _compute_contrast_residuals(self, columns: list[list[float]], targets: list[float]) -> list[float]:
        """Regresses the contrasts of `targets` on `columns`, the transition costs, which do not cancel."""

        def combine_pairs(values: list[float]) -> list[float]:
            return [sum(values[index] * factor for index, factor in row.items()) for row in self._contrasts]

        residuals = _compute_residuals(
            list(map(combine_pairs, columns)),
            combine_pairs(targets),
            DEFAULT_COEFFICIENTS[:2],
            prior_weight=ROUNDING_TOLERANCE,
        )
        return [value for value in residuals if not (self.is_ctc and value > MIN_BOOST_RESIDUAL)]

    @cached_property
    def _contrasts(self) -> list[SparseVector]:
        """Factors by pair index, from Gaussian elimination of the lexicon counts.

        Each contrast is normalized by its trigram counts. One in which those cancel too is uninformative.
        """
        column_by_entry: dict[Any, int] = {}
        pivots: dict[int, tuple[SparseVector, SparseVector]] = {}
        contrasts = []
        for index, pair in enumerate(self._pairs):
            if pair.lexicon_counts is None:
                continue
            # Pivoting on the newest entry keeps the rows sparse.
            row: SparseVector = {
                column_by_entry.setdefault(entry, len(column_by_entry)): count
                for entry, count in pair.lexicon_counts.items()
            }
            factors: SparseVector = {index: 1.0}
            while row and (column := max(row)) in pivots:
                pivot_row, pivot_factors = pivots[column]
                multiple = -row[column] / pivot_row[column]
                _add_multiple(row, pivot_row, multiple)
                _add_multiple(factors, pivot_factors, multiple)
            if row:
                pivots[max(row)] = row, factors
                continue
            trigram_counts: SparseVector = {}
            for pair_index, factor in factors.items():
                _add_multiple(trigram_counts, self._pairs[pair_index].trigram_counts, factor)
            if norm := math.hypot(*trigram_counts.values()):
                contrasts.append({pair_index: factor / norm for pair_index, factor in factors.items()})
        return contrasts

    def _list_lexicon_entries(self, path: list[ArcSummary]) -> list[Hashable]:
        """Returns the terms of the lexicon cost of `path`. None is a silence, and () the start.

        In a CTC lattice the cost of an out-of-vocabulary word depends on its frames instead.
        """
        if not self.is_aligned:
            return [arc.word for arc in path if arc.word]
        units = [(arc.word, arc.phones) if arc.word else None for arc in path if arc.word or arc.phones]
        if self.is_ctc:
            return [unit for unit in units if unit]
        return [
            entry
            for left, right in itertools.pairwise([(), *units])
            for entry in ((left, "before", right is None), (right, "after", left is None))
        ]


def _list_trigrams(path: list[ArcSummary]) -> list[Hashable]:
    words = [0, 0, *(arc.word for arc in path if arc.word)]
    return list(zip(words, words[1:], words[2:], strict=False))


def _sum_costs(path: list[ArcSummary]) -> list[float]:
    """Returns the graph cost, followed by the regressors."""
    words, phones, *costs = zip(*path, strict=True)
    num_words = len(words) - words.count(0)
    num_silences = sum(1 for word, arc_phones in zip(words, phones, strict=True) if arc_phones and not word)
    return [*map(math.fsum, costs), float(num_words), float(num_silences)]


def _subtract_counts(added: list[Hashable], removed: list[Hashable]) -> SparseVector:
    counts = Counter(added)
    counts.subtract(removed)
    return {item: count for item, count in counts.items() if count}


def _add_multiple(vector: SparseVector, other: Mapping[Any, float], multiple: float) -> None:
    for key, value in other.items():
        vector[key] = vector.get(key, 0) + multiple * value
        if abs(vector[key]) < 1e-9:
            del vector[key]


def _compute_mean(values: Sequence[float]) -> float:
    return sum(values) / max(len(values), 1)


def _compute_residuals(
    columns: list[list[float]], targets: list[float], prior: Sequence[float], *, prior_weight: float
) -> list[float]:
    """Returns the absolute residuals of a least-absolute-deviations fit, by reweighted least squares.

    One extra row for each coefficient pulls it to `prior` with `prior_weight`, which keeps the system
    regular. numpy would take longer to import than this takes to run.
    """
    num_rows, size = len(targets), len(columns)
    columns = [
        [*column, *(prior_weight * (row == index) for row in range(size))]
        for index, column in enumerate(columns)
    ]
    targets = [*targets, *(prior_weight * value for value in prior)]
    rows = list(zip(*columns, strict=True))
    weights = [1.0] * len(targets)
    for _ in range(NUM_ITERATIONS):
        weighted = [list(map(operator.mul, weights, column, strict=True)) for column in columns]
        system = [[math.sumprod(left, right) for right in (*columns, targets)] for left in weighted]
        coefficients = _solve_normal_equations(system)
        residuals = [
            abs(target - math.sumprod(coefficients, row)) for target, row in zip(targets, rows, strict=True)
        ]
        if max(residuals[:num_rows], default=0) < ROUNDING_TOLERANCE:
            break
        weights = [1 / max(value, ROUNDING_TOLERANCE / 3) for value in residuals]
    return residuals[:num_rows]


def _solve_normal_equations(system: list[list[float]]) -> list[float]:
    """Solves the augmented positive definite `system` in place, by Gauss-Jordan elimination."""
    for index, pivot_row in enumerate(system):
        pivot = pivot_row[index] or math.inf  # zero only by cancellation, with huge costs
        pivot_row[:] = [value / pivot for value in pivot_row]
        for row in system:
            if row is not pivot_row:
                row[:] = [value - row[index] * other for value, other in zip(row, pivot_row, strict=True)]
    return [row[-1] for row in system]
