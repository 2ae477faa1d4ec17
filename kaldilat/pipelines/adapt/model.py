"""Writes a copy of a model that has new words, boosted phrases and the language model of a domain."""

import math
import os
from collections.abc import Sequence
from typing import NamedTuple

from kaldilat.core.errors import KaldilatError
from kaldilat.core.fst import Fst
from kaldilat.core.text import to_bytes
from kaldilat.formats.const_arpa import encode_const_arpa, parse_const_arpa
from kaldilat.formats.fst import encode_fst_chunks
from kaldilat.formats.word_list import ListEntry, format_word_list, read_plain_text, read_word_list
from kaldilat.lm.grammar_fst import build_grammar_fst
from kaldilat.lm.ngram_mixture import add_phrases, interpolate_ngrams
from kaldilat.lm.ngram_trie import NgramTrie, create_trie
from kaldilat.pipelines.adapt.domain_model import estimate_text_model, read_arpa_model
from kaldilat.pipelines.adapt.grammar import compile_grammar_files
from kaldilat.pipelines.adapt.graph_files import compile_graph_files
from kaldilat.pipelines.adapt.vocabulary import Vocabulary
from kaldilat.recipe.model_dir.layout import Layout, ModelOptions
from kaldilat.recipe.model_dir.parts import BACKOFF, BEGIN, END, ModelParts
from kaldilat.recipe.model_dir.writer import (
    Chunks,
    check_output_directory,
    get_graph_subdirectory,
    list_model_files,
    read_chunks,
    write_model_directory,
)
from kaldilat.runtime.reporter import format_parameter, note, warn
from kaldilat.tables.inputs import map_file, read_file

REPORT = "pronunciations.txt"
DEFAULT_LM_SCALE = 0.2
DEFAULT_WORD_COST = 8.0
MAX_WORD_COST = 50
# By default, the entries of a long list together get this probability.
MAX_LIST_PROBABILITY = 0.05
# A known word or phrase becomes at least this much cheaper.
MIN_BOOST = 1.0
_REPORT_HEADER = "# The words that were added. Correct this list, and adapt the model with it again.\n"


class AdaptOptions(NamedTuple):
    """`words`, `grammar`, `text` and `lm` are rxfilenames. `lm_scale` is the weight of the latter two."""

    words: str | None = None
    text: str | None = None
    lm: str | None = None
    lm_scale: float | None = None
    word_cost: float | None = None
    graph: str | None = None
    grammar: str | None = None


class _Changes(NamedTuple):
    domain: NgramTrie | None
    weight: float
    phrases: list[tuple[int, ...]]
    word_cost: float
    begin: int


def adapt_model_directory(model_dir: str, output_dir: str, options: AdaptOptions) -> list[ListEntry]:
    """Returns the entries of the pronunciation report."""
    _check_options(options)
    layout = Layout(model_dir, ModelOptions(graph=options.graph))
    # The report of an earlier run may be this run's word list, which the new report then restates.
    report_path = os.path.realpath(os.path.join(output_dir, REPORT))
    replaceable = [report_path] if os.path.realpath(options.words or "") == report_path else []
    check_output_directory(output_dir, layout, replaceable)
    entries = [] if options.words is None else read_file(options.words, read_word_list)
    if options.words is not None and not entries:
        raise KaldilatError(f"{options.words!r} has no words")
    text = None if options.text is None else read_file(options.text, read_plain_text)
    parts = ModelParts(layout)
    # An error in the model must not be reported as one of a word.
    parts.find_pronunciations()
    vocabulary = Vocabulary(parts)
    changes = _collect_changes(vocabulary, entries, text, options)
    files: dict[str, Chunks] = {name: read_chunks(path) for name, path in list_model_files(layout).items()}
    if options.grammar is None:
        grammar = _build_grammar(parts, changes)
        graph_files = compile_graph_files(parts, grammar, vocabulary.words, vocabulary.added)
        files |= _adapt_rescoring(parts, grammar, changes)
    else:
        graph_files = compile_grammar_files(parts, vocabulary, options.grammar)
    for name, chunks in graph_files.items():
        files[os.path.join(get_graph_subdirectory(layout), name)] = chunks
    report = vocabulary.list_entries(changes.phrases)
    files[REPORT] = [to_bytes(_REPORT_HEADER + format_word_list(report))]
    check_output_directory(output_dir, layout, replaceable)
    # A report that the user has corrected may be the only copy, so it never counts as generated.
    write_model_directory(output_dir, files, unlisted=[REPORT] if replaceable else [])
    num_new_words = len(vocabulary.words) - len(parts.words)
    note(f"Wrote {output_dir} with {num_new_words} new words; {REPORT} there has their pronunciations.")
    return report


