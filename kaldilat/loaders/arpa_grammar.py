"""Loads an ARPA file as the G.fst of a decoding graph."""

from kaldilat.core.errors import KaldilatError
from kaldilat.core.fst import Fst
from kaldilat.core.symbols import SymbolTable
from kaldilat.formats.arpa import read_ngrams
from kaldilat.formats.arpa_words import BEGIN, END, GrammarWords
from kaldilat.formats.source import Source
from kaldilat.lm.grammar_fst import build_grammar_fst
from kaldilat.tables.inputs import read_file

BACKOFF_SYMBOL = "#0"


def read_arpa_grammar(
    rxfilename: str,
    symbols: SymbolTable | None,
    backoff_symbol: str = BACKOFF_SYMBOL,
    begin: str = BEGIN,
    end: str = END,
) -> tuple[Fst, SymbolTable]:
    """Returns the FST and its word table: `symbols` with the sentence boundaries, or else a new one.

    With an empty `backoff_symbol`, the backoff arcs are epsilons and the sentence boundaries are words.
    """
    table = symbols
    if table is None:
        table = SymbolTable({"<eps>": 0} | ({backoff_symbol: 1} if backoff_symbol else {}))
    if backoff_symbol and backoff_symbol not in table.ids:
        raise KaldilatError(f"the word table has no symbol {backoff_symbol!r} for the backoff arcs")
    words = GrammarWords(table, begin, end, backoff_symbol, is_open=symbols is None)

    def parse_grammar(source: Source) -> Fst:
        trie = read_ngrams(source, words)
        words.check_coverage()
        backoff_label = words.table.ids[backoff_symbol] if backoff_symbol else 0
        return build_grammar_fst(trie, begin=words.begin, end=words.end, backoff_label=backoff_label)

    return read_file(rxfilename, parse_grammar), words.table
