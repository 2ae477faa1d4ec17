"""Reads an n-gram model of any format so that it scores all the words of a decode directory."""

import functools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, cast

from kaldilat.core.errors import KaldilatError
from kaldilat.core.fst import Fst
from kaldilat.core.orthography import is_marker
from kaldilat.core.symbols import SymbolTable
from kaldilat.ctc.options import DEFAULT_UNKNOWN_COST, UNKNOWN_UNIGRAM_COST
from kaldilat.formats.arpa import read_arpa_with_words
from kaldilat.formats.arpa_words import BEGIN, END, ROLES, UNKNOWN
from kaldilat.formats.source import Source
from kaldilat.formats.symbols import read_symbol_table
from kaldilat.lm.const_arpa import ConstArpa
from kaldilat.lm.interpolation import OpenVocabulary, UnknownWords
from kaldilat.lm.language_model import FstModel, LanguageModel
from kaldilat.lm.shortest_path import ShortestPathModel
from kaldilat.loaders.language_model import LanguageModelFile, read_ctc_grammar
from kaldilat.pipelines.rescore.word_matching import Matcher, match_by_table, match_by_word, match_stems
from kaldilat.recipe.decode_dir.ctc_metadata import TOKENS_KEY, parse_tokens
from kaldilat.recipe.decode_dir.directory import DecodeDir
from kaldilat.recipe.discovery import find_first_file
from kaldilat.recipe.lang_dir import GRAMMAR_NAMES
from kaldilat.runtime.reporter import warn
from kaldilat.tables.inputs import read_file
lazy from kaldilat.algorithms.rescoring.word_costs import are_ids_misassigned
lazy from kaldilat.ctc.grammar import Grammar
lazy from kaldilat.ctc.token_lm import is_token_lm
lazy from kaldilat.fst.labels import find_backoff_input, has_disambiguation_inputs
lazy from kaldilat.lm.ngram_fst import build_ngram_fst
lazy from kaldilat.lm.ngram_trie import create_trie

# Above what a large model charges for its rarest words.
MAX_UNKNOWN_COST = 20.0
# About what CTC decoding charges for <unk>, with the backoff that leads to its unigram.
MAX_CTC_UNKNOWN_COST = UNKNOWN_UNIGRAM_COST + 1.5
# A larger const-ARPA model is not converted to an FST, since no decoding graph would hold it.
MAX_GRAPH_MODEL_BYTES = 256 << 20

_SUFFIXES = (".arpa", ".carpa", ".fst", ".gz", ".lm", "|")


class _ParsedModel(NamedTuple):
    """`model` has the format's default backoff semantics, and `build_alternative` gives the other semantics.

    `symbols` is the table that the file holds, if any. Otherwise the rest describes the table that it needs:
    `roles` are the expected symbols of special ids, and `max_word_id` must exist. `unknown_id` is None if the
    table defines it.
    """

    model: LanguageModel
    max_unknown_cost: float
    build_alternative: Callable[[], LanguageModel] | None = None
    symbols: SymbolTable | None = None
    unknown_id: int | None = None
    roles: dict[int, str] = {}
    max_word_id: int = 0


def find_ngram_file(name: str) -> str:
    """Returns the model file for a path or a lang or graph directory; empty for a Hugging Face name."""
    if os.path.isdir(name):
        return find_first_file([name, os.path.join(name, "graph")], ["G.carpa", *GRAMMAR_NAMES])
    return name if os.path.exists(name) or name.lower().endswith(_SUFFIXES) else ""


