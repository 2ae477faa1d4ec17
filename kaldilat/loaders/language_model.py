"""Detects and reads n-gram language models: ARPA, const-ARPA, G.fst and Gr.fst."""

lazy from collections.abc import Callable

from kaldilat.core.errors import KaldilatError
from kaldilat.formats.source import Source
from kaldilat.lm.language_model import FstModel, LanguageModel
from kaldilat.runtime.reporter import WarningContext
from kaldilat.tables.inputs import Input, map_file, read_file
lazy from kaldilat.core.fst import Fst
lazy from kaldilat.core.symbols import SymbolTable
lazy from kaldilat.ctc.grammar import Grammar
lazy from kaldilat.ctc.options import UNKNOWN_UNIGRAM_COST
lazy from kaldilat.formats.arpa import is_arpa, read_ngrams_with_words
lazy from kaldilat.formats.codec import FST_MAGIC
lazy from kaldilat.formats.const_arpa import parse_const_arpa
lazy from kaldilat.formats.ngram_fst import read_grammar_fst
lazy from kaldilat.fst.labels import has_disambiguation_inputs, relabel_outputs
lazy from kaldilat.lm.const_arpa import ConstArpa
lazy from kaldilat.lm.ngram_fst import build_ngram_fst

type ArpaParser = Callable[[Source], tuple[ConstArpa | Grammar, SymbolTable]]


class LanguageModelFile:
    """The `content` of a file whose `format` is detected, and the word table `symbols` that it has, if any.

    ARPA text goes to `parse_arpa`, and is refused without one. `mapped` memory-maps a const-ARPA file.
    """

    content: ConstArpa | Grammar | Fst
    symbols: SymbolTable | None = None

    def __init__(self, rxfilename: str, parse_arpa: ArpaParser | None = None, *, mapped: bool = True) -> None:
        with Input(rxfilename) as file, WarningContext(file.name):
            self.name, source = file.name, file.source
            try:
                if parse_arpa and is_arpa(source):
                    self.format = "ARPA"
                    self.content, self.symbols = parse_arpa(source)
                elif source.peek(len(FST_MAGIC)) == FST_MAGIC:
                    self.format = "FST"
                    self.content, self.symbols = read_grammar_fst(source, keep_words=True)
                else:
                    self.format = "const-ARPA"
                    is_copied = file.seekable and not mapped
                    data = source.read(file.size - source.tell()) if is_copied else file.read_contents()
                    self.content = parse_const_arpa(memoryview(data))
                source.peek(1)  # a command reports its failure only at the end of its output
            except KaldilatError as error:
                raise error.with_context(self.name) from None

    def create_model(self, symbols: SymbolTable | None = None) -> LanguageModel:
        """Returns the model. An FST is projected in place, and its own word table is mapped to `symbols`."""
        if isinstance(self.content, ConstArpa):
            return self.content
        fst = self.content if isinstance(self.content, Fst) else self.content.fst
        try:
            if self.symbols is not None and symbols is not None:
                fst = _map_words(fst, self.symbols, symbols)
            return FstModel(fst, project=self.format == "FST")
        except KaldilatError as error:
            raise error.with_context(self.name) from None


def read_fst_model(rxfilename: str, *, project: bool) -> FstModel:
    """Reads an FST. Without `project`, it is projected only if its inputs have disambiguation symbols."""

    def parse_model(source: Source) -> FstModel:
        fst, _ = read_grammar_fst(source)
        return FstModel(fst, project or has_disambiguation_inputs(fst))

    return read_file(rxfilename, parse_model)


def read_const_arpa(rxfilename: str) -> LanguageModel:
    return map_file(rxfilename, parse_const_arpa)


def read_ctc_grammar(source: Source) -> tuple[Grammar, SymbolTable]:
    """Reads ARPA text as the FST that CTC decoding uses, adding <unk> if the model lacks it."""
    trie, symbols, special = read_ngrams_with_words(source)
    if special.unknown < 0:
        special = special._replace(unknown=len(symbols))
        symbols = SymbolTable(symbols.ids | {"<unk>": special.unknown})
    fst = build_ngram_fst(
        trie, begin=special.begin, end=special.end, extra_unigrams={special.unknown: UNKNOWN_UNIGRAM_COST}
    )
    return Grammar(fst, special, len(symbols)), symbols


def _map_words(fst: Fst, old_symbols: SymbolTable, new_symbols: SymbolTable) -> Fst:
    ids = new_symbols.ids
    new_ids = {old_id: ids[word] for old_id, word in old_symbols.symbols.items() if old_id and ids.get(word)}
    if not new_ids:
        raise KaldilatError("the FST's own word table has none of the words of the symbol table")
    if len(new_ids) < len(old_symbols.symbols) - 1 or any(old != new for old, new in new_ids.items()):
        return relabel_outputs(fst, new_ids)
    return fst
