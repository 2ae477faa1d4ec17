"""Builds a graph directory from a lang directory and a model directory, as utils/mkgraph.sh does."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from kaldilat.core.errors import KaldilatError
from kaldilat.core.fst import Fst
from kaldilat.core.symbols import SymbolTable
from kaldilat.core.text import to_bytes
from kaldilat.formats.fst import encode_fst_chunks
from kaldilat.formats.label_lists import encode_label_list
from kaldilat.formats.source import BYTE_ORDER_MARK
from kaldilat.formats.symbols import encode_symbol_table
from kaldilat.graph.compile import GraphCompiler, GraphOptions
from kaldilat.graph.lexicon import DEFAULT_SILENCE_PROBABILITY
from kaldilat.loaders.lookahead_graph import DISAMBIGUATION_FILE
from kaldilat.recipe.graph_dir import check_graph_directory, read_lang_files, write_graph_directory
from kaldilat.recipe.graph_sources import GraphSources
from kaldilat.recipe.lang_dir import LOOKAHEAD_GRAPH
from kaldilat.runtime.reporter import format_parameter, get_reporter, note
lazy from kaldilat.formats.lookahead_fst import encode_lookahead_chunks
lazy from kaldilat.fst.label_edits import remove_labels
lazy from kaldilat.graph.lookahead import remove_backoff_symbols, renumber_for_lookahead
lazy from kaldilat.recipe.text_lexicon import CompiledLexicon, compile_lexicon

_ALIGN_LEXICON = "phones/align_lexicon.int"


class MakeGraphOptions(NamedTuple):
    """`lm` and `lexicon` replace the lang directory's G and L. `sil_prob` applies to that lexicon."""

    lm: str | None = None
    lexicon: str | None = None
    lookahead: bool = False
    remove_oov: bool = False
    transition_scale: float = 1
    self_loop_scale: float | None = None
    sil_prob: float | None = None


def make_graph_directory(lang_dir: str, model_dir: str, graph_dir: str, options: MakeGraphOptions) -> None:
    if options.sil_prob is not None and options.lexicon is None:
        raise KaldilatError(f"{format_parameter('sil_prob')} applies only to {format_parameter('lexicon')}")
    sources = GraphSources(lang_dir, model_dir)
    graph_name = LOOKAHEAD_GRAPH if options.lookahead else "HCLG.fst"
    check_graph_directory(graph_dir, graph_name, sources.lang)
    tables = read_lang_files(sources.lang)
    if options.lexicon is None:
        words = sources.read_words()
        lexicon, disambiguation = sources.read_lexicon(words)
    else:
        silence_probability = DEFAULT_SILENCE_PROBABILITY if options.sil_prob is None else options.sil_prob
        old_words = sources.read_words() if options.lm is None else None
        compiled = compile_lexicon(sources, options.lexicon, old_words, silence_probability)
        lexicon, words, disambiguation = compiled.fst, compiled.words, compiled.disambiguation
        tables |= _encode_lexicon_tables(compiled)
    removed_words = [sources.find_oov(words)] if options.remove_oov else []
    grammar = sources.read_grammar(options.lm, words, lexicon)
    graph_options = GraphOptions(
        options.transition_scale,
        options.self_loop_scale,
        sources.read_label("nonterm_phones_offset.int") or -1,
    )
    with get_reporter().start_progress() as progress:
        try:
            compiler = GraphCompiler(
                sources.tree, sources.model, disambiguation, graph_options, words, progress.set_fraction
            )
            if options.lookahead:
                remove_backoff_symbols(lexicon, grammar, disambiguation)
                graph = compiler.compile_hcl(lexicon)
            else:
                graph = compiler.compile_hclg(lexicon, grammar, removed_words, clear_inputs=True)
        except KaldilatError as error:
            raise error.with_context(f"{options.lexicon or lang_dir!r} with {model_dir!r}") from None
        graphs: dict[str, Iterable[bytes]] = {graph_name: encode_fst_chunks(graph, "const")}
        if options.lookahead:
            remove_labels(grammar, removed_words, on_output=True, remove_arcs=True)
            graphs = _encode_lookahead_graphs(graph, grammar, words, tables)
        tables["num_pdfs"] = encode_label_list([sources.model.num_pdfs])
        tables[DISAMBIGUATION_FILE] = encode_label_list(compiler.disambiguation_inputs)
        write_graph_directory(graph_dir, tables, graphs, sources.files)
    note(
        f"Wrote {graph_name} in {graph_dir}, with {graph.num_states} states and {graph.num_arcs} arcs, "
        f"at the self-loop scale {compiler.self_loop_scale:g}."
    )


def _encode_lexicon_tables(lexicon: CompiledLexicon) -> dict[str, bytes]:
    words, phones = lexicon.words.symbols, lexicon.phones.symbols
    lines = sorted(
        (
            to_bytes(" ".join([words[word], words[word], *map(phones.__getitem__, phone_ids)]) + "\n"),
            to_bytes(" ".join(map(str, [word, word, *phone_ids])) + "\n"),
        )
        for word, phone_ids, _ in lexicon.entries
    )
    return {
        "words.txt": encode_symbol_table(lexicon.words),
        "phones.txt": encode_symbol_table(lexicon.phones),
        "phones/disambig.txt": to_bytes("".join(f"{phones[phone]}\n" for phone in lexicon.disambiguation)),
        "phones/disambig.int": encode_label_list(lexicon.disambiguation),
        "phones/align_lexicon.txt": b"".join(names for names, _ in lines),
        _ALIGN_LEXICON: b"".join(ids for _, ids in lines),
    }


def _encode_lookahead_graphs(
    hcl: Fst, grammar: Fst, words: SymbolTable, tables: dict[str, bytes]
) -> dict[str, Iterable[bytes]]:
    """Returns the two FSTs, and gives the words in `tables` their new ids."""
    if grammar.num_states == 0:
        raise KaldilatError("the graph is empty: the grammar accepts no word sequence")
    reachable, new_ids = renumber_for_lookahead(hcl, grammar, words)
    tables["words.txt"] = encode_symbol_table(
        SymbolTable({word: new_ids.get(old, old) for word, old in words.ids.items()})
    )
    tables["relabel"] = b"".join(b"%d\t%d\n" % pair for pair in new_ids.items())
    if _ALIGN_LEXICON in tables:
        tables[_ALIGN_LEXICON] = _renumber_lexicon(tables[_ALIGN_LEXICON], new_ids)
    return {
        "Gr.fst": encode_fst_chunks(grammar, "const"),
        LOOKAHEAD_GRAPH: encode_lookahead_chunks(hcl, reachable),
    }


def _renumber_lexicon(content: bytes, new_ids: Mapping[int, int]) -> bytes:
    """Renumbers the first two fields of each line of an align_lexicon.int."""
    new_fields = {b"%d" % old: b"%d" % new for old, new in new_ids.items()}
    rows = filter(None, map(bytes.split, content.removeprefix(BYTE_ORDER_MARK).splitlines()))
    return b"".join(
        b" ".join([*(new_fields.get(field, field) for field in row[:2]), *row[2:]]) + b"\n" for row in rows
    )
