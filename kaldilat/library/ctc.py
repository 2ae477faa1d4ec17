"""Validates the arguments that describe a CTC model."""

import os
from collections.abc import Mapping, Sequence

from kaldilat.library.checks import check_int, check_iterable, check_type
from kaldilat.library.filenames import FileName, check_filename

# A vocab.json or tokens.txt, the tokens in column order, or a mapping from token to column.
type TokenList = FileName | Sequence[str] | Mapping[str, int]


def check_tokens(name: str, tokens: object) -> str | list[str] | dict[str, int]:
    if isinstance(tokens, Mapping):
        return {
            check_type("a token", token, str): check_int(f"the column of {token!r}", column)
            for token, column in tokens.items()
        }
    return check_filename_or_strings(name, tokens)


def check_filename_or_strings(name: str, value: object) -> str | list[str]:
    if isinstance(value, str | os.PathLike):
        return check_filename(name, value)
    texts = check_iterable(name, value, "a file name or a list of strings")
    return [check_type(f"each of {name}", text, str) for text in texts]
