"""Reads the files that describe a CTC model's tokens, naming them in errors and warnings."""

lazy from collections.abc import Sequence
lazy from unicodedata import normalize

from kaldilat.core.stdlib import Mapping
from kaldilat.tables.inputs import read_file
lazy from kaldilat.core.symbols import SymbolTable
lazy from kaldilat.ctc.tokens import Tokens
lazy from kaldilat.ctc.word_times import CtcWordAligner
lazy from kaldilat.formats.pronunciations import read_pronunciations
lazy from kaldilat.formats.tokens import check_token_names, read_token_names, sort_by_column
lazy from kaldilat.hmm.pronunciation import Pronunciation


def load_tokens(token_source: str | Sequence[str] | Mapping[str, int], blank: str) -> Tokens:
    """Loads the tokens from a file name, a list in column order, or a mapping to columns."""
    if isinstance(token_source, str):
        return read_file(token_source, lambda source: Tokens(read_token_names(source), blank))
    names = sort_by_column(token_source.items()) if isinstance(token_source, Mapping) else list(token_source)
    return Tokens(check_token_names(names), blank)


def read_lexicon(path: str, tokens: Tokens) -> list[Pronunciation]:
    names = [(name, column) for column, name in enumerate(tokens.names) if column != tokens.blank]
    # An accented phone may be one character in one file, and two in the other.
    columns = {normalize(form, name): column for form in ("NFC", "NFD") for name, column in names}
    return read_file(path, lambda source: read_pronunciations(source, columns | dict(names)))


def load_word_times(
    token_source: str | Sequence[str] | Mapping[str, int],
    blank: str,
    lexicon: str,
    symbols: SymbolTable | None,
) -> CtcWordAligner:
    """Loads the word aligner of a static CTC graph. `lexicon` is a file name, or empty."""
    tokens = load_tokens(token_source, blank)
    return CtcWordAligner(tokens, read_lexicon(lexicon, tokens) if lexicon else None, symbols)
