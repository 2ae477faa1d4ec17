"""Loads a model's decoding graph, its word table and the language models that rescore its lattices."""

import os
from typing import NamedTuple

from kaldilat.core.errors import KaldilatError
from kaldilat.core.symbols import SymbolTable
from kaldilat.decoder.decode import Decoder, SearchSettings
from kaldilat.formats.symbols import read_symbol_table
from kaldilat.hmm.transition_model import TransitionModel
from kaldilat.lm.language_model import LanguageModel
from kaldilat.lm.shortest_path import ShortestPathModel
from kaldilat.loaders.decoding_graph import read_decoder
from kaldilat.loaders.graph_validation import check_phone_tables, find_word_boundary
from kaldilat.loaders.language_model import read_const_arpa, read_fst_model
from kaldilat.loaders.lookahead_graph import DISAMBIGUATION_FILE, read_lookahead_decoder
from kaldilat.recipe.lang_dir import LOOKAHEAD_GRAPH
from kaldilat.recipe.model_dir.layout import Layout, Program
from kaldilat.runtime.reporter import format_parameter

# The phrase list or JSGF file that an adapted model's graph was compiled from.
GRAMMAR_SOURCE = "kaldilat.grammar"

type OwnGraph = tuple[Decoder, SymbolTable, str]


class Rescoring(NamedTuple):
    """A large Vosk model has the language model of its graph, and a larger one, in `file`, to replace it."""

    old: LanguageModel
    new: LanguageModel
    file: str


def read_graph(layout: Layout, model: TransitionModel, settings: SearchSettings) -> OwnGraph:
    """Returns the decoder, the word table, and the path of Gr.fst, which is empty for a static graph."""
    graph_file, grammar_file = layout.record_file(layout.graph_file), ""
    check_graph_phones(layout)
    words_file = layout.lang.find_file("words.txt")
    word_boundary = find_word_boundary(graph_file) or find_word_boundary(layout.packaged_graph)
    if os.path.basename(graph_file) == LOOKAHEAD_GRAPH:
        grammar_file = layout.record_file(os.path.join(layout.graph_dir, "Gr.fst"))
        layout.record_file(os.path.join(layout.graph_dir, DISAMBIGUATION_FILE))
        decoder, words = read_lookahead_decoder(
            graph_file, grammar_file, model, settings, keep_words=True, word_boundary=word_boundary
        )
    else:
        # Vosk prefers the word table that a graph embeds, and Kaldi's scripts read words.txt.
        keep_words = layout.program is Program.VOSK or not words_file
        decoder, words = read_decoder(
            graph_file, model, settings, keep_words=keep_words, word_boundary=word_boundary
        )
    if not (words or words_file):
        raise KaldilatError(
            f"{layout.graph_dir!r} has no words.txt, and its graph embeds no word table; "
            f"name the graph's directory with {format_parameter('graph')}"
        )
    return decoder, words or layout.parse_file(words_file, read_symbol_table), grammar_file


def find_grammar_source(layout: Layout) -> str:
    """Returns the path of `GRAMMAR_SOURCE` beside the graph, or an empty string."""
    path = os.path.join(layout.graph_dir, GRAMMAR_SOURCE)
    return layout.record_file(path) if os.path.isfile(path) else ""


def check_graph_phones(layout: Layout) -> None:
    """Compares the phone tables of the model and the graph, if both have one."""
    phone_tables = layout.find_model_file("phones.txt"), layout.lang.find_file("phones.txt")
    if layout.program is not Program.VOSK and all(phone_tables):
        check_phone_tables(*phone_tables, "was the graph built for another model?")


def find_silence_phones(layout: Layout, model: TransitionModel, decoder: Decoder) -> set[int]:
    """Returns the phones of the graph's optional silence; empty if no file identifies them."""
    phone_by_id = model.phones()
    used_phones = {phone_by_id[label] for label in decoder.list_input_labels()}
    default = layout.config.get("endpoint.silence_phones", "")
    return layout.lang.find_optional_silence(used_phones, default, layout.parse_file)


def read_rescoring(layout: Layout) -> Rescoring | None:
    """Reads the models in `rescore`, which apply only to the graph that is distributed with them."""
    old_file, new_file = (os.path.join(layout.root, "rescore", name) for name in ("G.fst", "G.carpa"))
    is_packaged_graph = layout.packaged_graph and os.path.samefile(layout.packaged_graph, layout.graph_file)
    if not (is_packaged_graph and os.path.isfile(new_file)):
        return None
    # As in Vosk, the cost to subtract is that of the shortest path, which is the cost in the graph.
    old_model = ShortestPathModel(read_fst_model(layout.record_file(old_file), project=True))
    return Rescoring(old_model, read_const_arpa(layout.record_file(new_file)), new_file)
