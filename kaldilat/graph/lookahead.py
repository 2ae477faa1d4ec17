"""Prepares L and G for on-the-fly composition with label look-ahead."""

from collections.abc import Collection
from typing import NamedTuple

from kaldilat.core.containers import IndexMap
from kaldilat.core.fst import Fst
from kaldilat.core.symbols import SymbolTable
from kaldilat.fst.label_edits import list_loop_labels, remove_labels, replace_labels
from kaldilat.fst.reachability import ReachableWords, find_reachable_words


class LookaheadLabels(NamedTuple):
    reachable: ReachableWords
    new_ids: dict[int, int]  # of each word but epsilon


def remove_backoff_symbols(lexicon: Fst, grammar: Fst, disambiguation: Collection[int]) -> None:
    """Deletes the lexicon's loops that read `disambiguation`, and turns what they write into epsilon in G.

    With a right context, such a loop precedes the last phone of a word. HCL could then read any number of
    them before it knows the word, and could not be determinized.
    """
    symbols = {olabel for ilabel, olabel in list_loop_labels(lexicon) if ilabel in disambiguation and olabel}
    remove_labels(lexicon, symbols, on_output=True, remove_arcs=True)
    remove_labels(grammar, symbols)
    remove_labels(grammar, symbols, on_output=True)


def renumber_for_lookahead(hcl: Fst, grammar: Fst, words: SymbolTable) -> LookaheadLabels:
    """Relabels and sorts both FSTs in place, so that each state of `hcl` reaches few intervals of words.

    `words` has every label of `grammar`.
    The grammar's outputs are renumbered too, since Vosk labels a phrase list by the word table.
    """
    reachable = find_reachable_words(hcl, IndexMap())
    new_ids = reachable.list_word_indexes(filter(None, words.symbols))
    next_id = max(new_ids.values(), default=reachable.end_word) + 1
    unreachable = [word for word in words.symbols if word and word not in new_ids]
    new_ids |= {word: new_id for new_id, word in enumerate(unreachable, next_id)}
    replace_labels(hcl, {}, new_ids)
    hcl.swap_labels()
    hcl.sort_by_ilabel()
    hcl.swap_labels()
    replace_labels(grammar, new_ids, new_ids)
    grammar.sort_by_ilabel()
    return LookaheadLabels(reachable, new_ids)
