"""Compiles the graph of a window of tokens, searches it, and converts its path to intervals."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kaldilat.algorithms.cost_transforms import scale
from kaldilat.algorithms.paths.spans import compute_phone_spans
from kaldilat.algorithms.probabilities.frame_consensus import find_consensus_path
from kaldilat.decoder.decode import SearchSettings
from kaldilat.decoder.scores import Scores
from kaldilat.graph.transcript import NO_TOKEN, GraphToken, make_transcript_fst
from kaldilat.pipelines.align.intervals import Interval, Kind, SegmentAlignment
from kaldilat.pipelines.align.model import AlignmentModel
from kaldilat.pipelines.align.tokens import Token

MIN_ACTIVE = 20
WIDE_BEAM = 40.0
# The scaled cost of each end of an edit, which is lower at the start of a sentence.
EDIT_COST = 6.0
SENTENCE_EDIT_COST = 3.0
# A shorter edit only skips tokens.
MIN_UNTRANSCRIBED_SECONDS = 0.25


class Window(NamedTuple):
    """The tokens that a segment may have, in order, and the scaled cost of skipping each.

    Those from `min_tokens` on may be in later segments instead. In a long recording, the tokens that are not
    anchors are `unconfirmed`.
    """

    token_indexes: tuple[int, ...]
    skip_costs: tuple[float, ...]
    min_tokens: int
    unconfirmed: frozenset[int] = frozenset()

    @classmethod
    def from_tokens(cls, token_indexes: Sequence[int]) -> Window:
        return cls(tuple(token_indexes), (0,) * len(token_indexes), len(token_indexes))


class WindowGraph:
    """The search graph of `window`, which selects from `tokens`. Beams are in scaled costs."""

    def __init__(
        self, model: AlignmentModel, tokens: Sequence[Token], window: Window, *, has_edits: bool = False
    ) -> None:
        self._model, self.window = model, window
        weight = 1 / model.scorer.acoustic_scale
        graph_tokens = [
            GraphToken(
                tokens[index].paths,
                weight * skip_cost,
                weight * (SENTENCE_EDIT_COST if tokens[index].starts_sentence else EDIT_COST),
            )
            for index, skip_cost in zip(window.token_indexes, window.skip_costs, strict=True)
        ]
        final_edit_cost = weight * SENTENCE_EDIT_COST if has_edits else None
        fst, self._units = make_transcript_fst(
            graph_tokens, model.graph_phones, window.min_tokens, final_edit_cost
        )
        self._fst = model.compiler.expand_phone_graph(fst)

    def find_best_path(self, scores: Scores, beams: Iterable[float]) -> SegmentAlignment | None:
        """Uses the first of `beams` that reaches a final state.

        The scores are unscaled, since transition probabilities would otherwise favor silence over words.
        """
        weight = 1 / self._model.scorer.acoustic_scale
        settings = (SearchSettings(1, weight * beam, 0, min_active=MIN_ACTIVE) for beam in beams)
        return self._search_scores(scores, settings, posterior_scale=1)

    def find_median_path(self, scores: Scores, beams: Sequence[float]) -> SegmentAlignment | None:
        """Like `find_best_path`, with the posterior median of each boundary."""
        scorer = self._model.scorer
        settings = (
            SearchSettings(scorer.acoustic_scale, beam, beams[0], min_active=MIN_ACTIVE) for beam in beams
        )
        return self._search_scores(scores, settings, scorer.posterior_scale)

    def _search_scores(
        self, scores: Scores, attempts: Iterable[SearchSettings], posterior_scale: float
    ) -> SegmentAlignment | None:
        for settings in attempts:
            lattice, reached_final = self._model.search.decode(self._fst, scores, settings)
            if reached_final:
                path = find_consensus_path(
                    scale(lattice, posterior_scale, posterior_scale), self._model.transitions
                )
                log_likes = np.asarray(path.acoustic_costs) / np.float32(
                    -settings.acoustic_scale * posterior_scale
                )
                intervals = self._merge_units(self._locate_units(path.labels, path.alignment))
                return SegmentAlignment(intervals, np.asarray(path.alignment), log_likes)
        return None

    def _locate_units(self, labels: Iterable[int], alignment: Sequence[int]) -> Iterator[Interval]:
        """Output labels come earlier than their phones, so the phones are counted off."""
        spans, position = compute_phone_spans(alignment, self._model.transitions).to_list(), 0
        for index, num_phones, is_edit in map(self._units.__getitem__, labels):
            first, end = spans[position][1], sum(spans[position + num_phones - 1][1:])
            position += num_phones
            if index == NO_TOKEN:
                yield Interval(Kind.UNTRANSCRIBED if is_edit else Kind.PAUSE, first, end)
            else:
                yield Interval(Kind.WORD, first, end, self.window.token_indexes[index])

    def _merge_units(self, units: Iterable[Interval]) -> list[Interval]:
        """Joins the words of a token, and the fillers of an edit, across the pauses between them."""
        joined: list[Interval] = []
        for unit in units:
            index = len(joined) - 1 - (bool(joined) and joined[-1].kind is Kind.PAUSE)
            previous = joined[index] if index >= 0 and unit.kind is not Kind.PAUSE else None
            if previous and (previous.kind, previous.token_index) == (unit.kind, unit.token_index):
                joined[index:] = [previous._replace(end=unit.end)]
            else:
                joined.append(unit)
        min_frames = MIN_UNTRANSCRIBED_SECONDS / self._model.scorer.frame_shift
        return [
            unit._replace(kind=Kind.SKIP)
            if unit.kind is Kind.UNTRANSCRIBED and unit.end - unit.first < min_frames
            else unit
            for unit in joined
        ]
