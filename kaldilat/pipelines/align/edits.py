"""Aligns a segment whose transcript may omit speech or have unspoken text, and keeps only credible edits."""

import bisect
import itertools
import math
import statistics
from collections.abc import Iterator, Sequence

import numpy as np

from kaldilat.core.errors import LatticeError
from kaldilat.decoder.filler_scores import FillerScores
from kaldilat.decoder.scores import Scores
from kaldilat.pipelines.align.intervals import Interval, Kind, SegmentAlignment
from kaldilat.pipelines.align.model import AlignmentModel, References
from kaldilat.pipelines.align.search import WIDE_BEAM, Window, WindowGraph
from kaldilat.pipelines.align.tokens import Token

# Noise raises the deficit of right words, so the filler's is kept at this multiple of their median.
FILLER_TO_MEDIAN_DEFICIT = 2.5
MAX_PENALTY_FACTOR = 2.5
# That median is used only if the words are this share of the required tokens, and of the speech.
MIN_FOUND_SHARE = 0.4
# Skipped tokens count as spoken, though unclear, if they fit their gap with a lower mean deficit.
MAX_RESTORED_DEFICIT = 1.4
# So does one token opposite no more speech than this: a name or an abbreviation that sounds different.
MAX_WORD_SECONDS = 1.2
# With a CTC model, so do a few tokens whose gap is long enough to speak them and to separate them.
MAX_MASKED_TOKENS = 3
MIN_SECONDS_PER_LETTER = 0.04
# Untranscribed speech matches a few words by chance. A run of unconfirmed words must fit as well as this
# duration of perfect frames.
MIN_RUN_SECONDS = 0.8


