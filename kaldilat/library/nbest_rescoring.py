"""Rescores n-best lists with a user-defined model, such as a neural LM."""

import collections
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import SupportsFloat

from kaldilat.algorithms.cost_transforms import add_final_cost
from kaldilat.algorithms.scales import Scales
from kaldilat.library.checks import (
    check_float,
    check_int,
    check_iterable,
    check_num_paths,
    check_type,
    make_type_error,
)
from kaldilat.library.language_model import LanguageModel
from kaldilat.library.lattice import Hypothesis, Lattice
from kaldilat.library.scales import check_invertible, check_scales
from kaldilat.library.symbols import require_table
from kaldilat.library.writing import check_lattice_entries
from kaldilat.runtime.reporter import warn
lazy from kaldilat.algorithms.rescoring.model_costs import (
    add_model_costs,
    create_subtracted_model,
    describe_missing_old_words,
)

type Scorer = Callable[[list[str]], Iterable[SupportsFloat]]
type RankedList = tuple[str, list[Hypothesis]]


def rescore_nbest(
    lattices: Iterable[tuple[str, Lattice]],
    score: Scorer,
    *,
    n: int = 100,
    weight: float = 1,
    old_lm: LanguageModel | None = None,
    batch_size: int = 64,
    acoustic_scale: float | None = None,
    lm_scale: float = 1,
    word_penalty: float = 0,
) -> Iterator[tuple[str, list[Hypothesis]]]:
    """Yields each key with its lattice's `n` best paths, re-ranked. Without a complete path there are none.

    `score` takes up to `batch_size` sentences, possibly from several utterances, and returns their natural
    log-probabilities. `weight` times the negated score is added to the graph cost, and `weight` times the
    cost of `old_lm`, the decoding graph's language model, is subtracted.
    """
    entries = check_lattice_entries("lattices", lattices)
    if not callable(score):
        raise make_type_error("score", "a function of a list of sentences", score)
    n = check_num_paths(n)
    weight = check_float("weight", weight)
    if old_lm is not None:
        check_type("old_lm", old_lm, LanguageModel)
    batch_size = check_int("batch_size", batch_size, minimum=1)
    check_invertible(check_scales(1 if acoustic_scale is None else acoustic_scale, lm_scale, word_penalty))
    lists = (
        (key, _find_n_best(lattice, n, lattice._get_scales(acoustic_scale, lm_scale, word_penalty)))
        for key, lattice in entries
    )
    return (
        (key, _rescore_paths(key, paths, scores, weight, old_lm))
        for (key, paths), scores in _score_in_batches(lists, score, batch_size)
    )


def _find_n_best(lattice: Lattice, n: int, scales: Scales) -> list[Hypothesis]:
    require_table(lattice.symbols, "rescore_nbest")
    return lattice.n_best(
        n, acoustic_scale=scales.acoustic, lm_scale=scales.lm, word_penalty=scales.word_penalty
    )


def _score_in_batches(
    lists: Iterable[RankedList], score: Scorer, batch_size: int
) -> Iterator[tuple[RankedList, dict[str, float]]]:
    """Yields each n-best list with the scores of its sentences. Every batch but the last is full."""
    pending: collections.deque[tuple[RankedList, list[str]]] = collections.deque()
    unscored: list[str] = []
    scores: list[float] = []
    for entry in itertools.chain(lists, [None]):
        if entry is not None:
            pending.append((entry, list(dict.fromkeys(path.text for path in entry[1]))))
            unscored += pending[-1][1]
        while len(unscored) >= (1 if entry is None else batch_size):
            scores += _score_batch(score, unscored[:batch_size])
            del unscored[:batch_size]
        while pending and len(pending[0][1]) <= len(scores):
            completed, sentences = pending.popleft()
            yield completed, dict(zip(sentences, scores, strict=False))
            del scores[: len(sentences)]


def _score_batch(score: Scorer, sentences: list[str]) -> list[float]:
    returned = list(check_iterable("the result of score", score(list(sentences)), "a list of numbers"))
    if len(returned) != len(sentences):
        raise ValueError(f"score returned {len(returned)} values, expected {len(sentences)}")
    pairs = zip(sentences, returned, strict=True)
    return [check_float(f"the score of {sentence!r}", value) for sentence, value in pairs]


def _rescore_paths(
    key: str, paths: list[Hypothesis], scores: dict[str, float], weight: float, old_lm: LanguageModel | None
) -> list[Hypothesis]:
    rescored, warning = [], ""
    for path in paths:
        lattice = path.lattice._core
        if old_lm is not None:
            table = require_table(path.lattice.symbols, "rescore_nbest")
            old_model = create_subtracted_model(old_lm._get_model(table), len(table))
            warning = warning or describe_missing_old_words(lattice, old_model)
            lattice = add_model_costs(lattice, old_model, -weight).lattice
        cost = check_float("weight times a score", -weight * scores[path.text])
        lattice = add_final_cost(lattice, cost)
        rescored.append(Hypothesis._from_lattice(path.lattice._derive(lattice), path._scales))
    if warning:
        warn(warning, key)
    return _rank_paths(rescored)


def _rank_paths(paths: list[Hypothesis]) -> list[Hypothesis]:
    paths.sort(key=lambda path: path.cost)
    probabilities = [math.exp(paths[0].cost - path.cost) for path in paths]
    total = sum(probabilities)
    for path, probability in zip(paths, probabilities, strict=True):
        path._posterior = probability / total
    return paths
