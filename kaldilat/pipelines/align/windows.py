"""Selects the window of a transcript that each segment of a recording is aligned with."""

import bisect
import itertools
import math
from collections.abc import Iterable, Sequence

from kaldilat.algorithms.paths.best_path import trace_best_path
from kaldilat.decoder.decode import SearchSettings
from kaldilat.decoder.filler_scores import FillerScores
from kaldilat.decoder.graph import DecodingGraph
from kaldilat.graph.word_bigrams import make_bigram_fst
from kaldilat.pipelines.align.anchors import find_anchors
from kaldilat.pipelines.align.model import AlignmentModel
from kaldilat.pipelines.align.search import MIN_ACTIVE, Window
from kaldilat.pipelines.align.tokens import Token
from kaldilat.pipelines.recognize.segments import AudioSegment

RECOGNITION_BEAM = 16
RECOGNITION_MAX_ACTIVE = 2000
# In recognition the filler is penalized more, since a false word does less harm than a missed one.
FILLER_PENALTY_FACTOR = 3
# A single segment with no more tokens than this needs no anchors.
MAX_UNANCHORED_TOKENS = 150
# Faster than any speech.
MAX_TOKENS_PER_SECOND = 8
# The scaled costs of skipping one token, and of skipping all tokens between two anchors.
SKIP_COST = 0.2
MAX_GAP_COST = 5.0


class WindowSelector:
    """First recognizes the `segments` of a long recording with the words of `tokens`, to find anchors."""

    def __init__(
        self, model: AlignmentModel, tokens: Sequence[Token], segments: Sequence[AudioSegment]
    ) -> None:
        self._num_tokens, self._segments = len(tokens), segments
        self._is_long = bool(tokens) and (len(segments) > 1 or len(tokens) > MAX_UNANCHORED_TOKENS)
        segment_by_token = _locate_tokens(model, tokens, segments) if self._is_long else {}
        self._anchor_tokens, self._anchor_segments = list(segment_by_token), list(segment_by_token.values())

    def select_window(self, segment_index: int, first_token: int) -> Window:
        """Returns the tokens from `first_token`, the first left, to the first anchor of a later segment."""
        segment = self._segments[segment_index]
        max_tokens = math.ceil(MAX_TOKENS_PER_SECOND * (segment.end - segment.start + 1))
        first = bisect.bisect_left(self._anchor_tokens, first_token)
        end = max(bisect.bisect_right(self._anchor_segments, segment_index), first)
        end_token = self._anchor_tokens[end] if end < len(self._anchor_tokens) else self._num_tokens
        indexes: list[int] = []
        skip_costs: list[float] = []
        min_tokens = 0
        for previous, anchor in itertools.pairwise(
            [first_token - 1, *self._anchor_tokens[first:end], end_token]
        ):
            gap = range(previous + 1, anchor)
            # A segment can only have tokens that follow one anchor closely, or precede the other.
            kept = [*gap[:max_tokens], *gap[max(len(gap) - max_tokens, max_tokens) :]]
            indexes += kept
            skip_costs += [min(SKIP_COST, MAX_GAP_COST / len(kept)) for _ in kept]
            if anchor < end_token:
                indexes.append(anchor)
                skip_costs.append(SKIP_COST)
                min_tokens = len(indexes)
        is_last = segment_index == len(self._segments) - 1
        unconfirmed = frozenset(indexes if self._is_long else ()).difference(self._anchor_tokens[first:end])
        return Window(tuple(indexes), tuple(skip_costs), len(indexes) if is_last else min_tokens, unconfirmed)


def _locate_tokens(
    model: AlignmentModel, tokens: Sequence[Token], segments: Iterable[AudioSegment]
) -> dict[int, int]:
    """Returns the segment index of each token that has an anchor, in order."""
    # Words that sound the same are one word.
    ids: dict[frozenset[tuple[int, ...]], int] = {}
    words, token_indexes = [], []
    for token_index, token in enumerate(tokens):
        for paths in token.paths:
            if model.graph_phones.filler not in paths[0].phones:
                words.append(ids.setdefault(frozenset(path.phones for path in paths), len(ids)))
                token_indexes.append(token_index)
    weight = 1 / model.scorer.acoustic_scale
    fst = make_bigram_fst(words, list(map(sorted, ids)), model.graph_phones, weight)
    graph = DecodingGraph(model.compiler.expand_phone_graph(fst), model.transitions)
    settings = SearchSettings(1, RECOGNITION_BEAM * weight, 0, RECOGNITION_MAX_ACTIVE, MIN_ACTIVE)
    recognized = []
    for segment in segments:
        scores = model.scorer.compute_scores(segment.data)
        _, filler = model.scorer.compute_references(segment.data, scores).scale_penalty(FILLER_PENALTY_FACTOR)
        lattice, _ = model.search.decode(graph, FillerScores(scores, filler[None], 0), settings)
        path = trace_best_path(lattice)
        recognized.append([label - 1 for label in path.words] if path else [])
    anchors = find_anchors(words, recognized)
    return {token_indexes[word_index]: segment_index for word_index, segment_index in anchors}
