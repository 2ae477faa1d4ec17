"""Word error rates of transcripts, and of a decode directory at many weights."""

import functools
from collections.abc import Iterable, Mapping
from typing import NamedTuple, NoReturn, Self

from kaldilat.library.checks import check_int, check_type, make_type_error
from kaldilat.library.symbols import to_word_list
lazy from kaldilat.algorithms.scoring.bootstrap import Bootstrap
lazy from kaldilat.algorithms.scoring.edit_distance import align_word_sequences, count_edits

# For each key a sentence, or a list of its words.
type Texts = Mapping[str, str | Iterable[str]]

MODES = ("strict", "present", "all")
MAX_REPLICATIONS = 1_000_000


def error_rate(references: Texts, hypotheses: Texts, *, mode: str = "strict") -> ErrorRate:
    """Returns the word error rate, like `compute-wer`. Each mapping gives a key's sentence or list of words.

    A reference without a hypothesis is an error; with `mode="present"` it is skipped, and with "all" its
    words count as deleted. Hypotheses without a reference are ignored.
    """
    if check_type("mode", mode, str) not in MODES:
        raise ValueError(f"mode must be one of {', '.join(MODES)}, not {mode!r}")
    references, hypotheses = to_word_lists("references", references), to_word_lists("hypotheses", hypotheses)
    missing = [key for key in references if key not in hypotheses]
    if missing and mode == "strict":
        raise ValueError(f"utterance {missing[0]} has no hypothesis; mode='present' or 'all' allows that")
    keys = [key for key in references if key in hypotheses or mode == "all"]
    if not any(references[key] for key in keys):
        cause = "have no words" if keys or not missing else "share no key with the hypotheses"
        raise ValueError(f"the references {cause}, so there is nothing to score")
    return ErrorRate._from_pairs({key: (references[key], hypotheses.get(key, [])) for key in keys}, missing)


class ErrorRate:
    """The `errors` among the `words` of the references, by kind, and the `wrong_sentences` of `sentences`.

    `missing` are the keys that had no hypothesis.
    """

    words: int
    errors: int
    insertions: int
    deletions: int
    substitutions: int
    sentences: int
    wrong_sentences: int
    missing: list[str]
    _pairs: dict[str, tuple[list[str], list[str]]]
    _sentence_errors: list[int]

    def __init__(self, *_: NoReturn) -> None:
        raise TypeError("an error rate comes from kaldilat.error_rate or DecodeDir.score")

    @property
    def percent(self) -> float:
        return 100 * self.errors / self.words

    @functools.cached_property
    def alignments(self) -> dict[str, list[tuple[str | None, str | None]]]:
        """For each key, its reference words paired with those of the hypothesis. None stands for a gap."""
        return {key: align_word_sequences(*pair, gaps_first=True) for key, pair in self._pairs.items()}

    def interval(self, *, replications: int = 10_000) -> tuple[float, float]:
        """Returns the 95% bootstrap interval of `percent`, like `compute-wer-bootci`."""
        lengths = [len(words) for words, _ in self._pairs.values()]
        _, low, high = _create_bootstrap(replications).compute_interval(self._sentence_errors, lengths)
        return low, high

    def chance_of_improvement(self, other: ErrorRate, *, replications: int = 10_000) -> float:
        """Returns the percentage of bootstrap samples in which the system `other` makes fewer errors."""
        keys = check_type("other", other, ErrorRate)._pairs.keys()
        if unshared := keys ^ self._pairs.keys():
            raise ValueError(f"only one of the two systems was scored on utterance {min(unshared, key=str)}")
        errors_by_key = dict(zip(keys, other._sentence_errors, strict=True))
        other_errors = [errors_by_key[key] for key in self._pairs]
        return _create_bootstrap(replications).estimate_improvement(self._sentence_errors, other_errors)

    def __repr__(self) -> str:
        return (
            f"<ErrorRate {self.percent:.2f}%: {self.errors} / {self.words}, {self.insertions} ins, "
            f"{self.deletions} del, {self.substitutions} sub>"
        )

    @classmethod
    def _from_pairs(cls, pairs: dict[str, tuple[list[str], list[str]]], missing: list[str]) -> Self:
        edits = [count_edits(*pair) for pair in pairs.values()]
        rate = object.__new__(cls)
        rate._pairs, rate.missing, rate._sentence_errors = pairs, missing, list(map(sum, edits))
        rate.insertions, rate.deletions, rate.substitutions = map(sum, zip(*edits, strict=True))
        rate.words, rate.errors = sum(len(words) for words, _ in pairs.values()), sum(rate._sentence_errors)
        rate.sentences, rate.wrong_sentences = len(pairs), sum(map(bool, rate._sentence_errors))
        return rate


class Scores(NamedTuple):
    """The `best` error rate, with its weight and penalty. `grid` has the percent at each pair of these."""

    best: ErrorRate
    lmwt: float
    word_penalty: float
    grid: dict[tuple[float, float], float]

    @property
    def percent(self) -> float:
        return self.best.percent


def to_word_lists(name: str, texts: object) -> dict[str, list[str]]:
    if not isinstance(texts, Mapping):
        raise make_type_error(name, "a mapping from keys to sentences or lists of words", texts)
    lists = {key: to_word_list(f"{name}[{key!r}]", text) for key, text in texts.items()}
    for key, words in lists.items():
        if not all(isinstance(word, str) for word in words):
            raise make_type_error(f"{name}[{key!r}]", "a sentence or a list of words, as strings", words)
    return lists


def _create_bootstrap(replications: object) -> Bootstrap:
    return Bootstrap(check_int("replications", replications, minimum=1, maximum=MAX_REPLICATIONS))