class EditSearch:
    def __init__(
        self, model: AlignmentModel, tokens: Sequence[Token], window: Window, scores: Scores
    ) -> None:
        self._model, self._tokens, self._window, self._scores = model, tokens, window, scores
        self._graph = WindowGraph(model, tokens, window, has_edits=True)

    def find_alignment(self, references: References) -> SegmentAlignment:
        alignment = self._search_edits(references, penalty_factor=1)
        if (factor := self._estimate_penalty_factor(alignment)) > 1:
            references = references.scale_penalty(factor)
            alignment = self._search_edits(references, factor)
        if self._model.verbatim or not alignment.count_frames(Kind.UNTRANSCRIBED):
            return alignment
        return self._remove_chance_matches(alignment, references)

    def _search_edits(self, references: References, penalty_factor: float) -> SegmentAlignment:
        """The deficits are relative to the filler of `references`, which has the `penalty_factor`."""
        scores, penalty = self._scores, penalty_factor * self._model.scorer.filler_penalty
        all_scores = FillerScores(scores, references.filler[None], 0)
        if not (alignment := self._graph.find_best_path(all_scores, (WIDE_BEAM, math.inf))):
            raise LatticeError(f"its {scores.num_frames} frames are too few to align")
        return self._restore_tokens(alignment, references, penalty).with_deficits(references.best, penalty)

    def _estimate_penalty_factor(self, alignment: SegmentAlignment) -> float:
        words, min_tokens = alignment.words, self._window.min_tokens
        found, omitted = map(alignment.count_frames, (Kind.WORD, Kind.UNTRANSCRIBED))
        if not omitted and len(words) >= min_tokens:
            return 1
        if found <= MIN_FOUND_SHARE * (found + omitted) or len(words) < MIN_FOUND_SHARE * min_tokens:
            return 1
        median = statistics.median(word.deficit for word in words)
        return min(FILLER_TO_MEDIAN_DEFICIT * median, MAX_PENALTY_FACTOR)

    def _restore_tokens(
        self, alignment: SegmentAlignment, references: References, penalty: float
    ) -> SegmentAlignment:
        """Undoes the edits that only reflect noise. A skip is cheap, so that the beam can reach its end."""
        window, words = self._window, alignment.words
        positions = [bisect.bisect_left(window.token_indexes, word.token_index) for word in words]
        gaps = zip(
            itertools.pairwise([-1, *positions, window.min_tokens]), self._list_gaps(words), strict=True
        )
        replacements = []
        for (previous, following), (first, end) in gaps:
            if not 0 < len(indexes := window.token_indexes[previous + 1 : following]) <= end - first:
                continue
            graph = WindowGraph(self._model, self._tokens, Window.from_tokens(indexes))
            gap = references.select_frames(first, end)
            forced = graph.find_best_path(
                FillerScores(self._scores, gap.filler[None], first), (2 * WIDE_BEAM,)
            )
            if forced and (
                _compute_mean_deficit(forced, gap) < MAX_RESTORED_DEFICIT * penalty
                or self._fits_duration(alignment, indexes, first, end)
            ):
                replacements.append((first, forced))
        return alignment.replace_ranges(replacements)

    def _fits_duration(
        self, alignment: SegmentAlignment, indexes: Sequence[int], first: int, end: int
    ) -> bool:
        """A CTC model is sure of blanks where noise masks a word, so only the gap's duration can tell."""
        scorer = self._model.scorer
        if omitted := sum(
            other.end - other.first
            for other in alignment.intervals
            if other.kind is Kind.UNTRANSCRIBED and first <= other.first < end
        ):
            return len(indexes) == 1 and omitted * scorer.frame_shift <= MAX_WORD_SECONDS
        if not scorer.is_ctc or len(indexes) > MAX_MASKED_TOKENS:
            return False
        num_letters = sum(len(word) for index in indexes for word in self._tokens[index].words)
        return (end - first) * scorer.frame_shift >= MIN_SECONDS_PER_LETTER * (num_letters + 2)

    def _remove_chance_matches(self, alignment: SegmentAlignment, references: References) -> SegmentAlignment:
        runs = [run for run in _split_runs(alignment) if not self._is_chance_match(run)]
        kept_words, replacements = list(itertools.chain.from_iterable(runs)), []
        removed_starts = {word.first for word in alignment.words} - {word.first for word in kept_words}
        for first, end in self._list_gaps(kept_words):
            if any(first <= start < end for start in removed_starts):
                graph = WindowGraph(self._model, self._tokens, Window.from_tokens(()), has_edits=True)
                scores = FillerScores(self._scores, references.filler[None, first:end], first)
                if without_words := graph.find_best_path(scores, (math.inf,)):
                    replacements.append((first, without_words))
        return alignment.replace_ranges(replacements)

    def _is_chance_match(self, run: Sequence[Interval]) -> bool:
        num_frames = sum((word.end - word.first) * (1 - word.deficit) for word in run)
        return (
            num_frames * self._model.scorer.frame_shift < MIN_RUN_SECONDS
            and len(run) < len(self._tokens)
            and self._window.unconfirmed.issuperset(word.token_index for word in run)
        )

    def _list_gaps(self, words: Sequence[Interval]) -> list[tuple[int, int]]:
        """Returns the ranges of frames before, between and after `words`."""
        ends = [*(word.first for word in words), self._scores.num_frames]
        return list(zip([0, *(word.end for word in words)], ends, strict=True))


def _compute_mean_deficit(alignment: SegmentAlignment, references: References) -> float:
    """Takes that of the words alone if it is higher, since long pauses would hide it. It is unscaled."""
    deficits = references.best - alignment.log_likes
    in_words = np.concatenate([deficits[word.first : word.end] for word in alignment.words])
    return float(max(deficits.mean(), in_words.mean()))


def _split_runs(alignment: SegmentAlignment) -> Iterator[list[Interval]]:
    """Yields the words between the spans of untranscribed speech."""
    for _, intervals in itertools.groupby(alignment.intervals, lambda item: item.kind is Kind.UNTRANSCRIBED):
        yield [interval for interval in intervals if interval.kind is Kind.WORD]
