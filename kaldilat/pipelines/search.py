"""Finds words and phrases in lattices, or in a decode directory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from kaldilat.algorithms.scales import Scales
from kaldilat.core.convert import to_compact
from kaldilat.core.errors import KaldilatError
from kaldilat.core.lattice import Lattice
from kaldilat.core.rounding import INT_MAX
from kaldilat.core.symbols import SymbolTable
from kaldilat.formats.segments import Segment
from kaldilat.formats.term_lists import Term, read_terms
from kaldilat.kws.query import Query, Vocabulary
from kaldilat.kws.search import search_lattices
from kaldilat.recipe.decode_dir.directory import DecodeDir
from kaldilat.runtime.reporter import format_parameter, warn
from kaldilat.runtime.result import NO_PATH, SkipUtterance
from kaldilat.tables.inputs import read_file
lazy from kaldilat.algorithms.editing.relabel import relabel_words
lazy from kaldilat.formats.timed_text import parse_unspoken


class TermHit(NamedTuple):
    """A hit in a decode directory. `kwid` is the term's id in its keyword list, or empty.

    If the data has segments, `utterance` is the recording id. Times are in seconds from its start.
    """

    utterance: str
    start: float
    end: float
    posterior: float
    term: str
    kwid: str


class TermFinder:
    """Skips terms with out-of-vocabulary words, with a warning."""

    def __init__(self, terms: Sequence[Term], vocabulary: Vocabulary) -> None:
        self.query = query = Query([term.text for term in terms], vocabulary)
        for text, words in query.unknown.items():
            warn(f"skipping the term {text!r}: the vocabulary lacks {', '.join(map(repr, words))}")
        # One spelling can be listed under several ids, and each gets the hit.
        self._terms_by_query: list[dict[Term, None]] = [{} for _ in query.texts]
        for text, kwid in terms:
            if text in query.term_indexes:
                self._terms_by_query[query.term_indexes[text]][Term(" ".join(text.split()), kwid)] = None

    def find_hits(
        self,
        scaled_lattices: Sequence[Lattice],
        segment: Segment,
        frame_shift: float,
        align: Callable[[Lattice], Lattice] | None,
        *,
        max_silence: float,
        min_posterior: float,
    ) -> list[TermHit]:
        """Returns the hits in the utterance at `segment`. Without `align`, its lattices are word-aligned."""
        max_silence_frames = round(min(max_silence / frame_shift, INT_MAX))
        hits = search_lattices(
            scaled_lattices, self.query.terms, max_silence_frames=max_silence_frames, align=align
        )

        def to_seconds(frame: int) -> float:
            return round(segment.start + frame * frame_shift, 3)

        return [
            TermHit(segment.recording, to_seconds(hit.start), to_seconds(hit.end), hit.posterior, *term)
            for hit in hits
            if hit.posterior >= min_posterior
            for term in self._terms_by_query[hit.term]
        ]


class TermSearch:
    """A `TermFinder` for a decode directory. `has_ids` is whether any term has a kwid."""

    def __init__(self, directory: DecodeDir, texts: Iterable[str], terms_file: str = "") -> None:
        self._directory = directory
        directory.load_words_and_segments()
        symbols = directory.words.symbols
        # The unspoken words of a forced alignment become epsilon, so that a phrase can span them.
        self._unspoken_ids: dict[int, int] = {}
        if directory.is_forced:
            self._unspoken_ids = {label: 0 for word, label in symbols.ids.items() if parse_unspoken(word)}
            symbols = SymbolTable(
                {word: label for word, label in symbols.ids.items() if not parse_unspoken(word)}
            )
        # A transcript is running text, like the output of a CTC model.
        vocabulary = Vocabulary(symbols, is_ctc=directory.is_ctc or directory.is_forced)
        terms = [Term(text) for text in texts]
        if terms_file:
            terms += read_file(
                terms_file, lambda source: read_terms(source, is_word=vocabulary.contains_word)
            )
        self.has_ids = any(term.kwid for term in terms)
        self._finder = TermFinder(terms, vocabulary)
        if not self._finder.query.texts:
            raise KaldilatError(
                f"every term has a word that is not in {directory.words.path!r}"
                if self._finder.query.unknown
                else f"there are no terms; give them as arguments or in {format_parameter('terms_file')}"
            )

    def find_hits(
        self,
        utterances: Iterable[tuple[str, Sequence[Lattice]]],
        scales: Scales,
        *,
        max_silence: float,
        min_posterior: float,
    ) -> Iterator[TermHit]:
        """Yields the hits in `utterances`, each of which has one lattice or the entries of an n-best list."""
        directory = self._directory
        align, frame_shift = directory.alignment.create_aligner(), directory.frame_rate.require_shift()
        model = None if directory.alignment.is_aligned else directory.model.transitions

        def search_utterance(key: str, hypotheses: Sequence[Lattice]) -> list[TermHit]:
            def align_lattice(lattice: Lattice) -> Lattice:
                result = align(lattice)
                if result.warning:
                    warn(f"utterance {key} has approximate times: {result.warning}")
                return result.lattice

            if not any(lattice.num_states for lattice in hypotheses):
                raise SkipUtterance(NO_PATH)
            if model:
                # Only lattices with a hit are aligned, so a wrong model could otherwise pass unnoticed.
                for lattice in hypotheses:
                    model.check_lattice(lattice)
            elif directory.is_ctc:
                hypotheses = list(map(align_lattice, hypotheses))
            if self._unspoken_ids:
                hypotheses = [relabel_words(lattice, self._unspoken_ids) for lattice in hypotheses]
            return self._finder.find_hits(
                [scales.scale_lattice(to_compact(lattice)) for lattice in hypotheses],
                directory.segmentation.get_segment(key),
                frame_shift,
                align_lattice if model else None,
                max_silence=max_silence,
                min_posterior=min_posterior,
            )

        return (hit for _, hits in directory.map_utterances(utterances, search_utterance) for hit in hits)
