from kaldilat.cli.arpa_warnings import MAX_ARPA_WARNINGS, limit_warnings
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.formats import symbols
from kaldilat.formats.fst_header import encode_embedded_table
from kaldilat.loaders.arpa_grammar import read_arpa_grammar
from kaldilat.loaders.fst_file import FstFile, write_fst_file
from kaldilat.tables.inputs import read_file
from kaldilat.tables.outputs import Output


@kaldi_command(example="--disambig-symbol=#0 --read-symbol-table=words.txt big.arpa.gz G.fst", threads=False)
@option("disambig-symbol", "", "The input of backoff arcs, such as #0; without it, <s> and </s> stay words.")
@option("read-symbol-table", "", "The word table; n-grams with other words are skipped.")
@option("write-symbol-table", "", "Write the word table to this file.", output=True)
@option("keep-symbols", False, "Embed the word table in the FST, as happens if none is read or written.")
@option("bos-symbol", "<s>", "The word that starts a sentence.")
@option("eos-symbol", "</s>", "The word that ends a sentence.")
@option("ilabel-sort", True, "Accepted and unused: the arcs are always sorted by input label.", used=False)
@MAX_ARPA_WARNINGS
@arguments("arpa_rxfilename [fst_wxfilename]")
def command(
    run: Run,
    disambig_symbol: str,
    read_symbol_table: str,
    write_symbol_table: str,
    keep_symbols: bool,
    bos_symbol: str,
    eos_symbol: str,
    max_arpa_warnings: int,
    arpa_rxfilename: str,
    fst_wxfilename: str,
) -> int:
    """Compile an ARPA language model, which may be gzipped, into a G.fst."""
    known_words = read_file(read_symbol_table, symbols.read_symbol_table) if read_symbol_table else None
    fst, words = limit_warnings(
        max_arpa_warnings,
        lambda: read_arpa_grammar(arpa_rxfilename, known_words, disambig_symbol, bos_symbol, eos_symbol),
    )
    table = b""
    if keep_symbols or not (read_symbol_table or write_symbol_table):
        table = encode_embedded_table(read_symbol_table or fst_wxfilename, words.symbols)
    if write_symbol_table:
        with Output(write_symbol_table, atomic=True) as output:
            output.write(symbols.encode_symbol_table(words).replace(b" ", b"\t"))
    write_fst_file(fst_wxfilename, FstFile(fst, table, table))
    return 0
