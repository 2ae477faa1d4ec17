"""The grid of weights, and the names of the files that scoring leaves in a decode directory."""

import math
import os
from collections.abc import Iterable
from typing import NamedTuple

from kaldilat.core.errors import KaldilatError
from kaldilat.recipe.decode_dir.weighting import MAX_WEIGHT, Weighting, is_number
from kaldilat.runtime.reporter import format_parameter

# Those of steps/scoring/score_kaldi_wer.sh, which suit lattices that were decoded at a weight in the range.
STOCK_WEIGHTS, STOCK_RANGE = (7.0, 17.0), (5, 20)
STOCK_PENALTIES = "0.0,0.5,1.0"
STOCK_MBR_BEAM = 6.0


class Cell(NamedTuple):
    """Both are text, since they are part of file names. The penalty keeps the user's spelling."""

    weight: str
    penalty: str


class Grid:
    """`cells` are in tie-breaking order: the first wins. `penalties` is a comma-separated list."""

    def __init__(self, weights: Iterable[float], penalties: str) -> None:
        self.weights = list(dict.fromkeys(f"{weight:g}" for weight in sorted(weights)))
        self.penalties = list(dict.fromkeys(penalties.replace(",", " ").split()))
        if not self.penalties or not all(map(is_number, self.penalties)):
            raise KaldilatError(
                f"{format_parameter('word_penalty')} should be numbers joined by commas, such as 0.0,0.5, "
                f"not {penalties!r}"
            )
        self.cells = [Cell(weight, penalty) for penalty in self.penalties for weight in self.weights]


def list_weights(
    decoded: Weighting,
    min_lmwt: float | None = None,
    max_lmwt: float | None = None,
    step: float | None = None,
) -> list[float]:
    """Returns the weights to score. The defaults suit `decoded`, the decoder's weighting."""
    low, high = STOCK_WEIGHTS
    if not STOCK_RANGE[0] <= decoded.lmwt <= STOCK_RANGE[1]:
        low, high = max(0.4 * decoded.lmwt, 1 / MAX_WEIGHT), min(2.4 * decoded.lmwt, MAX_WEIGHT)
        if min_lmwt is None and max_lmwt is None:
            step = step or 0.2 * decoded.lmwt
    low, high = min_lmwt or low, max_lmwt or high
    if low > high:
        raise KaldilatError(
            f"{format_parameter('min_lmwt')} is {low:g}, which is above {format_parameter('max_lmwt')}, "
            f"{high:g}"
        )
    step = step or _choose_step(low, high)
    num_steps = math.ceil((high - low) / step - 1e-6)
    if num_steps > MAX_WEIGHT:
        raise KaldilatError(
            f"{format_parameter('lmwt_step')} gives {num_steps:,} weights, and the limit is {MAX_WEIGHT:,}"
        )
    return [*(low + step * index for index in range(num_steps)), high]


def get_default_penalties(decoded: Weighting) -> str:
    if not decoded.penalty:
        return STOCK_PENALTIES
    return ",".join(str(round(decoded.penalty + offset, 6)) for offset in (0, -0.5, 0.5))


def _choose_step(low: float, high: float) -> float:
    """Returns 1 between integers, as in Kaldi, or else a round step that gives at least ten weights."""
    if low == high or (low % 1 == 0 and high % 1 == 0):
        return 1
    unit = 10.0 ** math.floor(math.log10((high - low) / 9.99))
    return max(step for step in (unit, 2 * unit, 5 * unit) if step <= (high - low) / 9.99)


class ScoringPaths:
    """`measure` is `wer` or `cer`. `directory` is not normalized, since it appears in the results."""

    def __init__(self, directory: str, measure: str) -> None:
        self.directory = directory
        self.measure = measure
        self._scoring = f"{directory}/scoring_kaldi"
        self._extension = "txt" if measure == "wer" else "chars.txt"
        self.reference = f"{self._scoring}/test_filt.{self._extension}"
        self.best = f"{self._scoring}/best_{measure}"
        self.details = f"{self._scoring}/{measure}_details"

    def get_hypotheses_path(self, cell: Cell) -> str:
        return f"{self._scoring}/penalty_{cell.penalty}/{cell.weight}.{self._extension}"

    def get_search_log(self, cell: Cell) -> str:
        return f"{self._scoring}/penalty_{cell.penalty}/log/best_path.{cell.weight}.log"

    def get_result_path(self, cell: Cell) -> str:
        return f"{self.directory}/{self.measure}_{cell.weight}_{cell.penalty}"

    def require_scored(self, grid: Grid) -> None:
        for path in map(self.get_hypotheses_path, grid.cells):
            if not os.path.isfile(path):
                raise KaldilatError(
                    f"there is no {path!r}; a later {format_parameter('stage')} needs the weights and "
                    "penalties of the first run"
                )
