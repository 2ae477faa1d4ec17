"""`Lattice` and its path types, which refer to each other. Its base classes group the other methods."""

import math
from collections.abc import Iterable
from typing import Any, NoReturn, Self

from kaldilat.algorithms.paths import linear
from kaldilat.algorithms.paths.best_path import compute_best_path
from kaldilat.algorithms.scales import Scales
from kaldilat.core import lattice as core
from kaldilat.core.convert import to_compact
from kaldilat.core.errors import KaldilatError
from kaldilat.library.checks import check_int, check_num_paths, check_type
from kaldilat.library.models import Model, WordAligner
from kaldilat.library.posteriors import Posteriors
from kaldilat.library.results import CoveringPath, Hit, Oracle, Span
from kaldilat.library.scales import check_invertible
from kaldilat.library.symbols import (
    UNKNOWN_WORD,
    Symbols,
    SymbolTable,
    Words,
    require_table,
    to_symbol_table,
    to_symbols,
    to_word_ids,
)
from kaldilat.library.terms import Terms
lazy from kaldilat.algorithms.oracle.path import find_oracle_path
lazy from kaldilat.algorithms.paths.nbest import compute_n_best, sample_paths
lazy from kaldilat.algorithms.paths.spans import compute_phone_spans, compute_word_spans
lazy from kaldilat.algorithms.probabilities.forward_backward import compute_total_log_likelihood
lazy from kaldilat.algorithms.rescoring.path_cover import PathCover
lazy from kaldilat.core.spans import Spans
lazy from kaldilat.kws.search import search_lattices


class Lattice(Posteriors):
    """An immutable lattice. Operations return new lattices with unscaled costs.

    A cost is a negated natural logarithm. `acoustic_scale`, `lm_scale` and `word_penalty` apply to one call
    only. The first defaults to the lattice's own `acoustic_scale`.
    """

    __slots__ = ()

    def best_path(
        self, *, acoustic_scale: float | None = None, lm_scale: float = 1, word_penalty: float = 0
    ) -> Path:
        """Returns the lowest-cost path, like `lattice-1best`."""
        scales = check_invertible(self._get_scales(acoustic_scale, lm_scale, word_penalty))
        path = compute_best_path(self._apply_scales(scales))
        if path.num_states == 0:
            raise self._make_error()
        return Path._from_lattice(self._derive(scales.unscale_lattice(path)), scales)

    def n_best(
        self, n: int, *, acoustic_scale: float | None = None, lm_scale: float = 1, word_penalty: float = 0
    ) -> list[Hypothesis]:
        """Returns up to `n` paths with their posteriors, best first, like `lattice-to-nbest`.

        Their word sequences are distinct only if the lattice is determinized, as decoder output is by
        default.
        """
        n = check_num_paths(n)
        scales = check_invertible(self._get_scales(acoustic_scale, lm_scale, word_penalty))
        scaled = scales.scale_lattice(self._core)
        total = compute_total_log_likelihood(scaled)
        return [
            Hypothesis._with_posterior(
                self._derive(scales.unscale_lattice(path)),
                scales,
                math.exp(min(compute_total_log_likelihood(path) - total, 0)),
            )
            for path in compute_n_best(scaled, n)
        ]

    def random_paths(self, n: int, *, seed: int = 0) -> list[Path]:
        """Samples `n` zero-cost paths, choosing arcs uniformly, like `lattice-to-nbest --random`."""
        paths = sample_paths(self._core, check_num_paths(n), check_int("seed", seed, maximum=2**64 - 1))
        return [Path._from_lattice(self._derive(path), Scales()) for path in paths]

    def path_cover(self, *, acoustic_scale: float | None = None, lm_scale: float = 1) -> list[CoveringPath]:
        """Returns the best path through each arc, by ascending cost, like `lattice-path-cover`."""
        cover = PathCover(self._apply_scales(self._get_scales(acoustic_scale, lm_scale)))
        paths = (cover[rank] for rank in range(len(cover)))
        return [
            CoveringPath(list(words), self._format_words(list(words)), list(states), cost)
            for words, states, cost in paths
        ]

    def oracle(self, reference: Words, *, wildcards: Words = ()) -> Oracle:
        """Returns the path closest to `reference`, ignoring `wildcards` in both, like `lattice-oracle`."""
        reference_ids = to_word_ids("reference", reference, self._symbols, UNKNOWN_WORD)
        result = find_oracle_path(
            to_compact(self._core), reference_ids, to_word_ids("wildcards", wildcards, self._symbols)
        )
        if result is None:
            raise self._make_error()
        return Oracle(result.words, self._format_words(result.words), *result.edits, len(result.reference))

    def search(
        self,
        terms: str | Iterable[str] | Terms,
        *,
        aligner: WordAligner | None = None,
        acoustic_scale: float | None = None,
        lm_scale: float = 1,
        word_penalty: float = 0,
        max_silence_frames: int = 50,
    ) -> list[Hit]:
        """Returns the hits of `terms` in time order, like `kaldilat search`.

        Without an `aligner`, times are correct only if the lattice is already word-aligned.
        """
        if not isinstance(terms, Terms):
            terms = Terms(terms, require_table(self._symbols, "a search"))
        if aligner is not None:
            check_type("aligner", aligner, WordAligner)
        hits = search_lattices(
            [self._apply_scales(self._get_scales(acoustic_scale, lm_scale, word_penalty))],
            terms._query.terms,
            max_silence_frames=check_int("max_silence_frames", max_silence_frames),
            align=None
            if aligner is None
            else lambda scaled: self._wrap_result(aligner._aligner.align_or_keep_input(scaled))._core,
        )
        return [Hit(terms._query.texts[hit.term], hit.start, hit.end, hit.posterior) for hit in hits]

    def _apply_scales(self, scales: Scales) -> core.Lattice:
        return scales.scale_lattice(to_compact(self._core))


