"""Keyword search indexes in Kaldi's format, and NIST's term-weighted value."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Self

from kaldilat.core.errors import FormatError
from kaldilat.core.topology import trim
from kaldilat.formats.codec import Codec
from kaldilat.library.checks import check_float, check_int, check_iterable, check_type
from kaldilat.library.filenames import FileName, check_filename, to_rspecifiers
from kaldilat.library.fsts import Fst
from kaldilat.library.lattice import Lattice
from kaldilat.library.models import Unpicklable, WordAligner
from kaldilat.library.reading import read_entries
from kaldilat.library.results import Detection, TermWeightedValue
from kaldilat.library.symbols import (
    UNKNOWN_WORD,
    Symbols,
    SymbolTable,
    Words,
    check_compatible_tables,
    to_symbol_table,
    to_word_ids,
    to_word_list,
)
from kaldilat.library.writing import check_lattice_entries
from kaldilat.runtime.reporter import warn
from kaldilat.tables.archive import check_key
from kaldilat.tables.overwrite import check_outputs
from kaldilat.tables.specifiers import Wspecifier, is_specifier
from kaldilat.tables.writer import TableWriter
lazy from kaldilat.formats.basic import INT
lazy from kaldilat.formats.kws_index import GLOBAL_KEY, INDEX
lazy from kaldilat.fst.labels import make_linear_acceptor
lazy from kaldilat.kws.index import Index
lazy from kaldilat.kws.indexing import compute_state_limit, index_lattice, merge_indexes
lazy from kaldilat.kws.lookup import IndexSearcher
lazy from kaldilat.kws.term_value import Matching


class KeywordIndex(Unpicklable):
    """An inverted index of all word sequences in `lattices`, with their times and posteriors.

    It equals the output of `lattice-to-kws-index` and `kws-index-union`. Without an `aligner`, times are
    correct only if the lattices are already word-aligned. An index is thread-safe.
    """

    def __init__(
        self,
        lattices: Iterable[tuple[str, Lattice]] | Mapping[str, Lattice],
        *,
        aligner: WordAligner | None = None,
        acoustic_scale: float | None = None,
        lm_scale: float = 1,
        word_penalty: float = 0,
        max_silence_frames: int = 50,
    ) -> None:
        if aligner is not None:
            check_type("aligner", aligner, WordAligner)
        max_silence = check_int("max_silence_frames", max_silence_frames)
        id_by_key: dict[str, int] = {}
        self._symbols: SymbolTable | None = None

        def index_lattices() -> Iterator[Index]:
            for key, lattice in check_lattice_entries("lattices", lattices):
                check_key(key)
                _add_utterance(id_by_key, key, len(id_by_key) + 1)
                self._merge_symbols(lattice.symbols)
                scales = lattice._get_scales(acoustic_scale, lm_scale, word_penalty)
                if trim(lattice._core).num_states == 0:
                    warn("the lattice has no complete path, so it is not indexed", key)
                    continue
                if aligner is not None:
                    lattice = lattice._wrap_result(aligner._aligner.align_or_keep_input(lattice._core))
                scaled = lattice._apply_scales(scales)
                yield index_lattice(scaled, id_by_key[key], max_silence, compute_state_limit(scaled))[0]

        self._set_index(merge_indexes(index_lattices())[0], id_by_key)

    @classmethod
    def read(
        cls, source: FileName, *, utterances: FileName | None = None, symbols: Symbols | None = None
    ) -> Self:
        """Reads the output of `write`, `kws-index-union` or `lattice-to-kws-index`. `source` may be a glob.

        `utterances` maps keys to integer ids, like a recipe's `utter_id`. Without it, the ids serve as keys.
        """
        result = object.__new__(cls)
        result._symbols = to_symbol_table(symbols)
        table = (
            None if utterances is None else dict(filter(None, read_entries(to_rspecifiers(utterances), INT)))
        )
        indexes = [index for _, index in filter(None, read_entries(to_rspecifiers(source), INDEX))]
        index = indexes.pop() if len(indexes) == 1 else merge_indexes(indexes)[0]
        indexed_ids = index.list_utterances()
        keys = {value: str(value) for value in indexed_ids} if table is None else _invert_mapping(table)
        if missing := [utterance_id for utterance_id in indexed_ids if utterance_id not in keys]:
            raise FormatError(f"{str(utterances)!r} has no entry for the index's utterance id {missing[0]}")
        result._set_index(index, {keys[utterance_id]: utterance_id for utterance_id in indexed_ids})
        return result

    @property
    def utterances(self) -> dict[str, int]:
        """The mapping from each utterance key to its integer id in the index."""
        return _invert_mapping(self._keys)

    def write(self, destination: FileName, *, utterances: FileName) -> None:
        """Writes the index for `kws-search` to `destination`, and the key-to-id table to `utterances`."""
        index_name = check_filename("destination", destination)
        table_name = check_filename("utterances", utterances)
        check_outputs(inputs=[], outputs=[index_name, table_name])
        with (
            _open_writer(index_name, INDEX, binary=True) as archive,
            _open_writer(table_name, INT, binary=False) as table,
        ):
            archive.write(GLOBAL_KEY, self._index)
            for utterance_id, key in self._keys.items():
                table.write(key, utterance_id)

    def join(self, *others: KeywordIndex) -> Self:
        """Returns the union with `others`, like `kws-index-union`. Colliding utterance ids are renumbered."""
        result = object.__new__(type(self))
        result._symbols = None
        id_by_key: dict[str, int] = {}
        indexes = []
        for operand in (self, *others):
            index = check_type("each operand", operand, KeywordIndex)
            result._merge_symbols(index._symbols)
            offset = 0 if index._keys.keys().isdisjoint(id_by_key.values()) else max(id_by_key.values())
            for utterance_id, key in index._keys.items():
                _add_utterance(id_by_key, key, check_int("an utterance id", utterance_id + offset))
            indexes.append(index._index.shift_utterances(offset) if offset else index._index)
        result._set_index(merge_indexes(indexes)[0], id_by_key)
        return result

    def search(self, term: Words | Fst, *, n: int | None = None) -> list[Detection]:
        """Returns the `n` (default: all) hits of `term` by descending posterior, like `kws-search`.

        `term` is a word, a phrase, or an FST that outputs words and whose costs lower the posteriors.
        """
        limit = None if n is None else check_int("n", n, minimum=1)
        if isinstance(term, Fst):
            text, keyword = "", term._fst
        else:
            words = to_word_list("term", term)
            ids = to_word_ids("term", words, self._symbols, UNKNOWN_WORD)
            text, keyword = " ".join(map(str, words)), make_linear_acceptor(ids)
            if not any(ids):
                raise ValueError(f"term={text!r} has no words, expected at least 1")
            if UNKNOWN_WORD in ids:
                word = words[ids.index(UNKNOWN_WORD)]
                warn(f"the term {text!r} is left out: {word!r} is not in the symbol table")
        return [
            Detection(text, self._keys[utterance], start, end, math.exp(-max(cost, 0)))
            for utterance, start, end, cost in self._searcher.search([keyword])[:limit]
        ]

    def __repr__(self) -> str:
        return f"<KeywordIndex: {len(self._keys)} utterances, {self._index.num_arcs} arcs>"

    def _merge_symbols(self, symbols: SymbolTable | None) -> None:
        check_compatible_tables(self._symbols, symbols, "the utterances of an index")
        if self._symbols is None:
            self._symbols = symbols

    def _set_index(self, index: Index, id_by_key: dict[str, int]) -> None:
        self._index, self._searcher, self._keys = index, IndexSearcher(index), _invert_mapping(id_by_key)


def term_weighted_value(
    references: Iterable[Detection],
    detections: Iterable[Detection],
    trials: float,
    *,
    threshold: float = 0.5,
    beta: float = 999.9,
    max_distance: int = 50,
) -> TermWeightedValue:
    """Scores `detections` against the reference occurrences of their terms, like `compute-atwv`.

    `trials` is usually the audio duration in seconds, and `beta` weights false alarms against misses. A
    detection is correct if its midpoint is within `max_distance` frames of that of a reference which no
    higher-scoring detection has matched.
    """
    occurrences = _check_detections("references", references)
    hits = sorted(_check_detections("detections", detections), key=lambda hit: -hit.posterior)
    if not occurrences:
        raise ValueError("references is empty, so there is nothing to score")
    id_by_key: dict[str, int] = {}

    def to_entries(items: list[Detection]) -> Iterator[tuple[str, tuple[int, int, int, float]]]:
        for term, utterance, start, end, posterior in items:
            yield term, (id_by_key.setdefault(utterance, len(id_by_key)), start, end, posterior)

    matching = Matching(to_entries(occurrences), to_entries(hits), check_int("max_distance", max_distance))
    values = matching.compute_values(
        check_float("trials", trials, minimum=1),
        check_float("beta", beta, minimum=0),
        check_float("threshold", threshold),
    )
    return TermWeightedValue(*values)


def _check_detections(name: str, values: object) -> list[Detection]:
    detections = (
        check_type(f"each of {name}", value, Detection) for value in check_iterable(name, values, "a list")
    )
    return [
        Detection(
            check_type("a term", term, str),
            check_type("an utterance", utterance, str),
            check_int("a start frame", start),
            check_int("an end frame", end),
            check_float("a posterior", posterior),
        )
        for term, utterance, start, end, posterior in detections
    ]


def _add_utterance(id_by_key: dict[str, int], key: str, utterance_id: int) -> None:
    if key in id_by_key:
        raise ValueError(f"utterance {key} would be in the index twice")
    id_by_key[key] = utterance_id


def _invert_mapping[K, V](mapping: Mapping[K, V]) -> dict[V, K]:
    return {value: key for key, value in mapping.items()}


def _open_writer[V](name: str, codec: Codec[V], *, binary: bool) -> TableWriter[V]:
    if is_specifier(name):
        return TableWriter(name, codec, atomic=True)
    return TableWriter(Wspecifier(name, None, binary), codec, gzipped=name.endswith(".gz"), atomic=True)
