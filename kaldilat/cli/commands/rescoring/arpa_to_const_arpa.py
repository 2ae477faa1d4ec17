from kaldilat.cli.arpa_warnings import MAX_ARPA_WARNINGS, limit_warnings
from kaldilat.cli.command import kaldi_command
from kaldilat.cli.options import arguments, option
from kaldilat.cli.run import Run
from kaldilat.core.errors import KaldilatError
from kaldilat.formats.arpa import read_arpa, read_arpa_with_words
from kaldilat.formats.const_arpa import encode_const_arpa
from kaldilat.formats.symbols import read_symbol_table
from kaldilat.lm.const_arpa import ConstArpa, SpecialWords
from kaldilat.runtime.reporter import warn
from kaldilat.tables.inputs import read_file
from kaldilat.tables.outputs import Output


@kaldi_command(example="--bos-symbol=20002 --eos-symbol=20003 --unk-symbol=1 ids.arpa G.carpa", threads=False)
@option("bos-symbol", -1, "The id of <s>; required for a file of ids.")
@option("eos-symbol", -1, "The id of </s>; required for a file of ids.")
@option("unk-symbol", -1, "The id of the word that stands for all that the model lacks; -1 for none.")
@option("word-symbol-table", "", "Read words, not ids; the file's <s>, </s> and <unk> are then the defaults.")
@MAX_ARPA_WARNINGS
@arguments("arpa_rxfilename const_arpa_wxfilename")
def command(
    run: Run,
    bos_symbol: int,
    eos_symbol: int,
    unk_symbol: int,
    word_symbol_table: str,
    max_arpa_warnings: int,
    arpa_rxfilename: str,
    const_arpa_wxfilename: str,
) -> int:
    """Compile an ARPA language model for lattice-lmrescore-const-arpa.

    The words must be integer ids, as utils/map_arpa_lm.pl writes them, unless --word-symbol-table is given.
    """
    special = SpecialWords(bos_symbol, eos_symbol, unk_symbol)
    model = limit_warnings(
        max_arpa_warnings, lambda: _read_model(arpa_rxfilename, word_symbol_table, special)
    )
    # Running jobs may have mapped the old file.
    with Output(const_arpa_wxfilename, atomic=True) as output:
        output.write(*encode_const_arpa(model))
    return 0


def _read_model(rxfilename: str, word_symbol_table: str, special: SpecialWords) -> ConstArpa:
    if word_symbol_table:
        model = _read_model_with_words(rxfilename, word_symbol_table, special)
    else:
        _check_sentence_boundaries(special)
        model = read_file(rxfilename, read_arpa).to_const_arpa(special)
    for name, word in zip(("bos", "eos", "unk"), special, strict=True):
        if word != -1 and not model.contains_word(word):
            warn(f"{rxfilename!r}: no unigram has the id of --{name}-symbol={word}")
    return model


def _read_model_with_words(rxfilename: str, table: str, overrides: SpecialWords) -> ConstArpa:
    symbols = read_file(table, read_symbol_table)
    parts = read_file(rxfilename, lambda source: read_arpa_with_words(source, symbols))[0].parts
    choices = zip(overrides, parts.special, strict=True)
    special = SpecialWords(*[default if word == -1 else word for word, default in choices])
    _check_sentence_boundaries(special)
    return ConstArpa(parts._replace(special=special))


def _check_sentence_boundaries(special: SpecialWords) -> None:
    if special.begin <= 0 or special.end <= 0 or special.begin == special.end:
        raise KaldilatError("set --bos-symbol and --eos-symbol to the ids of <s> and </s>, which differ")
