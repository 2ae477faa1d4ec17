"""N-gram language models, to rescore lattices with or to score sentences."""

import math

from kaldilat.library.checks import check_bool
from kaldilat.library.filenames import FileName, check_filename
from kaldilat.library.models import Unpicklable
from kaldilat.library.symbols import (
    UNKNOWN_WORD,
    Symbols,
    SymbolTable,
    Words,
    check_compatible_tables,
    to_symbol_table,
    to_word_ids,
    unwrap_table,
)
from kaldilat.tables.outputs import Output
lazy from kaldilat.algorithms.paths.best_path import compute_best_path
lazy from kaldilat.algorithms.paths.linear import Path, make_linear_lattice
lazy from kaldilat.algorithms.rescoring.model_costs import add_model_costs
lazy from kaldilat.formats.arpa import read_arpa_with_words
lazy from kaldilat.formats.const_arpa import encode_const_arpa
lazy from kaldilat.lm import language_model as language
lazy from kaldilat.lm.const_arpa import ConstArpa
lazy from kaldilat.loaders.language_model import LanguageModelFile


class LanguageModel(Unpicklable):
    """An ARPA file with words, which may be gzipped, a G.fst or Gr.fst as it is stored, or a const-ARPA file.

    `symbols` is the words.txt of the lattices to rescore. An ARPA file without one numbers its own words,
    and can only score sentences. With `mapped`, a const-ARPA file opens at once and processes share its
    memory, but the file must not be overwritten meanwhile.
    """

    def __init__(self, path: FileName, *, symbols: Symbols | None = None, mapped: bool = False) -> None:
        self._symbols = to_symbol_table(symbols)
        check_bool("mapped", mapped)
        table = unwrap_table(self._symbols)
        file = LanguageModelFile(
            check_filename("path", path), lambda source: read_arpa_with_words(source, table), mapped=mapped
        )
        self._name, self._format, self._model = file.name, file.format, file.create_model(table)
        self._has_own_ids = table is None and file.format == "ARPA"
        if table is None and file.symbols is not None:
            self._symbols = SymbolTable._wrap(file.symbols)

    @property
    def symbols(self) -> SymbolTable | None:
        """The `symbols` argument, or else the word table of an ARPA file or the one that an FST embeds."""
        return self._symbols

    def score(self, sentence: Words) -> float:
        """Returns the natural log-probability of `sentence`, its end included. Omit <s> and </s>.

        A word that the model lacks is scored as its unknown word; without one, the result is minus infinity.
        """
        words = to_word_ids("sentence", sentence, self._symbols, UNKNOWN_WORD)
        scored = add_model_costs(make_linear_lattice(words, alignment=[]), self._model, weight=1).lattice
        return -float(Path(compute_best_path(scored)).graph_cost) if scored.num_states else -math.inf

    def save(self, path: FileName) -> None:
        """Writes an ARPA model in const-ARPA form, which loads far faster, like `arpa-to-const-arpa`."""
        if self._format != "ARPA" or not isinstance(model := self._get_model(None), ConstArpa):
            raise ValueError(
                f"only a model read from ARPA text can be saved, and {self._name} is {self._format}"
            )
        with Output(check_filename("path", path), atomic=True) as output:
            output.write(*encode_const_arpa(model))

    def __repr__(self) -> str:
        return f"<LanguageModel: {self._format} from {self._name}>"

    def _get_model(self, symbols: SymbolTable | None) -> language.LanguageModel:
        """Returns the model, after checking that its word ids are those of `symbols`."""
        if self._has_own_ids and symbols is not self._symbols:
            raise ValueError(f"{self._name} has its own word ids; load it with symbols='words.txt'")
        check_compatible_tables(symbols, self._symbols, "the lattice and the language model")
        return self._model
