"""Compiles a new graph from the parts of a model, for a grammar and just the words that it uses."""

from collections.abc import Collection, Mapping, Sequence

from kaldilat.core.errors import KaldilatError
from kaldilat.core.fst import Fst
from kaldilat.core.symbols import SymbolTable
from kaldilat.fst.compose import compose
from kaldilat.fst.label_edits import add_label_loops, list_labels
from kaldilat.fst.labels import remove_input_labels
from kaldilat.graph.compile import GraphCompiler, GraphOptions
from kaldilat.graph.lexicon import disambiguate_entries, make_lexicon_fst
from kaldilat.graph.word_silence import make_word_silence_fst
from kaldilat.recipe.model_dir.parts import BACKOFF, Lexicon, ModelParts
from kaldilat.runtime.reporter import note

# Minimization rounds the costs of a graph, so smaller differences are not word-dependent probabilities.
SILENCE_COST_TOLERANCE = 0.1

# By word id, the model's phones of each added pronunciation.
type NewPronunciations = Mapping[int, Sequence[tuple[int, ...]]]


def select_lexicon(parts: ModelParts, word_ids: Collection[int], added: NewPronunciations) -> Lexicon:
    """Returns the model's entries of `word_ids`, and those of `added` that it lacks."""
    old = parts.recover_lexicon(word_ids)
    known = parts.find_pronunciations(added)
    new = parts.make_lexicon(
        [
            (word, phones)
            for word, pronunciations in added.items()
            for phones in pronunciations
            if phones not in known.get(word, ())
        ]
    )
    if count := parts.count_unseen_contexts([entry.phones for entry in new.entries]):
        note(f"{count} phone contexts of the new words are not in the graph, and get the nearest that are.")
    return Lexicon(old.entries + new.entries, old.silence_costs + new.silence_costs)


def compile_static_graph(
    parts: ModelParts, grammar: Fst, words: SymbolTable, added: NewPronunciations, *, is_ngram: bool = True
) -> Fst:
    """Returns HCLG. `words` extends `parts.words`, and the backoff arcs of `grammar` read its `#0`."""
    lexicon = select_lexicon(parts, list_labels(grammar)[0], added)
    fst, compiler, backoff_phone = _prepare_compilation(parts, lexicon, words)
    add_label_loops(fst, [backoff_phone], [words.ids[BACKOFF]])
    if is_ngram:
        return compiler.compile_hclg(fst, grammar)
    # Weight pushing would move the costs of a grammar that is far from stochastic beyond the beam.
    graph = compiler.compile_hcl(compose(fst, grammar))
    remove_input_labels(graph, compiler.disambiguation_inputs)
    return graph


def compile_lexicon_graph(
    parts: ModelParts, word_ids: Collection[int], words: SymbolTable, added: NewPronunciations
) -> tuple[Fst, list[int]]:
    """Returns HCL and its disambiguation inputs, for a grammar over `word_ids` that backs off on epsilon."""
    lexicon = select_lexicon(parts, word_ids, added)
    fst, compiler, _ = _prepare_compilation(parts, lexicon, words)
    return compiler.compile_hcl(fst), compiler.disambiguation_inputs


def _prepare_compilation(
    parts: ModelParts, lexicon: Lexicon, words: SymbolTable
) -> tuple[Fst, GraphCompiler, int]:
    """Returns L, its compiler, and the phone `#0`, which L does not have yet."""
    if not lexicon.entries:
        raise KaldilatError("no word of the grammar has a pronunciation")
    entries, symbols = disambiguate_entries(lexicon.entries, max(parts.model.topology) + 1)
    silence = parts.silence
    costs = [cost for pair in lexicon.silence_costs for cost in pair]
    # With word positions, no word has the phone of the optional silence, so that needs no symbol.
    if silence.phone and parts.boundaries and max(costs) - min(costs) > SILENCE_COST_TOLERANCE:
        fst = make_word_silence_fst(
            entries,
            lexicon.silence_costs,
            {True: silence.phone, False: symbols[-1]},
            silence.cost,
            silence.no_silence_cost,
            is_crossed=parts.has_crossed_silence,
        )
    else:
        shift = silence.no_silence_cost
        entries = [entry._replace(cost=entry.cost - shift) for entry in entries]
        silence_phones = [silence.phone] if parts.boundaries else [silence.phone, symbols[-1]]
        fst = make_lexicon_fst(entries, silence_phones, silence.probability)
    options = GraphOptions(self_loop_scale=parts.self_loop_scale)
    return fst, GraphCompiler(parts.tree, parts.model, symbols, options, words), symbols[0]