def _check_options(options: AdaptOptions) -> None:
    for name in ("text", "lm", "word_cost") if options.grammar is not None else ():
        if getattr(options, name) is not None:
            raise KaldilatError(f"{format_parameter(name)} does not apply to a {format_parameter('grammar')}")
    if options.lm_scale is not None and options.text is None and options.lm is None:
        inputs = f"{format_parameter('text')} and {format_parameter('lm')}"
        raise KaldilatError(f"{format_parameter('lm_scale')} applies only to {inputs}")
    if options.word_cost is not None and options.words is None:
        raise KaldilatError(f"{format_parameter('word_cost')} applies only to {format_parameter('words')}")


def _collect_changes(
    vocabulary: Vocabulary, entries: Sequence[ListEntry], text: str | None, options: AdaptOptions
) -> _Changes:
    try:
        phrases = vocabulary.add_entries(entries) if entries else []
    except KaldilatError as error:
        raise error.with_context(repr(options.words)) from None
    begin = vocabulary.words.ids[BEGIN]
    domain = None if options.lm is None else read_arpa_model(options.lm, vocabulary)
    if text is not None:
        estimated = estimate_text_model(text, options.text or "", vocabulary)
        domain = estimated if domain is None else interpolate_ngrams(domain, estimated, 0.5, begin=begin)
    default_cost = max(DEFAULT_WORD_COST, math.log(max(len(phrases), 1) / MAX_LIST_PROBABILITY))
    weight = DEFAULT_LM_SCALE if options.lm_scale is None else options.lm_scale
    word_cost = default_cost if options.word_cost is None else options.word_cost
    return _Changes(domain, 0 if domain is None else weight, phrases, word_cost, begin)


def _build_grammar(parts: ModelParts, changes: _Changes) -> Fst:
    ngrams = changes.domain
    if ngrams is None or changes.weight < 1:
        try:
            ngrams = parts.read_ngrams()
        except KaldilatError as error:
            hint = f"{format_parameter('lm_scale', 1)} replaces it with a {format_parameter('text')}"
            raise KaldilatError(f"{error}; {hint} or an {format_parameter('lm')}") from None
    ids = parts.words.ids
    return build_grammar_fst(
        _apply_changes(ngrams, changes), begin=ids[BEGIN], end=ids[END], backoff_label=ids[BACKOFF]
    )


def _apply_changes(ngrams: NgramTrie, changes: _Changes) -> NgramTrie:
    if changes.domain is not None:
        ngrams = interpolate_ngrams(ngrams, changes.domain, changes.weight, begin=changes.begin)
    costs = {
        phrase: min(changes.word_cost, max(sum(ngrams.compute_costs(phrase)) - MIN_BOOST, 0))
        for phrase in changes.phrases
    }
    return add_phrases(ngrams, costs) if costs else ngrams


def _adapt_rescoring(parts: ModelParts, grammar: Fst, changes: _Changes) -> dict[str, Chunks]:
    """A large Vosk model rescores with a second language model, which needs the same changes."""
    root = parts.layout.root
    if os.path.isdir(rnnlm := os.path.join(root, "rnnlm")):
        warn(f"{rnnlm!r} cannot be adapted, and is left out")
    if not os.path.isfile(path := os.path.join(root, "rescore", "G.carpa")) or changes.weight == 1:
        return {}
    if parts.grammar_file != os.path.join(root, "rescore", "G.fst"):
        warn(f"{path!r} is left out, since its word ids are not those of the new graph")
        return {}
    model = map_file(path, parse_const_arpa)
    adapted = _apply_changes(create_trie(model), changes).to_const_arpa(model.parts.special)
    return {"rescore/G.fst": encode_fst_chunks(grammar), "rescore/G.carpa": encode_const_arpa(adapted)}
