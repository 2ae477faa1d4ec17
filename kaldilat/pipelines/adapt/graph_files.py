"""Compiles the graph of an adapted model, and encodes it with the tables that depend on it."""

import os
from collections.abc import Mapping

from kaldilat.core.fst import Fst
from kaldilat.core.symbols import SymbolTable
from kaldilat.formats.fst import encode_fst_chunks
from kaldilat.formats.fst_header import encode_embedded_table
from kaldilat.formats.label_lists import encode_label_list
from kaldilat.formats.lookahead_fst import encode_lookahead_chunks
from kaldilat.formats.symbols import encode_symbol_table
from kaldilat.fst.label_edits import remove_labels
from kaldilat.graph.lookahead import renumber_for_lookahead
from kaldilat.loaders.lookahead_graph import DISAMBIGUATION_FILE
from kaldilat.pipelines.adapt.compiling import NewPronunciations, compile_lexicon_graph, compile_static_graph
from kaldilat.recipe.lang_dir import LOOKAHEAD_GRAPH
from kaldilat.recipe.model_dir.parts import BACKOFF, ModelParts
from kaldilat.recipe.model_dir.writer import Chunks


def compile_graph_files(
    parts: ModelParts, grammar: Fst, words: SymbolTable, added: NewPronunciations, *, is_ngram: bool = True
) -> dict[str, Chunks]:
    """Returns the graph directory's files. `grammar` backs off on `#0`, and is edited in place."""
    files: dict[str, Chunks] = {}
    new_ids: dict[int, int] = {}
    if parts.is_lookahead:
        # HCL keeps every word, for Vosk's phrase lists and for a later adaptation.
        graph, disambiguation = compile_lexicon_graph(parts, parts.find_pronunciations(), words, added)
        remove_labels(grammar, [words.ids[BACKOFF]])
        reachable, new_ids = renumber_for_lookahead(graph, grammar, words)
        words = SymbolTable(
            {word: new_ids.get(old, 0) for word, old in words.ids.items() if old in words.symbols},
            {new_ids.get(old, 0): word for old, word in words.symbols.items()},
        )
        table = encode_embedded_table("words.txt", words.symbols)
        files[LOOKAHEAD_GRAPH] = encode_lookahead_chunks(graph, reachable)
        files["Gr.fst"] = encode_fst_chunks(grammar, "const", output_table=table)
        files[DISAMBIGUATION_FILE] = [encode_label_list(disambiguation)]
    else:
        graph = compile_static_graph(parts, grammar, words, added, is_ngram=is_ngram)
        files["HCLG.fst"] = encode_fst_chunks(graph, "const")
        if is_ngram:
            files["G.fst"] = encode_fst_chunks(grammar)
    if not parts.is_lookahead or parts.layout.lang.find_file("words.txt"):
        files["words.txt"] = [encode_symbol_table(words)]
    if path := parts.layout.lang.find_file("align_lexicon.int"):
        files[os.path.relpath(path, parts.layout.graph_dir)] = [
            _encode_alignment_lexicon(parts, added, new_ids)
        ]
    return files


def _encode_alignment_lexicon(
    parts: ModelParts, added: NewPronunciations, new_ids: Mapping[int, int]
) -> bytes:
    silence = {0: [(parts.silence.phone,)]} if parts.silence.phone else {}
    rows = {
        (new_ids.get(word, word), new_ids.get(word, word), *phones)
        for lexicon in (silence, parts.find_pronunciations(), added)
        for word, pronunciations in lexicon.items()
        for phones in pronunciations
    }
    return "".join(" ".join(map(str, row)) + "\n" for row in sorted(rows)).encode()
