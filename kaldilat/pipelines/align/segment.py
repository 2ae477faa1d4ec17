"""Aligns one segment with a window of its transcript, in two steps.

The first decides which tokens were spoken. The transcript is searched as it is, and edits are allowed only if
that fails or leaves a stretch that the filler phone explains better, since they need a much wider beam. The
second step refines the boundaries between the edits.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from kaldilat.decoder.filler_scores import FillerScores
from kaldilat.decoder.scores import Scores
from kaldilat.pipelines.align.intervals import Floats, Interval, Kind, SegmentAlignment
from kaldilat.pipelines.align.model import AlignmentModel, References
from kaldilat.pipelines.align.search import WIDE_BEAM, Window, WindowGraph
from kaldilat.pipelines.align.tokens import Token
lazy from kaldilat.pipelines.align.ctc_boundaries import widen_words
lazy from kaldilat.pipelines.align.edits import EditSearch

# Both are scaled costs. Edits are searched if the filler phone gains more over a stretch of frames.
BEAM = 14.0
MIN_FILLER_GAIN = 4.0


class SegmentAligner:
    """Keeps the graph that both steps usually share."""

    def __init__(self, model: AlignmentModel, tokens: Sequence[Token]) -> None:
        self._model, self._tokens = model, tokens
        self._shared_graph: WindowGraph | None = None

    def find_tokens(self, window: Window, scores: Scores, references: References) -> SegmentAlignment:
        model, filler = self._model, references.filler
        graph = WindowGraph(model, self._tokens, window)
        self._shared_graph = graph if window.min_tokens == len(window.token_indexes) else None
        beams = (BEAM, WIDE_BEAM, math.inf) if model.verbatim else (BEAM,)
        result = graph.find_best_path(FillerScores(scores, filler[None], 0), beams)
        if not result or (not model.verbatim and self._compute_filler_gain(result, filler) > MIN_FILLER_GAIN):
            result = EditSearch(model, self._tokens, window, scores).find_alignment(references)
        result = result.with_deficits(references.best, model.scorer.filler_penalty)
        return result._replace(
            intervals=[
                interval._replace(deficit=1) if self._contains_filler(interval) else interval
                for interval in result.intervals
            ]
        )

    def refine_boundaries(self, alignment: SegmentAlignment, scores: Scores) -> SegmentAlignment:
        """Realigns each run of `alignment` that has no filler phone, with `scores` that may be adapted."""
        if self._model.scorer.is_ctc:
            return alignment._replace(
                intervals=widen_words(alignment.intervals, self._model.scorer.frame_shift)
            )
        replacements = []
        for has_filler, group in itertools.groupby(alignment.intervals, self._contains_filler):
            run = list(group)
            if has_filler or not (
                indexes := tuple(word.token_index for word in run if word.kind is Kind.WORD)
            ):
                continue
            graph = self._shared_graph
            if not graph or graph.window.token_indexes != indexes:
                graph = WindowGraph(self._model, self._tokens, Window.from_tokens(indexes))
            unused_filler = np.zeros((1, run[-1].end - run[0].first), np.float32)
            if refined := graph.find_median_path(
                FillerScores(scores, unused_filler, run[0].first), (BEAM, WIDE_BEAM)
            ):
                replacements.append((run[0].first, refined))
        return alignment.replace_ranges(replacements)

    def _contains_filler(self, interval: Interval) -> bool:
        if interval.kind is not Kind.WORD:
            return interval.kind is not Kind.PAUSE
        filler = self._model.graph_phones.filler
        return any(filler in paths[0].phones for paths in self._tokens[interval.token_index].paths)

    def _compute_filler_gain(self, alignment: SegmentAlignment, filler: Floats) -> float:
        """Returns the most scaled cost that the filler would save over any stretch of frames."""
        totals = np.cumsum(np.concatenate([[0], alignment.log_likes - filler]), dtype=np.float64)
        return float((np.maximum.accumulate(totals) - totals).max()) * self._model.scorer.acoustic_scale
