"""Formats consecutive utterances as one of Vosk's results."""

import heapq
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from kaldilat.algorithms.cost_transforms import scale
from kaldilat.formats import vosk_results
from kaldilat.formats.timed_text import TimedWord
from kaldilat.formats.vosk_results import Alternative
from kaldilat.pipelines.recognize.decoded import DecodedUtterance

# Vosk multiplies the graph costs of a lattice by this before it selects the words.
GRAPH_SCALE = 0.9


class ResultOptions(NamedTuple):
    """`nlsml` applies only with `max_alternatives`."""

    words: bool = False
    partial_words: bool = False
    max_alternatives: int = 0
    nlsml: bool = False


def format_utterances(utterances: Sequence[DecodedUtterance], options: ResultOptions) -> str:
    if not utterances:
        if not options.max_alternatives:
            return vosk_results.NO_INPUT_TEXT
        return vosk_results.NO_INPUT_NLSML if options.nlsml else vosk_results.NO_INPUT_ALTERNATIVES
    if not options.max_alternatives:
        words = [word for utterance in utterances for word in utterance.words]
        return vosk_results.format_result(
            " ".join(words), list_timed_words(utterances) if options.words else ()
        )
    alternatives = _list_alternatives(
        utterances, options.max_alternatives, options.words and not options.nlsml
    )
    return (vosk_results.format_nlsml if options.nlsml else vosk_results.format_alternatives)(alternatives)


def scale_graph_costs(utterance: DecodedUtterance) -> DecodedUtterance:
    lattice = scale(utterance.lattice, graph=GRAPH_SCALE)
    return DecodedUtterance(utterance.model, utterance.key, utterance.start, utterance.end, lattice)


def list_timed_words(utterances: Sequence[DecodedUtterance]) -> list[TimedWord]:
    return [word for utterance in utterances if utterance.words for word in utterance.compute_timed_words()]


def _list_alternatives(
    utterances: Sequence[DecodedUtterance], max_count: int, has_times: bool
) -> list[Alternative]:
    """Returns the best paths of the concatenation of `utterances`."""
    best = [Alternative("", 0)]
    for utterance in utterances:
        suffixes = [
            Alternative(
                " ".join(path.words), -path.cost, utterance.compute_timed_words(path) if has_times else ()
            )
            for path in utterance.list_alternatives(max_count)
        ]
        # Both lists are sorted, so the pair of ranks (i, j) is no better than i * j - 1 others.
        pairs = (
            (prefix, suffix)
            for rank, prefix in enumerate(best, 1)
            for suffix in suffixes[: max_count // rank]
        )
        joined = itertools.starmap(_join_alternatives, pairs)
        best = heapq.nlargest(max_count, joined, key=lambda alternative: alternative.confidence) or best
    return best


def _join_alternatives(first: Alternative, second: Alternative) -> Alternative:
    return Alternative(
        f"{first.text} {second.text}".strip(" "),
        first.confidence + second.confidence,
        [*first.timed_words, *second.timed_words],
    )
