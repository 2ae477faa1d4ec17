"""Checks that the columns of a score matrix match the token list."""

lazy from collections.abc import Sequence

from kaldilat.core.errors import KaldilatError
from kaldilat.ctc.tokens import Tokens
from kaldilat.ctc.validation import make_transposed_error
from kaldilat.runtime.reporter import format_parameter

# Tokenizers add a few special tokens to those of their vocab.json.
MAX_UNLISTED_COLUMNS = 8
MIN_CHECKED_FRAMES = 50


def check_shape(num_frames: int, num_columns: int, tokens: Tokens) -> None:
    """Checks `num_columns`. Trailing special tokens need no column, and a few unlisted ones may follow."""
    num_required = len(tokens)
    while num_required - 1 != tokens.blank and not any(tokens.subwords[num_required - 1]):
        num_required -= 1
    valid_counts = range(
        num_required, len(tokens) + 1 + (0 if tokens.blank_is_added else MAX_UNLISTED_COLUMNS)
    )
    if num_columns in valid_counts:
        return
    if num_required <= num_frames <= len(tokens):
        raise make_transposed_error(num_frames, num_columns)
    num_listed = len(tokens) - tokens.blank_is_added
    if num_columns == num_listed:
        raise KaldilatError(
            f"the scores have a column for each of the {num_columns} tokens, but no token has a standard "
            f"name for the blank; name that token with {format_parameter('blank')}"
        )
    raise KaldilatError(
        f"the scores have {num_frames} rows and {num_columns} columns, but there are {num_listed} tokens; "
        "are these the tokens of another model?"
    )


def check_blank(argmax_counts: list[int], tokens: Tokens, silent_columns: Sequence[int]) -> bool:
    """Checks the blank against `argmax_counts`, and returns whether an unlisted blank is column 0."""
    if tokens.blank_is_assumed and argmax_counts[0] > argmax_counts[-1]:
        if argmax_counts[0] < 5 * argmax_counts[-1]:
            raise KaldilatError(
                "no token is named as the blank, and the scores do not show whether it is the first column "
                f"or the last; give {format_parameter('blank', 'first')} or "
                f"{format_parameter('blank', 'last')}"
            )
        return True
    unlisted = argmax_counts[len(tokens) :]
    # One unlisted column that is the argmax more often than the listed blank is the real blank, as in NeMo.
    if any(unlisted) and not (len(unlisted) == 1 and unlisted[0] > argmax_counts[tokens.blank]):
        raise KaldilatError(
            f"the scores have {len(argmax_counts)} columns and use the last ones, but there are "
            f"{len(tokens)} tokens; are these the tokens of another model?"
        )
    num_blanks = sum(argmax_counts[column] for column in {tokens.blank, *silent_columns})
    top_column = argmax_counts.index(max(argmax_counts))
    num_frames = sum(argmax_counts)
    dominates = argmax_counts[top_column] > max(20 * num_blanks, 0.3 * num_frames)
    if num_frames >= MIN_CHECKED_FRAMES and dominates and tokens.subwords[top_column].text:
        raise KaldilatError(
            f"the blank, {tokens.names[tokens.blank]!r}, has the highest score in {num_blanks} frames, and "
            f"{tokens.names[top_column]!r} in {argmax_counts[top_column]}; check the order of the tokens, "
            f"or give {format_parameter('blank')}"
        )
    return False