class NgramModel:
    """An ARPA, const-ARPA or FST file, with the word tables that its ids may refer to.

    `words_path` is the table that the user named, or empty. Errors ask for it with `words_parameter`.
    """

    def __init__(self, directory: DecodeDir, path: str, words_path: str, words_parameter: str) -> None:
        self._directory, self._words_path, self._words_parameter = directory, words_path, words_parameter
        file = LanguageModelFile(path, self._parse_arpa)
        self._name, self._parsed = file.name, _describe_model(file, directory.is_ctc)
        self._has_own_table = self._parsed.symbols is not None and not words_path
        self._tables = self._find_tables(path)
        if not self._tables:
            raise self._make_table_error("its word ids are not known to be those of")

    def create_new_vocabulary(
        self, sample_sentences: Callable[[], Sequence[Sequence[int]]]
    ) -> OpenVocabulary:
        """Returns the model to add to the lattices. An inferred table is tested on `sample_sentences`."""
        model = self._parsed.model
        for table in self._tables:
            ids = self._match_words(match_by_word, table)
            self._check_coverage(ids)
            if not (self._has_own_table or self._words_path):
                sentences = [
                    [ids[word][0] for word in words if ids.get(word)] for words in sample_sentences()
                ]
                if are_ids_misassigned(model, sentences):
                    continue
            return self._create_vocabulary(model, table, ids)
        raise self._make_table_error("it predicts the best paths no better than chance with the word ids of")

    def list_old_vocabularies(self, *, matches_by_word: bool) -> Iterator[OpenVocabulary]:
        """Yields each table and backoff semantics that the lattices may have used, the most likely first."""
        match_words = match_by_word if matches_by_word else match_by_table
        for table in self._tables:
            model, build_alternative = self._parsed.model, self._parsed.build_alternative
            ids = self._match_words(match_words, table)
            self._require_common_words(ids)
            yield self._create_vocabulary(model, table, ids)
            if build_alternative:
                yield self._create_vocabulary(build_alternative(), table, ids)

    def _parse_arpa(self, source: Source) -> tuple[ConstArpa | Grammar, SymbolTable]:
        """For a CTC directory, builds the model as decoding does, so that its costs cancel exactly."""
        if self._words_path:
            raise KaldilatError(f"an ARPA file has its own words, and takes no {self._words_parameter}")
        if not self._directory.is_ctc:
            return read_arpa_with_words(source)
        grammar, symbols = read_ctc_grammar(source)
        tokens = parse_tokens(self._directory.settings)
        if tokens and is_token_lm(symbols, tokens, needs_marks=True):
            raise KaldilatError(
                "its units are tokens, and rescoring needs words; give this model to decoding instead"
            )
        return grammar, symbols

    def _match_words(self, match_words: Matcher, table: SymbolTable) -> dict[int, Sequence[int]]:
        arguments = self._directory.words.symbols, table, self._parsed.model.contains_word
        # Version 0.2.0, which did not record the tokens, scored a word together with its punctuation.
        ignores_punctuation = TOKENS_KEY in self._directory.settings
        return match_stems(match_words, *arguments) if ignores_punctuation else match_words(*arguments)

    def _create_vocabulary(
        self, model: LanguageModel, table: SymbolTable, ids: dict[int, Sequence[int]]
    ) -> OpenVocabulary:
        unknown_id = self._parsed.unknown_id
        if unknown_id is None:
            unknown_ids = (
                id_ for word, id_ in table.ids.items() if word[0] in "<!" and _get_role(word) == UNKNOWN
            )
            unknown_id = next(filter(model.contains_word, unknown_ids), -1)
        extra_cost = self._directory.is_ctc * DEFAULT_UNKNOWN_COST
        return OpenVocabulary(model, ids, UnknownWords(unknown_id, self._parsed.max_unknown_cost, extra_cost))

    def _find_tables(self, path: str) -> list[SymbolTable]:
        """Returns the named table, or the embedded one, or else the adjacent one and the lattices'."""
        directory = self._directory
        if self._words_path:
            tables = [read_file(self._words_path, read_symbol_table)]
        elif self._parsed.symbols is not None:
            return [self._parsed.symbols]
        else:
            # A CTC directory numbers its own words, and nothing in an FST could confirm those.
            is_fst = self._parsed.unknown_id is None
            tables = [] if directory.is_ctc and is_fst else [directory.words.symbols]
            adjacent = find_first_file([os.path.dirname(path)] * os.path.isfile(path), ["words.txt"])
            if adjacent and os.path.realpath(adjacent) != os.path.realpath(directory.words.path):
                table = read_file(adjacent, read_symbol_table)
                tables = [table, *(other for other in tables if other.ids != table.ids)]
        return list(filter(self._is_compatible, tables))

    def _is_compatible(self, table: SymbolTable) -> bool:
        """Whether the model's special ids and highest id agree with `table`."""
        parsed = self._parsed
        if parsed.max_word_id and parsed.max_word_id not in table.symbols:
            return False
        if "#0" in table.ids and parsed.model.contains_word(table.ids["#0"]):
            return False
        for word_id, role in parsed.roles.items():
            if word_id in table.symbols:
                if _get_role(table.symbols[word_id]) != role:
                    return False
            # `arpa-to-const-arpa` gives the next free ids to the special words that its table lacks.
            elif role in table.ids or not (self._words_path or word_id <= max(table.symbols, default=0) + 3):
                return False
        return True

    def _make_table_error(self, cause: str) -> KaldilatError:
        return KaldilatError(
            f"{self._name}: {cause} {self._words_path or self._directory.words.path!r}; "
            f"name the words.txt that it was built with, by {self._words_parameter}"
        )

    @functools.cached_property
    def _lexical_ids(self) -> list[int]:
        """The lattices' word ids, without those of markers such as <unk> and #0."""
        return [word_id for word, word_id in self._directory.words.symbols.ids.items() if not is_marker(word)]

    def _require_common_words(self, ids: dict[int, Sequence[int]]) -> None:
        words = self._lexical_ids
        if words and ids.keys().isdisjoint(words):
            [example] = self._directory.words.spell_ids([words[len(words) // 2]])
            raise KaldilatError(
                f"{self._name} has none of the words of {self._directory.words.path!r}, such as {example!r}"
            )

    def _check_coverage(self, ids: dict[int, Sequence[int]]) -> None:
        """A model of another vocabulary would silently score every word as unknown."""
        self._require_common_words(ids)
        directory, num_words = self._directory, len(self._lexical_ids)
        # Most words of a CTC directory may be misspellings.
        if 2 * len(ids) < num_words and not directory.is_ctc:
            warn(f"{self._name} has only {len(ids)} of the {num_words} words of {directory.words.path!r}")


def _describe_model(file: LanguageModelFile, is_ctc: bool) -> _ParsedModel:
    content, symbols = file.content, file.symbols
    max_unknown_cost = MAX_CTC_UNKNOWN_COST if is_ctc else MAX_UNKNOWN_COST
    if isinstance(content, ConstArpa):
        begin, end, unknown_id = content.parts.special

        def build_graph_model() -> LanguageModel:
            """Returns the G.fst that `arpa2fst` would make of the same n-grams."""
            return ShortestPathModel(FstModel(build_ngram_fst(create_trie(content), begin=begin, end=end)))

        alternative = build_graph_model if len(content.parts.cells) <= MAX_GRAPH_MODEL_BYTES else None
        roles = {begin: BEGIN, end: END} if symbols is None else {}
        return _ParsedModel(content, max_unknown_cost, alternative, symbols, unknown_id, roles)
    if not isinstance(content, Fst):
        return _ParsedModel(file.create_model(), math.inf, None, symbols, content.special.unknown)
    is_unprojected = has_disambiguation_inputs(content)
    roles = {label: "#0"} if is_unprojected and (label := find_backoff_input(content)) else {}
    max_input = content.max_ilabel
    model = cast(FstModel, file.create_model())  # projects `content`
    max_id = content.max_ilabel if is_unprojected else max_input
    return _ParsedModel(
        ShortestPathModel(model), max_unknown_cost, lambda: model, symbols, None, roles, max_id
    )


def _get_role(word: str) -> str:
    """Returns the standard spelling of a special word, #0 for a disambiguation symbol, or ""."""
    return "#0" if word.startswith("#") else ROLES.get(word.lower(), "")