class Path:
    """A complete path, as `Lattice.best_path` returns it. Its graph and acoustic costs are unscaled."""

    __slots__ = ("_lattice", "_path", "_scales")
    _lattice: Lattice
    _path: linear.Path
    _scales: Scales

    def __init__(self, *_: NoReturn) -> None:
        raise TypeError("Path cannot be instantiated directly; call Lattice.best_path or Lattice.n_best")

    @property
    def words(self) -> list[int]:
        return self._path.words

    @property
    def text(self) -> str:
        """The space-separated words, or their ids if there is no symbol table."""
        return self._lattice._format_words(self._path.words)

    @property
    def alignment(self) -> list[int]:
        """The transition-id of each frame."""
        return self._path.alignment

    @property
    def num_frames(self) -> int:
        return int(self._path.num_frames)

    @property
    def graph_cost(self) -> float:
        return float(self._path.graph_cost)

    @property
    def acoustic_cost(self) -> float:
        return float(self._path.acoustic_cost)

    @property
    def cost(self) -> float:
        """The total cost by which the path was ranked: scaled, and including the word penalty."""
        acoustic, lm, word_penalty = self._scales
        return lm * self.graph_cost + acoustic * self.acoustic_cost + word_penalty * len(self.words)

    @property
    def lattice(self) -> Lattice:
        """The path as a linear lattice."""
        return self._lattice

    def word_times(self, aligner: WordAligner | None) -> list[Span]:
        """Returns each word's frame range. `aligner` may be None only for a word-aligned lattice."""
        aligned = self._lattice
        if aligner is not None:
            result = check_type("aligner", aligner, WordAligner)._aligner.align_or_keep_input(aligned._core)
            # A lexicon may allow several alignments of one path.
            aligned = aligned._wrap_result(result).best_path(acoustic_scale=1).lattice
        return _label_spans(compute_word_spans(aligned._core), aligned.symbols)

    def phone_times(self, model: Model, symbols: Symbols | None = None) -> list[Span]:
        """Returns each phone's frame range. `symbols` is the phone symbol table, phones.txt."""
        transitions = check_type("model", model, Model)._transitions
        return _label_spans(compute_phone_spans(self.alignment, transitions), to_symbol_table(symbols))

    def __repr__(self) -> str:
        try:
            text = self.text
        except KaldilatError:
            text = " ".join(to_symbols(self.words, None))
        return f"<{type(self).__name__} {text!r}: {self._format_scores()}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_lattice, (self._lattice, self._scales)

    def _format_scores(self) -> str:
        return f"graph cost {self.graph_cost:.2f}, acoustic cost {self.acoustic_cost:.2f}"

    @classmethod
    def _from_lattice(cls, lattice: Lattice, scales: Scales) -> Self:
        path = object.__new__(cls)
        path._lattice, path._path, path._scales = lattice, linear.Path(lattice._core), scales
        return path


class Hypothesis(Path):
    """An entry of an n-best list."""

    __slots__ = ("_posterior",)
    _posterior: float

    @property
    def posterior(self) -> float:
        """The path's posterior probability in the lattice or, after `rescore_nbest`, in the list."""
        return self._posterior

    def __reduce__(self) -> tuple[Any, ...]:
        return self._with_posterior, (self._lattice, self._scales, self._posterior)

    def _format_scores(self) -> str:
        return f"posterior {self._posterior:.3g}, {super()._format_scores()}"

    @classmethod
    def _with_posterior(cls, lattice: Lattice, scales: Scales, posterior: float) -> Self:
        hypothesis = cls._from_lattice(lattice, scales)
        hypothesis._posterior = posterior
        return hypothesis


def _label_spans(spans: Spans, symbols: SymbolTable | None) -> list[Span]:
    return [
        Span(label, to_symbols([label], symbols)[0], start, start + length)
        for label, start, length in spans.to_list()
        if label
    ]
