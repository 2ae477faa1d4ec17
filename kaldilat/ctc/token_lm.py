"""Recognizes a language model whose units are letters or subword tokens, and maps the tokens to them."""

import re
from collections.abc import Collection

from kaldilat.core.errors import KaldilatError
from kaldilat.core.orthography import PUNCTUATION, contains_ideograph, is_marker
from kaldilat.core.symbols import SymbolTable
from kaldilat.core.text import to_text
from kaldilat.ctc.tokens import DELIMITERS, SENTENCEPIECE_SPACE, Tokens

# The names of the word boundary in letter models, in order of precedence.
BOUNDARY_UNITS = (*DELIMITERS, SENTENCEPIECE_SPACE, "_", "#")
# NeMo writes the subword token of column n as the character n + 100.
NEMO_CHARACTER_OFFSET = 100
# At least this fraction of a token model's units are tokens or single characters.
MIN_TOKEN_FRACTION = 0.9
# A model in which more than this fraction of the units have a subword mark is not a word model.
MIN_MARKED_FRACTION = 0.1
MAX_MISSING_FRACTION = 0.5

_SUBWORD_MARK = re.compile(r"^(?:[▁Ġ]|##).|.(?:@@|</w>)$")


def is_token_lm(symbols: SymbolTable, tokens: Tokens, *, needs_marks: bool) -> bool:
    """Returns whether the units in `symbols` are letters or subword tokens, and not words.

    Without `needs_marks`, a model of letters needs no unit for the word boundary. A model of ideographs
    without word marks is a word model, since each of its units is a word.
    """
    # No model has many more letters or tokens than this, and large word models need no further test.
    if len(symbols) > 4 * len(tokens) + 1000 and SENTENCEPIECE_SPACE not in symbols.ids:
        return False
    units = _list_units(symbols)
    if _is_nemo_encoded(units, tokens):
        return True
    if sum(bool(_SUBWORD_MARK.search(unit)) for unit in units) > MIN_MARKED_FRACTION * len(units):
        return True
    names = {name.lower() for name in tokens.names}
    letter_count = sum(len(unit) == 1 for unit in units)
    token_count = sum(len(unit) == 1 or unit.lower() in names for unit in units)
    if not units or token_count < MIN_TOKEN_FRACTION * len(units):
        return False
    if _find_boundary_unit(symbols, tokens) or any(map(_SUBWORD_MARK.search, units)):
        return True
    is_alphabetic = letter_count >= MIN_TOKEN_FRACTION * len(units) and not contains_ideograph("".join(units))
    return is_alphabetic and tokens.marks_words and not needs_marks


def map_tokens_to_units(symbols: SymbolTable, tokens: Tokens, unknown_id: int, lm_filename: str) -> list[int]:
    """Returns the model's id for each column. It is 0 for a delimiter or punctuation that the model lacks."""
    units = _list_units(symbols)
    if _is_nemo_encoded(units, tokens):
        ids = [symbols.ids.get(chr(column + NEMO_CHARACTER_OFFSET), 0) for column in range(len(tokens))]
    else:
        folded_ids = {unit.lower(): unit_id for unit, unit_id in reversed(symbols.ids.items())}
        ids = [symbols.ids.get(name) or folded_ids.get(name.lower(), 0) for name in tokens.names]
        for column in tokens.delimiters:
            ids[column] = _find_boundary_unit(symbols, tokens)
    columns = [
        column for column, token in enumerate(tokens.subwords) if to_text(token.text).strip(PUNCTUATION)
    ]
    missing = [column for column in columns if not ids[column]]
    subwords = [column for column in missing if len(tokens.names[column]) > 1]
    if len(missing) > MAX_MISSING_FRACTION * len(columns) and (
        len(subwords) > MAX_MISSING_FRACTION * len(missing)
        or len(columns) - len(missing) < MAX_MISSING_FRACTION * len(units)
    ):
        raise KaldilatError(
            f"{lm_filename!r} is a model of letters or subword tokens, but lacks {len(missing)} of the "
            f"{len(columns)} tokens, such as {tokens.names[missing[len(missing) // 2]]!r}; "
            "expected a model of words, or of these tokens"
        )
    for column in missing:
        ids[column] = unknown_id
    return ids


def _list_units(symbols: SymbolTable) -> list[str]:
    return [unit for unit in symbols.ids if not is_marker(unit) or unit.endswith("</w>")]


def _find_boundary_unit(symbols: SymbolTable, tokens: Tokens) -> int:
    """Returns the id of the word boundary, or 0. A unit that is also a token with text is a letter."""
    letters = {name for name, token in zip(tokens.names, tokens.subwords, strict=True) if token.text}
    units = (form for unit in BOUNDARY_UNITS for form in (unit, unit.upper()) if form not in letters)
    return next(filter(None, map(symbols.ids.get, units)), 0)


def _is_nemo_encoded(units: Collection[str], tokens: Tokens) -> bool:
    """Tests for NeMo's encoding. A model of real letters has a character outside its range, such as `a`."""
    codes = range(NEMO_CHARACTER_OFFSET, NEMO_CHARACTER_OFFSET + len(tokens))
    return (
        len(units) > len(tokens) // 2
        and all(len(unit) == 1 and ord(unit) in codes for unit in units)
        and any(token.starts_word and token.text for token in tokens.subwords)
    )
