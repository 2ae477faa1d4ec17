"""Finds and checks the phones.txt that names a model's phones in transcripts."""

import os
from collections.abc import Iterable

from kaldilat.core.errors import KaldilatError
from kaldilat.core.symbols import SymbolTable
from kaldilat.formats.symbols import read_symbol_table
from kaldilat.formats.word_boundaries import POSITION_BY_SUFFIX
from kaldilat.hmm.word_boundaries import WordBoundaries
from kaldilat.recipe.discovery import find_first_file
from kaldilat.recipe.lang_dir import LangDir
from kaldilat.runtime.reporter import warn
from kaldilat.tables.inputs import read_file

PHONES_FILE = "phones.txt"


def find_phone_table(lang: LangDir, model_path: str) -> str:
    """Returns the path of the table in `lang`, or else of the one beside the model, or an empty string."""
    model_directories = [os.path.dirname(model_path)] if os.path.isfile(model_path) else []
    return lang.find_file(PHONES_FILE) or find_first_file(model_directories, [PHONES_FILE])


def try_read_phone_table(path: str) -> SymbolTable | None:
    """Returns None for an empty `path` and, with a warning, for a corrupt table, which words do not need."""
    try:
        return read_file(path, read_symbol_table) if path else None
    except KaldilatError as error:
        warn(f"phones are named by their ids: {error}")
        return None


def find_table_mismatch(table: SymbolTable, phones: Iterable[int], boundaries: WordBoundaries | None) -> str:
    """Returns the evidence that `table` does not name a model's `phones`, or an empty string."""
    positions = boundaries.positions if boundaries else {}
    for phone in sorted(phones):
        if (symbol := table.symbols.get(phone)) is None:
            return f"it has no phone {phone}"
        position = positions.get(phone, "nonword")
        if position != "nonword" and POSITION_BY_SUFFIX.get(symbol[-2:], position) != position:
            return f"phone {phone} is {symbol!r}, but has the word position {position!r}"
    return ""
